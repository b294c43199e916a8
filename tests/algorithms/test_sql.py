"""What is read from users' SQL decides copying, masking, incremental reads and the types of CSV columns."""

import pytest

from spark_profiler.engine import sql as analysis
from spark_profiler.engine.sql import is_computed_with, is_repeatable, names_only, only_compares, references
from spark_profiler.model.masks import mentions
from spark_profiler.model.sql import parse_expression

UNPARSED = ["a >", "a > 1; b", "a > 1) OR (b", "a = '${spark.app.id}'", "IDENTIFIER('s' || 'sn') = 1", "(" * 3000]


def computes_with(sql, name):
    return any(map(is_computed_with, references(parse_expression(sql), [name])))


@pytest.mark.parametrize(
    "sql",
    [
        "",
        "kind = 'user'",
        "hour(ts) = 3",
        "note = 'select rand() from t' -- why",
        "`from` > 1 /* rand() */",
        "user = 'ann' AND current_balance > 0",
        "extract(year FROM day) = 2026 AND trim(BOTH 'x' FROM a) <> ''",
        "cast(a AS decimal(9, 2)) NOT BETWEEN (1) AND (2L)",
        "exists(tags, tag -> tag RLIKE r'\\d')",
        "CASE WHEN (a) THEN (1) ELSE (2) END = 1",
        " OR ".join(f"a = {n}" for n in range(2000)),
    ],
    ids=lambda sql: sql[:30],
)
def test_ordinary_filters_are_repeatable(sql):
    assert is_repeatable(sql)


@pytest.mark.parametrize(
    "sql",
    [
        "rand /* the same? */ () < 0.5",
        "a < now()",
        "a < unix_timestamp()",
        "a < CURRENT_TIMESTAMP - INTERVAL 1 DAY",
        "a < ' Today UTC'",
        "owner = current_user",
        "EXISTS (SELECT 1)",
        "a IN (TABLE t)",
        "a IN (FROM t SELECT a)",
        "uuid() > a",
        *UNPARSED,
    ],
    ids=lambda sql: sql[:30],
)
def test_the_clock_other_tables_and_what_cannot_be_parsed_are_not(sql):
    assert not is_repeatable(sql)


@pytest.mark.parametrize("sql", UNPARSED, ids=lambda sql: sql[:30])
def test_what_cannot_be_parsed_may_do_anything(sql):
    assert mentions(sql, ["ssn"])
    assert not names_only(sql, ["a", "b"])
    assert not only_compares(sql, ["ssn"], [])


@pytest.mark.parametrize(
    "sql",
    [
        "(low) < (high)",
        "((`LOW`)) /* least */ <= high",
        "coalesce(low, high) > 4",
        "coalesce(low, 0) = high",
        "low = high - 1",
        "5 = low",
        "low NOT IN (-1, 2)",
        "if(kind = 'a', low, 0) < high",
        "CASE WHEN kind = 'a' THEN low END < high",
        "year(low) = 2026",
        "hour(low) = 3",
        "datediff(high, low) = 1",
        "low = DATE '2026-01-31'",
        "cast(low AS int) = high",
        "-low = high",
        "max(low) OVER ()",
        "rank() OVER (ORDER BY low)",
    ],
)
def test_a_column_is_computed_with_however_that_is_written(sql):
    assert computes_with(sql, "low")


@pytest.mark.parametrize(
    "sql",
    [
        "note = 'low < 3'",
        "high > 1 -- low > 3",
        "length(low) > 1",
        "low LIKE '1-%'",
        "coalesce(low, '') <> 'n/a'",
        "if(low = 'a', 1, 0) < high",
        "year(to_date(low, 'dd.MM.yyyy')) = 2026",
        "try_cast(low AS int) IS NULL",
        "CASE WHEN typeof(low) = 'string' THEN low = '1.10' ELSE low = 1.10 END",
    ],
)
def test_a_column_that_is_used_as_text_is_not(sql):
    assert not computes_with(sql, "low")


def test_a_masked_column_is_found_by_its_name_and_not_in_constants():
    assert mentions("t.`SSN` = '1'", ["ssn"])
    assert mentions("person['ssn'] = '1'", ["person.ssn"])
    assert mentions("`a.b` = 1", ["`a.b`"])
    assert mentions("to_json(struct(*)) LIKE '%1%'", ["ssn"])
    assert not mentions("kind = 'ssn' AND price * 2 > 1", ["ssn"])


def test_the_variable_of_a_lambda_is_no_variable_of_the_session():
    assert names_only("exists(tags, tag -> tag.name = 'a') AND hour(at) = 3", ["tags", "at"])


def test_what_counts_as_computing_with_a_column():
    assert all(
        computes_with(sql, "a") for sql in ("A<=b", "0 < `a`", "b BETWEEN 1 AND a", "a IN (1)", "least(b, a) = c")
    )
    assert not any(computes_with(sql, "a") for sql in ("a <> 'n/a'", "length(a) > 1", "ab > 1", "a <=> b", "b > 'a'"))


def test_only_a_test_of_the_column_itself_depends_on_its_nulls():
    testing = ["a IS NULL", "trim(A) is not null", "isnull(a)", "a <=> b", "nvl(a, 'x')", "ifnull(a, b)", "a is null >"]
    others = ["a = 'x' AND b IS NULL", "(a = 'x') IS TRUE", "coalesce(b, a)", "a = 'null'"]
    assert [sql for sql in testing + others if analysis.tests_for_null(sql, "a")] == testing
