"""Invented people and companies, with the skew and the errors of real lists. `cluster` names the true entity.

Names, streets and cities follow Zipf's law. Postcodes depend on cities and emails on names. Some people share a
household, and some companies a building or a name, so that the nearest row is often another entity.
"""

import random
from datetime import date, timedelta
from functools import cache
from itertools import accumulate
from string import ascii_lowercase, ascii_uppercase, digits

import pyarrow as pa
import pyarrow.parquet as pq
from common import DATA

ONSETS = "b br c ch cl d dr f fl g gr h j k kr l m n p pr r s sh st t th tr v w z".split()  # noqa: SIM905
VOWELS, CODAS = (
    ["a", "e", "i", "o", "u", "a", "e", "o", "ai", "ea", "ou", "y"],
    [*"lnrsmtk", "ng", "rd", "ll", *[""] * 8],
)
ROADS = {"Street": "St", "Road": "Rd", "Avenue": "Ave", "Lane": "Ln", "Drive": "Dr", "Court": "Ct"}
FORMS = {"Limited": "Ltd", "Incorporated": "Inc.", "Corporation": "Corp", "Company": "Co.", "LLC": "L.L.C."}
TRADES = {
    "Services": "Svcs",
    "International": "Intl",
    "Holdings": "Hldgs",
    "Engineering": "Eng",
    "Systems": "Sys",
    "Manufacturing": "Mfg",
    "Technologies": "Tech",
    "Associates": "Assoc",
    "Construction": "Constr",
    **{trade: trade for trade in ("Foods", "Motors", "Logistics", "Dental", "Media", "Energy", "Capital", "Farms")},
}
COPIES = ((1, 2, 3, 4, 6), (62, 23, 9, 4, 2))


@cache
def _vocabulary(size, offset):
    dice = random.Random(size)
    words = {}
    while len(words) < size:
        syllables = dice.choices((1, 2, 3), (1, 6, 3))[0]
        words["".join(dice.choice(ONSETS) + dice.choice(VOWELS) + dice.choice(CODAS) for _ in range(syllables))] = None
    return [word.title() for word in words], list(accumulate(1 / (rank + offset) for rank in range(size)))


def _zipf(dice, size, offset):
    words, weights = _vocabulary(size, offset)
    return dice.choices(words, cum_weights=weights)[0]


def _place(dice):
    city = _zipf(dice, 3000, 2)
    postcode = f"{city[:2].upper()}{len(city) + dice.randrange(12)} {dice.randrange(10)}"
    street = f"{int(dice.paretovariate(0.9) * 20) % 2000 - 19 or 1} {_zipf(dice, 40_000, 20)}".lstrip("-")
    return {
        "address": f"{street} {dice.choices(list(ROADS), (8, 6, 3, 2, 2, 1))[0]}",
        "city": city,
        "postcode": postcode + "".join(dice.choices(ascii_uppercase, k=2)),
    }


def _person(dice, before):
    first, last, place = _zipf(dice, 6000, 5), _zipf(dice, 200_000, 10), _place(dice)
    if before and dice.random() < 0.15:
        last, place = before["surname"], {name: before[name] for name in place}
    user = dice.choice([f"{first}.{last}", f"{first[0]}{last}", f"{last}{first[0]}", first]) + str(dice.randrange(100))
    return {
        "first_name": first,
        "surname": last,
        "born": str(date(1935, 1, 1) + timedelta(dice.randrange(26_000))),
        **place,
        "email": f"{user}@{_zipf(dice, 500, 0.3)}.example".lower() if dice.random() < 0.7 else None,
    }


def _company(dice, before):
    words = [_zipf(dice, 200_000, 10) for _ in range(dice.choice((1, 1, 2)))]
    place = _place(dice)
    if before and (draw := dice.random()) < 0.1:
        words, place = (before["name"].split()[:1], place) if draw < 0.05 else (words, {n: before[n] for n in place})
    name = " ".join([*words, *dice.sample(list(TRADES), dice.choice((0, 1, 1, 2))), dice.choice(list(FORMS))])
    return {"name": name, **place, "phone": f"0{dice.randrange(200, 260)}-{dice.randrange(10**7):07}"}


def _typo(dice, text):
    at = dice.randrange(len(text))
    other = dice.choice(digits if text[at].isdigit() else ascii_lowercase)
    pair = text[at : at + 2]
    return text[:at] + dice.choice([other + pair[1:], pair[1:], other + pair, pair[::-1]]) + text[at + 2 :]


def _restyled(dice, name, text):
    words = text.split()
    if name == "first_name":
        return text[: dice.choice((1, 3, 4))]
    if name == "born":
        return f"{text[:4]}-{text[8:]}-{text[5:7]}"
    if name == "name" and dice.random() < 0.4:
        return " ".join(words[:-1] if dice.random() < 0.7 else [*words[1:-1], words[0], words[-1]])
    if name in ("name", "address"):
        return " ".join((ROADS | FORMS | TRADES).get(word, word) for word in words)
    return text.replace(" ", "").replace("-", "").upper()


def corrupted(dice, entity):
    row = entity | (_place(dice) if dice.random() < 0.07 else {})
    if "surname" in row and dice.random() < 0.03:
        row["first_name"], row["surname"] = row["surname"], row["first_name"]
    for name, text in row.items():
        if text and dice.random() < (0.5 if name in ("name", "address") else 0.08):
            text = _restyled(dice, name, text)
        if text and dice.random() < 0.15:
            text = _typo(dice, text)
        row[name] = None if name != "name" and dice.random() < 0.1 else text
    return row


def entities(kind, dice):
    entity = None
    while True:
        yield (entity := {"people": _person, "companies": _company}[kind](dice, entity))


def table(kind, rows, copies=COPIES, seed=1):
    """Shuffled rows, of which some are corrupted copies of others."""
    dice, made = random.Random(seed), []
    for cluster, entity in enumerate(entities(kind, dice)):
        versions = [entity, *(corrupted(dice, entity) for _ in range(dice.choices(*copies)[0] - 1))]
        made += (version | {"cluster": cluster} for version in versions)
        if len(made) >= rows:
            break
    return _numbered(dice, made[:rows])


def lookup_tables(kind, inputs, references):
    """Corrupted copies of some entities, and the clean list of all."""
    dice = random.Random(2)
    clean = [entity | {"cluster": n} for n, entity in zip(range(references), entities(kind, dice), strict=False)]
    dirty = (
        corrupted(dice, {name: value for name, value in row.items() if name != "cluster"}) | {"cluster": row["cluster"]}
        for row in dice.sample(clean, inputs)
    )
    return _numbered(dice, list(dirty)), _numbered(dice, clean)


def _numbered(dice, rows):
    dice.shuffle(rows)
    return pa.Table.from_pylist(rows).add_column(0, "id", pa.array(range(len(rows))))


def saved(name, make):
    """The path of a Parquet file, which is made on first use."""
    path = DATA / f"{name}.parquet"
    if not path.exists():
        DATA.mkdir(exist_ok=True)
        pq.write_table(make(), path, row_group_size=50_000)
    return path
