"""A bad option for reading is refused clearly, and without its secret."""

import pytest

import spark_profiler as sp
from spark_profiler.cli.options import reference_options
from spark_profiler.sources.options import ReadArguments, ReadOptions


def test_a_mistyped_option_is_not_echoed_whole():
    with pytest.raises(sp.RequestError, match="NAME=VALUE") as refusal:
        reference_options(["password:hunter2"])
    assert "hunter2" not in str(refusal.value)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"format": "xml"}, "'xml' is not one of delta, .*DataFrame"),
        ({"encoding": "base64"}, "not a text encoding"),
        ({"delimiter": "\n"}, "line break"),
    ],
)
def test_a_bad_option_names_the_cause(options, message):
    with pytest.raises(sp.RequestError, match=message):
        ReadOptions.parse(options)


def test_type_checkers_know_the_same_options():
    assert tuple(ReadArguments.__annotations__) == ReadOptions.__struct_fields__
