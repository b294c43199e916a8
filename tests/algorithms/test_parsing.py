"""What a conversion makes of text, without Spark."""

import random
from decimal import ROUND_DOWN, ROUND_HALF_UP, Decimal, localcontext

import numpy as np
import pyarrow as pa
import pytest

import spark_profiler as sp
from spark_profiler.model.steps import type_named
from spark_profiler.parsing.conversion import parse
from spark_profiler.parsing.notations import notation_of


def parsed(texts, to, *formats, locale=None, rounds=False):
    target = type_named(to)
    values, losses = parse(pa.array(texts, pa.string()), target, notation_of(target.kind, formats, locale), rounds)
    return list(zip(values.to_pylist(), losses.to_pylist(), strict=True))


@pytest.mark.parametrize(
    ("text", "to", "options", "value", "loss"),
    [
        (" 007 ", "int", {}, "7", None),
        ("+1.0e3", "int", {}, "1000", None),
        ("-1.9", "int", {}, "-1", "precision"),
        ("-128", "tinyint", {}, "-128", None),
        ("128", "tinyint", {}, None, "range"),
        ("127.5", "tinyint", {"rounds": True}, None, "range"),
        ("9223372036854775807", "bigint", {}, "9223372036854775807", None),
        ("99999999999999999999", "bigint", {}, None, "range"),
        ("1e9999", "bigint", {}, None, "range"),
        ("1e-9999", "bigint", {}, "0", "precision"),
        ("  ", "int", {}, None, None),
        *((text, "int", {}, None, "unreadable") for text in ("A", "-", ".", "1,234", "1 2", "--1", "0x10", "NaN", "١")),
        ("1,234.50", "decimal(9,2)", {"locale": "en_US"}, "1234.5", None),
        ("1.234,5", "decimal(9,2)", {"locale": "de-DE"}, "1234.5", None),
        ("1.5", "decimal(9,2)", {"locale": "de_DE"}, None, "unreadable"),
        ("1,5", "decimal(9,2)", {"locale": "en_US"}, None, "unreadable"),
        ("1\u00a0234,5", "decimal(9,2)", {"locale": "fr_FR"}, "1234.5", None),
        ("1'234.5", "decimal(9,2)", {"locale": "de_CH"}, "1234.5", None),
        ("12,34,567", "int", {"locale": "en_IN"}, "1234567", None),
        ("(20.25)", "decimal(9,2)", {}, "-20.25", None),
        ("9007199254740993", "double", {}, "9007199254740993", "precision"),
        ("0.1", "float", {}, "0.1", None),
        ("1e39", "float", {}, None, "range"),
        ("1e-400", "double", {}, None, "range"),
        ("-Infinity", "double", {}, "-Infinity", None),
    ],
)
def test_numbers(text, to, options, value, loss):
    ((found, lost),) = parsed([text], to, **options)
    assert (found and Decimal(found), lost) == (value and Decimal(value), loss)


def test_number_formats():
    found = parsed(["$1,200.50", "-$3", "($4.10)", "7", "€7"], "decimal(9,2)", "$#,##0.00")
    assert [value and Decimal(value) for value, _ in found] == [Decimal("1200.5"), -3, Decimal("-4.1"), 7, None]
    assert [Decimal(value) for value, _ in parsed(["12,5 %", "0,5"], "decimal(5,3)", "0.0%", locale="de")] == [
        0.125,
        0.5,
    ]


@pytest.mark.parametrize("rounds", [False, True])
def test_numbers_agree_with_pythons_decimals(rounds):
    random = np.random.default_rng(5)

    def digits():
        return "".join(random.choice(list("00599123"), random.integers(0, 7)))

    texts = [f"{random.choice(['', '-'])}0{digits()}.{digits()}{random.choice(['', 'e2', 'E-3'])}" for _ in range(2000)]
    for text, (value, loss) in zip(texts, parsed(texts, "decimal(6,2)", rounds=rounds), strict=True):
        with localcontext(prec=60):
            fitted = Decimal(text).quantize(Decimal("0.01"), ROUND_HALF_UP if rounds else ROUND_DOWN)
        is_cut = fitted != Decimal(text) and not rounds
        expected = (None, "range") if abs(fitted) >= 10_000 else (fitted, "precision" if is_cut else None)
        assert (value and Decimal(value), loss) == expected, text


@pytest.mark.parametrize(
    ("text", "to", "formats", "locale", "value", "loss"),
    [
        ("2024-02-29", "date", [], None, "2024-02-29", None),
        ("2023-02-29", "date", [], None, None, "unreadable"),
        ("01/02/2024", "date", [], None, None, "unreadable"),
        ("01/02/2024", "date", [], "en_US", "2024-01-02", None),
        ("1/2/24", "date", [], "en_GB", "2024-02-01", None),
        ("3. März 2024", "date", [], "de_DE", "2024-03-03", None),
        ("5 févr. 2024", "date", [], "fr_FR", "2024-02-05", None),
        ("7 de enero de 2024", "date", [], "es_ES", "2024-01-07", None),
        ("2024年1月7日", "date", [], "ja_JP", "2024-01-07", None),
        ("31.01.24", "date", ["yyyy-MM-dd", "dd.MM.yy"], None, "2024-01-31", None),
        ("2024-01-31 00:00", "date", [], None, "2024-01-31", None),
        ("2024-01-31T23:30:00-05:00", "date", [], None, "2024-01-31", "precision"),
        ("2024-01-31T23:30:00-05:00", "timestamp", [], None, "2024-02-01 04:30:00.000000Z", None),
        ("2024-01-31T23:30:00-05:00", "timestamp_ntz", [], None, "2024-01-31 23:30:00.000000", "precision"),
        ("2024-01-31 10:00:00.1234567", "timestamp_ntz", [], None, "2024-01-31 10:00:00.123456", "precision"),
        ("Y", "boolean", [], None, "true", None),
        ("NEIN", "boolean", ["ja / nein"], None, "false", None),
        (
            "1/2/2024 03:04:05.678 PM",
            "timestamp_ntz",
            ["M/d/yyyy hh:mm:ss.fff tt"],
            None,
            "2024-01-02 15:04:05.678000",
            None,
        ),
        ("2", "boolean", [], None, None, "unreadable"),
    ],
)
def test_dates_and_booleans(text, to, formats, locale, value, loss):
    assert parsed([text], to, *formats, locale=locale) == [(value, loss)]


@pytest.mark.parametrize("to", ["int", "double", "date", "boolean"])
def test_no_values(to):
    assert parsed([], to, locale="de") == []


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: sp.Cast("a", "decimal(40,2)"), "not a type"),
        (lambda: sp.Cast("a", "int", on_error="skip"), "on_error"),
        (lambda: parsed([], "int", locale="xx_YY"), "not a locale"),
        (lambda: sp.Cast("a", "date", round=True), "Only numbers"),
        (lambda: parsed([], "date", "EEE dd/MM/yyyy"), "'EEE'"),
        (lambda: parsed([], "int", "0,00"), "number's format"),
        (lambda: parsed([], "int", "money"), "number's format"),
        (lambda: parsed([], "date", "dd/mm/yyyy"), "year, month and day"),
    ],
)
def test_bad_options(call, message):
    with pytest.raises(sp.RequestError, match=message):
        call()


@pytest.mark.parametrize("to", ["tinyint", "int", "bigint", "decimal(5,2)", "decimal(2,2)", "decimal(38,0)", "double"])
@pytest.mark.parametrize("locale", [None, "de_DE"])
def test_plain_numbers_take_a_short_cut_to_the_same_values(to, locale):
    chance = random.Random(5)

    def digits(most):
        return "".join(chance.choices("0129", k=chance.randint(1, most)))

    texts = [chance.choice(["", "-"]) + digits(chance.choice([3, 20])) for _ in range(500)]
    texts += [f"{text}.{digits(chance.choice([2, 9]))}" for text in texts]
    # With a space in front, no number is plain.
    for one, other in zip(*(parsed([blank + t for t in texts], to, locale=locale) for blank in ("", " ")), strict=True):
        assert one[1] == other[1]
        assert one[0] == other[0] or (Decimal(one[0]), one[0][0] == "-") == (Decimal(other[0]), other[0][0] == "-")
