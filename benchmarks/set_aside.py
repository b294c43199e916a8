"""Grouping and lookup on generated tables that nothing was tuned on: places, products, shops and addresses.

Do not tune on them. They tell what the defaults do on a table that they have never met.
"""

import random

import pyarrow as pa
from common import pair_f1
from generated import _typo as mistyped
from generated import _zipf as invented_word
from generated import saved

import spark_profiler as sp
from spark_profiler.engine.jars import NO_JARS
from spark_profiler.engine.session import get_session

THINGS = 3000
FEATURES = ["Lake", "Mount", "Creek", "Falls", "Ridge", "Harbour", "Springs", "Valley"]
SIDES = ["Upper", "Lower", "Little", "Great", "Old", "New"]
TOOLS = ["Cordless Drill", "Angle Grinder", "Kettle", "Desk Lamp", "Monitor", "Router", "Headphones", "Blender"]
VARIANTS = [("12V", "18V", "24V"), ("Mk II", "Mk III", "Mk IV"), ("Silver", "Graphite", "Ivory"), ("500W", "750W")]
TRADES = ["Pharmacy", "Coffee", "Opticians", "Tyres", "Fitness", "Supermarket"]
ROADS = ["Street", "Road", "Avenue", "Boulevard", "Place", "Terrace"]
SHORT = {"Street": "St.", "Road": "Rd", "Avenue": "Ave", "Boulevard": "Blvd", "Place": "Pl", "Apartment": "Apt"}
SHORT |= {"Mount": "Mt.", "Creek": "Crk", "Harbour": "Harbor", "Supermarket": "Supermkt", "Headphones": "Headph."}


def places(dice):
    """Names recur far apart, and near neighbours share a word."""
    word, latitude, longitude = invented_word(dice, 2000, 5), dice.uniform(36, 60), dice.uniform(-9, 30)
    for feature in dice.sample(FEATURES, dice.choice((1, 1, 2))):
        for side in dice.sample(SIDES, 2) if dice.random() < 0.1 else [""]:
            yield {
                "name": f"{side} {word} {feature}".strip(),
                "lat": round(latitude + dice.uniform(-0.05, 0.05), 5),
                "lon": round(longitude + dice.uniform(-0.05, 0.05), 5),
            }


def products(dice):
    """A product comes in variants that differ in one word."""
    brand, tool, line = invented_word(dice, 300, 3), dice.choice(TOOLS), invented_word(dice, 20_000, 50)
    for variant in dice.choice(VARIANTS)[: dice.randint(1, 3)]:
        yield {"brand": brand, "title": f"{line} {tool} {variant}"}


def shops(dice):
    """A chain has branches, some of them in one town."""
    name, town = f"{invented_word(dice, 5000, 10)} {dice.choice(TRADES)}", invented_word(dice, 400, 3)
    for _ in range(dice.choice((1, 1, 1, 2, 5))):
        yield {
            "name": name,
            "street": f"{dice.randint(1, 300)} {invented_word(dice, 3000, 10)} {dice.choice(ROADS)}",
            "town": town if dice.random() < 0.5 else invented_word(dice, 400, 3),
            "phone": f"({dice.randint(301, 340)}) {dice.randint(200, 999)}-{dice.randrange(10_000):04}",
        }


def addresses(dice):
    """A street has houses side by side, and some houses have apartments."""
    street, town = f"{invented_word(dice, 3000, 10)} {dice.choice(ROADS)}", invented_word(dice, 400, 3)
    first, postcode = dice.randint(1, 1200), f"{dice.randrange(100_000):05}"
    for house in range(first, first + 2 * dice.randint(1, 5), 2):
        for flat in [f" Apartment {number}" for number in (1, 2, 3)] if dice.random() < 0.1 else [""]:
            yield {"address": f"{house} {street}{flat}", "town": town, "postcode": postcode}


def distinct_things(family, dice):
    found = {}
    while len(found) < THINGS:
        found |= {tuple(thing.values()): thing for thing in family(dice)}
    return list(found.values())[:THINGS]


def retyped(dice, thing):
    """The same thing as another clerk or another instrument records it. Typos spare the words that have digits."""
    row = {}
    for column, value in thing.items():
        if isinstance(value, float):
            row[column] = round(value + dice.gauss(0, 0.001), dice.choice((3, 4, 6)))
        elif column == "phone":
            digits = "".join(filter(str.isdigit, value))
            row[column] = dice.choice([value, digits, f"+1 {digits[:3]} {digits[3:6]} {digits[6:]}", None])
        else:
            words = [SHORT.get(word, word) if dice.random() < 0.5 else word for word in value.split()]
            words = [
                mistyped(dice, word) if word.isalpha() and len(word) > 4 and dice.random() < 0.12 else word
                for word in words
            ]
            row[column] = dice.choice([str, str, str.upper])(" ".join(words))
    return row


def report(spark, family):
    dice = random.Random(2027)
    things = [thing | {"cluster": number} for number, thing in enumerate(distinct_things(family, dice))]
    on = [column for column in things[0] if column != "cluster"]

    def copies(some):
        return [retyped(dice, {name: thing[name] for name in on}) | {"cluster": thing["cluster"]} for thing in some]

    def frame(role, rows):
        path = saved(f"set-aside-{family.__name__}-{role}", lambda: pa.Table.from_pylist(rows))
        return spark.read.parquet(str(path))

    merged = sp.fuzzy_group(frame("clean", things), on).where("_key_in != _key_out").count()
    dirty = frame("dirty", things + copies(dice.choices(things, k=THINGS // 3)))
    f1 = pair_f1(*zip(*sp.fuzzy_group(dirty, on).select("cluster", "_key_out").collect(), strict=True))
    print(f"{family.__name__:<10} clean: {merged} of {THINGS:,} merged; with duplicates: F1 {f1:.3f}")

    # Two thirds of the inputs have no match, though many have a near relative in the reference.
    shuffled = dice.sample(things, THINGS)
    reference, inputs = shuffled[: THINGS // 2], copies(shuffled[THINGS // 4 :])
    found = sp.fuzzy_lookup(frame("inputs", inputs), frame("reference", reference), on, {"cluster": "found"})
    matches = found.where("found IS NOT NULL").selectExpr("found = cluster", "_Confidence").collect()
    sure = [is_right for is_right, confidence in matches if confidence >= 0.9]
    f1 = 2 * sum(is_right for is_right, _ in matches) / (len(matches) + THINGS // 4)
    print(f"{'':<10} lookup: F1 {f1:.3f}; {sum(sure)} right of {len(sure)} with a confidence from 0.9", flush=True)


if __name__ == "__main__":
    session = get_session(NO_JARS)
    for one in (places, products, shops, addresses):
        report(session, one)
