"""The scans behind suggested rules. `suggestions.py` turns what they find into rules."""

from collections.abc import Sequence
from functools import partial

from pyspark.sql import Column as Expression

from spark_profiler.checks import suggestions
from spark_profiler.checks.columns import text_columns
from spark_profiler.checks.planning import null_question
from spark_profiler.checks.rules import Key, RowCount
from spark_profiler.checks.runner import check_source
from spark_profiler.checks.suggestions import SuggestedRule
from spark_profiler.checks.trends import growing_columns
from spark_profiler.discovery.search import TableSearch
from spark_profiler.engine.run import Run
from spark_profiler.model.columns import DATETIMES, Kind, is_repeated
from spark_profiler.model.errors import SourceError
from spark_profiler.model.requests import WILDCARD
from spark_profiler.model.searches import Search
from spark_profiler.model.sources import Stability
from spark_profiler.profiling.analyzers.keys import CandidateKey, KeyResult
from spark_profiler.profiling.analyzers.values import ValueDistribution
from spark_profiler.profiling.profiles import ColumnProfile, TableProfile
from spark_profiler.profiling.tables import profile_source
from spark_profiler.sources.in_place import scan_in_place
from spark_profiler.sources.inputs import Input
from spark_profiler.sources.opening import open_source
from spark_profiler.sources.source import Source

_MOST_KEY_COLUMNS = 30


def suggest_rules(run: Run, table: Input, where: str | Expression | None) -> tuple[str, list[SuggestedRule]]:
    """A heading that says where the rules come from, and the rules, all of which the table passes."""
    whole = open_source(run, table._replace(passes_rows=True, keeps_raw_text=False), is_scanned=True)
    whole.require_types(lambda _: True)
    return scan_in_place(whole.where(where), Stability.REPEATABLE, partial(_suggest, run))


def _suggest(run: Run, given: Source) -> tuple[str, list[SuggestedRule]]:
    source = given.stabilise(run, Stability.REPEATABLE)
    candidates = [(rule, remark) for rule, remark in _candidates(run, source) if not null_question(source, rule)]
    # The candidates rest on estimates, and on Python's idea of a letter. The check has the last word. But keys have
    # been measured as a check would measure them, unless it sees equal values behind the texts of bad cells' columns.
    has_bad_cells = any(column.mostly_typed for column in text_columns(source).values())
    doubted = [rule for rule, _ in candidates if has_bad_cells or not isinstance(rule, Key)]
    checked, _ = check_source(run, source, doubted, finds_examples=False)
    failed = [rule for rule, outcome in zip(doubted, checked.outcomes, strict=True) if outcome.failed]
    heading = f"Drafted from {checked.row_count:,} rows of {source.info.table}. Comments say what was seen there."
    return heading, [(rule, remark) for rule, remark in candidates if rule not in failed]


def _candidates(run: Run, source: Source) -> list[SuggestedRule]:
    (profile,) = profile_source(run, source, suggestions.REQUESTS).tables
    rows = profile.row_count
    if not rows:
        raise SourceError(f"{source.info} has no rows to draft rules from; name a table that has some.")
    columns = [c for c in profile.columns if not is_repeated(c.column.path) and c.name != WILDCARD]
    shown = [column for column in columns if column.name not in source.info.masked]
    listed = [ValueDistribution(c.name, all_values=True) for c in shown if suggestions.may_be_categories(c)]
    single = [CandidateKey([c.name], threshold="None", max_violations=0) for c in columns if suggestions.may_be_key(c)]
    details = TableProfile(source.info, rows, ())
    if listed or single:
        (details,) = profile_source(run, source, [*listed, *single]).tables
    values = {column.name: column.value_distribution.values for column in details.columns if column.value_distribution}

    keys = list(suggestions.suggest_keys(details.keys, columns, rows))
    if not any(key.holds for key in details.keys):
        keys += suggestions.suggest_keys(_composite_key(run, source, columns), columns, rows)
    key_columns = {name for rule, _ in keys if isinstance(rule, Key) and rule.strength == 1 for name in rule.columns}
    run.step("Finding trends")
    growing = growing_columns(source, profile.columns)
    found: list[SuggestedRule] = [
        (RowCount(min=1), f"{rows:,} rows"),
        suggestions.suggest_schema(profile.columns),
        *keys,
    ]
    for column in columns:
        is_key, is_growing = column.name in key_columns, column.name in growing
        found += suggestions.suggest_for_column(column, values.get(column.name, ()), is_key, is_growing)
    return found


def _composite_key(run: Run, source: Source, columns: Sequence[ColumnProfile]) -> list[KeyResult]:
    """The likeliest key of up to three columns, if there is one."""
    kinds = DATETIMES | {Kind.TEXT, Kind.INTEGER}
    usable = {c.name: c.column for c in columns if c.column.type.kind in kinds and not c.null_count}
    if not usable:
        return []
    key = TableSearch(run, source, Search("keys", 3, 1.0, list(usable)[:_MOST_KEY_COLUMNS])).find_likeliest_key()
    return [KeyResult(tuple(usable[name] for name in key.columns), 1, True)] if key and key.columns else []
