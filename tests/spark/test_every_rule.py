"""No registered rule lets a data value into a notification, or a masked one into any output."""

import pytest
from every_rule import RULE_CLASSES, rule_on

import spark_profiler as sp
from spark_profiler import expect
from spark_profiler.formats.verdicts import notice

DATA = ("SECRET1", "SECRET2", "987654", "987,654", "876543", "876,543", "1987-06")


def check_by_every_rule(spark, history, **options):
    table = spark.range(4, numPartitions=1).selectExpr(
        "id", "id % 2 AS part", "'SECRET1' AS who", "987654 AS pay", "date'1987-06-05' AS born"
    )
    baseline = sp.profile(
        table.selectExpr("'SECRET2' AS who", "876543 AS pay"),
        [sp.NullRatio(), sp.Statistics("pay"), sp.ValueDistribution(all_values=True)],
    )

    def columns(kind):
        return ["born"] if kind is expect.Freshness else ["who", "pay"]

    rules = [rule_on(kind, column) for kind in RULE_CLASSES for column in columns(kind)]
    rules += [rule_on(kind, columns(kind)[-1], by="part") for kind in RULE_CLASSES if kind.allows_groups]
    rules += [expect.Usual(), expect.Usual("maximum", "pay"), expect.Usual("row_count", where="who <> 'SECRET0'")]
    return sp.check(table, rules, baseline=baseline, name="t", history=history, **options)


@pytest.mark.slow
def test_no_output_has_a_masked_value(spark, tmp_path):
    verdict = check_by_every_rule(spark, tmp_path, mask=["who", "pay", "born"])
    reasons = verdict.quarantine.select("_reasons").collect()
    outputs = [verdict, verdict.outcomes, verdict.to_json(), verdict.to_junit(), verdict.to_html(), reasons]
    outputs += [verdict.to_dataframe().collect(), notice(verdict.run)]
    assert len(reasons) == 4
    assert [secret for secret in ("SECRET0", *DATA) for output in outputs if secret in str(output)] == []


@pytest.mark.slow
def test_a_notification_has_no_data_value(spark, tmp_path):
    verdict = check_by_every_rule(spark, tmp_path, keep_rows=False)
    assert all(value in verdict.to_json() for value in ("SECRET1", "SECRET2", "987654", "876543"))
    assert [value for value in DATA if value in str(notice(verdict.run))] == []
