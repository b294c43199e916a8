"""Invented tables of different things that look alike: shops of a chain, sizes of a product, neighbours, families.

Each maker yields distinct rows without end. `table` takes some of them, and adds retyped copies if it is asked to.
"""

import random
from datetime import date, timedelta
from string import ascii_lowercase, ascii_uppercase, digits

from generated import _zipf as invented_word

GIVEN = (
    "James Mary John Maria Robert Linda Michael Susan David Karen Daniel Danielle Mario Paul Paula Eric Erica Jason"
    " Mason Laura Lara Julia Julian Anna Hanna Mark Marc Carl Carla Jean Joan Dean Sean Kim Tim Tom Ian Ivan Evan"
    " Alan Alana Denis Denise Louis Louise Oliver Olivia Victor Victoria Wei Li Xi Yan Yun Priya Amir Samir Omar"
    " Fatima Luis Luisa Antonio Antonia Giovanni Giovanna Sofia Noah Emma Liam Grace Henry Ruth Peter Nina Tina"
)
SURNAMES = (
    "Smith Johnson Brown Jones Garcia Miller Davis Wilson Moore Taylor Lee Li Xi Wang Yang Chang Zhang Chen Hall Hill"
    " Bell Ball Hernandez Fernandez Martin Martinez Parker Barker Baker Walker Harris Morris Norris Hanson Manson"
)
STREETS = "Mill Hill Oak Elm Park Lake Maple Church High Main Station Bridge King Ring Queen Green Spring River Forest"
ROADS = {"Street": "St", "Road": "Rd", "Avenue": "Ave", "Lane": "Ln", "Drive": "Dr"}
TOWNS = "Bolton Boston Reading Redding Leeds Lewes Dayton Clayton Newton Norton Salem Albany Austin Dallas Dover"
SIGNS = (
    "Bella Della Stella Golden Holden Royal Loyal Sunny Funny Happy Lucky Star Stay Best West East Fresh French City"
)
TRADES = "Pizza Plaza Bakery Barbers Books Boots Cafe Cars Cards Dental Rental Florist Garage Grill Nails Sails Taxis"
GOODS = {
    "Shampoo": ("250ml", "500ml", "750ml", "1000ml"),
    "Sparkling Water": ("330 ml", "500 ml", "1.5 l", "2 l"),
    "Cotton Shirt": ("S", "M", "L", "XL", "XXL", "XXXL"),
    "Running Shoes": ("Size 8", "Size 9", "Size 10", "Size 11"),
    "Laser Printer": ("X200", "X210", "X220", "X200S", "LP-10450", "LP-10460"),
    "Memory Card": ("32GB", "64GB", "128GB", "256GB"),
    "Smart Phone": ("12", "12 Pro", "12 Mini", "13", "13 Pro"),
    "Wood Screws": ("4x30mm", "4x40mm", "5x40mm", "5x50mm"),
    "Alkaline Batteries": ("AA", "AAA", "C", "D"),
}
COLOURS = ("Red", "Blue", "Black", "Green", "Grey", "White", "Pink")
ABBREVIATIONS = ROADS | {"Black": "Blk", "White": "Wht", "University": "Univ.", "Department": "Dept."}


def _word(dice, known, invented=30_000):
    """A word of the list, or as often one of many rarer words that no dictionary has."""
    return dice.choice(known.split()) if dice.random() < 0.5 else invented_word(dice, invented, 20)


def _street(dice):
    side = dice.choice(["", "", "", "North ", "South "])
    town = _word(dice, TOWNS, 500)
    postcode = str(10_000 + random.Random(town).randrange(80_000) + dice.randrange(4))
    return f"{side}{_word(dice, STREETS)} {dice.choice(list(ROADS))}", town, postcode


def _home(dice):
    street, town, postcode = _street(dice)
    return {"address": f"{dice.randrange(1, 400)} {street}", "city": town, "zip": postcode}


def _phone(dice):
    return f"{dice.randrange(201, 220)}-{dice.randrange(200, 999)}-{dice.randrange(10_000):04}"


def shops(dice):
    while True:
        name = f"{_word(dice, SIGNS)} {dice.choice(TRADES.split())}"
        home = _home(dice)
        for _ in range(dice.choice((1, 1, 1, 2, 5))):
            yield {"name": name, **home, "phone": _phone(dice)}
            home = _home(dice) | ({"city": home["city"], "zip": home["zip"]} if dice.random() < 0.6 else {})


def products(dice):
    while True:
        brand, line, good = invented_word(dice, 300, 5), _word(dice, SIGNS), dice.choice(list(GOODS))
        price = dice.randrange(3, 300)
        for colour in dice.sample(COLOURS, dice.choice((1, 1, 2, 3))):
            for size in dice.sample(GOODS[good], dice.choice((1, 2, 3))):
                title = f"{brand} {line} {good} {colour} {size}"
                yield {"title": title, "brand": brand, "category": good, "price": f"{price + len(size) - 0.01:.2f}"}


def addresses(dice):
    while True:
        (street, town, postcode), first = _street(dice), dice.choice((1, 11, 101, 10_401))
        for number in range(first, first + 2 * dice.randrange(1, 6), 2):
            for flat in dice.choice([[""], [""], [""], [" Apt 1", " Apt 2"], [" Flat A", " Flat B"]]):
                yield {"address": f"{number} {street}{flat}", "city": town, "zip": postcode}


def households(dice):
    """Families, in which every tenth child has a twin with a similar name."""
    twins = [("Daniel", "Danielle"), ("Mario", "Maria"), ("Paul", "Paula"), ("Jason", "Mason"), ("Luis", "Luisa")]
    while True:
        surname, home, phone = _word(dice, SURNAMES), _home(dice), _phone(dice)
        for _ in range(dice.choice((1, 1, 2, 2, 3))):
            born = str(date(1940, 1, 1) + timedelta(dice.randrange(25_000)))
            for given in dice.choice(twins) if dice.random() < 0.05 else [_word(dice, GIVEN, 3000)]:
                names = {"first_name": given, "last_name": surname, "name": f"{given} {surname}"}
                yield {**names, "born": born, **home, "phone": phone}


def _joined(maker, heading, *columns):
    return lambda dice: ({heading: ", ".join(row[name] for name in columns)} for row in maker(dice))


def _only(maker, *columns):
    return lambda dice: ({name: row[name] for name in columns} for row in maker(dice))


MAKERS = {
    "shop names": _only(shops, "name"),
    "shops": shops,
    "shops without phones": _only(shops, "name", "address", "city"),
    "product titles": _only(products, "title"),
    "products": products,
    "address lines": _joined(addresses, "address", "address", "city", "zip"),
    "addresses": addresses,
    "names": _only(households, "name"),
    "names and addresses": _only(households, "name", "address", "city"),
    "voters": _only(households, "first_name", "last_name", "city", "zip"),
    "households": _only(households, "first_name", "last_name", "born", "address", "city", "zip", "phone"),
}


def _mistyped(dice, text):
    at = dice.randrange(len(text))
    if not text[at].isalnum():
        return text[:at] + text[at + 1 :]
    other = dice.choice(digits if text[at].isdigit() else ascii_uppercase if text[at].isupper() else ascii_lowercase)
    pair = text[at : at + 2]
    return text[:at] + dice.choice([other + pair[1:], pair[1:], other + pair, pair[::-1]]) + text[at + 2 :]


def retyped(dice, row):
    """A copy with one or two slips of a key, in letters or digits. It may also be abbreviated, or lack a value."""
    copy = dict(row)
    if dice.random() < 0.4:
        copy = {name: " ".join(ABBREVIATIONS.get(word, word) for word in text.split()) for name, text in copy.items()}
    for name in dice.choices(list(copy), [len(text) for text in copy.values()], k=dice.choice((1, 1, 2))):
        copy[name] = _mistyped(dice, copy[name]) or row[name]
    if len(copy) > 3 and dice.random() < 0.2:
        copy[dice.choice(list(copy)[2:])] = None
    return copy


def table(maker, rows, duplicated=0.0, seed=1):
    """The columns of a shuffled table, and each row's true entity. This share of the entities has a retyped copy."""
    dice, seen, made = random.Random(seed), set(), []
    for row in maker(dice):
        if len(made) >= rows:
            break
        if (values := tuple(row.values())) not in seen:
            seen.add(values)
            made.append((len(seen), row))
            if dice.random() < duplicated:
                made.append((len(seen), retyped(dice, row)))
    dice.shuffle(made)
    return {name: [row[name] for _, row in made] for name in made[0][1]}, [entity for entity, _ in made]
