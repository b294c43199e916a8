"""How each kind of value is recognised, normalised, blocked and compared."""

import random
from datetime import date, timedelta

import numpy as np
import pyarrow as pa
import pytest
from matching import grouped_columns, invented_words, mistyped

from spark_profiler.fuzzy.kinds.columns import KindColumns, blocking_signature, normalise_as
from spark_profiler.fuzzy.kinds.inference import infer_kinds
from spark_profiler.fuzzy.kinds.pairs import KindPairs
from spark_profiler.fuzzy.kinds.rewriting import plain_words
from spark_profiler.fuzzy.text import Texts, join_columns
from spark_profiler.model.columns import Kind
from spark_profiler.model.errors import RequestError
from spark_profiler.model.matches import Match
from spark_profiler.model.value_kinds import KIND_NAMES, NO_GUESS, ColumnKind

PLACE = [ColumnKind("coordinate", 1000, "latitude"), ColumnKind("coordinate", 1000, "longitude")]


def normalised(kind, values):
    kind = ColumnKind(kind) if isinstance(kind, str) else kind
    return normalise_as(kind, pa.array(values, pa.string()), plain_words)


def columns_of(kinds, rows):
    columns = [normalised(kind, values) for kind, values in zip(kinds, zip(*rows, strict=True), strict=True)]
    return KindColumns(kinds, Texts(join_columns(columns)))


def verdict(kind, one, other):
    """The least and the most similarity of two values, beside a column of text."""
    kinds = [ColumnKind(kind) if isinstance(kind, str) else kind, ColumnKind()]
    found = columns_of(kinds, [(one, "x"), (other, "x")]).compare(np.array([0, 2]), np.array([2, 0]))
    assert all(part[0] == part[1] for part in found)
    return found.least[0], found.most[0]


def inferred(**columns):
    return infer_kinds([Match(name) for name in columns], [pa.array(v, pa.string()) for v in columns.values()])


@pytest.mark.parametrize(
    ("spelling", "name"),
    [("Phone", "phone"), ("person", "name"), ("E-Mail", "email"), ("plain text", "text"), ("auto", None), (None, None)],
)
def test_a_kind_has_several_spellings(spelling, name):
    assert Match("c", kind=spelling).kind == name


@pytest.mark.parametrize("kind", ["colour", "", 5])
def test_an_unknown_kind_is_refused(kind):
    with pytest.raises(RequestError, match="kind="):
        Match("c", kind=kind)


@pytest.mark.parametrize(
    ("kind", "spellings"),
    [
        ("phone", ["(415) 555-0169", "415.555.0169", "+1 415 555 0169", "1-415-555-0169", "Tel: 4155550169"]),
        ("phone", ["020 7946 0958", "+44 20 7946 0958", "+44 (0)20 7946 0958", "0044 2079460958", "011442079460958"]),
        ("phone", ["+353 1 234 5678", "01 234 5678", "０１ ２３４ ５６７８"]),
        ("phone", ["0113 496 0123", "+44 113 496 0123"]),
        ("phone", ["415 555 0169 x12", "(415) 555-0169, ext. 12", "+14155550169 #12"]),
        ("email", ["Ann.Lee@Example.com", " ann.lee+shop@example.com", "Ann Lee <ann.lee@example.com>"]),
        (ColumnKind("email", form=NO_GUESS), ["a.n.lee@gmail.com", "anlee@googlemail.com", "mailto:anlee@gmail.com"]),
        ("date", ["1974-12-21", "19741221", "21.12.1974", "12/21/1974", "21/12/74", "21 Dec 1974", "21DEC1974"]),
        ("date", ["1974-12-21 00:00:00", "Saturday, December 21st, 1974", "21. Dezember 1974", "1974/12/21"]),
        ("date", ["2021-03-01", "2021年3月1日"]),
        ("date", ["1957-02-03", "2/3/1957", "3.2.1957", "3 février 1957", "3 de febrero de 1957"]),
        ("date", ["2020-01-02 10:30:00", "2020-01-02T10:30:00", "2 Jan 2020 10:30:00"]),
        (ColumnKind("date", form="day first"), ["1957-02-03", "3/2/1957"]),
        ("company", ["Acme", "ACME, Inc.", "Acme Corporation", "The Acme Co. Ltd", "Acme GmbH & Co. KG", "Acme B.V."]),
        ("company", ["Barilla S.p.A.", "Barilla SpA", "Barilla Corporaton", "Barilla Limtied"]),
        ("company", ["OOO Romashka", "Romashka OOO", "Romashka"]),
        ("company", ["Acme Inc. (USA)", "Acme USA"]),
        ("phone", ["415-555-0169 (home)", "+1 (415) 555 0169, home"]),
        ("phone", ["415 555 0169 / 415 555 0170", "4155550169; (415) 555-0170"]),
        ("email", ["ann@example.com; bo+x@example.org", "Ann@example.com, bo@example.org"]),
        (ColumnKind("date", form=NO_GUESS), ["1957-02-13", "13/2/1957", "2/13/1957", "13.2.1957"]),
        (ColumnKind("coordinate", form="longitude first"), ["-122.5, 37.75", "-122.50 37.750"]),
        ("company", ["Smith & Sons", "Smith and Sons Limited"]),
        ("address", ["12 North Main Street, Apt. 4", "12 N. Main St Unit 4"]),
        ("address", ["Hauptstraße 5", "Hauptstr. 5", "Haupt-Strasse 5"]),
        ("address", ["1 Mill Rd N.E.", "1 Mill Road Northeast", "1 mill road north east"]),
        ("code", ["SW1A 1AA", "sw1a1aa"]),
        ("code", ["SE1 9PZ", "se19pz"]),
        ("code", ["AB-1234-56", "ab123456", "AB 1234 56"]),
        ("number", ["1234.5", "1,234.50", "1.234,50"]),
        ("number", ["€1,234.50", "1.234,50 €"]),
        ("number", ["-$100", "$-100", "($100.00)", "$(100)"]),
        (ColumnKind("number", form=","), ["1234", "1.234", "1234,00"]),
        ("coordinate", ["48.5,-11.25", "(48.50, -11.250)", "POINT(-11.25 48.5)", "48°30'N 11°15'W", "48,5; -11,25"]),
        ("coordinate", ["48.5 -11.25", "48.5 N, 11.25 W", "N 48° 30′ 0″ W 11° 15′ 0″"]),
        (PLACE[0], ["-33.755", "-33,7550", "33°45'18\"S", "33.755 S"]),
    ],
)
def test_spellings_of_one_value_normalise_alike(kind, spellings):
    assert len(set(normalised(kind, spellings).to_pylist())) == 1


@pytest.mark.parametrize(
    ("kind", "values"),
    [
        (ColumnKind("phone", form="1"), ["+1 207 946 0958", "+44 20 7946 0958", "207 946 0958 x1", "207 946 0959"]),
        (ColumnKind("email", form=NO_GUESS), ["ann.lee@example.com", "ann_lee@example.com", "annlee@example.com"]),
        ("number", ["100", "(100)", "$100", "€100", "100%", "100 kg"]),
        ("email", ["ann.lee@example.com", "annlee@example.com", "ann.lee@example.org"]),
        ("date", ["2020-01-02", "2020-02-01", "2020-01-02 10:30", "2020-01-02 10:31", "31/02/2020", "30/02/2020"]),
        (ColumnKind("date", form=NO_GUESS), ["03/04/1980", "1980-03-04", "1980-04-03"]),
        ("company", ["Sunny Spa", "Sunny Ltd"]),
        ("company", ["Vodafone UK", "Vodafone NL", "Vodafone", "Limited", "Company", "The"]),
        ("address", ["12 N Main St", "12 S Main St", "12 Main St", "12 Main Rd"]),
        ("code", ["1.11", "11.1", "111", "192.168.1.11", "192.168.11.1", "A-", "A"]),
        ("number", ["10", "100", "1", "-1", "1.5", "15", "12345678901234567890", "12345678901234567891"]),
        ("coordinate", ["48.5,11.25", "48.5,-11.25", "11.25,48.5", "40,10", "4,1"]),
    ],
)
def test_different_values_stay_different(kind, values):
    assert len(set(normalised(kind, values).to_pylist())) == len(values)


@pytest.mark.parametrize("kind", ["phone", "email", "date", "number", "coordinate", PLACE[0]])
def test_a_value_of_another_kind_is_compared_as_text(kind):
    values = ["Ask at the desk", None, "", "Room 12, left"]
    assert normalised(kind, values).to_pylist() == ["ask at the desk", "", "", "room 12 left"]
    assert verdict(kind, values[0], values[3]) == (0, 1)


@pytest.mark.parametrize("name", KIND_NAMES)
def test_any_text_gives_words_whatever_else_is_in_the_batch(name):
    dice = random.Random(1)
    pieces = [*"0123456789" * 3, *" \t\n.,-+/:()@°'xeénsw", "48.1", "1974", " ltd", "dec", "555", "a@b.c", "李"]
    values = ["".join(dice.choices(pieces, k=dice.randrange(12))) for _ in range(3000)]
    (kind,) = infer_kinds([Match("c", kind=name)], [pa.array(values)])
    whole = normalised(kind, values).to_pylist()
    assert all(text == " ".join(text.split()) for text in whole)
    assert [*normalised(kind, values[:7]).to_pylist(), *normalised(kind, values[7:]).to_pylist()] == whole
    assert normalised(kind, []).to_pylist() == []
    columns = columns_of([kind], [(value,) for value in values])
    found = columns.compare(np.arange(2999), np.arange(1, 3000))
    assert ((found.least >= 0) & (found.least <= found.most) & (found.most <= 1)).all()
    assert len({len(part) for part in columns.blocking_keys(3000)}) == 1


@pytest.mark.parametrize("name", ["company", "address", "phone", "email", "date", "number", "coordinate"])
def test_words_under_a_wrong_kind_group_as_they_do_as_text(name):
    dice = random.Random(2)
    titles = [" ".join(invented_words(dice, 2)) for _ in range(100)]
    column = titles + [mistyped(dice, title) for title in titles[:30]]
    as_kind, as_text = (grouped_columns([column], [Match("c", kind=kind)])[0].canonical for kind in (name, "text"))
    assert as_kind.tolist() == as_text.tolist()
    assert len(set(as_kind)) == 100


def test_places_group_by_their_names_and_their_distance():
    dice, names = np.random.default_rng(3), invented_words(random.Random(3), 100)
    places = dice.uniform([30, -120], [48, -70], (200, 2))  # Each name has two places.
    degrees = np.vstack([places, places + dice.normal(0, 0.005, places.shape)]).T
    columns = [names * 2 + [f"{name} (town)" for name in names * 2], *([f"{d:.4f}" for d in one] for one in degrees)]
    canonical = grouped_columns(columns, [Match(name) for name in ("town", "lat", "lon")])[0].canonical
    assert (canonical[:200] == canonical[200:]).all()
    assert len(set(canonical)) == 200


def test_every_day_is_read_in_every_spelling():
    days = [date(1950, 1, 1) + timedelta(days) for days in range(0, 30_000, 37)]
    for layout in ("%Y-%m-%d", "%d.%m.%Y", "%m/%d/%Y", "%d/%m/%Y", "%d %B %Y", "%b %d, %Y", "%d-%b-%y", "%Y%m%d"):
        written = [day.strftime(layout) for day in days]
        (kind,) = inferred(c=written)
        assert normalised(kind, written).to_pylist() == [day.strftime("%Y%m%d") for day in days]


@pytest.mark.parametrize(
    ("kind", "one", "other"),
    [
        ("name", "Bob", "Robert"),
        ("name", "Smith, Bill", "William Smith"),
        ("name", "J. Smith", "John Smith"),
        ("name", "Peggy Olson", "Margaret A. Olson"),
        ("name", "Stephen", "Steven"),
        ("name", "Muhammad", "Mohammed"),
        ("email", "ann.lee@example.com", "ann.leeexample.com"),
        ("phone", "415 555 0169 (home)", "415 555 0169"),
        ("name", "Catherine Smyth", "Katherine Smith"),
        ("phone", "555-0169", "(415) 555-0169"),
        ("phone", "415 555 0169 x12", "415 555 0169"),
        (ColumnKind("phone", form="1"), "+44 20 7946 0958", "020 7946 0958"),
        ("email", "a.n.lee@gmail.com", "anlee@googlemail.com"),
        ("name", "Hübner", "Huebner"),
        ("name", "Kathryn", "Catherine"),
        ("number", "$1,234.50", "1234.5"),
        ("number", "12.5kg", "12.51 kg"),
        (ColumnKind("coordinate", 1000), "37.7749, -122.4194", "-122.4194, 37.7749"),
        ("date", "1980-03-04", "1980-04-03"),
        ("date", "1947-03-14", "14/03/47"),
        ("code", "98020-1234", "98020"),
        ("number", "99.99", "100"),
        (ColumnKind("coordinate", 1000), "48.1372, 11.5755", "48.13333, 11.56667"),
        (ColumnKind("coordinate", 1000), "-16.8012, 179.9991", "-16.8013, -179.9992"),
    ],
)
def test_the_kind_knows_these_for_alike(kind, one, other):
    assert 0.7 <= verdict(kind, one, other)[0] < 1


@pytest.mark.parametrize(
    ("one", "other"),
    [
        ("Daniel", "Danielle"),
        ("Mario", "Maria"),
        ("Paul", "Paula"),
        ("Bill", "Robert"),
        ("Francis", "Frances"),
        ("Bob Smith", "Robert Jones"),
        ("Bob Smith Jr", "Robert Smith Sr"),
        ("Smith J", "Smith Jr"),
        ("J S", "John Smith"),
        ("J J Smith", "John Paul Smith"),
    ],
)
def test_other_names_get_no_credit(one, other):
    assert verdict("name", one, other)[0] == 0


@pytest.mark.parametrize(
    ("kind", "one", "other"),
    [
        (ColumnKind("phone", form="1"), "+44 20 7946 0958", "+49 207 9460958"),
        ("email", "jsmith@example.com", "asmith@example.com"),
        ("email", "john.smith@example.com", "jane.smith@example.com"),
        ("code", "KDL40AB", "KDL40XY"),
        ("number", "100", "190"),
        ("number", "-20", "20"),
        ("number", "$100", "€100"),
        (ColumnKind("number", scale=0.5), "1013.2", "1016.2"),
        (ColumnKind("coordinate", 1000), "48.1372, 11.5755", "49.1372, 11.5755"),
    ],
)
def test_the_kind_knows_these_for_different(kind, one, other):
    assert verdict(kind, one, other)[1] <= 0.25


@pytest.mark.parametrize(
    ("kind", "right", "mistyped"),
    [
        ("phone", "415-555-0169", "415-555-O169"),
        ("email", "ann.lee@example.com", "ann.lee2example.com"),
        ("date", "1974-12-21", "197-12-21"),
        ("date", "1974-12-21", "1974"),
    ],
)
def test_a_typo_that_spoils_the_form_leaves_a_value_similar(kind, right, mistyped):
    assert verdict(kind, right, mistyped)[0] >= 0.5


def test_one_other_digit_is_a_typo_only_in_a_date_of_birth():
    born, ordered = inferred(DateOfBirth=["1980-03-04"], order_date=["1980-03-04"])
    assert verdict(born, "1980-03-04", "1980-03-05")[0] == 0.7
    assert verdict(born, "1979-12-15", "1980-01-14")[0] == 0.5
    assert verdict(born, "1980-03-04", "1950-03-04")[0] == verdict(ordered, "1980-03-04", "1980-03-05")[0] == 0


def test_an_impossible_date_keeps_its_digits_in_order():
    assert normalised(ColumnKind("date", form="day first"), ["31/02/1974"]).to_pylist() == ["19740231"]


def test_one_mailbox_at_two_firms_is_two_addresses():
    assert verdict("email", "info@redstonemotors.example", "info@carltonmotors.example")[1] < 0.5
    assert verdict("email", "info@redstonemotors.example", "info@redstonmotors.example")[1] == 1
    assert verdict("email", "ann.lee@redstonemotors.example", "ann.lee@redstonmotros.example")[1] == 1


def test_only_other_columns_bear_out_two_typos_in_a_mailbox():
    addresses = ["matthew.reder@example.com", "matthew.redden@example.com"]
    assert grouped_columns([addresses], [Match("email")], 0.5)[0].canonical.tolist() == [0, 1]
    assert verdict("email", *addresses)[1] == 1


def test_amounts_a_few_per_cent_apart_speak_against_a_match():
    found = columns_of([ColumnKind("number")], [("177.99",), ("185.14",), ("178",)])
    apart, rounded = found.compare(np.array([0, 0]), np.array([1, 2])).evidence
    assert apart < 0 < rounded


def test_opposite_sides_of_a_street_are_no_typo():
    assert verdict("address", "12 North Main St", "12 S Main St")[1] == 0.5
    assert verdict("address", "12 North Main St", "12 Main St") == (0, 1)


@pytest.mark.parametrize(
    ("names", "one", "other", "stranger"),
    [
        (["name"], ["Bob Smith"], ["Smith, Robert"], ["Bill Smith"]),
        (["name", "name"], ["Bob", "Smith"], ["Robert", "Smith"], ["Robert", "Jones"]),
        (["phone"], ["555-0169"], ["+1 415 555 0169"], ["555-0168"]),
        (["date"], ["1980-03-04"], ["1980-04-03"], ["1980-04-04"]),
        (["number"], ["99.99"], ["100"], ["150"]),
    ],
)
def test_a_kind_brings_together_values_that_share_no_rare_word(names, one, other, stranger):
    owners, keys, _ = columns_of(list(map(ColumnKind, names)), [one, other, stranger]).blocking_keys(3)
    assert set(keys[owners == 0]) & set(keys[owners == 1])
    assert not set(keys[owners == 0]) & set(keys[owners == 2])


def test_the_signature_changes_with_the_blocking_keys():
    assert blocking_signature([ColumnKind("text"), ColumnKind("company")]) == blocking_signature(()) == ""
    others = [ColumnKind("phone"), ColumnKind("name"), ColumnKind("coordinate", 100), ColumnKind("coordinate", 200)]
    assert len({"", *(blocking_signature([kind]) for kind in others)}) == 5


def test_a_lookup_scores_words_as_text_and_places_by_their_distance():
    inputs = pa.array(["bob lee\t48.1372\t11.5755"] * 3)
    references = pa.array(["robert lee\t48.1373\t11.5755", "bob lee\t52.52\t13.405", "bob lee\tunknown\t"])
    pairs = KindPairs([ColumnKind("name"), *PLACE], inputs, references)
    assert pairs.inputs.to_pylist() == ["robert lee", "bob lee", "bob lee"]
    assert pairs.references.to_pylist() == ["robert lee", "bob lee", "bob lee unknown"]
    close, far, unknown = pairs.similarity(np.array([1, 1, 0.8]))
    assert (0.9 < close < 1, far < 0.35, unknown) == (True, True, 0.8)


def test_both_halves_of_a_coordinate_share_one_verdict():
    rows = [("48.1372", "11.5755"), ("48.1372", "12.5755"), ("0", "0"), ("48.1372", None)]
    found = columns_of(PLACE, rows).compare(np.array([0, 1, 0, 0]), np.array([2, 3, 4, 6]))
    assert found.most[0] == found.most[1] < 0.01
    assert found.least[2:].tolist() == [0, 0]
    assert found.weight[2] == 0
    assert columns_of(PLACE, rows).compare(np.array([1]), np.array([7])).weight[0] < 0.5


def test_close_places_share_a_blocking_key_and_far_ones_do_not():
    dice = np.random.default_rng(0)
    places = dice.uniform([-70, -170], [70, 170], (300, 2))
    moved = places + dice.uniform(-0.004, 0.004, places.shape)
    rows = [(f"{lat:.5f}", f"{lon:.5f}") for lat, lon in np.vstack([places, moved])]
    owners, keys, _ = columns_of(PLACE, rows).blocking_keys(600)
    of = [set(keys[owners == row]) for row in range(600)]
    assert all(of[row] & of[row + 300] for row in range(300))
    assert not any(of[row] & of[row + 1] for row in range(299))


@pytest.mark.parametrize(
    ("heading", "values", "name"),
    [
        ("c", ["Robert Smith", "Garcia, Maria", "Li Wei", "N/A"], "name"),
        ("LastName", ["Okafor", "Nguyen"], "name"),
        ("name", ["Acme Ltd", "Globex", "Initech, Inc."], "company"),
        ("company_name", ["Acme", "Globex"], "company"),
        ("company_city", ["Leeds", "York"], "text"),
        ("c", ["12 Mill Road", "4 High St", "Rose Cottage"], "address"),
        ("c", ["(415) 555-0169", "+44 20 7946 0958", "unknown"], "phone"),
        ("mobile", ["4155550169", "2079460958"], "phone"),
        ("account", ["4155550169", "2079460958"], "code"),
        ("c", ["123-45-6789", "987-65-4320"], "code"),
        ("email_address", ["ann@example.com", "bo@example.org"], "email"),
        ("c", ["21 Dec 1974", "1980-03-04", "2/3/1957"], "date"),
        ("c", ["1.2.10", "2.1.11"], "code"),
        ("c", ["19.99", "5", "120.5"], "number"),
        ("price", ["19", "5"], "number"),
        ("unit", ["101", "102"], "code"),
        ("shoe_size", ["9.5", "10", "10.5"], "code"),
        ("c", ["4.155550169E9", "2.079460958E9"], "code"),
        ("c", ["-122.4194, 37.7749", "151.2093, -33.8688"], "coordinate"),
        ("customer_name", ["Ishaan Bhati", "Kavya Deshpande", "Tanvi Kulkarni"], "name"),
        ("name", ["Анна Петрук", "Иван Волков", "王小明"], "name"),
        ("name", ["Napoli Pizza", "Okafor Plumbing", "Kuznets Motors"], "text"),
        ("name", ["Bäckerei Hübner", "Trattoria Gallo", "Vogt Haustechnik", "Ferretería Ruiz"], "company"),
        ("login", ["annlee82", "bo.okafor7"], "text"),
        ("c", ["9fabcdef01", "77e0a1b2c3"], "code"),
        ("year", ["1999", "2005"], "code"),
        ("zip", ["98020", "02093"], "code"),
        ("section", ["1.10", "1.1"], "code"),
        ("c", ["SW1A 1AA", "M1 1AE"], "code"),
        ("c", ["48.1372,11.5755", "52.52,13.405"], "coordinate"),
        ("lat", ["48.1372", "52.52"], "number"),
        ("c", ["iPhone 12", "Fund 2"], "text"),
        ("c", [f"{name} Award" for name in ("John", "Mary", "Robert", "Edward", "Susan", "James")], "text"),
        ("phone", ["Nokia", "Pixel"], "text"),
        ("phone", [None, ""], "text"),
    ],
)
def test_inference(heading, values, name):
    assert inferred(**{heading: values})[0].name == name


def test_the_type_and_the_user_outrank_the_values():
    values = [pa.array(["(415) 555-0169"])] * 3
    fuzzy = [Match("a", kind="text"), Match("b", ignore=["case"]), Match("c")]
    kinds = infer_kinds(fuzzy, values, types=[Kind.TEXT, Kind.TEXT, Kind.DATE])
    assert [kind.name for kind in kinds] == ["text", "text", "date"]


def test_halves_of_a_coordinate_are_found_by_heading_or_by_order():
    east, north = ["11.5755", "-122.4"], ["48.1372", "37.77"]
    assert [kind.axis for kind in inferred(Longitude=east, geo_lat=north)] == ["longitude", "latitude"]
    assert [kind.axis for kind in inferred(x=east, y=north)] == ["longitude", "latitude"]
    assert [kind.name for kind in inferred(x=["1.5", "20.25"], y=["3.5", "4"])] == ["number", "number"]
    given = [Match(name, kind="coordinate") for name in "ab"]
    for columns, first in ((north, east), "latitude"), ((east, north), "longitude"):
        axes = [kind.axis for kind in infer_kinds(given, list(map(pa.array, columns)))]
        assert (axes[0], set(axes)) == (first, {"latitude", "longitude"})


def test_coordinates_that_are_no_degrees_compare_as_numbers():
    (kind,) = infer_kinds([Match("easting", kind="coordinate")], [pa.array(["530047", "325890.5"])])
    assert kind.name == "number"


def test_repeated_rows_do_not_crowd_the_others_out_of_the_sample():
    days = [f"{day:02}/{month:02}/1980" for day in range(1, 14) for month in range(1, 13)]
    assert inferred(c=days * 200) == inferred(c=days) == (ColumnKind("date", form="day first"),)


def test_the_scale_follows_the_density_of_the_places_and_not_their_order():
    def scale(count, degrees, step=1):
        places = np.random.default_rng(0).uniform(0, degrees, (count, 2))[::step]
        return inferred(c=[f"{lat:.6f},{lon:.6f}" for lat, lon in places])[0].scale

    assert 50 < scale(1000, 0.1) < 150  # shops in a town
    assert scale(1000, 60) > 15_000  # towns of a continent
    assert scale(1000, 1) / scale(16_000, 1) == pytest.approx(4, rel=0.2)
    assert scale(5000, 1) == scale(5000, 1, step=-1)
