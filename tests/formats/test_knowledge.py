"""Knowledge bases: their model, their YAML, and reviews."""

from pathlib import Path

import numpy as np
import pytest

import spark_profiler as sp
from spark_profiler.cleansing.domains.composites import Span, parts_of_words
from spark_profiler.cleansing.reviews import Decision, apply_decisions
from spark_profiler.formats.knowledge import read_knowledge, write_knowledge
from spark_profiler.formats.knowledge_edits import rewrite_knowledge

SAMPLE = Path(__file__).with_name("knowledge-v1.yaml")


def read(text, encoding="utf-8"):
    return read_knowledge(text.encode(encoding), "kb.yaml")


def test_format_1_is_read_with_every_value_as_it_is_written():
    zips = sp.ReferenceTable("zips.csv", "zip", ["latitude"])
    shapes = sp.Condition("ZIP or ZIP+4", any=[sp.Condition(pattern="00000[-0000]"), sp.Condition(regex=r"[A-Z]\d")])
    london = sp.CrossRule({"City": "London"}, {"Country": "GB"}, "London is in Britain")
    expected = [
        sp.Domain(
            "Country",
            ["GB", "NO", "US"],
            description="ISO codes",
            misspelt={"UK": "GB"},
            invalid=["N/A", "NULL"],
            synonyms={"US": ["USA", "United States"]},
            output_format="upper",
        ),
        sp.Domain("City", ["London", "New York", "Oslo"], terms={"St.": "Saint"}, ignore_punctuation=True),
        sp.Domain(
            "Zip", reference=zips, allow_null=False, rules=[shapes, sp.Condition(not_=sp.Condition(one_of=["00000"]))]
        ),
        sp.Domain("Born", type="date", input_format="dd/MM/yyyy", rules=[sp.Condition(minimum="1900-01-01")]),
        sp.CompositeDomain(
            "Place",
            ["City", "Country"],
            parse="known",
            rules=[london],
        ),
    ]
    assert sp.KnowledgeBase.load(SAMPLE) == sp.KnowledgeBase(expected)
    assert read(sp.KnowledgeBase(expected).to_yaml()) == sp.KnowledgeBase(expected).knowledge


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_files_as_people_type_and_save_them(encoding):
    typed = "Domains:\r\n\r\n  Sizes: [S, M]\r\n  Age:\r\n    Type: Integer\r\n"
    typed += "    Rules:\r\n      Max-Length: 3\r\n    misspelled:\r\n"
    expected = [sp.Domain("Sizes", ["S", "M"]), sp.Domain("Age", type="integer", rules=[sp.Condition(max_length=3)])]
    assert read(typed, encoding) == sp.KnowledgeBase(expected).knowledge


def test_null_leaves_a_setting_unset_unless_that_takes_text():
    typed = "domains:\n  A:\n    reference: null\n    rules: [{min_length: null, equals: null}]\n"
    typed += "  B:\n    reference: {source: b.csv, column: b, options: {null_values: [x, y], quote: }}\n"
    reference = sp.ReferenceTable("b.csv", "b", options={"null_values": ["x", "y"]})
    assert read(typed).domains == (
        sp.Domain("A", rules=[sp.Condition(equals="null")]),
        sp.Domain("B", reference=reference),
    )


def test_any_text_survives_writing_and_rewriting():
    random = np.random.default_rng(1)
    pieces = [*"a:#-'\"[]{},&*!|>%@`? \n\té=\\\x85\u2028", "<<", "null", "1e3", "0o7", "~", "no"]
    values = sorted({"".join(random.choice(pieces, random.integers(1, 4))).strip() or "x" for _ in range(400)})
    before = sp.KnowledgeBase(
        [sp.Domain("D", values[:100], misspelt=dict.fromkeys(values[100:150], values[0]))]
    ).knowledge
    after = sp.KnowledgeBase([sp.Domain("D", values[::2], misspelt=dict.fromkeys(values[1::2], values[0]))]).knowledge
    assert read(write_knowledge(before)) == before
    rewritten = read(rewrite_knowledge(write_knowledge(before).encode(), after))
    assert set(rewritten.domains[0].entries()) == set(after.domains[0].entries())


BOMB = "domains:\n  a0: &a0 [x, x]\n" + "".join(
    f"  a{n}: &a{n} [{', '.join([f'*a{n - 1}'] * 9)}]\n" for n in range(1, 12)
)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "no domains"),
        ("format: 2\ndomains:", "format 2.*upgrade"),
        ("domains:\n  A:\n    valuez: [x]", "In A, from line 2.*valuez"),
        ("domains:\n  A:\n    values: x, y", "write a list"),
        ("domains:\n  A:\n\tvalues: [x]", "Line 3"),
        ("domains:\n  A: [x]\n  A: [y]", "duplicate key"),
        ("domains:\n  A:\n    values: [x]\n    invalid: [x]", "'x' as 'x' and as 'invalid'"),
        ("domains:\n  A:\n    misspelt: {a: b, b: c}", "keep one"),
        ("domains:\n  A:\n    type: date\n    values: [01/02/2024]", "2024-01-31"),
        ("domains:\n  A:\n    rules: [{name: Empty}]", "tests nothing"),
        ("domains:\n  A: [x]\ncomposites:\n  C:\n    domains: [A, B]", "no domain 'B'"),
        ("domains:\n  A:\n    output_format: (###) ###-####", "line 3 of kb.yaml, # begins a comment"),
        ("domains:\n  A:\n    output_format: #,##0.00", "line 3 of kb.yaml, # begins a comment"),
        ("domains:\n  A:\n    - Apt #4", "line 3 of kb.yaml, # begins a comment"),
        ("domains:\n  A: [!important , a]", "is a tag"),
        ("domains:\n  A:\n    synonyms:\n      US: USA, United States", "write a list"),
        ("domains:\n  A:\n    type: date\n    rules: [minimum: 01/01/1900]", "does not suit"),
        ("domains:\n  A:\n    rules:\n      - maximum: 1,000", "does not suit"),
        ("domains: !!python/object/apply:os.getcwd []", "by name"),
        ("domains: " + "[" * 1000, "nested more than"),
        (BOMB, "more than 2,000,000"),
    ],
    ids=lambda value: value[-25:],
)
def test_faults_are_named(text, message):
    with pytest.raises(sp.SourceError, match=message):
        read(text)


def test_another_encoding_is_refused_by_name():
    with pytest.raises(sp.SourceError, match="UTF-8"):
        read("domains:\n  A: [café]", "cp1252")


def test_decisions_go_into_the_file_and_its_comments_stay():
    decisions = [
        Decision("City", "Lodnon", "LONDON", " Accept"),
        Decision("city", "Bergen", None, "yes"),
        Decision("City", "Olso", "Oslo", "keep"),
        Decision("City", "'-", "Oslo", "invalid"),
        Decision("City", "York", "New York", "reject"),
        Decision("Country", "N/A", "US", "accept"),
    ]
    taught = apply_decisions(sp.KnowledgeBase.load(SAMPLE).knowledge, decisions)
    text = rewrite_knowledge(SAMPLE.read_bytes(), taught)
    assert read(text) == taught
    assert taught["City"].values == ("London", "New York", "Oslo", "Bergen", "Olso")
    assert (taught["City"].misspelt, taught["City"].invalid) == ({"Lodnon": "London"}, {"-": None})
    assert taught["City"].rejected == {"York": ["New York"]}
    removed = set(SAMPLE.read_text().splitlines()) - set(text.splitlines())
    assert removed == {'    invalid: [N/A, "NULL"]'}


def test_an_edit_leaves_every_other_line_where_it_was():
    before = [
        "domains:",
        "    A:",
        "        misspelt:",
        "          - a  # seen once",
        "          - b: null",
        "        # about the values",
        "        values: ['#1']  #quoted",
        "",
        "    # about B",
        "    B: [x]",
        "# the end",
    ]
    content = "\r\n".join(before).encode("utf-16")
    decisions = [Decision("A", "c", "#1", "y"), Decision("A", "d", None, "invalid"), Decision("B", "y", None, "keep")]
    after = rewrite_knowledge(content, apply_decisions(read_knowledge(content, ""), decisions)).split("\r\n")
    added = ["          - c: '#1'", *before[5:7], "        invalid:", "          - d", *before[7:9]]
    assert after[:4] + after[5:] == [*before[:4], *added, "    B:", '      values: [x, "y"]', "# the end", ""]


def test_comments_are_not_dropped_where_an_alias_prevents_an_edit(tmp_path):
    (tmp_path / "zips.csv").touch()
    text = "domains:\n  A:  # one\n    reference: &r {source: zips.csv, column: zip}\n  B:\n    reference: *r\n"
    (tmp_path / "kb.yaml").write_text(text)
    with pytest.raises(sp.OutputError, match="alias"):
        sp.KnowledgeBase.load(tmp_path / "kb.yaml").save(tmp_path / "other/kb.yaml")


@pytest.mark.parametrize(
    ("decisions", "message"),
    [([("City", "a", "b", "maybe")], "not a decision"), ([("City", "a", "b", "y"), ("City", "a", "c", "y")], "twice")],
)
def test_unclear_decisions_are_refused(decisions, message):
    with pytest.raises(sp.SourceError, match=message):
        apply_decisions(sp.KnowledgeBase.load(SAMPLE).knowledge, [Decision(*one) for one in decisions])


def test_a_reference_is_still_found_from_another_folder(tmp_path):
    (tmp_path / "zips.csv").write_text("zip\n10001\n")
    (tmp_path / "kb.yaml").write_bytes(SAMPLE.read_bytes())
    sp.KnowledgeBase.load(tmp_path / "kb.yaml").save(tmp_path / "other/kb.yaml")
    moved = sp.KnowledgeBase.load(tmp_path / "other/kb.yaml")
    assert moved.source_of(moved["Zip"].reference).resolve() == tmp_path / "zips.csv"
    with pytest.raises(sp.OutputError, match="exists"):
        moved.save(tmp_path / "kb.yaml")


def test_a_reference_that_is_a_glob_is_found_beside_the_file(tmp_path):
    (tmp_path / "zips-1.csv").write_text("zip\n10001\n")
    (tmp_path / "kb.yaml").write_text("domains:\n  Zip:\n    reference: {source: zips-*.csv, column: zip}\n")
    kb = sp.KnowledgeBase.load(tmp_path / "kb.yaml")
    assert kb.source_of(kb["Zip"].reference) == tmp_path / "zips-*.csv"


def test_a_rejection_is_saved_takes_back_a_correction_and_yields_to_a_later_decision():
    content = b"domains:\n  A:\n    misspelt: {Niger: Nigeria}\n    rejected:\n      DE: DC  # Delaware\n"
    knowledge = apply_decisions(read_knowledge(content, ""), [Decision("A", "Niger", "Nigeria", "no")])
    text = rewrite_knowledge(content, knowledge)
    assert "DE: DC  # Delaware" in text
    assert read(text)["A"] == sp.Domain("A", ["Nigeria"], rejected={"DE": "DC", "Niger": "Nigeria"})
    assert apply_decisions(knowledge, [Decision("A", "DE", "DC", "keep")])["A"].rejected == {"Niger": ["Nigeria"]}
    with pytest.raises(sp.SourceError, match="twice"):
        apply_decisions(knowledge, [Decision("A", "x", "y", "accept"), Decision("A", "x", "y", "reject")])


@pytest.mark.parametrize(
    ("words", "known", "expected"),
    [
        (4, [Span(0, 2, 0), Span(1, 1, 0), Span(2, 1, 1)], [0, 0, 1, 2]),  # New York NY 10001
        (4, [Span(2, 1, 1)], [0, 0, 1, 2]),  # New Yrok NY 10001
        (4, [Span(1, 2, 0), Span(3, 1, 1)], [0, 0, 0, 1]),  # West New York NY
        (2, [Span(0, 1, 0), Span(0, 1, 1), Span(1, 1, 0), Span(1, 1, 1)], [0, 1]),  # Washington Washington
        (3, [Span(0, 1, 1), Span(1, 1, 0)], [1, 0, 2]),  # NY Albany 12207
        (4, [], [0, 1, 2, 2]),
    ],
)
def test_parting_by_known_values(words, known, expected):
    assert parts_of_words(words, 3, known) == expected
