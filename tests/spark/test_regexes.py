"""Users' regexes mean what they mean in Java, and none of them can stop Spark."""

import random

import pyarrow as pa
import pytest
from pyspark.sql import functions as F

import spark_profiler as sp
from spark_profiler import expect
from spark_profiler.engine import regexes
from spark_profiler.engine.arrow_regexes import ArrowRegex
from spark_profiler.engine.java_regex import is_safe_in_java, overflow_sign, translate

ATOMS = r"""a b K é . - \. \d \D \w \W \s \S \h \p{L} \P{Lu} \p{Punct} \pL \x41 \u00e9 \Qa.\E \t \p{IsLatin} \p{Cntrl}
    [a-c] [^a\d] [\w-.] [\W_] []a] [^]a] [a-] [a-z&&[^b]] [a[0-9]] [\[\]] ^ $ \z (?=a) (?!1) (?<!b)"""
LETTERS = ["a", "b", "A", "k", "K", "\u212a", "é", "É", "1", "٣", " ", "\xa0", "\n", "\r", "\x0b", "-", ".", "]", "😀"]


def draw_regex(draw, depth=2):
    parts = []
    for _ in range(draw.randint(1, 2)):
        if depth and draw.random() < 0.4:
            opening = draw.choice(["(", "(?:", "(?s:"])
            part = f"{opening}{draw_regex(draw, depth - 1)}|{draw_regex(draw, depth - 1)})"
        else:
            part = draw.choice(ATOMS.split())
        takes_repeat = not part.startswith(("(?=", "(?!", "(?<!", "^", "$", r"\z"))
        parts.append(part + draw.choice(["", "", "*", "+", "?", "{1,2}", "*?"]) if takes_repeat else part)
    return "".join(parts)


def test_translated_regexes_match_what_java_matches(spark):
    draw = random.Random(1)
    patterns = [draw_regex(draw) for _ in range(600)]
    patterns += [f"(?i){pattern}" for pattern in patterns[:200] if "Lu" not in pattern]
    patterns += [r"(?m)^.*$\R?", r"(?m)(^.?$\R?)*", r"(.+\R)*.+", r"(?U)(\p{Alpha}+ ?)+", r"(\p{javaLowerCase}|1)*"]
    patterns += [r"(a|b)\1", r"(?<x>.)\k<x>", "(?x) a + # one\n b", r"(?iU)\w+", "(?iu)é", "a*+a", "a{1,2000}", "a$|b$"]
    patterns += [f"^(?!{pattern}$)(?s).+$" for pattern in patterns[:100]] + [r"^(?!a\z)(?!b$)\w|1", "(?!a).+"]
    patterns += [r"\w{02}", "a{00,02}", r"(\w{01})+", "a(?i){2}", "a(?s){0}b?"]
    texts = ["", *LETTERS, *("".join(draw.choices(LETTERS, k=draw.randint(2, 3))) for _ in range(150)), "aa", "a\r\nb"]
    rows = spark.createDataFrame([(pattern, texts) for pattern in patterns], "pattern string, texts array<string>")
    in_java = rows.selectExpr("pattern", r"transform(texts, t -> t RLIKE concat(r'\A(?:', pattern, r')\z'))").collect()
    values = pa.array([text.encode() for text in texts], pa.large_binary())
    for pattern, expected in in_java:
        found = regexes.match_values(translate(pattern), values).to_pylist()
        assert not [text for text, ours, java in zip(texts, found, expected, strict=True) if ours != java], pattern
    # Arrow's own form may be in doubt of some texts, but it is sure of plain ones.
    plain = [place for place, text in enumerate(texts) if max(text, default="") <= "é" and text == text.rstrip("\r\n")]
    forms = [(form, expected) for pattern, expected in in_java if (form := ArrowRegex.of(pattern))]
    assert len(forms) > len(patterns) / 2
    for form, expected in forms:
        assert form.match(values.take(plain).view(pa.large_string())).tolist() == [expected[place] for place in plain]
        found = form.match(values.view(pa.large_string()))
        assert found is None or found.tolist() == expected, form


def test_java_and_arrow_agree_on_the_category_of_each_latin_character(spark):
    names = [
        "L",
        "Lu",
        "Ll",
        "Lt",
        "Lm",
        "Lo",
        "M",
        "N",
        "Nd",
        "No",
        "P",
        "Pc",
        "Pd",
        "Ps",
        "Pe",
        "Pi",
        "Pf",
        "Po",
        "S",
        "Sc",
        "Sk",
        "Sm",
        "So",
        "Z",
        "Zs",
        "Cc",
        "Cf",
        "Co",
    ]
    texts, patterns = list(map(chr, range(0x240))), [rf"\{sign}{{{name}}}" for name in names for sign in "pP"]
    rows = spark.createDataFrame([(pattern, texts) for pattern in patterns], "pattern string, texts array<string>")
    for pattern, expected in rows.selectExpr("pattern", "transform(texts, t -> t RLIKE pattern)").collect():
        assert ArrowRegex.of(pattern).match(pa.array(texts, pa.large_string())).tolist() == expected, pattern
    assert ArrowRegex.of(r"\p{L}").match(pa.array([chr(0x240)], pa.large_string())) is None


def test_java_keeps_only_the_regexes_that_it_can_run_on_any_text():
    safe = [r"\d{5}(-\d{4})?", r"[^@]+@[^@]+\.[^@]+", r"\p{L}+ \p{L}+ \d+", r"(?!N/A$).{1,80}", r"\(\d+\)+", "[(a)*]"]
    unsafe = [r"(\w|\s)*", "(.*a){25}", "(a+)+b", "a?" * 30, ".{0,16}" * 9, ".*a.*a.*b", "(?x)(a|b) *", "a(?x)(a|b) *"]
    assert all(map(is_safe_in_java, safe))
    assert not any(map(is_safe_in_java, unsafe))


def test_a_regex_that_needs_backtracking_has_a_time_limit(monkeypatch):
    monkeypatch.setattr(regexes, "_SECONDS_FOR_A_VALUE", 0.05)
    with pytest.raises(sp.RequestError, match="on one value"):
        regexes.match_values(translate(r"(?!b)(a|aa|(a))*\2b"), pa.array([b"a" * 200 + b"cb"], pa.large_binary()))


def test_a_risky_regex_that_only_java_understands_is_refused(spark):
    with pytest.raises(sp.RequestError, match="javaMirrored"):
        regexes.matches_whole(F.col("text"), r"(\p{javaMirrored}|_)*")


def test_long_texts_get_their_verdict_from_regexes_that_would_stop_java(spark):
    texts = ["word " * 20_000, "word " * 400 + "!", "a" * 24 + "b" * 50, "a" * 200 + "b", "a" * 25, None]
    rows = spark.createDataFrame([(text,) for text in texts], "text string")
    patterns = [r"(\w|\s)*", "(.*a){25}", r"(?!b)(\w|\s)*"]
    verdict = sp.check(rows, [expect.Pattern("text", pattern, name=pattern) for pattern in patterns])
    assert [outcome.violations for outcome in verdict] == [1, 4, 1]

    domain = sp.Domain("Words", rules=[sp.Condition(regex=patterns[0])])
    cleansed = sp.cleanse(rows.where("text LIKE 'word%'"), sp.KnowledgeBase([domain]), {"text": "Words"})
    assert cleansed.where("text_Status = 'Invalid'").select("text_Source").collect() == [(texts[1],)]


def test_such_a_regex_in_sql_leaves_spark_alive_too(spark):
    rows = spark.createDataFrame([(1, "word " * 20_000), (2, "word!"), (3, None)], "id int, text string")
    words, chain = r"lower(text) RLIKE '^(\\w|\\s)*$'", r"regexp_like(text, r'(.*d){25}')"
    assert sp.read(rows, where=f"{words} AND hash(*) = hash(id, text)").select("id").collect() == [(1,)]
    assert sp.check(rows, expect.Condition(f"NOT {words} OR id = 3")).quarantine.select("id").collect() == [(1,)]
    derived = sp.derive(rows, {"words": words, "chain": chain})[0].drop("text")
    assert sorted(derived.collect()) == [(1, True, True), (2, False, False), (3, None, None)]


def test_other_uses_of_such_a_regex_fail_on_just_the_values_that_java_cannot_take(spark):
    texts = ["word " * 20_000, "two words", "word! " * 20_000]
    rows = spark.createDataFrame([(n, text, r"(\w|\s)+") for n, text in enumerate(texts)], "id int, t string, p string")
    expressions = {
        "extracted": r"regexp_extract(t, '(\\w|\\s)+', 0)",
        "nested": r"regexp_count(regexp_replace(t, r'(\w|\s)+', 'a'), '(a|b)+')",
        "in_lambda": r"exists(array(t), one -> one RLIKE r'^(\w|\s)+$')",
        "parts": r"size(split(t, concat('(', r'\w|\s', ')+')))",
        "from_column": "regexp_instr(t, p)",
    }
    good, errors = sp.derive(rows.where("id < 2"), expressions, on_error="redirect")
    assert good.select("id", *expressions).collect() == [(1, "two words", 1, True, 2, 1)]
    assert {row.id for row in errors.collect()} == {0}
    # A long value is no danger if the group takes only short stretches of it.
    assert sp.read(rows.where("id = 2"), where=f"{expressions['nested']} = 20001").count() == 1
    with pytest.raises(sp.ProfilerError, match="too long for a regular expression"):
        sp.derive(rows, {"extracted": expressions["extracted"]})


def test_only_groups_that_repeat_often_can_overflow():
    assert not any(map(overflow_sign, [r"(\d{1,3}\.){3}\d+", ".*a.*a.*b", r"[(a)*]\(a\)+"]))
    assert overflow_sign(r"(?i)x(\r|[a-c]|-)+") == r"(?i)(?<![[a-c]\r\x2d])[[a-c]\r\x2d]{857}"
    assert overflow_sign(r"((.|\n)+;)*") == r"\A(?s).{315}"
