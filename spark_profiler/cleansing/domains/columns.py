"""Which columns are cleansed against which domains, and the columns that are added for each."""

import json
from collections import Counter
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from pyspark.sql import Column
from pyspark.sql import functions as F

from spark_profiler.cleansing.domains.matcher import TERMS
from spark_profiler.cleansing.domains.output_formats import apply_format
from spark_profiler.model.columns import NUMBERS, Kind
from spark_profiler.model.errors import RequestError
from spark_profiler.model.knowledge import (
    SPARK_TYPES,
    CleansingOptions,
    CompositeDomain,
    CrossRule,
    Domain,
    Knowledge,
    Status,
)
from spark_profiler.model.steps import type_named
from spark_profiler.parsing.notations import notation_of
from spark_profiler.sources.rows import Rows

Mapped = Mapping[str | tuple[str, ...], str]
RECORD_STATUS = "Record_Status"
DOMAIN_METADATA = "spark_profiler.domain"
"""The key in a `_Status` column's metadata under which its domain is described."""

SUFFIXES = ("Source", "Output", "Status", "Confidence", "Reason", "Suggestion")


class TargetColumn(NamedTuple):
    """A column to cleanse, with its domain and its name in the output.

    If it has a `composite` domain, it is only that domain's `part` of the column at the `position`.
    """

    position: int
    domain: Domain
    alias: str
    composite: CompositeDomain | None = None
    part: int = 0


class RuleScope(NamedTuple):
    """Cross-domain rules, and the number of the target column that each domain in them stands for."""

    rules: Sequence[CrossRule]
    targets: dict[str, int]


def map_columns(
    rows: Rows, knowledge: Knowledge, mapped: Mapped, aliases: Mapping[str, str]
) -> tuple[list[TargetColumn], list[RuleScope]]:
    targets: list[TargetColumn] = []
    scopes, single = [], []
    for columns, name in mapped.items():
        domain, first = knowledge[name], len(targets)
        positions = rows.plain_positions([columns] if isinstance(columns, str) else columns)
        parts = knowledge.parts(domain) if isinstance(domain, CompositeDomain) else [domain]
        if isinstance(domain, CompositeDomain) and len(positions) == 1:
            targets += (
                TargetColumn(positions[0], part, f"{rows.names[positions[0]]}_{part.name}", domain, n)
                for n, part in enumerate(parts)
            )
        elif len(positions) == len(parts):
            targets += (
                TargetColumn(position, part, rows.names[position])
                for position, part in zip(positions, parts, strict=True)
            )
        else:
            raise RequestError(f"{name} has {len(parts)} parts and gets {len(positions)} columns; give one for each.")
        if isinstance(domain, CompositeDomain):
            scopes.append(RuleScope(domain.rules, {part: first + n for n, part in enumerate(domain.domains)}))
        else:
            single.append(first)

    wanted = {name.casefold(): alias for name, alias in aliases.items()}
    if unused := wanted.keys() - {target.alias.casefold() for target in targets}:
        raise RequestError(
            f"aliases names {min(unused)!r}; choose from {', '.join(target.alias for target in targets)}."
        )
    targets = [target._replace(alias=wanted.get(target.alias.casefold(), target.alias)) for target in targets]
    return targets, [*scopes, *_implied_scopes(knowledge, targets, single)]


def _implied_scopes(knowledge: Knowledge, targets: Sequence[TargetColumn], single: Sequence[int]) -> list[RuleScope]:
    """As in DQS, a composite's rules also hold among columns that are mapped to its domains one by one."""
    numbers = {targets[number].domain.name.casefold(): number for number in single}
    counts, scopes = Counter(targets[number].domain.name.casefold() for number in single), []
    for composite in knowledge.composites:
        rules = [rule for rule in composite.rules if all(counts[name.casefold()] for name in (*rule.when, *rule.then))]
        named = {name for rule in rules for name in (*rule.when, *rule.then)}
        if twice := sorted(name for name in named if counts[name.casefold()] > 1):
            raise RequestError(
                f"Several columns have the domain {twice[0]}, so the rules of {composite.name} could mean either;"
                f" map each set of columns to {composite.name} as a tuple."
            )
        scopes.append(RuleScope(rules, {name: numbers[name.casefold()] for name in named}))
    return scopes


def is_written(rows: Rows, target: TargetColumn) -> bool:
    """Whether the domain's input formats apply. 20240131 is a date as someone wrote it, although it is an integer."""
    kind, domain = rows.kind(target.position), target.domain
    if kind is Kind.TEXT and domain.type != "string":
        # It refuses a workbook's column whose true numbers the domain's locale would misread.
        wanted = type_named(SPARK_TYPES[domain.type]).kind
        rows.beside_stored_values(target.position, wanted, notation_of(wanted, domain.input_format, domain.locale))
    return (
        target.domain.type == "string" or kind is Kind.TEXT or (kind is Kind.INTEGER and target.domain.type == "date")
    )


def output_columns(rows: Rows, target: TargetColumn, column: str, options: CleansingOptions) -> list[Column]:
    result, domain, kind = F.col(column), target.domain, rows.kind(target.position)
    source = F.col(f"{column}_text" if target.composite else rows.aliases[target.position])
    text, output = F.col(f"{column}_text"), result["output"]
    is_valid, is_suggested = result["status"] != Status.INVALID.value, result["status"] == Status.SUGGESTED.value
    if options.standardize and domain.output_format:
        output = F.when(is_valid, apply_format(output, domain)).otherwise(output)
    elif not target.composite and (
        (kind in NUMBERS and domain.type in ("integer", "decimal")) or (kind is Kind.DATE and domain.type == "date")
    ):
        output = _typed_output(rows, target, F.when(result["status"] == Status.CORRECTED.value, output), source)
    elif not options.standardize:
        has_terms = result["reason"] == TERMS
        is_changed = result["status"].isin(Status.CORRECTED.value, Status.SUGGESTED.value) | has_terms
        output = F.when(is_changed, output).otherwise(text)
    suggestion = F.when(is_suggested, output.cast("string"))
    if domain.type == "string":  # Only text has near matches.
        output = F.when(is_suggested, text).otherwise(output)
    status = result["status"].alias("status", metadata={DOMAIN_METADATA: _domain_metadata(rows, target)})
    return [source, output, status, result["confidence"], result["reason"], suggestion]


def _domain_metadata(rows: Rows, target: TargetColumn) -> str:
    """Describe as much of the domain as it takes to read the column's values."""
    domain = target.domain
    reading = {"input_format": domain.input_format, "locale": domain.locale} if is_written(rows, target) else {}
    return json.dumps({"name": domain.name, "type": domain.type, **reading})


def _typed_output(rows: Rows, target: TargetColumn, corrected: Column, source: Column) -> Column:
    """Return the output in a type that holds both the column's values and any correction."""
    own, domain = rows.type(target.position), target.domain
    if own.kind is Kind.DECIMAL or (own.kind is Kind.INTEGER and domain.type == "decimal"):
        whole = own.precision - own.scale if own.precision else 19
        name = f"decimal(38,{max(own.scale, min(18, 38 - whole) if domain.type == 'decimal' else 0)})"
    else:
        name = {Kind.INTEGER: "bigint", Kind.DATE: "date"}.get(own.kind, own.name)
    return F.coalesce(corrected.cast(name), source.cast(name))


def record_status(statuses: Column, is_strict: bool) -> Column:
    """Return the worst status. As in DQS, New counts only where all are New, unless it `is_strict`."""
    ranked = [Status.INVALID, Status.SUGGESTED, Status.NEW, Status.CORRECTED, Status.CORRECT]
    if not is_strict:
        ranked.remove(Status.NEW)
    worst = (F.when(F.array_contains(statuses, status.value), status.value) for status in ranked)
    return F.coalesce(*worst, F.lit(Status.NEW.value))
