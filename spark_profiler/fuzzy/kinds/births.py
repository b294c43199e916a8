"""Finds the column that has people's births or ages. It tells a parent from a child of the same name."""

from collections.abc import Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from msgspec.structs import replace

from spark_profiler.engine.arrays import Counts
from spark_profiler.fuzzy import headings
from spark_profiler.fuzzy.kinds.dates import Date
from spark_profiler.fuzzy.kinds.kind import MOST, Sample
from spark_profiler.fuzzy.kinds.rewriting import plain_words
from spark_profiler.model.value_kinds import BIRTH_YEAR, ColumnKind, Kinds
from spark_profiler.parsing.numbers import matches

_YEAR, _AGE = r"^(?:19|20)\d\d$", r"^1?\d?\d$"
_THREE_WORDS, _LONG_TITLES = r"\S+ \S+ \S", 0.25  # Fewer towns and occupations than this are so long.
# Orders and sign-ups seldom spread over a generation, and hardly any table has them from before this year.
_LEAST_SPREAD, _BEFORE_RECORDS = 20, 1990


def mark_births(kinds: Kinds, samples: Sequence[Sample]) -> list[ColumnKind]:
    """Mark the dates and years that a heading calls births. Failing that, a table of people shows them by value."""
    dated = [
        column
        for column, kind in enumerate(kinds)
        if kind.name == "date" or (kind.name == "code" and samples[column].share(_YEAR) >= MOST)
    ]
    births = [column for column in dated if headings.BIRTH.search(headings.as_words(samples[column].heading))]
    if dated and not births and _lists_people(kinds, samples):
        years = {column: _years_of(kinds[column], samples[column]) for column in dated}
        # People are born before they are hired or married.
        spread = [column for column in dated if _spread_like_births(years[column])]
        births = sorted(spread, key=lambda column: np.median(years[column]))[:1]
    ages = [column for column, sample in enumerate(samples) if _holds_ages(sample) and _lists_people(kinds, samples)]
    kinds = [replace(kind, is_age=True) if column in ages else kind for column, kind in enumerate(kinds)]
    return [_as_birth(kind) if column in births else kind for column, kind in enumerate(kinds)]


def _holds_ages(sample: Sample) -> bool:
    return bool(headings.AGE.search(headings.as_words(sample.heading))) and sample.share(_AGE) >= MOST


def _lists_people(kinds: Kinds, samples: Sequence[Sample]) -> bool:
    """Beside a title, a name is an author's and a date is that of the work, unless the table says how to reach them."""
    names = {kind.name for kind in kinds}
    texts = (sample for kind, sample in zip(kinds, samples, strict=True) if kind.name == "text")
    has_titles = any(sample.share(_THREE_WORDS) >= _LONG_TITLES for sample in texts)
    return "name" in names and (not has_titles or not names.isdisjoint({"address", "phone", "email"}))


def _as_birth(kind: ColumnKind) -> ColumnKind:
    """A year stays a code, since too many people share one for it to count as a date of birth does."""
    return replace(kind, is_birth=True) if kind.name == "date" else replace(kind, form=BIRTH_YEAR)


def _years_of(kind: ColumnKind, sample: Sample) -> Counts:
    """Return the years of a column of dates or of years."""
    if kind.name == "date":
        dates = Date.normalise(kind, sample.values, plain_words)
        years = pc.utf8_slice_codeunits(pc.filter(dates, matches(dates, r"^\d{8}\b")), 0, 4)
    else:
        years = pc.filter(sample.values, matches(sample.values, _YEAR))
    return years.cast(pa.int64()).to_numpy()


def _spread_like_births(years: Counts) -> bool:
    if not len(years):
        return False
    early, late = np.quantile(years, [0.1, 0.9])
    return bool(early < _BEFORE_RECORDS and late - early >= _LEAST_SPREAD)
