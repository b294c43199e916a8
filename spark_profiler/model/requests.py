"""The types of options that requests, rules and steps share, and the check of a struct's options."""

from collections.abc import Sequence
from functools import cache
from typing import Annotated, Any, Literal, get_args

import msgspec
from msgspec import Meta, Struct
from msgspec.structs import asdict, force_setattr

from spark_profiler.model.columns import ColumnName
from spark_profiler.model.errors import RequestError

WILDCARD = "*"
PERCENTILES = tuple(percent / 100 for percent in range(1, 100))

Proportion = Annotated[float, Meta(ge=0, le=1)]
Threshold = Literal["None", "Specified", "Exact"]
Ignorable = Literal["case", "accents", "width", "kana", "trailing_spaces"]
Ignored = Sequence[Ignorable]
"""The differences between texts that do not count: SSIS's string comparison options."""
ColumnNames = Annotated[Sequence[ColumnName], Meta(min_length=1)]
Violations = Annotated[int, Meta(ge=0, le=100_000)]


def check_options(options: Struct) -> None:
    """Refuse a field that is not of its type. Lists become tuples, and one name stands for a list of one."""
    values = asdict(options)
    for name, expected in _option_types(type(options)):
        given = value = values[name]
        if expected == Ignored | None and given is not None:
            expected = Ignored
        choices = get_args(Ignorable if expected == Ignored else expected if expected == Threshold else None)
        if expected == Threshold:
            value = str(value).capitalize()
        elif expected in (Ignored, ColumnNames, Sequence[ColumnName]) and isinstance(value, str):
            value = [value]
        try:
            value = msgspec.convert(value, expected)
        except msgspec.ValidationError as error:
            advice = f"Choose from {', '.join(choices)}" if choices else error
            raise RequestError(f"{type(options).__name__}: {name}={given!r:.60} is not valid. {advice}.") from None
        if expected == Ignored:
            value = [choice for choice in choices if choice in value]
        force_setattr(options, name, tuple(value) if isinstance(value, list) else value)


@cache
def _option_types(options: type[Struct]) -> list[tuple[str, Any]]:
    return [(option.name, option.type) for option in msgspec.structs.fields(options)]


def least_strength(threshold: Threshold, strength: float) -> float:
    return {"None": 0.0, "Specified": strength, "Exact": 1.0}[threshold]
