"""What the rules say about the cells of the rows that break one, and what is concluded for each cell.

A vote has a `row`, a `column`, its `old` text, and the `new` one with a `confidence` and its `evidence`. One whose
`new` is its `old` speaks for the cell as it is. One that `is_given` rests on the user's own dependency or knowledge
base. A dependency's vote has its determinant's positions as its `witness`, which `is_general` unless it describes an
individual.
"""

from collections.abc import Sequence

from pyspark.sql import Column, DataFrame, Window
from pyspark.sql import functions as F

from spark_profiler.cleansing.headings import describes_an_individual
from spark_profiler.cleansing.repair.nomination import Rule
from spark_profiler.cleansing.repair.tallies import cells_of
from spark_profiler.cleansing.variants import compare_values, values_of
from spark_profiler.engine.run import Run

CHANGE = ("row", "column", "old", "new", "confidence", "evidence")
_FLAGS = ("is_given", "is_general", "is_established", "is_malformed", "is_misspelt_word", "is_contradicted")
LEAST_LOGGED = 0.5

_DOUBT, _LEAST_ALIKE = 0.6, 3


def as_votes(frame: DataFrame) -> DataFrame:
    """The columns that all votes share. A flag that this kind of vote lacks is false."""
    flags = (F.coalesce(name, F.lit(False)) if name in frame.columns else F.lit(False) for name in _FLAGS)
    witness = F.col("witness") if "witness" in frame.columns else F.lit(None).cast("array<int>")
    return frame.select(*CHANGE, witness, *flags).toDF(*CHANGE, "witness", *_FLAGS)


def votes_of(
    suspects: DataFrame, rules: Sequence[Rule], tallies: DataFrame, names: Sequence[str], fills: bool, run: Run
) -> DataFrame:
    """With each one's `rule`, and whether it `is_typo`. A missing value gets the vote of its group's top value."""
    cells = cells_of(suspects, rules, "row").withColumnRenamed("y", "old")
    filled = cells.join(tallies.withColumn("old", F.col("y")), ["rule", "x", "old"])
    if fills:
        filled = filled.unionByName(cells.where("old IS NULL").join(tallies.where("y = top"), ["rule", "x"]))
    is_same = F.col("old").eqNullSafe(F.col("top"))
    confidence = F.when(
        is_same, F.when(F.col("top_rows") > F.greatest("second_rows", F.lit(1)), F.col("trust"))
    ).otherwise(F.col("confidence"))
    labels = F.array(*(F.lit(", ".join(names[position] for position in rule.determinant)) for rule in rules))
    evidence = F.format_string(
        "%d of %d rows with %s = %s have this value", "top_rows", "size", F.get(labels, "rule"), F.array_join("x", ", ")
    )
    column = F.get(F.array(*(F.lit(rule.dependent) for rule in rules)), "rule")
    witness = F.get(F.array(*(F.array(*map(F.lit, rule.determinant)) for rule in rules)), "rule")
    general = [
        n for n, rule in enumerate(rules) if not any(describes_an_individual(names[p]) for p in rule.determinant)
    ]
    votes = filled.select(
        "row",
        column.alias("column"),
        "old",
        F.col("top").alias("new"),
        confidence.alias("confidence"),
        evidence.alias("evidence"),
        "rule",
        "is_typo",
        "is_established",
        "is_malformed",
        witness.alias("witness"),
        F.col("rule").isin(general).alias("is_general"),
        (is_same & (F.col("trust") >= LEAST_LOGGED)).alias("is_backing"),
    )
    return run.copy(_with_contradictions(votes).where(F.col("confidence") >= LEAST_LOGGED))


def _with_contradictions(votes: DataFrame) -> DataFrame:
    """A change `is_contradicted` if another determinant goes with the old value, even if in this row alone.

    A town with a ZIP code of its own is a town of its own. A determinant that is itself mistyped shows nothing.
    """
    is_mistyped = (F.col("is_typo") | F.col("is_malformed")) & (F.col("confidence") >= LEAST_LOGGED)
    mistyped = F.collect_set(F.when(is_mistyped, F.col("column"))).over(Window.partitionBy("row"))
    backs_old_value = F.col("is_backing") & ~F.arrays_overlap("witness", "mistyped")
    return votes.withColumn("mistyped", mistyped).withColumn(
        "is_contradicted", F.max(backs_old_value).over(Window.partitionBy("row", "column"))
    )


def with_blame(votes: DataFrame) -> DataFrame:
    """Doubts a vote whose determinant is as likely the wrong cell: it conflicts with more of the row's other cells."""
    determinant = F.col("witness")
    is_conflict = (F.col("old") != F.col("new")) & ~F.col("is_typo")
    pairs = F.when(is_conflict, F.transform(determinant, lambda one: F.array(one, "column")))
    marked = votes.withColumn("pairs", F.flatten(F.collect_list(pairs).over(Window.partitionBy("row"))))

    def conflicts(column: Column) -> Column:
        return F.size(F.array_distinct(F.flatten(F.filter("pairs", lambda pair: F.array_contains(pair, column)))))

    def is_as_suspect(one: Column) -> Column:
        is_opposed = F.exists("pairs", lambda pair: pair[1] == one)
        # Of two columns that identify each other, one takes another's identity only if several more agree.
        is_identity = is_opposed & F.col("is_established").isNotNull() & (conflicts(F.col("column")) <= _LEAST_ALIKE)
        return is_identity | (conflicts(one) + is_opposed.cast("int") > conflicts(F.col("column")))

    # What is missing conflicts with nothing, so any conflict of its determinant is reason for doubt.
    is_doubted = (is_conflict | F.col("old").isNull()) & F.exists(determinant, is_as_suspect)
    return _doubted(marked, is_doubted, F.lit("that column may be the wrong one")).drop("pairs")


def with_exceptions(
    votes: DataFrame,
    suspects: DataFrame,
    counts: DataFrame,
    columns: Sequence[int],
    rules: Sequence[Rule],
    given: int,
    names: Sequence[str],
) -> DataFrame:
    """Doubts the votes against rows that differ for a reason: most rows of their branch or their country do."""
    cells = values_of(suspects, {position: F.col(f"t{position}") for position in columns}, "row")
    involved = F.get(F.array(*(F.array(*map(F.lit, (*rule.determinant, rule.dependent))) for rule in rules)), "rule")
    against = votes.where(f"old != new AND rule >= {given}").select("row", "rule")
    traits = against.join(cells, "row").where(~F.array_contains(involved, F.col("list")))
    common = (
        traits.groupBy("rule", "list", "value")
        .count()
        .join(counts, ["list", "value"])
        .where(f"count >= {_LEAST_ALIKE} AND 2 * count > rows")
    )
    trait = F.concat(
        F.lit("most rows with "), F.get(F.array(*map(F.lit, names)), "list"), F.lit(" = "), "value", F.lit(" differ so")
    )
    excused = traits.join(common, ["rule", "list", "value"]).groupBy("row", "rule").agg(F.min(trait).alias("excuse"))
    return _doubted(votes.join(excused, ["row", "rule"], "left"), F.col("excuse").isNotNull(), F.col("excuse")).drop(
        "excuse"
    )


def concluded(votes: DataFrame) -> DataFrame:
    """The best vote against each cell. It is doubted if another, about as sure, wants something else.

    It has the flags of all votes for the same value, their number of `witnesses`, and the `difference` that it makes.
    """
    cell = Window.partitionBy("row", "column")
    is_change = ~F.col("old").eqNullSafe(F.col("new"))
    ordered = cell.orderBy(is_change.desc(), F.desc("confidence"), "new", "evidence")
    ranked = votes.withColumns({"place": F.row_number().over(ordered), "best": F.first("new").over(ordered)})
    other = F.when(F.col("new") != F.col("best"), F.struct("confidence", "new", "evidence"))
    agrees = F.col("new") == F.col("best")
    support = {
        **{name: F.max(agrees & F.col(name)).over(cell) for name in _FLAGS},
        "is_contradicted": F.max("is_contradicted").over(cell),
        "witnesses": F.count(F.when(agrees, F.col("witness"))).over(cell),
        "general_witnesses": F.count(F.when(agrees & F.col("is_general"), 1)).over(cell),
        "other": F.max(other).over(cell),
    }
    best = ranked.select(*CHANGE, "place", *(figure.alias(name) for name, figure in support.items()))
    best = best.where((F.col("place") == 1) & is_change)
    is_rivalled = (F.col("confidence") < 1) & (F.col("other.confidence") > 2 * F.col("confidence") - 1.2)
    rival = F.concat(F.regexp_replace("other.evidence", "this value$", ""), F.col("other.new"))
    return (
        _doubted(best, is_rivalled | (F.col("other.confidence") == 1), rival)
        .where(F.col("confidence") >= LEAST_LOGGED)
        .withColumn("difference", compare_values(F.col("old"), F.col("new"))["difference"])
    )


def _doubted(votes: DataFrame, is_doubted: Column, why: Column) -> DataFrame:
    confidence = F.when(is_doubted, F.col("confidence") * _DOUBT).otherwise(F.col("confidence"))
    evidence = F.when(is_doubted, F.concat("evidence", F.lit(", but "), why)).otherwise(F.col("evidence"))
    return votes.withColumns({"confidence": confidence, "evidence": evidence})
