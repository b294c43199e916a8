"""Masking, as far as it needs no Spark."""

import random
import re
import string

import pytest
import regex
from helpers import assert_valid, profile_values, regexes
from reports import profile_of

import spark_profiler as sp
from spark_profiler.checks.evaluation import redact_rule
from spark_profiler.engine.sql import only_compares
from spark_profiler.model.columns import Column, ColumnType, Kind
from spark_profiler.model.masks import mask_names, masked_columns, masks_by_table

PATHS = [("id",), ("Email",), ("email",), ("home",), ("home", "city"), ("tags",), ("tags", "[]"), ("all",)]
COLUMNS = [Column(".".join(path).replace(".[", "["), path, ColumnType("string", Kind.TEXT)) for path in PATHS]


@pytest.mark.parametrize(
    ("mask", "names"),
    [
        ("EMAIL", ["Email", "email"]),
        (["home", "tags"], ["home", "home.city", "tags", "tags[]"]),
        ([("home", "city")], ["home.city"]),
        ([("all",)], ["all"]),
        *((every, [column.name for column in COLUMNS]) for every in ("*", "all", ["ALL"], True)),
        *((none, []) for none in ((), None, False)),
    ],
)
def test_what_a_mask_covers(mask, names):
    assert list(masked_columns(COLUMNS, mask_names(mask), "t")) == names


def test_a_mistyped_mask_is_refused():
    with pytest.raises(sp.UnknownColumnError, match="mask: No column 'emial' in t; closest is 'email'"):
        masked_columns(COLUMNS, ["emial"], "t")
    with pytest.raises(sp.RequestError, match="not valid"):
        mask_names("")
    tables = {"dbo.a": COLUMNS, "b": COLUMNS[:1]}
    assert masks_by_table(tables, ["a.id", "email"]) == {"dbo.a": ["id", "email"], "b": []}
    with pytest.raises(sp.UnknownColumnError):
        masks_by_table(tables, ["b.email"])


@pytest.mark.parametrize("seed", range(25))
def test_masked_patterns_count_rightly_and_spell_no_letter_or_digit(seed):
    seeded = random.Random(seed)
    alphabets = [string.ascii_letters, string.digits, "-.@ ", "éß漢", "😀٣☂", "abcdef0123"]
    words = [
        "".join(seeded.choices(seeded.choice(alphabets), k=seeded.randint(1, 5))) for _ in range(seeded.randint(1, 9))
    ]
    values = [
        "".join(seeded.choices(words, k=seeded.randint(1, 3))) + str(n) * (seed == 0)
        for n in range(12_000 if seed == 0 else 300)
    ]
    column = profile_values(values, sp.Pattern(tags={"known": tuple(words)}), masked=True)
    assert column.pattern.coverage >= 0.95
    for pattern in column.pattern.patterns:
        compiled = regex.compile(pattern.regex.replace(r"\x{10FFFF}", "\U0010ffff").replace(r"\d", "[0-9]"), regex.V1)
        assert sum(bool(compiled.match(value)) for value in values) == pattern.count
        classes = r"\\p\{\w+\}|\\d|\{[\d,]+\}|\\x80-\\x\{10FFFF\}|0-9|a-f|A-F"
        assert re.fullmatch(rf"[{re.escape(string.punctuation)} ]*", re.sub(classes, "", pattern.regex))


def test_a_masked_pattern_keeps_separators_but_no_value_of_marks_alone():
    assert regexes(profile_values([f"ORD-{n:04}" for n in range(50)], masked=True)) == [r"^\p{L}+-\d{4}$"]
    assert regexes(profile_values(["+", "-", "+"] * 9, masked=True)) == [r"^[^\p{L}\d]+$"]


@pytest.mark.parametrize("suffix", ["xml", "json"])
def test_a_saved_profile_stays_masked(tmp_path, suffix):
    profile = profile_of({"pin ?>": [4711.5, 4711.5, None], "open": ["***", "a", "a"]}, mask=["pin ?>"])
    profile.write(tmp_path / f"p.{suffix}")
    saved = sp.load(tmp_path / f"p.{suffix}")
    assert saved.source.masked == ("pin ?>",)
    assert [(item.value, item.count) for item in saved["pin ?>"].value_distribution.values] == [("***", 2)]
    assert "4711" not in saved.to_json() + saved.to_xml() + saved.to_html() + str(saved)
    assert_valid(saved.to_xml())


@pytest.mark.parametrize(
    ("condition", "is_safe"),
    [
        ("ssn = 'a' AND year(day) > 3", True),
        ("NOT (`ssn` IN ('a', 'b') or pay between 1 and 2.5) and ssn is not null", True),
        ("ssn = 5", False),
        ("cast(ssn as int) > 0", False),
        ("ssn = 'a' || id", False),
        ("1 + pay > 3", False),
        ("hash(*) > 0", False),
    ],
)
def test_which_filters_cannot_fail_on_a_masked_value(condition, is_safe):
    assert only_compares(condition, ["ssn"], ["pay"]) == is_safe


def test_a_condition_on_a_masked_column_is_not_spelled_out():
    masked = [Column(name, (name,), ColumnType("string", Kind.TEXT)) for name in ("ssn", "hiv")]
    assert redact_rule(sp.expect.Condition("`HIV` = true AND age > 3"), masked).sql == "condition(hiv)"
    assert redact_rule(sp.expect.Condition("age > 3"), masked).sql == "age > 3"
