"""With `previous`, only the groups that a change touches are formed again."""

import pytest
from stand_in_tables import COLUMNS, PLACEHOLDERS, patients

import spark_profiler as sp
from spark_profiler.fuzzy import flows
from spark_profiler.fuzzy.grouping import incremental, numbered

ROWS, PEOPLE = patients(0, 200, 20)
STORED = len(ROWS) - 8  # The last rows are mistyped copies of others.


def table_of(spark, rows):
    return spark.createDataFrame([(key, *row) for key, row in rows.items()], ["id", *COLUMNS]).coalesce(1)


def groups_in(rows):
    return sorted(sorted(row.id for row in rows if row._key_out == key) for key in {row._key_out for row in rows})


@pytest.fixture(scope="module")
def previous(spark):
    return sp.fuzzy_group(table_of(spark, dict(enumerate(ROWS[:STORED]))), COLUMNS, key="id")


@pytest.fixture
def regrouped(monkeypatch):
    """The numbers of rows that were grouped under an earlier rule."""
    counts, group_by_plan = [], incremental.group_by_plan

    def count_and_group(run, table, rows, *arguments):
        counts.append(rows.count)
        return group_by_plan(run, table, rows, *arguments)

    monkeypatch.setattr(incremental, "group_by_plan", count_and_group)
    return counts


@pytest.mark.parametrize("small_rows", [numbered.SMALL_ROWS, pytest.param(100, marks=pytest.mark.slow)])
def test_rows_that_come_change_and_go_regroup_only_their_groups(spark, previous, regrouped, monkeypatch, small_rows):
    monkeypatch.setattr(numbered, "SMALL_ROWS", small_rows)
    monkeypatch.setattr(flows, "_SMALL_BUCKET_ROWS", 100)
    rows, people = dict(enumerate(ROWS)), dict(enumerate(PEOPLE))
    rows[900], people[900] = ROWS[150], 150  # An equal row comes.
    rows[21], people[21] = ROWS[160], 160  # A row becomes someone else, and leaves its copy alone.
    del rows[22], people[22]
    found = sp.fuzzy_group(table_of(spark, rows), COLUMNS, key="id", previous=previous)
    result, before = found.collect(), {row.id: row for row in previous.collect()}

    assert groups_in(result) == sorted([key for key in rows if people[key] == one] for one in set(people.values()))
    assert (regrouped, sp.grouping_rule(found)) == ([8 * 2 + 2 + 3 + 1], sp.grouping_rule(previous))
    untouched = [row for row in result if people[row.id] not in (21, 22, 150, 160, *PEOPLE[STORED:])]
    assert [row[:-1] for row in untouched] == [tuple(before[row.id]) for row in untouched]


@pytest.mark.slow
def test_a_stand_in_that_new_rows_bring_has_all_rows_grouped_anew(spark, previous, regrouped):
    strangers = [(*row[:3], "030 1234 5", *row[4:]) for row in patients(1, 25, 0)[0]]
    rows = dict(enumerate([*ROWS[:STORED], *strangers]))
    rule = sp.grouping_rule(sp.fuzzy_group(table_of(spark, rows), COLUMNS, key="id", previous=previous))
    assert (regrouped, rule.stand_ins["mobile"]) == ([], ["030 1234 5", *PLACEHOLDERS["mobile"]])
