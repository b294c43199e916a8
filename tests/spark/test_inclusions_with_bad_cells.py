"""In an inclusion between CSV files, a bad cell on either side unmatches only itself."""

from collections import defaultdict

import pytest

import spark_profiler as sp
from spark_profiler import expect


@pytest.mark.slow
def test_both_sides_may_have_a_bad_cell_and_a_notation_of_their_own(spark, tmp_path):
    (ours := tmp_path / "ours.csv").write_text(
        "id;day;price;due;paid\n"
        "1;31.01.2026;1,50;2026-01-31;2026-01-31\n"
        "2;1.2.2026;12,25;2026-02-01;2026-02-01\n"
        "3;soon;oops;2026-01-15;never\n"
        "4;15.01.2026;7,00;2026-03-20;2026-03-20\n"
    )
    (theirs := tmp_path / "theirs.csv").write_text("d,p\n01/31/2026,1.500\n02/01/2026,7\n01/16/2026,12.251\nn/a,oops\n")
    texts = spark.createDataFrame([("1.2.2026",), ("soon",), ("2026-01-15",)], "t string")
    rules = {
        "dates": (expect.Inclusion("day", theirs, "d", name="dates"), {3, 4}),
        "numbers": (expect.Inclusion("price", theirs, "p", name="numbers"), {2}),
        "texts": (expect.Inclusion("day", texts, "t", name="texts"), {1}),
        "typed in own": (expect.Inclusion("due", None, "day", name="typed in own"), {4}),
        "own": (expect.Inclusion("paid", None, "day", name="own"), {3, 4}),
    }
    verdict = sp.check(ours, [rule for rule, _ in rules.values()])
    quarantined = defaultdict(set)
    for row in verdict.quarantine.collect():
        for reason in row["_reasons"]:
            quarantined[reason.rule].add(row.id)
    assert quarantined == {name: ids for name, (_, ids) in rules.items()}
    assert {one.name: one.violations for one in verdict} == {name: len(ids) for name, (_, ids) in rules.items()}
    assert sp.check(ours, rules["own"][0], keep_rows=False)["own"].violations == 2
