"""A guess is offered and not applied, and a format never changes what a value says."""

import pytest
from pyspark.sql import functions as F

import spark_profiler as sp
from spark_profiler.cleansing.domains import output_formats
from spark_profiler.cleansing.domains.texts import key_of


def outputs(frame, column, *suffixes):
    names = [f"{column}_{suffix}" for suffix in ("Source", *suffixes)]
    return {row[0]: tuple(row[1:]) for row in frame.select(*names).collect()}


def test_a_suggestion_stays_out_of_the_output_and_a_rejected_one_never_returns(spark):
    countries = spark.createDataFrame([("Nigeria", 234), ("Iceland", 354), ("DC", 1), ("June", 6), ("July", 7)])
    reference = sp.ReferenceTable(countries.toDF("name", "code"), "name", ["code"])
    kb = sp.KnowledgeBase([sp.Domain("Place", reference=reference, output_format="upper")])
    table = spark.createDataFrame([("Niger",), ("Ireland",), ("DE",), ("Juny",), ("Nigeira",)], "place string")

    cleansed = sp.cleanse(table, kb, {"place": "Place"})
    assert outputs(cleansed, "place", "Output", "Suggestion", "Status", "code") == {
        "Niger": ("Niger", "NIGERIA", "Auto suggest", None),
        "Ireland": ("Ireland", "ICELAND", "Auto suggest", None),
        "DE": ("DE", "DC", "Auto suggest", None),
        "Juny": ("Juny", "JUNE", "Auto suggest", None),
        "Nigeira": ("NIGERIA", None, "Corrected", 234),
    }

    taught = kb.accept(sp.suggestions(cleansed).withColumn("decision", F.lit("reject")))
    again = sp.cleanse(table.select(F.lower("place").alias("place")), taught, {"place": "Place"})
    assert outputs(again, "place", "Suggestion", "Status") == {
        **dict.fromkeys(["niger", "ireland", "de", "nigeira"], (None, "New")),
        "juny": ("JULY", "Auto suggest"),
    }


def test_a_result_stored_by_the_first_release_can_still_be_reviewed(spark):
    mark = {"spark_profiler.domain": '{"name": "Place", "type": "string"}'}
    names = [f"place_{suffix}" for suffix in ("Source", "Output", "Status", "Confidence", "Reason")]
    stored = spark.createDataFrame([("Niger", "Nigeria", "Auto suggest", 0.74, "Near match")], names)
    review = sp.suggestions(stored.withMetadata("place_Status", mark))
    assert [(row.value, row.suggestion) for row in review.collect()] == [("Niger", "Nigeria")]


def test_signs_tell_values_apart_and_a_misfit_is_flagged(spark):
    kb = sp.KnowledgeBase(
        [
            sp.Domain("Skill", ["C#", "C", "C++", "F#"], ignore_punctuation=True),
            sp.Domain("Phone", ["none"], output_format="(###) ###-####"),
        ]
    )
    rows = [("C", "555-0101 x12"), ("c", "555.010.1234"), ("c#", "none"), ("F", "(555) 010-1234")]
    cleansed = sp.cleanse(spark.createDataFrame(rows, ["skill", "phone"]), kb, {"skill": "Skill", "phone": "Phone"})
    assert outputs(cleansed, "skill", "Output") == {"C": ("C",), "c": ("C",), "c#": ("C#",), "F": ("F",)}
    assert outputs(cleansed, "phone", "Output", "Status", "Reason") == {
        "555-0101 x12": ("555-0101 x12", "Invalid", "Does not fit the output format '(###) ###-####'"),
        "555.010.1234": ("(555) 010-1234", "New", "Unknown"),
        "(555) 010-1234": ("(555) 010-1234", "New", "Unknown"),
        "none": ("none", "Correct", "Domain Value"),
    }


def applied(spark, function, texts):
    frame = spark.createDataFrame([(text,) for text in texts], "text string").coalesce(1)
    return dict(frame.select("text", function(F.col("text"))).collect())


def test_ignoring_punctuation_keeps_signs(spark):
    domain = sp.Domain("D", ignore_punctuation=True)
    different = ["C", "C#", "C++", "A", "A-", "A+", "5", "-5", "5%", "1.5", "15", "NET", ".NET"]
    same = [("St. Louis", "St Louis"), ("Apt #4", "Apt 4"), ("555.1234", "555-1234"), ("Coca-Cola", "Coca Cola")]
    keys = applied(spark, lambda text: key_of(text, domain), [*different, *sum(same, ())])
    assert len({keys[text] for text in different}) == len(different)
    assert all(keys[one] == keys[other] for one, other in same)


@pytest.mark.parametrize(
    ("layout", "changed", "left_alone"),
    [
        (
            "(###) ###-####",
            dict.fromkeys(["5550101234", "555-0101234", "555 010 12 34", "(555)010.1234"], "(555) 010-1234"),
            ["555-0101 x12", "5550101x12", "555-0101 123", "555-0101 #123", "+4420794609", "555-FLOWERS", "555"],
        ),
        ("###-####", {"555 0101": "555-0101"}, ["unknown", "PRIVATE", "-5550101", "12345.67"]),
        ("### ###", {"K1A0B1": "K1A 0B1", "k1a-0b1": "k1a 0b1"}, ["absent", "1/2/2024"]),
        ("##########", {"(555) 010-1234": "5550101234"}, ["555-0101 x12"]),
        (
            "capitalised",
            {
                "O'BRIEN": "O'Brien",
                "d’angelo": "D’Angelo",
                "SMITH III": "Smith III",
                "henry viii": "Henry VIII",
                "LOUIS XI": "Louis XI",
                "XI LI": "Xi Li",
                "MCDONALD-O'NEIL JR.": "McDonald-O'Neil Jr.",
                "ST. JOHN'S": "St. John's",
                "i'll": "I'll",
                "J.R.R. TOLKIEN": "J.R.R. Tolkien",
                "SMITH,JOHN": "Smith,John",
                'ROBERT "BOB" LYNN': 'Robert "Bob" Lynn',
                "AT&T HOLDINGS LLC": "AT&T Holdings LLC",
                "12B 3RD AVE NW": "12B 3rd Ave NW",
                "ÉMILE ZOLA": "Émile Zola",
                "IBM CANADA INC": "IBM Canada Inc",
                "FBI, NBA AND AMD": "FBI, NBA And AMD",
                "JOHN FRED MARK OTT": "John Fred Mark Ott",
                "Anna SMITH": "Anna Smith",
            },
            ["McDonald", "iPhone", "DeShawn  MacLeod", "d'Artagnan", "IBM", "NASA Ames", ""],
        ),
    ],
)
def test_a_format_changes_only_the_look(spark, layout, changed, left_alone):
    domain, expected = sp.Domain("D", output_format=layout), changed | {text: text for text in left_alone}
    assert applied(spark, lambda text: output_formats.apply_format(text, domain), expected) == expected


def test_a_draft_takes_no_name_word_or_sign_for_a_misspelling(spark):
    columns = {
        "skill": ["C"] * 200 + ["C#"] * 4 + ["C++"] * 3 + ["Python"] * 92 + ["Pyhton"],
        "surname": ["Rogers"] * 150 + ["Mueller"] * 147 + ["Rodgers", "Mueler", "Rogerrs"],
        "town": ["Boston"] * 150 + ["Medellin"] * 145 + ["Bolton"] * 4 + ["Medellín"],
    }
    draft = sp.discover_knowledge(spark.createDataFrame(zip(*columns.values(), strict=True), list(columns)))
    assert {domain.name: (list(domain.values), domain.misspelt) for domain in draft.domains} == {
        "skill": (["C", "C#", "C++", "Python"], {"Pyhton": "Python"}),
        "surname": (["Mueller", "Rogers"], {}),
        "town": (["Bolton", "Boston", "Medellin"], {}),
    }
