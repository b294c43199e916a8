import threading
from collections import Counter

import pytest
from helpers import listed, regexes
from pyspark.sql import functions as F

import spark_profiler as sp


@pytest.fixture(scope="module")
def orders(spark):
    return spark.range(0, 60_000, 1, 3).selectExpr(
        "id",
        "if(id % 10 = 0, id % 7, id) AS skewed",
        "if(id % 50 = 0, NULL, cast(xxhash64(id) % 1000000000000000 / 1000 AS decimal(15, 3))) AS amount",
        "if(id % 9 = 0, NULL, id / 7) AS ratio",
        "CASE WHEN id % 20 = 0 THEN 'N/A' WHEN id % 13 = 0 THEN NULL ELSE format_string('ORD-%06d', id) END AS code",
        "array('', 'é', NULL, 'two words')[id % 4] AS word",
        "timestamp_seconds(id * 977) AS at",
    )


def rows_read(spark, frame, *requests, **options):
    counter = spark.sparkContext.accumulator(0)

    def counting(batches):
        for batch in batches:
            counter.add(batch.num_rows)
            yield batch

    profile = sp.profile(frame.mapInArrow(counting, frame.schema), requests or None, **options)
    return counter.value, profile.run.scans


@pytest.mark.slow
def test_one_scan_and_one_more_only_after_an_overflow(spark, orders):
    assert rows_read(spark, orders.select("id", "word", "at")) == (60_000, 1)
    assert rows_read(spark, orders) == (120_000, 2)
    assert rows_read(spark, orders, sp.ValueDistribution(all_values=True), sp.Statistics(), exact=True) == (120_000, 2)


def test_exact_figures_equal_sparks_own(orders):
    profile, rows = sp.profile(orders, exact=True), orders.toArrow()
    for column in profile:
        present = sorted(rows[column.name].drop_null().to_pylist())
        counts = Counter(present)
        assert (column.null_count, column.distinct_count) == (60_000 - len(present), len(counts))
        assert listed(column) == {value: count for value, count in counts.items() if count > 60}
        assert column.value_distribution.is_exact
        if column.statistics:
            assert (column.minimum, column.maximum) == (present[0], present[-1])
            assert column.statistics.quantiles[3].value == present[(len(present) + 1) // 2 - 1]
    (expected,) = orders.select(F.sum("amount") / F.count("amount"), F.stddev_pop("ratio")).collect()
    assert (profile["amount"].mean, profile["ratio"].std_dev) == pytest.approx(tuple(expected), rel=1e-12)


def test_results_do_not_depend_on_partitioning_or_time_zone(orders, configure):
    requests = [
        sp.NullRatio(),
        sp.LengthDistribution(),
        sp.Statistics(quantiles=()),
        sp.ValueDistribution(),
        sp.Pattern(),
    ]
    first = sp.profile(orders.coalesce(1), requests)
    configure("spark.sql.session.timeZone", "America/St_Johns")
    configure("spark.sql.ansi.enforceReservedKeywords", "true")
    configure("spark.sql.execution.arrow.useLargeVarTypes", "true")
    assert sp.profile(orders.repartition(7), requests).columns == first.columns


def test_patterns_match_their_stated_count_in_rlike(spark):
    awkward = [
        "a.b",
        "x\n",
        "x",
        "[1]",
        "a&&b",
        "^-]",
        "\\E",
        "İı",
        "ſ",
        "S",
        "é",
        "e\u0301",
        "😀",
        "\0",
        "",
        "٣",
        "1",
        "a\u2028",
    ]
    rows = [
        (f"{a}{n % 3}", a * (n % 4), a + b, f"{'St' if n % 2 else 'ÉST'} {n}")
        for n, a in enumerate(awkward)
        for b in awkward
    ]
    frame = spark.createDataFrame(rows, "a string, b string, c string, d string")
    frame = frame.withColumn("e", F.expr("concat(d, cast(X'FF' AS string))"))
    requests = [
        sp.Pattern(coverage=100),
        sp.Pattern(case_sensitive=True, max_patterns=40),
        sp.Pattern(tags={"1 x": ["st", "ést"]}),
    ]
    found = [(c.name, p) for c in sp.profile(frame, requests) for result in c.results for p in result.patterns]
    (matched,) = frame.select(*(F.count_if(F.col(name).rlike(pattern.regex)) for name, pattern in found)).collect()
    assert list(matched) == [pattern.count for _, pattern in found]
    assert len(found) > 20


def test_patterns_of_real_tables_match_their_stated_count_in_rlike(shared, spark):
    for table in ("lakes/chinook/Track", "lookup/abt_buy/input", "grouping/musicbrainz_20k/table"):
        frame = spark.read.parquet(str(shared / f"{table}.parquet"))
        found = [(c.name, p) for c in sp.profile(frame, sp.Pattern()) if c.pattern for p in c.pattern.patterns]
        (matched,) = frame.select(*(F.count_if(F.col(name).rlike(pattern.regex)) for name, pattern in found)).collect()
        assert list(matched) == [pattern.count for _, pattern in found] != []


def test_a_tag_table(spark, tmp_path):
    (tmp_path / "tags.csv").write_text("Tag,Term\nStreet,St\nStreet,Ave\n")
    frame = spark.createDataFrame([("1 St",), ("2 ave",)], "x string")
    found = sp.profile(frame, sp.Pattern("x", tag_table=str(tmp_path / "tags.csv")))
    assert regexes(found["x"]) == [r"^\d (?<Street>(?i:Ave|St))$"]


def test_where(orders):
    assert sp.profile(orders, sp.NullRatio("id"), where=F.col("id") < 10).row_count == 10
    with pytest.raises(sp.RequestError, match="idd"):
        sp.profile(orders, where="idd < 10")


def test_a_request_by_name_that_does_not_apply_is_reported(orders):
    with pytest.warns(sp.ProfilerWarning) as warned:
        profile = sp.profile(orders, sp.Pattern("id"))
    assert [str(warning.message).partition(" was")[0] for warning in warned] == ["Pattern of 'id'"]
    assert (profile.row_count, len(profile.skipped), len(profile["id"].skipped)) == (60_000, 0, 1)


def test_a_source_that_never_repeats_itself_is_copied(spark):
    unsteady = F.expr("if(java_method('java.lang.Math', 'random') < '0.3', 'common', string(id))")
    found = sp.profile(spark.range(30_000).select(unsteady.alias("x")), exact=True)["x"]
    assert listed(found)["common"] + found.distinct_count - 1 == 30_000


@pytest.mark.slow
def test_timeout_cancels_our_jobs_and_no_others(spark):
    endless = spark.range(0, 10**13, 1, 1)
    other = []
    slow = spark.range(0, 6, 1, 1).selectExpr("java_method('java.lang.Thread', 'sleep', 1000L + id * 0)")
    bystander = threading.Thread(target=lambda: other.append(len(slow.collect())))
    bystander.start()
    with pytest.raises(sp.ProfileTimeoutError, match="cancelled after 2 seconds"):
        sp.profile(endless, timeout=2)
    bystander.join()
    assert other == [6]
    # Only if the endless task really stopped can two tasks that wait for each other run at once.
    cores = spark.sparkContext.defaultParallelism
    assert spark.sparkContext.parallelize(range(cores), cores).barrier().mapPartitions(list).count() == cores
    assert not spark.sparkContext.getJobTags()


def test_progress_names_the_steps(orders):
    steps = []
    sp.profile(orders, progress=lambda step, *_: steps.append(step))
    assert list(dict.fromkeys(steps)) == ["Opening", "Scanning", "Verifying"]


def test_no_setting_of_the_session_changes(spark, orders):
    before = spark.conf.getAll
    sp.profile(orders, exact=True, timeout=600)
    assert spark.conf.getAll == before


def test_exact_quantiles_are_narrowed_down_where_one_task_could_not_sort_them(spark, monkeypatch):
    rows = spark.range(0, 60_000, 1, 3).selectExpr(
        "xxhash64(id) AS whole", "1D / (id - 999.5) AS crowded", "CAST(xxhash64(id) * 1e15 AS decimal(38, 2)) AS wide"
    )
    plain = sp.profile(rows, sp.Statistics(), exact=True)
    monkeypatch.setattr("spark_profiler.profiling.finishing.MAX_INTERVAL_VALUES", 1)
    narrowed = sp.profile(rows, sp.Statistics(), exact=True)
    assert narrowed.columns == plain.columns
    assert narrowed.run.scans > plain.run.scans == 2
