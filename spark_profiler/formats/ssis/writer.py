"""A run as SSIS XML. It holds SSIS's elements and no others, so that SSIS's tools can read it."""

import math
import uuid
import warnings
from collections.abc import Iterable, Sequence
from typing import assert_never

from lxml import etree
from lxml.etree import _Element as Element
from msgspec.structs import asdict

from spark_profiler.formats.ssis.instructions import write_instructions
from spark_profiler.formats.ssis.vocabulary import (
    COMPARE_FLAGS,
    NAMESPACE,
    REQUEST_FORMS,
    escape,
    sql_type,
    write_flag,
    write_number,
    write_strength,
    write_value,
)
from spark_profiler.model.columns import Column, ColumnName, Kind, find_columns
from spark_profiler.model.errors import ProfilerWarning
from spark_profiler.model.requests import WILDCARD, Ignored
from spark_profiler.model.sources import SourceInfo, TableName
from spark_profiler.model.values import Value
from spark_profiler.profiling.analyzers.base import BaseResult, ColumnResult
from spark_profiler.profiling.analyzers.dependencies import DependencyResult
from spark_profiler.profiling.analyzers.inclusions import InclusionResult, ValueInclusion
from spark_profiler.profiling.analyzers.keys import KeyResult
from spark_profiler.profiling.analyzers.lengths import LengthResult
from spark_profiler.profiling.analyzers.nulls import NullRatioResult
from spark_profiler.profiling.analyzers.patterns import PatternResult
from spark_profiler.profiling.analyzers.registry import Request, TableResult
from spark_profiler.profiling.analyzers.statistics import StatisticsResult
from spark_profiler.profiling.analyzers.values import ValueResult
from spark_profiler.profiling.profiles import ColumnProfile, ProfileRun, TableProfile

_NAMESPACES = {
    "xsi": "http://www.w3.org/2001/XMLSchema-instance",
    "xsd": "http://www.w3.org/2001/XMLSchema",
    None: NAMESPACE,
}
_ID_FIRST = ("ColumnNullRatioProfile", "ColumnLengthDistributionProfile", "ColumnPatternProfile")
_INVARIANT_LOCALE = 127


def to_xml(run: ProfileRun) -> str:
    root = etree.Element(f"{{{NAMESPACE}}}DataProfile", nsmap=_NAMESPACES)  # type: ignore[arg-type]
    _add(root, "ProfileVersion", "1.0")
    sources = _add(root, "DataSources")
    names = {_source_id(table.source): _source_name(table.source) for table in run.tables}
    for source_id, name in names.items():
        _add(_add(sources, "DtsDataSource", ID=source_id, Name=name), "DtsConnectionManagerID", name)
    given = _add(root, "DataProfileInput")
    _add(given, "ProfileMode", "Exact")
    _add(given, "Timeout", math.ceil(run.timeout or 0))
    requests = _add(given, "Requests")
    for request in run.requests:
        if type(request) in REQUEST_FORMS:
            _add_request(requests, request, run)
        else:
            text = f"SSIS has no {request.title} profile, so the XML leaves out {request.id}; JSON and Delta hold it."
            warnings.warn(text, ProfilerWarning, stacklevel=3)
    profiles = _add(_add(root, "DataProfileOutput"), "Profiles")
    for table in run.tables:
        for column in table.columns:
            for result in column.results:
                _add_column_result(profiles, result, column, table.source)
        # SSIS gives no result below the threshold, and packages' XPath expressions count on that.
        for found in table.table_results:
            if found.meets_threshold:
                _add_table_result(profiles, found, table)
    _add_compare_options(profiles, run.requests)
    # lxml escapes every > in text and attributes, so only the ends of empty elements are replaced.
    body = etree.tostring(root, encoding="unicode", pretty_print=True).replace("/>", " />")
    return '<?xml version="1.0"?>\n' + write_instructions(run) + body.rstrip("\n")


def _add(parent: Element, tag: str, text: object = "", **attributes: object) -> Element:
    escaped = {name: escape(str(value)) for name, value in attributes.items()}
    element = etree.SubElement(parent, f"{{{NAMESPACE}}}{tag}", escaped)
    element.text = escape(str(text)) or None
    return element


def _add_items(parent: Element, tag: str, item: str, names: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    items = _add(parent, tag)
    for row in rows:
        element = _add(items, item)
        for name, text in zip(names, row, strict=True):
            _add(element, name, text)


def _source_id(source: SourceInfo) -> str:
    return source.table.source_id or f"{{{str(uuid.uuid5(uuid.NAMESPACE_URL, str(source))).upper()}}}"


def _source_name(source: SourceInfo) -> str:
    return source.location or ".".join(filter(None, (source.server, source.database))) or str(source)


def _add_request(parent: Element, request: Request, run: ProfileRun) -> None:
    form, fields = REQUEST_FORMS[type(request)], asdict(request)
    element = _add(parent, form.element, ID=request.id)
    table = next((table for table in run.tables if request.table in (None, table.source.table)), None)
    source = table.source if table else SourceInfo(request.table or TableName(""))
    _add(element, "DataSourceID", _source_id(source))
    _add(element, form.table, Schema=source.table.schema, Table=source.table.name)
    if isinstance(request, ValueInclusion):
        superset = source.table if request.superset is None else TableName(str(request.superset))
        _add(element, "SupersetTable", Schema=superset.schema, Table=superset.name)
    for tag, field in form.columns:
        if tag.endswith("Columns"):
            holder = _add(element, tag)
            for name in fields[field]:
                _add_request_column(holder, "Column", name, table)
        else:
            _add_request_column(element, tag, fields[field], table)
    if ignore := request.ignored:
        for column in element.iterfind(".//*[@IsWildCard]"):
            column.set("StringCompareOptions", _compare_options(ignore))
            column.set("IgnoreTrailingSpace", write_flag("trailing_spaces" in ignore))
    for option in form.options:
        _add(element, option.element, option.write(fields[option.field] if option.field else False))


def _compare_options(ignore: Ignored) -> str:
    return str(sum(COMPARE_FLAGS.get(name, 0) for name in ignore))


def _add_compare_options(profiles: Element, requests: Iterable[Request]) -> None:
    """Each text column of a result says how its request compared it."""
    options = {request.id: _compare_options(request.ignored) for request in requests}
    for result in profiles:
        if (flags := options.get(result.get("ProfileRequestID", ""), "0")) != "0":
            for column in result.iterfind(".//*[@LCID]"):
                if column.get("LCID") != "-1":
                    column.set("StringCompareOptions", flags)


def _add_request_column(parent: Element, tag: str, name: ColumnName, table: TableProfile | None) -> None:
    if name == WILDCARD:
        _add(parent, tag, IsWildCard="true")
        return
    if not isinstance(name, str):
        columns = [profile.column for profile in table.columns] if table else []
        name = next((columns[position].name for position in find_columns(columns, name)), ".".join(name))
    _add(parent, tag, IsWildCard="false", ColumnName=name)


def _open_result(parent: Element, tag: str, result: BaseResult, source: SourceInfo, rows: int | None) -> Element:
    attributes = [("ProfileRequestID", result.request_id), ("IsExact", write_flag(result.is_exact))]
    element = _add(parent, tag, **dict(attributes if tag in _ID_FIRST else reversed(attributes)))
    _add(element, "DataSourceID", _source_id(source))
    _add_table(element, "SubsetTable" if isinstance(result, InclusionResult) else "Table", source, rows)
    return element


def _add_table(parent: Element, tag: str, source: SourceInfo, rows: int | None) -> None:
    _add(
        parent,
        tag,
        DataSource=source.server or source.location,
        Database=source.database,
        Schema=source.table.schema,
        Table=source.table.name,
        RowCount=-1 if rows is None else rows,
    )


def _add_column(parent: Element, column: Column, tag: str = "Column") -> None:
    name, precision, scale = sql_type(column.type)
    is_text, declared = column.type.kind is Kind.TEXT, column.type
    _add(
        parent,
        tag,
        Name=column.name,
        SqlDbType=name,
        MaxLength=(-1 if is_text else 0) if declared.max_length is None else declared.max_length,
        Precision=precision,
        Scale=scale,
        LCID=(_INVARIANT_LOCALE if is_text else -1) if declared.locale is None else declared.locale,
        CodePage=0,
        IsNullable=write_flag(column.nullable),
        StringCompareOptions=0,
    )


def _add_column_result(parent: Element, result: ColumnResult, profile: ColumnProfile, source: SourceInfo) -> None:
    """A result that was skipped adds nothing. Nor does one that SSIS lacks, of whose request `to_xml` warns."""
    column = profile.column

    def open_element(tag: str) -> Element:
        # Viewers divide by RowCount, so inside an array it is the number of elements.
        element = _open_result(parent, tag, result, source, profile.count)
        _add_column(element, column)
        return element

    match result:
        case NullRatioResult():
            _add(open_element("ColumnNullRatioProfile"), "NullCount", result.null_count)
        case StatisticsResult():
            element = open_element("ColumnStatisticsProfile")
            _add(element, "MinValue", write_value(result.minimum, column.type))
            _add(element, "MaxValue", write_value(result.maximum, column.type))
            for tag, metric in (("Mean", result.mean), ("StdDev", result.std_dev)):
                if metric is not None:
                    _add(element, tag, write_number(metric))
        case LengthResult():
            element = open_element("ColumnLengthDistributionProfile")
            _add(element, "IgnoreLeadingSpace", write_flag(result.ignore_leading_spaces))
            _add(element, "IgnoreTrailingSpace", write_flag(result.ignore_trailing_spaces))
            _add(element, "MinLength", result.min_length)
            _add(element, "MaxLength", result.max_length)
            lengths = ((item.length, item.count) for item in result.lengths)
            _add_items(element, "LengthDistribution", "LengthDistributionItem", ("Length", "Count"), lengths)
        case ValueResult():
            element = open_element("ColumnValueDistributionProfile")
            _add(element, "NumberOfDistinctValues", result.distinct_count)
            if values := [(write_value(item.value, column.type), item.count) for item in result.values]:
                _add_items(element, "ValueDistribution", "ValueDistributionItem", ("Value", "Count"), values)
        case PatternResult():
            patterns = ((item.regex, round(100 * item.share)) for item in result.patterns)
            element = open_element("ColumnPatternProfile")
            _add_items(element, "TopRegexPatterns", "PatternDistributionItem", ("RegexText", "Frequency"), patterns)


def _add_columns(parent: Element, tag: str, columns: Sequence[Column]) -> None:
    holder = _add(parent, tag)
    for column in columns:
        _add_column(holder, column)


def _add_value(parent: Element, tag: str, value: Value, column: Column) -> None:
    if value is None:
        _add(parent, tag, IsDBNull="true")
    else:
        _add(parent, tag, write_value(value, column.type))


def _add_values(parent: Element, tag: str, values: Sequence[Value], columns: Sequence[Column]) -> None:
    holder = _add(parent, tag)
    for value, column in zip(values, columns, strict=True):
        _add_value(holder, "ColumnValue", value, column)


def _add_table_result(parent: Element, result: TableResult, table: TableProfile) -> None:
    def open_element(tag: str) -> Element:
        return _open_result(parent, tag, result, table.source, table.row_count)

    def add_strength(name: str) -> None:
        _add(element, f"IsExact{name}", write_flag(result.holds))
        if not result.holds:
            _add(element, f"{name}Strength", write_strength(result.strength))

    match result:
        case KeyResult():
            element = open_element("CandidateKeyProfile")
            _add_columns(element, "KeyColumns", result.columns)
            add_strength("Key")
            _add_violations(element, "KeyViolations", result)
        case InclusionResult():
            element = open_element("InclusionProfile")
            _add_table(element, "SupersetTable", result.superset, None)
            _add_columns(element, "SubsetColumns", result.columns)
            _add_columns(element, "SupersetColumns", result.superset_columns)
            add_strength("Inclusion")
            _add_violations(element, "InclusionViolations", result)
        case DependencyResult():
            element = open_element("FunctionalDependencyProfile")
            _add_columns(element, "DeterminantColumns", result.determinant)
            _add_column(element, result.dependent, "DependentColumn")
            add_strength("FD")
            _add_dependency_violations(element, result)
        case _:
            assert_never(result)


def _add_violations(parent: Element, tag: str, result: KeyResult | InclusionResult) -> None:
    if result.violations:
        violations = _add(parent, tag)
        for violation in result.violations:
            item = _add(violations, "MultiColumnValueDistributionItem")
            _add_values(item, "ColumnValues", violation.values, result.columns)
            _add(item, "Count", violation.count)


def _add_dependency_violations(element: Element, dependency: DependencyResult) -> None:
    if dependency.violations:
        violations = _add(element, "FDViolations")
        for violation in dependency.violations:
            item = _add(violations, "FDViolationItem")
            _add_values(item, "DeterminantValues", violation.determinant, dependency.determinant)
            _add_value(item, "DependentValue", violation.dependent, dependency.dependent)
            _add(item, "SupportCount", violation.support_count)
            _add(item, "ViolationCount", violation.violation_count)
