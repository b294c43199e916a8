"""F1 of fuzzy_group with inferred kinds, beside that with every column as plain text.

Each table has a name and one value of a kind. Its duplicates are either respelt, as another system would write them,
or mistyped, which is where reading a value as its kind could do harm.
"""

import random
from datetime import date, timedelta
from string import ascii_lowercase, ascii_uppercase, digits

import pyarrow.parquet as pq
from common import SHARED, pair_f1
from generated import FORMS, ROADS, TRADES
from generated import _zipf as invented_word

import spark_profiler as sp
from spark_profiler.engine.jars import NO_JARS
from spark_profiler.engine.session import get_session

NICKNAMES = {
    "Robert": "Bob",
    "William": "Bill",
    "Margaret": "Peggy",
    "Elizabeth": "Liz",
    "Richard": "Dick",
    "James": "Jim",
    "Katherine": "Kate",
    "Joseph": "Joe",
    "Susan": "Sue",
    "Anthony": "Tony",
    "Rebecca": "Becky",
    "Edward": "Ted",
    "Stephen": "Steven",
    "Michael": "Mike",
    "Jennifer": "Jenny",
    "Charles": "Chuck",
    "Priya": "P.",
    "Omar": "O.",
}
ENTITIES, METRES_PER_DEGREE = 1500, 111_000


def name(dice):
    given, surname = dice.choice(list(NICKNAMES)), invented_word(dice, 20_000, 30)
    return f"{given} {surname}", f"{NICKNAMES[given]} {surname}", f"{surname}, {NICKNAMES[given]}"


def company(dice):
    stem, form = f"{invented_word(dice, 20_000, 30)} {dice.choice(list(TRADES))}", dice.choice(list(FORMS))
    return f"{stem} {form}", f"{stem} {FORMS[form]}", stem, f"The {stem} {dice.choice(list(FORMS))}"


def address(dice):
    number, street, road = dice.randrange(1, 400), invented_word(dice, 2000, 20), dice.choice(list(ROADS))
    side = dice.choice(["", "", "North ", "South "])
    return f"{number} {side}{street} {road}", f"{number} {side[:1]} {street} {ROADS[road]}."


def phone(dice):
    area, office, line = dice.randrange(201, 220), dice.randrange(200, 999), f"{dice.randrange(10_000):04}"
    return f"({area}) {office}-{line}", f"+1{area}{office}{line}", f"{office}-{line}", f"{area}.{office}.{line} (home)"


def email(dice):
    first, last = invented_word(dice, 2000, 20).lower(), invented_word(dice, 20_000, 30).lower()
    domain = dice.choice(["example.com", "example.org", "mail.example.net"])
    return f"{first}.{last}@{domain}", f"{first}.{last}+shop@{domain}", f"{first}{last}@{domain}"


def born(dice):
    day = date(1940, 1, 1) + timedelta(dice.randrange(25_000))
    return tuple(map(day.strftime, ("%d/%m/%Y", "%Y-%m-%d", "%b %d, %Y", "%m/%d/%Y", "%Y%m%d")))


def amount(dice):
    number = dice.lognormvariate(6, 1.5)
    return f"{number:.2f}", f"${number:,.2f}", f"{number:.1f}", f"{number * 1.01:.2f}"


def code(dice):
    letters, number = "".join(dice.choices(ascii_uppercase, k=2)), f"{dice.randrange(10**6):06}"
    return f"{letters}-{number[:3]}-{number[3:]}", f"{letters.lower()}{number}", f"{letters} {number}"


def mistyped(dice, text):
    at = dice.randrange(len(text))
    other, pair = dice.choice(digits if text[at].isdigit() else ascii_lowercase), text[at : at + 2]
    return text[:at] + dice.choice([other + pair[1:], pair[1:], other + pair, pair[::-1]]) + text[at + 2 :]


def labelled(maker, is_mistyped):
    """Rows of an entity, a label that a few entities share, and a value. Half of the entities have a second row."""
    dice, rows = random.Random(1), []
    for entity in range(ENTITIES):
        label, (usual, *others) = invented_word(dice, 3000, 100), maker(dice)
        rows.append((entity, label, usual))
        if entity % 2:
            rows.append((entity, label, mistyped(dice, usual) if is_mistyped else dice.choice(others)))
    return ["entity", "label", maker.__name__], rows


def placed(places, metres):
    """Rows of up to three sources for each place. They differ in a word of the name, and by about so many metres."""
    dice, rows = random.Random(1), []
    for entity, (label, *degrees) in enumerate(places):
        for source in range(dice.randint(1, 3)):
            error, decimals = metres * dice.lognormvariate(0, 1) / METRES_PER_DEGREE, dice.randint(4, 6)
            moved = (f"{one + dice.gauss(0, error):.{decimals}f}" for one in degrees)
            shorter = " ".join(label.split()[:-1]) or label
            rows.append((entity, dice.choice([label, shorter, mistyped(dice, label)]) if source else label, *moved))
    return ["entity", "label", "lat", "lon"], rows


def tables():
    for maker in (name, company, address, phone, email, born, amount, code):
        yield f"{maker.__name__}, respelt", *labelled(maker, is_mistyped=False)
        yield f"{maker.__name__}, mistyped", *labelled(maker, is_mistyped=True)
    airports = pq.read_table(SHARED / "lakes/nycflights13/airports.parquet", columns=["name", "lat", "lon"])
    yield "airports", *placed(zip(*airports.to_pydict().values(), strict=True), 500)
    dice = random.Random(2)
    signs = (f"{invented_word(dice, 1000, 3)} {dice.choice(['Cafe', 'Market', 'Bank'])}" for _ in range(ENTITIES))
    yield "shops of a city", *placed([(sign, dice.gauss(48.1, 0.04), dice.gauss(11.6, 0.06)) for sign in signs], 15)


def main():
    spark = get_session(NO_JARS)
    for title, columns, rows in tables():
        frame, scores = spark.createDataFrame(rows, columns), []
        for kind in (None, "text"):
            groups = sp.fuzzy_group(frame, [sp.Match(column, kind=kind) for column in columns[1:]])
            scores.append(pair_f1(*zip(*groups.select("entity", "_key_out").collect(), strict=True)))
        print(f"{title:<20}{scores[0]:.3f}   as text {scores[1]:.3f}")


if __name__ == "__main__":
    main()
