"""A customer load. Each row of the file ends in exactly one of the outputs."""

from pathlib import Path

import spark_profiler as sp

here = Path(__file__).parent

# Read as text, so that the conversion below decides what a bad value is.
customers = sp.fill_nulls(here / "customers.csv", {"country": "US", "segment": "R"}, text_columns=["*"])

customers, unknown_country = sp.exact_lookup(
    customers, here / "countries.csv", on={"country": "code"}, select={"name": "country_name"}, no_match="redirect"
)

customers, unconverted = sp.convert(
    customers,
    [sp.Cast("id", "int"), sp.Cast("joined", "date"), sp.Cast("credit", "decimal(9,2)")],
    locale="en_GB",
    on_error="redirect",
    on_truncation="redirect",
)

matched = sp.fuzzy_lookup(customers, here / "accounts.csv", on=sp.Match("company", "name"), select=["account"])
by_match = sp.split(matched, {"existing": "_Similarity >= 0.5"}, default="new")
unsure, _ = sp.derive(by_match["new"], {"account": "CAST(NULL AS int)"})  # a poor match is none
customers = sp.union({"existing": by_match["existing"], "new": unsure}, label="kind")

# A customer without a credit figure meets neither condition.
outputs = sp.split(
    customers, {"in_debt": "credit < 0", "to_approve": "credit > 50000"}, default="loaded", on_null="ignore"
)

for name, rows in {**outputs, "unknown_country": unknown_country, "unconverted": unconverted}.items():
    print(name)
    rows.show(truncate=40)
