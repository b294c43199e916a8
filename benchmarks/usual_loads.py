"""Generated loads for `usual.py`. docs/performance.md says which of them the rule was tuned on."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

WEEK = np.array([1.1, 1.0, 1.05, 0.95, 1.2, 0.6, 0.4])


def normal(rng, size=None):
    return rng.standard_normal(size)


def heavy(rng, size=None):
    """Student's t with 4 degrees of freedom, scaled to a deviation of 1."""
    return rng.standard_t(4, size) / np.sqrt(2)


def laplace(rng, size=None):
    return rng.laplace(size=size) / np.sqrt(2)


def lingering(rng, size):
    """Noise of which each day keeps 60% of the day before."""
    values = normal(rng, size)
    for day in range(1, len(values)):
        values[day] = 0.6 * values[day - 1] + 0.8 * values[day]
    return values


class Maker(NamedTuple):
    """`shape` gives the expected rows of some days. The volume has 2 to 8% of `noise`, and the means 0 to 3%."""

    shape: Callable
    noise: Callable = normal
    columns: int = 0
    is_dated: bool = True
    weekdays_only: bool = False


def steady(rng, days):
    return np.full(len(days), 10 ** rng.uniform(2.7, 3.7))


def weekly(rng, days):
    return steady(rng, days) * WEEK[days % 7]


def weekends(rng, days):
    return steady(rng, days) * np.where(days % 7 >= 5, rng.uniform(0.3, 0.7), 1)


def growing(rng, days):
    return steady(rng, days) * (1 + rng.uniform(0.005, 0.05) * (days - days[0]))


def compounding(rng, days):
    return steady(rng, days) * rng.uniform(1.005, 1.03) ** (days - days[0])


def weekly_and_growing(rng, days):
    return growing(rng, days) * WEEK[days % 7]


def random_week(rng, days):
    return steady(rng, days) * rng.uniform(0.5, 1.5, 7)[days % 7]


def wave(rng, days):
    return steady(rng, days) * (1 + 0.3 * np.sin(2 * np.pi * days / 7))


def closed_on_sunday(rng, days):
    return compounding(rng, days) * np.where(days % 7 == 6, 0.1, 1)


def levelling_off(rng, days):
    return steady(rng, days) * (1 + 1 / (1 + np.exp((days[0] + 25 - days) / 8)))


def shrinking(rng, days):
    return 2 * steady(rng, days) * 0.985 ** (days - days[0])


TUNED_ON = {
    "steady": Maker(steady),
    "steady, heavy tails": Maker(steady, heavy),
    "weekly": Maker(weekly),
    "weekends, no dates": Maker(weekends, is_dated=False),
    "growing": Maker(growing),
    "compounding, heavy tails": Maker(compounding, heavy),
    "weekly and growing": Maker(weekly_and_growing),
    "20 columns, weekly": Maker(weekly, columns=20),
    "20 columns, growing, heavy tails": Maker(growing, heavy, columns=20),
    "200 columns, heavy tails": Maker(steady, heavy, columns=200),
}
SET_ASIDE = {
    "steady, Laplace": Maker(steady, laplace),
    "steady, lingering noise": Maker(steady, lingering),
    "a random week": Maker(random_week),
    "a wave, no dates": Maker(wave, is_dated=False),
    "closed on Sundays": Maker(closed_on_sunday),
    "weekdays only, growing": Maker(growing, weekdays_only=True),
    "levelling off": Maker(levelling_off),
    "shrinking, Laplace": Maker(shrinking, laplace),
    "50 columns, a random week, lingering": Maker(random_week, lingering, columns=50),
    "100 columns, compounding, Laplace": Maker(compounding, laplace, columns=100),
}

_DRAWS = (
    lambda rng, size: rng.normal(100, 15, size),
    lambda rng, size: rng.lognormal(3, 1, size),
    lambda rng, size: rng.uniform(0, 1, size),
    lambda rng, size: rng.exponential(20, size),
    lambda rng, size: rng.normal(0, 5, size),
    lambda rng, size: 1.0 + rng.poisson(2, size),
)


def loads(maker, rng, runs, most_nulls):
    """Yield each day's number and its load, as an array with a row for each column. NULL is NaN.

    A fifth of the columns have the share `most_nulls` of NULLs, and every share drifts by a twentieth of itself.
    """
    days = np.arange(2 * runs) + rng.integers(7)
    days = (days[days % 7 < 5] if maker.weekdays_only else days)[:runs]
    counts = maker.shape(rng, days) * np.exp(rng.uniform(0.02, 0.08) * maker.noise(rng, runs))
    if maker.columns:
        counts *= rng.uniform(500, 1500) / counts[:7].mean()
    factors = np.exp(rng.uniform(0, 0.03, maker.columns) * maker.noise(rng, (runs, maker.columns)))
    nulls = rng.choice([0, 0, 0.001, 0.02, most_nulls], maker.columns) * np.exp(0.05 * maker.noise(rng, factors.shape))
    for day, count, own_factors, own_nulls in zip(days, counts.astype(int), factors, nulls, strict=True):
        load = np.empty((maker.columns, count))
        for kind, draw in enumerate(_DRAWS):
            load[kind :: len(_DRAWS)] = draw(rng, load[kind :: len(_DRAWS)].shape)
        load *= own_factors[:, None]
        load[rng.random(load.shape) < own_nulls[:, None]] = np.nan
        yield int(day), load


def with_faults(load, rng):
    """Yield each fault's name, and the load with it. A fault of a column is in one that is picked at random."""
    yield "half", load[:, ::2]
    yield "double", np.hstack([load, load])
    if len(load):
        with_nulls, other_unit = load.copy(), load.copy()
        with_nulls[rng.integers(len(load)), ::10] = np.nan
        yield "NULLs", with_nulls
        other_unit[rng.integers(len(load))] *= rng.choice([100, 0.01, 1000, 0.001, 60, 3.28])
        yield "unit", other_unit
