"""Fuzzy matches to judge by eye: their scores, and examples with the differences marked."""

import re
from collections.abc import Iterator, Sequence
from itertools import groupby

from rapidfuzz import process
from rapidfuzz.distance import Indel, Levenshtein

from spark_profiler.model.excerpts import Field
from spark_profiler.model.reviews import DoubtfulPair, ReviewedMatch, ReviewSummary
from spark_profiler.model.wording import format_score
from spark_profiler.reports.html.blocks import (
    Cell,
    Content,
    DecisionList,
    Document,
    Heading,
    MatchExample,
    Page,
    PairToDecide,
    ScoreChart,
    Section,
)
from spark_profiler.reports.html.cells import aside, numeric, tiles_of
from spark_profiler.reports.html.rows import text_cell

_WORDS, _ALIKE = re.compile(r"(\w+)"), 0.5


def review_document(found: ReviewSummary) -> Document:
    unmatched = found.rows - found.matches
    if found.is_grouping:
        title, noun = "Fuzzy groups", "duplicate"
        counts = {"Rows": found.rows, "Canonical rows": unmatched, "Duplicates": found.matches}
        said = "Each duplicate is scored against its group's canonical row, and shown below that."
    else:
        title, noun = "Fuzzy matches", "match"
        counts = {"Result rows": found.rows, "With a match": found.matches, "Without a match": unmatched}
        said = "Each input is shown below the reference row that it matched."
    tiles = tiles_of({**counts, "Threshold": f"{found.threshold:g}" if found.threshold else None})
    lower = " To see lower scores, run again with a lower threshold." if found.threshold else ""
    headings = [numeric("Score"), *(Heading(field.name) for field in found.fields)]
    if found.is_grouping:
        headings.append(numeric("Rows"))
    examples = [MatchExample(one.step, list(_rows(one, found))) for one in found.examples]
    scores = [ScoreChart(found.counts, noun, headings, examples)] if found.matches else []
    decisions = [_decisions(found)] if found.doubtful else []
    return Document([Page("review", title, [tiles, aside(said + lower), *scores, *decisions])])


def _decisions(found: ReviewSummary) -> Section:
    said = "These are the weakest merges and the nearest misses. Pass the saved file to the next run as decisions."
    headings = [Heading("Now"), Heading("Key"), *(Heading(field.name) for field in found.fields)]
    pairs = [_pair_to_decide(pair, found.fields) for pair in found.doubtful]
    return Section("Decide doubtful pairs", [aside(said), DecisionList(headings, pairs)])


def _pair_to_decide(pair: DoubtfulPair, fields: Sequence[Field]) -> PairToDecide:
    left_key, right_key = (Cell(key, "value") for key in pair.keys)
    left, right = pair.texts
    first = [Cell("merged" if pair.is_merged else "apart", "dim"), left_key, *map(text_cell, fields, left)]
    second = [format_score(pair.score), right_key, *map(_cell_with_differences, fields, right, left)]
    return PairToDecide(*pair.keys, [first, second])


def _rows(example: ReviewedMatch, found: ReviewSummary) -> Iterator[Sequence[Content]]:
    label = Cell("canonical" if found.is_grouping else "reference", "dim")
    fields = list(zip(found.fields, found.sides, example.model, strict=True))
    cells = [None if sides == "input" else text_cell(field, model) for field, sides, model in fields]
    yield [label, *cells, 1] if found.is_grouping else [label, *cells]
    for member in example.members:
        marked = [
            None if sides == "reference" else _cell_with_differences(field, text, model)
            for (field, sides, model), text in zip(fields, member.texts, strict=True)
        ]
        score = format_score(member.score)
        yield [score, *marked, member.rows] if found.is_grouping else [score, *marked]
    if example.more:
        yield [None, Cell("others that score higher", "dim"), *[None] * (len(found.fields) - 1), example.more]


def _cell_with_differences(field: Field, text: str | None, model: str | None) -> Content:
    if text is None or model is None or field.masked or text == model:
        return text_cell(field, text)
    return Cell(parts=differences(text, model))


def differences(text: str, model: str) -> list[Cell]:
    """The text with what `model` lacks marked as changed, and then the words of `model` that it lacks itself.

    Like the scores, this heeds neither letter case nor the order of words, but it does that of bare numbers.
    """
    is_number = text and not any(map(str.isalpha, text + model))
    pieces, left = (["", text], [model]) if is_number else (_WORDS.split(text), _WORDS.findall(model))
    flags = [[False] * len(piece) for piece in pieces]
    for least in (1, _ALIKE):  # Equal words pair off first.
        for index in range(1, len(pieces), 2):
            if least == 1 or all(flags[index]):
                word = pieces[index]
                near = process.extractOne(
                    word, left, scorer=Indel.normalized_similarity, processor=_lower, score_cutoff=least
                )
                flags[index] = _changed_letters(word, left.pop(near[2])) if near else [True] * len(word)
    marks = zip(text, (flag for piece in flags for flag in piece), strict=True)
    runs = ((changed, "".join(letter for letter, _ in run)) for changed, run in groupby(marks, lambda mark: mark[1]))
    cells = [Cell(run, "changed" if changed else "") for changed, run in runs]
    return [*cells, Cell(" ".join(left), "absent")] if left else cells


def _changed_letters(word: str, model: str) -> list[bool]:
    """Where a letter is missing, the one before it is marked."""
    flags = [False] * len(word)
    for edit in Levenshtein.editops(_lower(word), _lower(model)):
        flags[max(0, edit.src_pos - (edit.tag == "insert"))] = True
    return flags


def _lower(word: str) -> str:
    return "".join(letter.lower()[0] for letter in word)  # This keeps the length.
