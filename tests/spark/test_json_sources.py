"""JSON keeps every field and every digit, or the error says where the fault is."""

from decimal import Decimal

import pytest

import spark_profiler as sp


def test_numbers_that_a_double_would_change_are_kept(spark, tmp_path):
    lines = [
        '{"id": 0.5, "plain": 0.30000000000000004, "in": {"list": [1.5, null, 0.12345678901234567891]}}',
        '{"id": 12345678901234567, "huge": 1234567890123456789012345678901234567890123}',
        '{"id": 12345678901234569}',
    ]
    (tmp_path / "t.jsonl").write_text("\n".join(lines))
    rows = sp.read(tmp_path / "t.jsonl").collect()
    assert [row.id for row in rows] == [Decimal("0.5"), 12345678901234567, 12345678901234569]
    assert rows[0]["in"].list == [Decimal("1.5"), None, Decimal("0.12345678901234567891")]
    assert (rows[0].plain, rows[1].huge) == (0.30000000000000004, "1234567890123456789012345678901234567890123")


def test_empty_objects_and_empty_text_are_kept(spark, tmp_path):
    rows = ['{"a": 1, "m": {}, "s": {"a": "x", "m": {"x": 1}, "e": {}}, "l": [{}], "n": [1]}', '{"a": "", "n": [""]}']
    (tmp_path / "t [1].json").write_text("\ufeff[\n" + ",\n".join(rows) + "\n]")
    assert [row.asDict(recursive=True) for row in sp.read(tmp_path / "t [1].json").collect()] == [
        {"a": "1", "l": "[{}]", "m": "{}", "n": ["1"], "s": {"a": "x", "e": "{}", "m": {"x": 1}}},
        {"a": "", "l": None, "m": None, "n": [""], "s": None},
    ]


def test_keys_in_two_cases_clash_only_within_one_object(spark, tmp_path):
    file = tmp_path / "t.jsonl"
    file.write_text('{"id": 1, "user": {"ID": 2}}\n{"id": 2, "user": "x"}\n')
    assert sp.read(file).collect() == [(1, '{"ID": 2}'), (2, "x")]
    file.write_text('{"a": {"id": 1}, "user": {"ID": 2}}\n{"a": {"ID": 3}}\n')
    with pytest.raises(sp.SourceError, match="both the keys"):
        sp.read(file)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b'{"a": 1}\n\n{"a": \n{"a": 3}\n', "line 3: expecting value"),
        ('{"a": "x"}\n{"a": "Müller"}\n'.encode("cp1252"), "line 2: its text is not in UTF-8"),
        ('[\r\n {"a": 1}\r\n]\r\n'.encode("utf-16"), "is in UTF-16; save it as UTF-8"),
    ],
    ids=["syntax", "code page", "UTF-16"],
)
def test_a_fault_is_named_with_its_file_and_line(spark, tmp_path, content, message):
    folder = tmp_path / "é [1]"
    folder.mkdir()
    (folder / "1.json").write_bytes(b'{"a": "x"}\n')
    (folder / "2.json").write_bytes(content)
    with pytest.raises(sp.SourceError, match=rf"é \[1\]/2\.json .*{message}"):
        sp.read(folder)
