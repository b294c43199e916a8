"""What a report says, read from the document that its page draws."""

import random
import subprocess
import sys
from datetime import UTC, date, datetime, time, timedelta
from decimal import Decimal
from itertools import combinations, pairwise

import pyarrow as pa
import pytest
from helpers import ROOT, profile_values
from msgspec.structs import replace
from reports import HOSTILE, alerts_of, document_of, drills_of, parts_of, profile_of, text_of

import spark_profiler as sp
from spark_profiler.drilldown.findings import locate
from spark_profiler.model.sources import SourceInfo, TableName
from spark_profiler.profiling.profiles import ProfileRun, TableProfile
from spark_profiler.reports.html.blocks import Box
from spark_profiler.reports.html.diagram import Edge, lay_out
from spark_profiler.reports.html.report import compose
from spark_profiler.reports.html.review import differences

N = range(200)
SSIS_FILES = [
    *(f"samples/{name}.xml" for name in ("system_tables", "uk_accidents_dependencies", "uk_accidents_statistics")),
    *(f"{name}/profile.xml" for name in ("adventureworks_customers", "northwind_orders_patterns", "uk_postcodes")),
    "packages/uk_accidents.dtsx",
]


def test_it_opens_on_what_needs_attention_and_on_nothing_else():
    words = ["red fox", "a lazy dog", "Anne-Marie", "jumps", "over it all now"]
    columns = {
        "order_id": [min(n, 197) for n in N],
        "sparse": [n if n < 20 else None for n in N],
        "country": ["NO"] * 200,
        "born": [date(1900, 1, 1) if n < 10 else date(1980, 1, 1) + timedelta(n) for n in N],
        "code": [f"A-{n:04}" if n % 3 else f"{n:06}" for n in N],
        "quantity": ["two" if n < 4 else "-999" if n < 10 else str(n % 9) for n in N],
        "status": ["shiped" if n < 3 else ["shipped", "pending"][n % 2] for n in N],
        "ratio": [float("nan") if n == 7 else n / 7 for n in N],
        "prose": [f"{words[n % 5]} {words[n // 5 % 5]} {words[n // 25 % 5]}" for n in N],
        "rare_category": ["violet" if n < 2 else ["red", "green"][n % 2] for n in N],
        "country_of": ["Iceland" if n < 2 else ["Ireland", "Zone A", "Zone B"][(n > 90) + (n > 195)] for n in N],
        "amount": [n * 3 for n in N],
    }
    alerts = alerts_of(profile_of(columns))
    assert {title: set(subjects) for title, subjects in alerts.items()} == {
        "Near keys with duplicates": {"order_id"},
        "Mostly NULL": {"sparse"},
        "Stand-ins for NULL": {"born", "quantity"},
        "Mixed formats": {"code", "quantity", "status"},
        "Not finite": {"ratio"},
        "Constant": {"country"},
        "May be personal": {"born"},
    }
    assert alerts["Mixed formats"]["status"] == "shiped may be a misspelling of shipped"
    assert alerts["Near keys with duplicates"]["order_id"] == "198 distinct values in 200 rows"


@pytest.mark.parametrize(
    ("name", "spell", "is_personal"),
    [
        ("c1", lambda n: f"{'abcdefg'[: n % 6 + 1]}{n}@mail{n % 7}.org", True),
        ("c2", lambda n: f"{100 + n}-{10 + n % 80}-{1000 + 7 * n}", True),
        ("c3", lambda n: f"({200 + n}) 555-{1000 + 7 * n}", True),
        ("c4", lambda n: f"10.{n % 30}.{n}.{n // 2}", True),
        ("c5", lambda n: f"4111 {1000 + n} {2000 + n} {3000 + n}", True),
        ("LastName", str, True),
        ("billing_address", str, True),
        ("date_of_birth", str, True),
        ("address_id", str, False),
        ("file_name", str, False),
        ("ship", str, False),
        ("day", lambda n: f"2026-{n % 12 + 1:02}-{n % 28 + 1:02}", False),
        ("version", lambda n: f"{n % 4}.{n % 11}.{n}", False),
    ],
)
def test_columns_that_look_personal(name, spell, is_personal):
    assert (name in profile_of({name: list(map(spell, N))}).personal_columns) == is_personal


def test_only_estimates_look_like_estimates():
    def estimates(values):
        return [
            part["text"] for part in parts_of(document_of(profile_of({"x": values}))) if part.get("style") == "estimate"
        ]

    assert not estimates(list(range(5000)))
    many = random.Random(1).sample(range(10**9), 200_000)
    assert f"{profile_values(many).distinct_count:,}" in estimates(many)


@pytest.mark.parametrize("file", SSIS_FILES)
def test_each_call_in_a_report_of_ssis_names_the_line_that_was_clicked(shared, file):
    profile = sp.load(shared / "ssis" / file)
    _, drills = compose([profile.run])
    clicked = list(drills_of(profile))
    assert bool(clicked) == (document_of(profile)["pages"][0]["title"] != "No results") == file.endswith(".xml")
    for number, path, count in random.Random(1).sample(clicked, min(len(clicked), 300)):
        finding = eval(path)
        assert finding is drills[number] or finding == drills[number]
        assert locate(finding, profile.run.tables).selection().total == count


def test_every_type_and_extreme_has_a_report():
    columns = {
        "huge": [-1.7e308, 1.7e308, 0.0],
        "tiny": [5e-324, 0.0, None],
        "long": [-(2**63), 2**63 - 1, 0],
        "wide": pa.array([Decimal(10**38 - 1), Decimal(1), None], pa.decimal128(38, 0)),
        "far": pa.array([-(10**6), 10**7, 0], pa.int32()).view(pa.date32()),
        "when": [datetime(1, 1, 2, tzinfo=UTC), datetime(9999, 12, 30, tzinfo=UTC), None],
        "clock": [time(1), time(23, 59), None],
        "flag": [True, False, None],
        "nothing": pa.array([None] * 3, pa.string()),
    }
    pages = document_of(profile_of(columns))["pages"]
    assert [page["title"] for page in pages[1:]] == list(columns)
    assert "9223372036854775807" in {text_of(part) for part in parts_of(pages[3])}
    assert "No rows" in alerts_of(profile_of({"x": pa.array([], pa.string())}))


def test_two_thousand_columns_of_the_longest_lists_stay_under_ten_megabytes():
    seeded = random.Random(7)
    texts = ["".join(seeded.choices("<é漢ab-12 ", k=seeded.randrange(1, 900))) for _ in range(900)]
    start = datetime(2026, 1, 1, 0, 0, 1, 1, UTC)
    kinds = [profile_values(texts), profile_values([start + timedelta(hours=2.4 * n) for n in range(900)])]
    for column in kinds:
        names = (f"a_rather_long_name_of_a_column_{number}" for number in range(2000))
        columns = tuple(replace(column, column=replace(column.column, name=name, path=(name,))) for name in names)
        profile = sp.Profile(ProfileRun("run", (), (TableProfile(SourceInfo(TableName("t")), 900, columns),)))
        assert len(profile.to_html().encode()) < 10_000_000


def test_no_text_ends_its_script_or_its_frame():
    profile = profile_of({name: [*HOSTILE, "\u2028"] for name in HOSTILE}, name="</title>'")
    assert profile.to_html().count("</script>") == 2
    assert profile._repr_html_().count("'") == 2
    assert profile._repr_html_().count("<") == 4
    assert [page["title"] for page in document_of(profile)["pages"][1:]] == HOSTILE


def test_a_saved_profile_becomes_a_report_without_spark_or_java(tmp_path):
    script = "import sys; sys.modules['pyspark'] = None; from spark_profiler.cli import main; main(sys.argv[1:])"
    arguments = ["view", ROOT / "tests/formats/profile-v1.json", "--html", tmp_path / "report.html"]
    subprocess.run([sys.executable, "-c", script, *arguments], check=True, env={"PATH": ""})
    assert (tmp_path / "report.html").read_text() == sp.load(arguments[1]).to_html()


@pytest.mark.parametrize("seed", range(30))
def test_a_diagram_keeps_its_boxes_apart_and_its_arrows_out_of_them(seed):
    seeded = random.Random(seed)
    boxes = [
        Box("t" * seeded.randint(1, 30), "", [("id", "")] * seeded.randint(1, 5)) for _ in range(seeded.randint(1, 14))
    ]
    ends = [(seeded.randrange(len(boxes)), 0) for _ in range(2 * seeded.randint(1, 25))]
    diagram = lay_out(boxes, [Edge(start, end, "", False) for start, end in zip(ends[::2], ends[1::2], strict=True)])
    frames = [(x, y, x + width, y + height) for x, y, width, height in (box.frame for box in diagram.boxes)]

    def overlap(one, other):
        return one[0] < other[2] and other[0] < one[2] and one[1] < other[3] and other[1] < one[3]

    assert not any(overlap(*pair) for pair in combinations(frames, 2))
    assert all(x >= 0 and y >= 0 and right <= diagram.size[0] and low <= diagram.size[1] for x, y, right, low in frames)
    for (x0, y0), (x1, y1) in (pair for arrow in diagram.arrows for pair in pairwise(arrow.points)):
        assert not any(overlap((min(x0, x1), min(y0, y1), max(x0, x1), max(y0, y1)), frame) for frame in frames)


@pytest.mark.parametrize(
    ("text", "model", "marked"),
    [
        ("Smith, Jonathon", "Jonathan SMITH", "Smith, Jonath[o]n"),
        ("12 Mill", "12 Mill Road", "12 Mill(Road)"),
        ("Acme Holdings", "Acme", "Acme [Holdings]"),
        ("Jon", "John", "J[o]n"),
        ("2020-02-01", "2020-01-02", "2020-0[2]-0[1]"),
        ("İzmir", "Izmit", "İzmi[r]"),
        ("", "Acme", "(Acme)"),
    ],
)
def test_differences(text, model, marked):
    forms = {"": "{}", "changed": "[{}]", "absent": "({})"}
    assert "".join(forms[cell.style].format(cell.text) for cell in differences(text, model)) == marked
