"""The columns to match, as `sp.fuzzy_lookup` and `sp.fuzzy_group` take them."""

from collections.abc import Sequence

from spark_profiler.model.matches import Match

On = Sequence[str | Match] | Match


def as_list(on: On) -> Sequence[str | Match]:
    return [on] if isinstance(on, str) or not isinstance(on, Sequence) else on
