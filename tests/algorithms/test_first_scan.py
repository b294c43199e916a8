"""The short cuts of the first scan give what the plain way gives."""

import string
from collections import Counter
from fractions import Fraction
from itertools import product

import numpy as np
import pyarrow as pa
import pytest
from helpers import plan_for, profile_values, split, state_of

import spark_profiler as sp
from spark_profiler.engine.arrays import as_text, holds
from spark_profiler.engine.hashing import hash_bytes
from spark_profiler.model.values import STAND_INS
from spark_profiler.parsing.dates import LAYOUTS, MONTHS
from spark_profiler.parsing.readings import Evidence
from spark_profiler.profiling.counts import KeyCounts, TextCounts
from spark_profiler.profiling.encoding import encode
from spark_profiler.profiling.patterns.inference import Candidate
from spark_profiler.profiling.patterns.matching import count_matches
from spark_profiler.profiling.provisional import finalise, provisional_result
from spark_profiler.profiling.sketches.alphabets import Alphabets
from spark_profiler.profiling.sketches.frequent import Entries
from spark_profiler.profiling.sketches.moments import Moments
from spark_profiler.profiling.sketches.shapes import DigitShapes
from spark_profiler.profiling.sketches.summaries import ExactMetrics, Summary
from spark_profiler.profiling.verification import Measure, as_answer

GOLDEN = 0x9E3779B97F4A7C15
CLASSES = [
    *(r"[\p{L} ]+", r"\p{L}{2,5}", r"[\p{L}\p{M}\d\n,]*", r"[^\p{L}\d]+", r"[\p{L}\r ]{3,64}", r"[0-9a-f]{3}"),
    *(r"\p{Ll}+", r"[\p{L}’]+", r"[\p{L}•]+", r"[\p{L}\x80-\x{10FFFF}]+", r"[\p{L}\x01]+"),
]


def mix(word):
    word %= 2**64
    word = (word ^ word >> 30) * 0xBF58476D1CE4E5B9 % 2**64
    word = (word ^ word >> 27) * 0x94D049BB133111EB % 2**64
    return word ^ word >> 31


def test_the_hash_is_its_definition_at_every_length():
    def plain_hash(value):
        words = [int.from_bytes(value[start : start + 8], "little") for start in range(0, len(value) or 1, 8)]
        return mix(sum(mix(word + place * GOLDEN) for place, word in enumerate(words, 1)) + len(value) * GOLDEN)

    random = np.random.default_rng(1)
    values = [random.bytes(size) for size in random.permutation([*range(300), *[2100] * 140, 140_001, 530_000])]
    found = hash_bytes(pa.array([b"cut off", *values], pa.large_binary())[1:])
    assert found.tolist() == list(map(plain_hash, values))


@pytest.mark.parametrize("span", [5, 2**20, 2**32, 2**33, 2**64 - 1])
@pytest.mark.parametrize("most", [1, 2**20, 2**50])
def test_keys_are_counted_and_summed_exactly_at_any_range(span, most):
    random = np.random.default_rng(2)
    low = -(span // 2) - 1
    keys = np.array([low, low + span, *random.integers(low, low + span, 100)] * 2)
    weights, expected = random.integers(1, max(1, most // 300) + 1, len(keys)), Counter()
    for key, weight in zip(keys.tolist(), weights.tolist(), strict=True):
        expected[key] += weight
    counted = KeyCounts.of(keys, weights)
    assert list(zip(counted.keys.tolist(), counted.counts.tolist(), strict=True)) == sorted(expected.items())
    sums = (Fraction(sum(count * key**power for key, count in expected.items())) for power in (1, 2))
    assert Moments.of(counted, plan_for(pa.array(keys)).column.type) == Moments(expected.total(), *sums)


@pytest.mark.parametrize("slice_bytes", [3, 4, 1000])
def test_text_is_repaired_just_where_python_would_repair_it(slice_bytes, monkeypatch):
    monkeypatch.setattr("spark_profiler.engine.arrays.SLICE_BYTES", slice_bytes)
    firsts = b"a\x80\xbf\xc0\xc1\xc2\xdf\xe0\xe1\xed\xef\xf0\xf1\xf4\xf5\xff"
    rests = [b"", b"a", b"\x80", b"\x80a", b"\x80\xbf", b"\xbf\x80\x80", b"\xc3\xa9"]
    for number, (first, second, rest) in enumerate(product(firsts, b"a\x80\x8f\x90\x9f\xa0\xbf\xc2", rests)):
        value = b"x" * (number % 5) + bytes([first, second]) + rest
        for values in ([value], [value[:-1], b"", value[-1:]], [value, "é".encode()]):
            found = as_text(pa.array([b"\xe0", *values], pa.large_binary())[1:])
            assert found.to_pylist() == [one.decode(errors="replace") for one in values]


@pytest.mark.parametrize(
    "forms",
    [
        ["##-###-###-####"],
        ["#####", "-#.##", "#,###", "############"],
        ["#####", "-#.##", "##########", "#,###", "(##.#)", "#.#-", "# ###,#", "#e-#", " ## \u2003", "−#’###"],
        ["1###-0#-1# 1#:3#:0#", "20##-0#-2#T0#:0#:1#.##Z", "0#/1#/20##", "1# Mar 20##", "May 1#, 19##", "N/A", " "],
        ["", "  ", "-999", "1900-01-0#", "room ##  ", "\t"],
    ],
)
def test_a_summary_has_the_metrics_that_trying_each_value_gives(forms):
    random = np.random.default_rng(5)
    texts = [
        "".join(str(random.integers(10)) if sign == "#" else sign for sign in form)
        for form in forms * (900 // len(forms))
    ]
    text = pa.array(texts, pa.large_string())
    values, plan = TextCounts(text.view(pa.large_binary()), random.integers(1, 4, len(text))), plan_for(text)
    summary, plain = Summary.of(values, plan), ExactMetrics.of(values, plan)
    assert summary.shapes
    assert encode(summary.metrics) == encode(plain)
    assert plain.blank == values.counts[[one.isspace() for one in texts]].sum()
    # Under a layout of the caller's own, any value that begins like a number or a date is tried.
    assert plain.evidence == Evidence.of(text, values.counts, layouts=(*LAYOUTS, "yyyy'x'MM'x'dd"))


@pytest.mark.parametrize("alphabet", ["ab1 ", "aGg9-", "amé\n0", "x]1\x01"])
def test_many_values_match_together_as_few_do(alphabet):
    random = np.random.default_rng(6)
    text = pa.array(["".join(random.choice(list(alphabet), size)) for size in random.integers(0, 5, 5000)])
    text, counts = text.cast(pa.large_string()), random.integers(1, 4, len(text))
    for regex in [*CLASSES, r"(?i:g)\p{L}{1,2}", r"a1?( b)?", r"\p{Lu}\d-", r"[\]x]+\d", r"(?<tag>m|am)0", r"x\x01"]:
        together, unmatched = count_matches(text, counts, [Candidate(regex)])
        apart = [count_matches(text[half], counts[half], [Candidate(regex)]) for half in np.s_[:2500, 2500:]]
        assert together == apart[0][0] + apart[1][0]
        assert unmatched.tolist() == [*apart[0][1], *apart[1][1]]


def test_no_typed_text_or_stand_in_is_ruled_out_by_its_first_bytes():
    typed = ["true", "FALSE", "NaN", "Infinity", "-inf", "\u00a012", "−3", "(1.5)", *(f"{m} 3, 2020" for m in MONTHS)]
    words = [form for word in STAND_INS for form in (word, word.upper(), f" {word}", word.ljust(40))]
    text = pa.array([*words, *typed, *map(str.upper, typed), "", "other", "t"], pa.large_string())
    metrics = ExactMetrics.of(TextCounts.uncounted(text), plan_for(text))
    assert metrics.words == Counter(words) + Counter(["NaN", "NAN"])
    assert metrics.evidence == Evidence.of(text, np.ones(len(text), np.int64))


@pytest.mark.parametrize("alphabet", ["abg 1,", "abZ \n\r", "aÉж中\u0301 ’\x01“•€", "aé😀\x85\u2028\n٣कि\ufffd"])
def test_alphabets_count_what_they_decide_as_the_values_do(alphabet):
    random = np.random.default_rng(3)
    texts = [
        "".join(random.choice(list(alphabet[: 1 + n % 9]), size)) for n, size in enumerate([*range(7), 60, 70] * 90)
    ]
    texts += ["".join(random.choice(list(alphabet), size)) for size in random.integers(0, 6, 500)]
    text, counts = pa.array(texts, pa.large_string()), random.integers(1, 4, len(texts))
    sketch = Alphabets.of(text[:400], counts[:400]).merge(Alphabets.of(text[400:], counts[400:]))
    decided = [Candidate(regex) for regex in CLASSES if sketch.decides(regex)]
    assert len(decided) >= 7
    assert sketch.matches(decided) == count_matches(text, counts, decided)[0]


@pytest.mark.parametrize("alphabet", ["ab1 ,-", "aG9,(]|", "aé1,\n•’"])
def test_alphabets_bound_the_rows_that_any_pattern_matches(alphabet):
    random = np.random.default_rng(7)
    texts = ["".join(random.choice(list(alphabet), size)) for size in random.integers(0, 5, 2000)]
    text, counts = pa.array(texts, pa.large_string()), random.integers(1, 4, len(texts))
    sketch = Alphabets.of(text, counts)
    regexes = (
        *(r"\p{L}+,\d{1,2}", r"\p{L}+( \p{L}+){0,5}", r"(?i:g|b),?\d*", r"\(\d{0,2}\]", r"(a|-)\|?1", "", r"é•?\d"),
        *(r"(?<tag>b|ab)-", r"[\p{L}\]]{1,3},", r"•\p{L}*", r"’\d", r"\d\n", r"[^\p{L}\d]+1"),
    )
    for regex in regexes:
        _, is_unmatched = count_matches(text, counts, [Candidate(regex)])
        assert counts[~is_unmatched].sum() <= sketch.most_matching([Candidate(regex)]), regex
    may_match = [{",", "1"} < set(one) and set(one) <= set("abGé19,") for one in texts]
    assert "1" not in alphabet or sketch.most_matching([Candidate(regexes[0])]) == counts[may_match].sum()


@pytest.mark.parametrize(("most_characters", "is_spared"), [(50, True), (25, False)])
def test_free_text_needs_no_second_scan_if_its_narrower_patterns_cannot_stay(most_characters, is_spared):
    random = np.random.default_rng(8)
    characters = np.array(list(f"{string.ascii_letters}{string.digits} ,"))
    values = pa.array(
        "".join(characters[random.integers(0, 64, size)]) for size in random.integers(10, most_characters, 12_000)
    )
    plan = plan_for(values, sp.Pattern())
    state = state_of([[values]], plan)
    profile, questions = provisional_result(state, plan, is_final=True)
    assert (questions is None) == is_spared
    # A state that may be merged later asks for all its candidates, and a scan for them finds the same.
    provisional, questions = provisional_result(state, plan)
    matches, _ = count_matches(
        values.cast(pa.large_string()), np.ones(len(values), np.int64), questions.patterns[0].candidates
    )
    scanned = finalise(provisional, plan, questions, {(Measure.MATCHES, 0): as_answer(matches)})
    assert (profile == scanned) == is_spared


def test_a_word_is_found_wherever_it_lies():
    for word, before, after in product([b"null", b"\n\n"], range(9), range(5)):
        assert holds(b"n" * before + word + b"l" * after, word)
        assert not holds(b"n" * before + word[:-1] + b"x" * after, word)


def test_alphabets_decide_nothing_beside_a_character_of_unknown_family():
    assert not Alphabets.of(pa.array(["a", "𝐀"], pa.large_string()), np.ones(2, np.int64)).decides(r"\p{L}+")


def test_every_character_of_a_known_family_matches_as_its_family_does():
    codes = [*range(0xD800), *range(0xE000, 0x10000), *range(0x1F000, 0x20000)]
    text, counts = pa.array(map(chr, codes), pa.large_string()), np.arange(1, len(codes) + 1)
    candidates = list(map(Candidate, (r"\p{L}", r"\p{M}", r"\d", r"[–—‘’“”…\n]")))
    assert Alphabets.of(text, counts).matches(candidates) == count_matches(text, counts, candidates)[0]


def test_shapes_decide_no_pattern_that_names_a_digit():
    sketch = DigitShapes.of(pa.array(["v1-5", "v2-6"], pa.large_string()), np.ones(2, np.int64))
    assert sketch.decides(r"v\d-\d{1,12}")
    assert not any(map(sketch.decides, (r"v1-\d", r"\{1\}", r"(?i:a1|b)\d{2}")))


def test_an_outline_has_each_character_once_with_the_letters_last():
    value = "zé€ a".encode() * 60 + b"\xc3!\xa9"  # The last bytes would be é without the mark between them.
    (outline,) = Entries.of(np.zeros(1, np.uint64), np.ones(1, np.int64), pa.array([value], pa.large_binary())).values
    assert outline.as_py() == (" !€\ufffdazé".encode() * 30)[:257]


def numbered(random):
    return [
        f"{'ORD-' if n % 9 else 'é/'}{n}" + ("" if n % 997 else "\n")
        for n in random.integers(0, 10**7, 14_000).tolist()
    ]


def prose(random):
    words = ["".join(random.choice(list("abcdefghéüж"), size)) for size in random.integers(2, 9, 999)]
    return [" ".join(random.choice(words, 60)) + ("" if n % 20 else "…") for n in range(2600)]


@pytest.mark.parametrize("make", [numbered, prose])
def test_patterns_need_no_second_scan_and_are_those_that_it_would_find(make, monkeypatch):
    values = pa.array(make(np.random.default_rng(4)))
    plan = plan_for(values, sp.Pattern())
    state = state_of(split(values, 2, 0), plan)
    profile, questions = provisional_result(state, plan)
    assert questions is None
    assert provisional_result(state.for_storage(), plan).questions.patterns
    monkeypatch.setattr("spark_profiler.profiling.provisional._matches_without_scan", lambda *_: None)
    assert profile == profile_values(values, sp.Pattern(), tasks=3)
