"""What a close look at JSON text finds, without Spark."""

import pyarrow as pa
import pytest

from spark_profiler.sources.json.values import Digits, KnownKeys, examine, find_fault, suspect_lines


@pytest.mark.parametrize(
    ("number", "is_lossy"),
    [
        ("0.30000000000000004", False),
        ("1.50", False),
        ("1e-300", False),
        ("9007199254740992", False),
        ("9007199254740993", True),
        ("0.12345678901234567891", True),
        ("1e999", True),
        ("1e-999", True),
    ],
)
def test_a_number_is_lossy_if_its_double_prints_as_another(number, is_lossy):
    assert examine([b'{"a": [{"b": %s}]}' % number.encode()]).numbers["a", None, "b"].is_lossy == is_lossy


@pytest.mark.parametrize(
    ("line", "is_suspect"),
    [
        ('{"x": 0.30000000000000004, "id": 12345678901234567891, "name": "0.12345678901234567891"}', False),
        ('{"x": [1.5, -1.2345678901234568e-05], "name": ""}', False),
        ('{"x" : [[1.5], [null, 0.12345678901234567891]]}', True),
        ('{"x": 9007199254740993}', True),
        ('{"x": 1e99999999999999999999}', True),
        ('{"\\u0078": 1e-999}', True),
        ('{"id": ""}', True),
        ('{"name": ["a", ""]}', True),
        ('{"": 1}', True),
        ('{"other": { }}', True),
        ('{"ID": 1}', True),
    ],
)
def test_only_lines_that_may_lose_something_are_parsed(line, is_suspect):
    known = KnownKeys(frozenset({"x", "id", "name"}), frozenset({"x"}), frozenset({"x", "id"}))
    lines = pa.array(['{"id": 1}', line, '{"name": "Ann"}'], pa.large_string())
    assert suspect_lines(lines, known).to_pylist() == ([line] if is_suspect else [])


def test_lines_of_one_structure_are_parsed_once():
    lines = ['{"a": {}, "b": "x"}', '{"a": {}, "b": "\\"y"}', '{"a": {}, "b": ""}', '{"b": {}, "a": "x"}']
    known = KnownKeys(frozenset("ab"), frozenset(), frozenset())
    assert suspect_lines(pa.array(lines, pa.large_string()), known).to_pylist() == [lines[0], *lines[2:]]


def test_parts_merge_into_the_findings_of_the_whole():
    lines = [b'{"a": 0.25, "b": {}}', b'[{"a": -12345678901234567, "c": {"d": ""}}]', b"", b'{"": 1}']
    whole = examine(lines)
    assert examine(lines[:1]).merge(examine(lines[1:])) == whole
    assert (whole.numbers["a",], whole.hollow, whole.empty_texts) == (
        Digits(17, 2, True),
        {("b",), ("",)},
        {("c", "d")},
    )


@pytest.mark.parametrize(
    ("text", "line", "reason"),
    [
        (b'[\n{"a": 1},\n{"a": ,}\n]', 3, "expecting value"),
        (b'{"a": \n{"a": 2}\n{"a": 3}\n', 1, "expecting"),
        (b'{"a": 1}{"a": 2}', 1, "extra data"),
        (b'{"a": 1, "a": 2}', 1, "key twice"),
        (b"null", 1, "not an object"),
        (b'[\n{"a": "\xfc"}]', 2, "not in UTF-8"),
        ('{"a": 1}'.encode("utf-16-be"), 1, "UTF-16"),
        (b"[" * 100_000, 1, "too deeply"),
        (b'{"a": 1e99999999999999999999999}', 1, "too large"),
    ],
    ids=range(9),
)
def test_a_fault_has_its_line_and_reason(text, line, reason):
    fault = find_fault(text)
    assert fault.line == line
    assert reason in fault.reason
