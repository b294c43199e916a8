"""Comparisons: chance raises nothing, and real damage comes first."""

from datetime import date, timedelta

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq
import pytest
from helpers import profile_values
from msgspec.structs import replace
from reports import profile_of
from scipy.stats import ks_2samp

import spark_profiler as sp
from spark_profiler.profiling.analyzers.keys import KeyResult

N = range(2000)


def halves(table, seed):
    is_first = pa.array(np.random.default_rng(seed).random(len(table)) < 0.5)
    return table.filter(is_first), table.filter(pc.invert(is_first))


def profiled(table):
    return profile_of({name: table[name].combine_chunks() for name in table.column_names})


def found(comparison):
    return [(change.kind, change.column) for change in comparison]


def with_table(profile, **fields):
    return sp.Profile(replace(profile.run, tables=(replace(profile.only_table, **fields),)))


@pytest.fixture(scope="module")
def flights(shared):
    first, second = halves(pq.read_table(shared / "lakes/nycflights13/flights.parquet"), 1)
    return profiled(first), second, profiled(second)


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("table", ["nycflights13/flights", "nycflights13/weather", "chinook/Track", "sakila/payment"])
def test_random_halves_raise_nothing(shared, table, seed):
    assert sp.compare(*map(profiled, halves(pq.read_table(shared / f"lakes/{table}.parquet"), seed))) == []


def some(values, share, other):
    return pc.if_else(pa.array(np.arange(len(values)) % 100 < 100 * share), other, values)


@pytest.mark.parametrize(
    ("column", "damage", "kind"),
    [
        ("distance", lambda x: pc.round(pc.multiply(x, 1.609)).cast(pa.int64()), "scale"),
        ("air_time", lambda x: pc.divide(x.cast(pa.float64()), 60), "scale"),
        ("dep_delay", lambda x: pc.multiply(x, 60), "scale"),
        ("tailnum", lambda x: some(x, 0.02, pc.replace_substring(x, "N", "N-", max_replacements=1)), "format"),
        ("dest", lambda x: some(x, 0.1, pc.utf8_lower(x)), "format"),
        ("arr_delay", lambda x: some(x, 0.03, None), "nulls"),
        ("carrier", lambda x: some(x, 0.02, "N/A"), "format"),
        ("origin", lambda x: some(x, 0.01, "TEB"), "new_values"),
    ],
)
def test_damage_to_a_column_comes_first(flights, column, damage, kind):
    before, table, after = flights
    damaged = profile_values(damage(table[column].combine_chunks()), name=column)
    after = with_table(after, columns=tuple(damaged if one.name == column else one for one in after))
    assert found(sp.compare(before, after))[0] == (kind, column)


@pytest.mark.parametrize(
    ("column", "value"), [("origin", "EWR"), ("carrier", "UA"), ("carrier", "AS"), ("dest", "ATL")]
)
def test_a_vanished_category_comes_before_all_that_follows_from_it(flights, column, value):
    before, table, _ = flights
    comparison = sp.compare(before, profiled(table.filter(pc.not_equal(table[column], value))))
    first = [change for change in comparison if change.importance == comparison[0].importance]
    assert any((one.kind, one.column) == ("vanished_values", column) and value in one.summary for one in first)


@pytest.mark.parametrize("seed", range(20))
def test_ks_is_never_more_than_the_true_distance_and_close_to_it(seed):
    random = np.random.default_rng(seed)
    sides = [random.lognormal(random.random(), 0.5, size).round(seed % 4) for size in (15_000, 3000)]
    requests = [sp.NullRatio(), sp.ValueDistribution(), sp.Statistics(quantiles=tuple(n / 100 for n in range(1, 100)))]
    ks = sp.compare(*(profile_of({"x": side}, requests=requests) for side in sides)).shifts["x"].ks
    assert -1e-9 <= ks_2samp(*sides).statistic - ks < 0.04


def test_psi_and_the_size_of_the_samples():
    def sides(rows):
        return (
            profile_of({"x": ["a"] * round(share * rows) + ["b"] * round((1 - share) * rows)}) for share in (0.5, 0.7)
        )

    large = sp.compare(*sides(100_000))
    assert large.shifts["x"].psi == pytest.approx(0.2 * np.log(0.7 / 0.5) - 0.2 * np.log(0.3 / 0.5), abs=1e-4)
    assert (found(large), found(sp.compare(*sides(50)))) == ([("distribution", "x")], [])


def test_schema_rows_keys_and_spellings():
    days = [date(2026, 1, 1) + timedelta(n % 300) for n in N]
    before = {"gone": N, "typed": N, "order_id": N, "code": [f"ORD-{n:05}" for n in N], "day": list(map(str, days))}
    after = {
        "new": N,
        "typed": list(map(str, N)),
        "order_id": [min(n, 1998) for n in N],
        "code": [f"{'INV' if n % 3 else 'ORD'}-{n:05}" for n in N],
        "day": [f"{day:%d-%m-%Y}" for day in days],
    }
    assert found(sp.compare(profile_of(before), profile_of(after))) == [
        *(("schema", "gone"), ("schema", "typed"), ("format", "day"), ("key", "order_id")),
        *(("format", "code"), ("schema", "new")),
    ]
    assert found(sp.compare(profile_of({"x": [1] * 2000}), profile_of({"x": [1] * 1000}))) == [("row_count", "")]


def test_a_key_that_was_asked_for_broke_even_if_it_fell_below_the_threshold():
    plain = profile_of({"a": N, "b": N})
    asked = (*plain.requests, sp.CandidateKey(["a", "b"], id="key"))
    key = KeyResult(tuple(column.column for column in plain), 1.0, True, request_id="key")
    before, *others = (
        sp.Profile(replace(with_table(plain, keys=keys).run, requests=asked))
        for keys in ((key,), (replace(key, strength=0.9995, holds=False),), ())
    )
    assert [sp.compare(before, after)[0].summary.partition(": ")[2] for after in others] == [
        "strength 100%, now >99.9%",
        "strength 100%, now under 95.0%",
    ]
    assert sp.compare(before, plain) == []


def versions(folder, removes, *sides):
    """Profiles of two versions of a Delta table, of which only the log's last commit is there."""
    (folder / "_delta_log").mkdir(parents=True)
    (folder / "_delta_log" / f"{1:020}.json").write_text('{"add":{"path":"b"}}' + '\n{"remove":{"path":"a"}}' * removes)
    return [
        with_table(profile, source=replace(profile.source, location=str(folder), table_id="t", version=version))
        for version, profile in enumerate(map(profile_of, sides))
    ]


@pytest.mark.parametrize(("factor", "expected"), [(1, []), (100, [("scale", True)])])
def test_in_a_table_that_only_grew_the_new_rows_are_judged(tmp_path, factor, expected):
    random = np.random.default_rng(1)
    old, new = random.normal(100, 10, 100_000), random.normal(100, 10, 1000)
    sides = ({"amount": one, "id": range(len(one))} for one in (old, np.concatenate([old, new * factor])))
    changes = sp.compare(*versions(tmp_path, False, *sides))
    assert [(change.kind, change.summary.endswith("among the new rows")) for change in changes] == expected


def test_a_larger_sample_is_not_taken_for_an_append(tmp_path):
    sides = [{"status": ["open"] * 500 + ["done"] * done} for done in (9500, 9900)]
    assert sp.compare(*versions(tmp_path / "overwritten", True, *sides)) == []
    assert sp.compare(*versions(tmp_path / "appended", False, *sides))[0].summary.startswith('Absent: "open"')


@pytest.mark.parametrize("seed", range(20))
def test_luck_makes_no_key_and_closes_no_list(seed):
    random = np.random.default_rng(seed)
    kinds = [*random.choice(["a", "b", "c"], 399), "rare"]
    table = pa.table({"city_id": random.integers(0, 20_000, 400), "kind": kinds})
    assert sp.compare(*map(profiled, halves(table, seed))) == []


def test_unique_amounts_are_no_counter_and_a_few_wild_values_matter():
    random = np.random.default_rng(1)
    cents, sizes = random.integers(10**5, 10**7, (2, 5000)), random.normal(100, 10, (2, 5000))
    sizes[1, :100] *= 1000
    before, after = {"cents": cents[0], "size": sizes[0]}, {"cents": cents[1] * 100, "size": sizes[1], "new": sizes[0]}
    assert found(sp.compare(profile_of(before), profile_of(after))) == [
        *(("scale", "cents"), ("distribution", "size"), ("schema", "new"))
    ]


@pytest.mark.parametrize(("last_day", "expected"), [(12, []), (28, [("format", "day")])])
def test_day_and_month_that_swap_are_seen_unless_one_side_could_be_either(last_day, expected):
    def side(layout, days):
        return profile_of({"day": [f"{date(2026, 1 + n % 12, 1 + n // 12 % days):{layout}}" for n in N]})

    assert found(sp.compare(side("%d/%m/%Y", last_day), side("%m/%d/%Y", 28))) == expected


def test_what_either_side_masks_is_masked_in_both():
    before, after = ({"name": [word] * 100, "pay": [pay] * 100} for word, pay in (("Zqx", 7382), ("Wvk", 9461)))
    comparison = sp.compare(profile_of(before, mask=["name"]), profile_of(after), mask="pay")
    assert not any(
        text in comparison.to_html() + comparison.to_json() for text in ("Zqx", "Wvk", ",382", "7382,", '"9461')
    )
    assert len(sp.compare(profile_of(before), profile_of(after))) > len(comparison)
