"""F1 of fuzzy_group with its defaults on public sets, and the groups that it invents where there are none."""

import json
import statistics
from collections import Counter, defaultdict

import look_alikes
from common import SHARED, pair_f1, timed
from generated import saved, table
from pyspark.sql import Window
from pyspark.sql import functions as F

import spark_profiler as sp
from spark_profiler.engine.jars import NO_JARS
from spark_profiler.engine.session import get_session

CLEAN_LISTS = {
    "AutoFJ's awards": ("lookup/autofj_award/reference", "title"),
    "AutoFJ's countries": ("lookup/autofj_country/reference", "title"),
    "AutoFJ's devices": ("lookup/autofj_device/reference", "title"),
    "AutoFJ's elections": ("lookup/autofj_election/reference", "title"),
    "AutoFJ's hospitals": ("lookup/autofj_hospital/reference", "title"),
    "one shop's products in Abt-Buy": ("lookup/abt_buy/reference", "name", "description", "price"),
    "one shop's product names": ("lookup/abt_buy/reference", "name"),
    "the other shop's products": ("lookup/abt_buy/input", "name", "description", "price"),
    "the other shop's product names": ("lookup/abt_buy/input", "name"),
    "nycflights13's airports": ("lakes/nycflights13/airports", "name"),
    "Chinook's albums": ("lakes/chinook/Album", "title"),
    "Chinook's artists": ("lakes/chinook/Artist", "name"),
    "Chinook's tracks": ("lakes/chinook/Track", "name"),
    "Sakila's actors": ("lakes/sakila/actor", "first_name", "last_name"),
    "Sakila's addresses": ("lakes/sakila/address", "address"),
    "Sakila's cities": ("lakes/sakila/city", "city"),
    "Sakila's customers": ("lakes/sakila/customer", "first_name", "last_name"),
    "Sakila's films": ("lakes/sakila/film", "title"),
}


def without_duplicates(spark):
    def read(name):
        return spark.read.parquet(str(SHARED / f"{name}.parquet"))

    history = read("grouping/historical_50k/table")
    first = history.withColumn("n", F.row_number().over(Window.partitionBy("cluster").orderBy("id"))).where("n = 1")
    households = saved("distinct-people", lambda: table("people", 50_000, ((1,), (1,))))
    return {
        "febrl4's reference": read("lookup/febrl4/reference").drop("id"),
        "one of each in historical_50k": first.drop("id", "cluster", "n"),
        "the same, by distinct name alone": first.select("full_name").distinct(),
        "generated people in households": spark.read.parquet(str(households)).drop("id", "cluster"),
        **{name: read(path).select(*columns).distinct() for name, (path, *columns) in CLEAN_LISTS.items()},
        "sequential codes": spark.range(20_000).selectExpr("format_string('SKU-%06d', id) AS code"),
        "nycflights13's planes": read("lakes/nycflights13/planes").select("tailnum", "manufacturer", "model"),
    }


def planted_traps(spark):
    """For each kind of planted row, how many joined their original. A stranger must join nobody."""
    folder = SHARED / "grouping" / "planted_customers"
    rows = spark.read.parquet(str(folder / "table.parquet")).drop("cluster")
    group = dict(sp.fuzzy_group(rows, rows.columns[1:], key="id").select("id", "_key_out").collect())
    sizes, joined = Counter(group.values()), defaultdict(list)
    for trap in spark.read.parquet(str(folder / "traps.parquet")).collect():
        is_stranger = trap.trap == "stranger with placeholders"
        is_joined = sizes[group[trap.id]] > 1 if is_stranger else group[trap.id] == group[trap.original_id]
        joined[trap.same, trap.trap].append(is_joined)
    for (same, name), outcomes in sorted(joined.items()):
        print(f"{name:<28}{'the same' if same else 'different':<10}{sum(outcomes)} of {len(outcomes)} merged")


def things_that_look_alike(spark):
    """For each generated table, the rows merged without duplicates, and F1 when a fifth of the rows have a copy."""

    def groups_of(maker, duplicated):
        columns, entities = look_alikes.table(maker, 2500, duplicated)
        rows = spark.createDataFrame(zip(range(len(entities)), *columns.values(), strict=True), ["id", *columns])
        found = sp.fuzzy_group(rows, list(columns), key="id").select("id", "_key_out").collect()
        return entities, [group for _, group in sorted(found)]

    for name, maker in look_alikes.MAKERS.items():
        _, groups = groups_of(maker, 0)
        merged, f1 = len(groups) - len(set(groups)), pair_f1(*groups_of(maker, 0.2))
        print(f"{name:<34}{merged} of {len(groups):,} rows merged; with duplicates, F1 {f1:.3f}")


def main():
    spark = get_session(NO_JARS)
    baselines, scores = json.loads((SHARED / "baselines.json").read_text())["grouping"], []
    for folder in (SHARED / "grouping" / name for name in sorted(baselines)):
        rows = spark.read.parquet(str(folder / "table.parquet"))
        seconds, groups = timed(lambda rows=rows: sp.fuzzy_group(rows.drop("cluster"), rows.columns[1:-1]))
        scores.append(pair_f1(*zip(*groups.join(rows, "id").select("cluster", "_key_out").collect(), strict=True)))
        peers = baselines[folder.name]["scores"]
        print(
            f"{folder.name:<20}{scores[-1]:.3f}   TF-IDF at its best {peers['tfidf_3gram_best']:.3f}"
            f"   Splink {peers.get('splink_at_0.9', '-'):<8}{seconds:5.1f} s   {sp.grouping_rule(groups)}"
        )
    print(f"Mean F1 {statistics.mean(scores):.3f}")
    planted_traps(spark)
    for name, rows in without_duplicates(spark).items():
        merged = sp.fuzzy_group(rows, rows.columns).where("_key_in != _key_out").count()
        print(f"{name:<34}{merged} of {rows.count():,} rows merged")
    things_that_look_alike(spark)


if __name__ == "__main__":
    main()
