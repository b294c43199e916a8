"""Which differences are misspellings, and what headings say of their columns."""

import random

import pytest

from spark_profiler.cleansing.headings import Content, content_of, describes_an_individual
from spark_profiler.fuzzy.spelling.differences import MISSPELLINGS, Difference, difference_between

PAIRS = {
    Difference.CASE: [("SHIPPED", "shipped"), (" New  York", "New York")],
    Difference.TYPO: [("shiped", "shipped"), ("Bostn", "Boston"), ("Twon 333", "Town 333"), ("yxs", "yes")],
    Difference.NEAR: [
        ("Belton", "Bolton"),
        ("Daytona", "Dayton"),
        ("Greeneville", "Greenville"),
        ("charlestown", "charleston"),
        ("MO", "MA"),
        ("mW", "MW"),
        ("2x6x93", "256593"),
    ],
    Difference.ACCENTS: [("Sánchez", "Sanchez"), ("Sanchez", "Sánchez"), ("Mueller", "Müller"), ("Tromsø", "Tromso")],
    Difference.SIGNS: [("C#", "C"), ("C", "C++"), ("A-", "A"), ("-5", "5"), (".NET", "NET"), ("1.5 l", "15 l")],
    Difference.NUMBER: [("C0012", "C0021"), ("Windows 7", "Windows"), ("98bis", "28bis")],
    Difference.WORD: [
        ("Rodgers", "Rogers"),
        ("Bolton", "Boston"),
        ("trail", "trial"),
        ("Y", "N"),
        ("Fund II", "Fund III"),
        ("Plan B", "Plan A"),
        ("John Doe Jr", "John Doe Sr"),
        ("South Dakota", "North Dakota"),
    ],
    Difference.UNRELATED: [("Salem", "Boston"), ("", "Boston")],
}


@pytest.mark.parametrize(("old", "new", "kind"), [(*pair, kind) for kind, pairs in PAIRS.items() for pair in pairs])
def test_differences(old, new, kind):
    assert difference_between(old, new) is kind


def test_another_digit_accent_or_sign_is_never_a_misspelling():
    chance = random.Random(0)
    for _ in range(300):
        word = "".join(chance.choices("aeinrst", k=chance.randint(1, 20)))
        for old, new in [(f"{word}1", f"{word}2"), (f"{word}é", f"{word}e"), (word + chance.choice("#+-%"), word)]:
            assert difference_between(old, new) not in MISSPELLINGS
            assert difference_between(new, old) not in MISSPELLINGS


HEADINGS = {
    Content.NAMES: ["LastName", "surname", "FIRSTNAME", "name_last", "Customer Name 2", "created_by", "sales_rep"],
    Content.IDENTIFIERS: ["CustomerID", "customerid", "store_id", "id_store", "ProductKey", "account_no", "city_id"],
    Content.PLACES: ["customer_city", "ShipCountry", "address_1"],
    Content.CATEGORIES: ["OrderStatus", "customer_type"],
    Content.UNKNOWN: ["paid", "valid", "state", "", "12"],
}


@pytest.mark.parametrize(("heading", "kind"), [(one, kind) for kind, headings in HEADINGS.items() for one in headings])
def test_headings(heading, kind):
    assert content_of(heading) is kind


def test_what_follows_from_a_customer_is_only_a_habit():
    assert all(map(describes_an_individual, ["customer_city", "email", "OrderID"]))
    assert not any(map(describes_an_individual, ["zip", "city"]))
