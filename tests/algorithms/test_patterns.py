import random
import string
import uuid

import pyarrow as pa
import pytest
import regex
from helpers import plan_for, profile_values, regexes, split, state_of

import spark_profiler as sp
from spark_profiler.profiling.provisional import provisional_result


def made(count, make):
    chance = random.Random(count)
    return [make(chance) for _ in range(count)]


def word(chance, low=3, high=9):
    return "".join(chance.choices(string.ascii_lowercase, k=chance.randint(low, high)))


def patterns_of(values, tasks=1, **options):
    found = profile_values(values, sp.Pattern(**options), tasks=tasks)
    for pattern in found.pattern.patterns:
        matcher = regex.compile(pattern.regex.replace(r"\z", r"\Z"))
        assert pattern.count == sum(bool(matcher.search(value)) for value in values)
    return found


FORMATS = {
    r"^\d{5}(-\d{4})?$": lambda c: f"{c.randrange(10**5):05d}" + f"-{c.randrange(10**4):04d}" * (c.random() < 0.2),
    r"^ORD-\d{6}$": lambda c: f"ORD-{c.randrange(50_000):06d}",
    r"^\p{L}+\d{1,2}@adventure-works\.com$": lambda c: f"{word(c)}{c.randrange(60)}@adventure-works.com",
    r"^(CRN|INV)/\d{4}/\d{5}$": lambda c: f"{c.choice(['INV', 'CRN'])}/2026/{c.randrange(10**5):05d}",
    r"^\(\d{3}\) \d{3}-\d{4}$": lambda c: f"({c.randint(200, 999)}) 555-{c.randrange(10**4):04d}",
    r"^\$\d{1,3}\.\d{2}$": lambda c: f"${c.randrange(40_000) / 100:.2f}",
    r"^\p{L}+( \p{L}+){0,2}$": lambda c: " ".join(word(c) for _ in range(c.randint(1, 3))),
    r"^\p{L}{2}$": lambda c: word(c, 2, 2).upper(),
    r"^[0-9a-f]{32}$": lambda c: f"{c.getrandbits(128):032x}",
    r"^[0-9a-f]{8}-[0-9a-f]{4}-[0-9a-f]{4}-[0-9a-f]{4}-[0-9a-f]{12}$": lambda c: str(uuid.UUID(int=c.getrandbits(128))),
    r"^(closed|on hold|open)$": lambda c: c.choice(["open", "closed", "on hold"]),
}


@pytest.mark.parametrize("count", [400, 25_000])
@pytest.mark.parametrize("expected", FORMATS)
def test_a_format_gives_its_rule(expected, count):
    assert regexes(patterns_of(made(count, FORMATS[expected]))) == [expected]


def test_dirt_is_left_uncovered_instead_of_widening_the_rule():
    values = [f"ORD-{number:06d}" for number in range(970)] + ["ORD-12", "XYZ-123456", "??"] * 10
    found = patterns_of(values)
    assert (regexes(found), found.pattern.uncovered_count) == ([r"^ORD-\d{6}$"], 30)
    assert patterns_of(values, coverage=100).pattern.uncovered_count == 0


def test_a_wider_pattern_leaves_out_the_values_of_a_narrower_one():
    values = [f"ORD-{number:06d}" for number in range(930)] + made(70, lambda c: f"{word(c, 3, 3)}-123456")
    assert regexes(patterns_of(values)) == [r"^ORD-\d{6}$", r"^(?!ORD-\d{6}$)\p{L}{3}-\d{6}$"]


def test_the_number_of_patterns_is_limited():
    values = made(
        900, lambda c: c.choice(["{:03d}-{:03d}", "{:03d}/{:03d}", "#{:03d}:{:03d}"]).format(*c.sample(range(999), 2))
    )
    assert len(regexes(patterns_of(values))) == 3
    assert len(regexes(patterns_of(values, max_patterns=2))) <= 2
    assert len(regexes(patterns_of(values, coverage=25))) == 1


def test_noise_is_reported_as_uncovered():
    found = patterns_of(made(500, lambda c: "".join(c.choices(string.printable, k=c.randint(10, 40)))))
    assert found.pattern.coverage < 0.5
    assert not any(".*" in pattern.replace(r"\.*", "").split("[")[0] for pattern in regexes(found))


@pytest.mark.parametrize("mark", string.punctuation)
def test_a_class_accepts_its_own_marks_and_no_others(mark):
    values = made(970, lambda c: "".join(c.choices(f"abcdefgh <>{mark}", k=30)))
    others = sorted(set(string.punctuation) - set(f"<>{mark}"))
    found = patterns_of(values + [values[0][1:] + other for other in others])
    assert found.pattern.uncovered_count == len(others)


@pytest.mark.parametrize("seed", range(8))
def test_free_text_is_counted_exactly_by_the_first_scan(seed):
    usual, *rare = random.Random(seed).sample(string.punctuation, 3)
    weights = [40, 40, 9, 9, 20, 5, 0.1, 0.05]
    values = made(
        15_000,
        lambda c: "".join(
            c.choices(
                f"azQ7 {usual}{''.join(rare)}", weights, k=c.randint(0 if c.random() < 0.1 else 15, 30 + 9 * seed)
            )
        ),
    )
    plan = plan_for(pa.array(values), sp.Pattern())
    assert provisional_result(state_of([[pa.array(values)]], plan), plan).questions is None
    assert patterns_of(values, tasks=3).pattern.coverage >= 0.95


def test_many_counted_letters_with_an_accent():
    values = made(400, lambda c: "|".join("".join(c.choices("abc .", k=c.choice([1, 2, 3, 60]))) for _ in range(8)))
    assert patterns_of([*values, "é", "東"]).pattern.coverage >= 0.95


def test_characters_deep_in_long_values_are_seen():
    values = made(4000, lambda c: f'{{"a": "{word(c, 300, 300)}", "b": [1], "c": "{word(c, 300, 300)}"}}')
    assert patterns_of(values, tasks=2).pattern.coverage == 1


def test_the_examples_are_the_same_for_every_split():
    values = pa.array(
        [f"common {number}" for number in range(600)] * 300 + [f"rare {number}" for number in range(90_000)]
    )
    plan = plan_for(values, sp.Pattern())
    summaries = [state_of(split(values, tasks, seed=tasks), plan).values for tasks in (1, 2, 3, 8, 16)]
    examples = [summary.sample.weighted(summary.frequent) for summary in summaries]
    assert len({(entries.hashes.tobytes(), *weights) for entries, weights in examples}) == 1


def test_letter_case():
    values = made(300, lambda c: f"{c.choice(['ab', 'AB', 'Ab'])}-{c.randrange(100, 999)}")
    assert regexes(patterns_of(values))[0].lower() == r"^(?i:ab)-\d{3}$"
    assert regexes(patterns_of(values, case_sensitive=True)) == [r"^(AB|Ab|ab)-\d{3}$"]
    names = made(300, lambda c: f"{word(c).title()} {word(c, 2, 2).upper()}")
    assert regexes(patterns_of(names, case_sensitive=True)) == [r"^\p{Lu}\p{Ll}+ \p{Lu}{2}$"]


def test_delimiters_are_interchangeable_and_symbols_are_not():
    values = made(300, lambda c: f"{word(c)}{c.choice('_+')}{word(c)}")
    assert regexes(patterns_of(values)) == [r"^[\p{L}+_]+$"]
    assert regexes(patterns_of(values, delimiters="_+")) == [r"^\p{L}+[+_]\p{L}+$"]
    assert sorted(regexes(patterns_of(values, symbols="_+"))) == [r"^\p{L}+\+\p{L}+$", r"^\p{L}+_\p{L}+$"]


def test_tags_name_families_of_terms():
    values = made(300, lambda c: f"{c.randint(10, 99)} {word(c, 4)} {c.choice(['St', 'AVE', 'high road'])}")
    tags = {"Street": ["St", "Ave", "High Road", "Lane"], "Saint": ["St"]}
    (pattern,) = patterns_of(values, tags=tags).pattern.patterns
    assert (pattern.regex, pattern.tags) == (r"^\d{2} \p{L}+ (?<Street>(?i:Ave|High Road|Lane|St))$", ("Street",))


def test_common_values_are_not_lost_among_many_rare_ones():
    common = [f"{number:05d}" for number in range(20)] * 12_000
    values = common + made(200_000, lambda c: f"{word(c, 6)}@x.org")
    found = patterns_of(values, tasks=5)
    assert regexes(found) == [r"^\d{5}$", r"^\p{L}+@x\.org$"]
    assert found.pattern == patterns_of(values, tasks=2).pattern


def test_full_coverage_finds_formats_too_rare_for_the_sample():
    values = [f"A{number:07d}" for number in range(150_000)] + ["12/34", "56/78"]
    assert patterns_of(values, coverage=100, tasks=3).pattern.uncovered_count == 0


@pytest.mark.parametrize("seed", range(25))
def test_counts_are_true_for_any_characters(seed):
    chance = random.Random(seed)
    alphabet = chance.sample([*string.punctuation, *"abAB019 \t\n\r\0éÉßİıſ東́٣😀\u00a0\u2028"], chance.randint(2, 9))
    values = ["".join(chance.choices(alphabet, k=chance.randint(0, 4))) for _ in range(150)]
    found = profile_values(values, sp.Pattern(coverage=chance.choice([60, 95, 100]), case_sensitive=seed % 2 == 0))
    for pattern in found.pattern.patterns:
        spelled = regex.sub(r"\\x\{(\w+)\}", lambda code: chr(int(code[1], 16)), pattern.regex)
        matcher = regex.compile(
            spelled.replace(r"\z", r"\Z").replace("(?i:", "(?ai:").replace(r"\d", "[0-9]"), regex.V1
        )
        assert pattern.count == sum(bool(matcher.search(value)) for value in values)
