"""Which values matching takes for missing, and what that does to groups and lookups."""

import random
import re
from collections import Counter

import pyarrow.parquet as pq
import pytest
from matching import KNOWN, grouped, invented_words, looked_up, shared_stand_ins, without_stand_ins
from stand_in_tables import COLUMNS, PLACEHOLDERS, patients

from spark_profiler.fuzzy.stand_ins import StandIns, known_stand_ins
from spark_profiler.model.errors import RequestError
from spark_profiler.model.matches import StandInOptions
from spark_profiler.model.stand_ins import LIKELY_STAND_IN
from spark_profiler.model.values import STAND_INS

MISSING = [
    *("N/A", " n/a\t", "N / A", "NA", "NaN", "UNKNOWN", "<unknown>", "Not Provided", "no email", "????", "XXXXX"),
    *("000-000-0000", "(999) 999-9999", "+1 111 111 1111", "00000", "99999", "123-456-7890", "xxx-xx-xxxx"),
    *("(Blank)", "blank", "mail@mail.com", "Walk-in"),
    *("1900-01-01", "01.01.1900", "12/31/9999", "1 Jan 1900", "19000101", "1899-12-30 00:00:00.000"),
    *("test@test.com", "NoEmail@shop.example", "no-reply@acme.org", "none@none.com", "na@na.com", "Unknown, Unknown"),
]
REAL = [
    *("Nan", "Nat", "Na", "Nil", "Unknown Pleasures", "Nonesuch", "Test Valley", "No 10", "X", "Malcolm X"),
    *("0", "0.00", "007", "100000", "11111", "555-0100", "1900", "1900-01-02", "1970-01-01", "2000-01-01"),
    *("john@test.com", "na@acme.org", "noel@acme.org", "mail@quist.example", "Blank"),
]


def test_stand_ins_are_known_by_their_form():
    assert KNOWN.without([*STAND_INS, *MISSING, *REAL]) == REAL


def test_the_pattern_means_the_same_to_a_backtracking_engine():
    assert [value for value in (*MISSING, *REAL) if not re.match(LIKELY_STAND_IN, value.strip())] == REAL


def test_listed_values_are_text_in_any_case():
    assert StandIns().including([" É.* ", "Front Desk"]).without(["é.*", "FRONT DESK ", "éa", "N/A"]) == ["éa", "N/A"]


def test_a_lookup_on_one_column_can_find_namibia_and_detection_can_be_turned_off():
    def left(options, may_be_codes):
        return known_stand_ins(options, may_be_codes).without(["NA", "N/A", "desk"])

    assert left(StandInOptions("desk", True), may_be_codes=True) == ["NA"]
    assert left(StandInOptions((), True), may_be_codes=False) == ["desk"]
    assert left(StandInOptions(["desk"], False), may_be_codes=False) == ["NA", "N/A"]


@pytest.mark.parametrize("listed", [[0], None, {"phone": ["0"]}])
def test_listed_values_must_be_texts(listed):
    with pytest.raises(RequestError, match="list of texts"):
        StandInOptions(listed, True)


@pytest.mark.parametrize("seed", range(3))
def test_placeholders_that_strangers_share_are_found_and_are_no_evidence(seed):
    rows, _ = patients(seed, count=300, planted=30)
    found = {name: values for name, values in zip(COLUMNS, shared_stand_ins(rows), strict=True) if values}
    assert found == {name: sorted(map(str.lower, values)) for name, values in PLACEHOLDERS.items()}
    canonical = grouped(without_stand_ins(rows), names=COLUMNS)[0]
    assert [canonical.count(leader) for leader in canonical[300:330]] == [1] * 30
    assert canonical[330:360] == canonical[:30]


def test_real_values_that_many_rows_have_are_no_stand_ins():
    dice = random.Random(0)
    names, streets = invented_words(dice, 400), invented_words(dice, 400)
    rows = [
        (name, f"{number} {street} Road", f"555-{number:04}", f"SKU-{int(dice.paretovariate(0.5)):05}")
        for number, (name, street) in enumerate(zip(names, streets, strict=True))
    ]
    chain = [("Starbucks", *row[1:]) for row in rows[:60]]
    one_customer = [("Jonathan Smith", f"12 Mill Road{'.' * n}", "555-7777", None) for n in range(30)]
    assert shared_stand_ins([*rows[60:], *chain, *one_customer]) == [[]] * 4


def test_planted_strangers_stay_apart_and_planted_duplicates_are_found(shared):
    folder = shared / "grouping" / "planted_customers"
    table, traps = pq.read_table(folder / "table.parquet"), pq.read_table(folder / "traps.parquet").to_pylist()
    ids, *columns, _ = table.to_pydict().values()
    canonical = grouped(without_stand_ins(list(zip(*columns, strict=True))), names=table.column_names[1:-1])[0]
    group, sizes = dict(zip(ids, canonical, strict=True)), Counter(canonical)
    merged = [sizes[group[trap["id"]]] > 1 for trap in traps if trap["trap"] == "stranger with placeholders"]
    found = [group[trap["id"]] == group[trap["original_id"]] for trap in traps if trap["trap"] == "placeholders"]
    assert (len(merged), len(found)) == (60, 30)
    assert sum(merged) <= 1
    assert sum(found) >= 27


def test_a_row_with_nothing_but_a_common_value_has_no_match():
    reference = without_stand_ins([("Acme Corporation", "London"), ("Globex", "London"), ("unknown", "London")])
    inputs = without_stand_ins([("N/A", "London"), ("Zebra Dental", "London"), ("Acme Corporatoin", "N/A")])
    assert looked_up(inputs, reference)[0] == [None, None, 0]
