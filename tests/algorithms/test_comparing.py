"""String comparison options, and what names suggest."""

import pyarrow as pa
import pytest

from spark_profiler.discovery.names import affinity, column_names, table_stem
from spark_profiler.engine.folding import fold

OPTIONS = {"case", "accents", "width", "kana", "trailing_spaces"}


def are_equal(left, right, ignore):
    values = pa.array([b"before", left, None, right], pa.large_binary())[1:]
    first, null, second = fold(values, ignore).to_pylist()
    assert null is None
    return first == second


def test_a_slice_that_was_cast_keeps_its_own_letters():
    values = pa.array(["Aa", "Bbb", "Cccc", "Ddddd"])[2:].cast(pa.large_binary())
    assert fold(values, {"case"}).to_pylist() == [b"cccc", b"ddddd"]


@pytest.mark.parametrize(
    ("left", "right", "needs"),
    [
        ("Ab", "aB", {"case"}),
        ("Straße", "STRASSE", {"case"}),
        ("ΟΔΟΣ", "οδος", {"case"}),
        ("É", "é", {"case"}),
        ("café", "cafe", {"accents"}),
        ("Łódź", "Lodz", {"accents"}),
        ("ＡＢ１", "AB1", {"width"}),
        ("ｶﾞｽ", "ガス", {"width"}),
        ("がす", "ガス", {"kana"}),
        ("がす", "ｶﾞｽ", {"kana", "width"}),
        ("a  ", "a", {"trailing_spaces"}),
        (" ", "", {"trailing_spaces"}),
        ("Éa\u3000", "ea", {"case", "accents", "width", "trailing_spaces"}),
    ],
)
def test_each_option_hides_its_own_difference_only(left, right, needs):
    assert are_equal(left, right, needs)
    assert are_equal(left, right, OPTIONS)
    assert not any(are_equal(left, right, OPTIONS - {option}) for option in needs)


@pytest.mark.parametrize(
    ("left", "right"), [(" a", "a"), ("a\t", "a"), ("x²", "x2"), ("कुल", "कल"), (b"a\xff", b"a\xfe"), ("a-b", "ab")]
)
def test_other_differences_always_count(left, right):
    assert not are_equal(left, right, OPTIONS)


def liking(column, key, table):
    return affinity(*(column_names([name, "other_thing"])[0] for name in (column, key)), table_stem(table))


@pytest.mark.parametrize(
    ("column", "key", "table"),
    [
        ("shelf_id", "shelf_id", "storage"),
        ("LibraryID", "id", "libraries"),
        ("class_no", "code", "school.Classes"),
        ("id_libro", "id", "tbl_libros"),
        ("home_port_sk", "sk", "DimPort"),
        ("dept_no", "id", "departments"),
        ("vesselkey", "key", "vessel"),
        ("status_id", "id", "statuses"),
        ("BERTH", "ID", "BERTHS"),
    ],
)
def test_conventions_point_at_a_key(column, key, table):
    assert liking(column, key, table) >= 0.7


@pytest.mark.parametrize(
    ("column", "key", "table"),
    [("id", "id", "ports"), ("name", "name", "ports"), ("weight", "id", "ports"), ("berth_id", "port_id", "ports")],
)
def test_other_names_do_not(column, key, table):
    assert liking(column, key, table) == 0


def test_numbered_columns_mean_nothing_and_tags_are_dropped():
    assert not any(name.has_meaning for name in column_names(["c1", "c2", "c10"]))
    assert [name.stem for name in column_names(["vs_portkey", "vs_draught"])] == ["port", "draught"]
