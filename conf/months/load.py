"""Corrects three misspelt months of twelve, and splits the rows by their record status."""

from pathlib import Path

import spark_profiler as sp

here = Path(__file__).parent

cleansed = sp.cleanse(here / "months.csv", sp.KnowledgeBase.load(here / "knowledge.yaml"), {"month": "Months"})
branches = sp.split(
    cleansed, {"correct": "Record_Status = 'Correct'", "corrected": "Record_Status = 'Corrected'"}, default="review"
)
for name, rows in branches.items():
    print(name)
    rows.select("month_Source", "month_Output", "month_Confidence").show()
