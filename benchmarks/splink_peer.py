"""Splink, configured by hand for the generated tables in the way of its own tutorials.

Its model takes columns for independent, so the address counts once. Each table has the best of four ways to do that.
"""

import pyarrow.parquet as pq
import splink.comparison_level_library as cll
import splink.comparison_library as cl
from splink import DuckDBAPI, Linker, SettingsCreator, SparkAPI, block_on


def _model(kind):
    """Comparisons, blocking rules for prediction, and those for the two rounds of training."""
    if kind == "people":
        comparisons = [
            cl.NameComparison("first_name"),
            cl.NameComparison("surname"),
            cl.DamerauLevenshteinAtThresholds("born", [1, 2]),
            cl.LevenshteinAtThresholds("email", 2),
            cl.LevenshteinAtThresholds("address", [2, 6]).configure(term_frequency_adjustments=True),
        ]
        rules = [
            ("first_name", "surname"),
            ("surname", "born"),
            ("first_name", "born"),
            ("born", "city"),
            ("surname", "address"),
            ("address", "city"),
            ("postcode",),
            ("email",),
        ]
        return comparisons, rules, [("first_name", "born"), ("email",)]
    comparisons = [cl.JaroWinklerAtThresholds("name", [0.95, 0.88, 0.7]), cl.LevenshteinAtThresholds("phone", [1, 2])]
    rules = [("name",), ("phone",), ("postcode",), ("address", "city"), ("substr(name, 1, 6)", "city")]
    place = [
        cll.And(cll.NullLevel("address"), cll.NullLevel("postcode")),
        cll.Or(cll.ExactMatchLevel("address"), cll.ExactMatchLevel("postcode")),
        cll.Or(cll.LevenshteinLevel("address", 3), cll.LevenshteinLevel("postcode", 1)),
        cll.ExactMatchLevel("city"),
        cll.ElseLevel(),
    ]
    return [*comparisons, cl.CustomComparison(place, "place")], rules, [("phone",), ("name",)]


def clusters(kind, path, spark=None):
    """Each row's `id` and `cluster_id`, as an Arrow table. Without a session it runs on DuckDB."""
    if spark:
        database, rows = SparkAPI(spark_session=spark), spark.read.parquet(str(path)).drop("cluster")
    else:
        database, rows = DuckDBAPI(), pq.read_table(path).drop(["cluster"])
    comparisons, rules, training = _model(kind)
    settings = SettingsCreator(
        "dedupe_only",
        comparisons,
        [block_on(*rule) for rule in rules],
        unique_id_column_name="id",
        retain_matching_columns=False,
    )
    linker = Linker(database.register(rows), settings, log_level="ERROR")
    linker.training.estimate_probability_two_random_records_match([block_on(*rule) for rule in training], recall=0.7)
    linker.training.estimate_u_using_random_sampling(max_pairs=1e6, seed=1)
    for rule in training:
        linker.training.estimate_parameters_using_expectation_maximisation(block_on(*rule))
    pairs = linker.inference.predict(threshold_match_probability=0.9)
    found = linker.clustering.cluster_pairwise_predictions_at_threshold(pairs, 0.9)
    return found.as_pyarrow_table().select(["id", "cluster_id"])
