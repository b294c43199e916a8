"""Counting candidate patterns on real values, and choosing those to report."""

import string
import unicodedata
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from fractions import Fraction
from functools import partial
from typing import TYPE_CHECKING, Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from msgspec import Struct

from spark_profiler.engine.arrays import (
    Counts,
    Mask,
    as_mask,
    byte_spans,
    ends_with_line_break,
    from_spans,
    is_ascii,
    translate,
)
from spark_profiler.model.results import PatternCount
from spark_profiler.profiling.patterns import syntax
from spark_profiler.profiling.patterns.inference import Candidate

if TYPE_CHECKING:
    from spark_profiler.profiling.analyzers.patterns import Pattern

Matches = Counter[int]
"""Rows by the candidates that they match: bit `i + 1` for candidate `i`, and `LINE_END`."""

LINE_END = 1  # the value ends with a line break

_ALPHANUMERIC = string.ascii_letters + string.digits
_FEW_VALUES, _PROBED_VALUES = 4096, 1024


class MatchCounts(Struct, frozen=True, array_like=True):
    """The numbers of some rows by the `regexes` that they match. The keys are the bits of `Matches`, in hexadecimal."""

    regexes: tuple[str, ...]
    rows: dict[str, int]

    @classmethod
    def of(cls, regexes: Iterable[str], matches: Matches) -> Self:
        return cls(tuple(regexes), {f"{bits:x}": rows for bits, rows in matches.items()})

    def on(self, regexes: Sequence[str]) -> tuple[Matches, int]:
        """Return the matches of these regexes, and the bits of those that were not tried."""
        bits = {2 << place: 2 << self.regexes.index(r) for place, r in enumerate(regexes) if r in self.regexes}
        matches: Matches = Counter()
        for key, rows in self.rows.items():
            own = int(key, 16)
            matches[own & LINE_END | sum(bit for bit, its in bits.items() if own & its)] += rows
        return matches, (2 << len(regexes)) - 2 - sum(bits)

    def merge(self, other: Self) -> Self:
        """Add the counts of other rows by the same regexes."""
        return type(self)(self.regexes, dict(Counter(self.rows) + Counter(other.rows)))


def count_matches(
    text: pa.Array, counts: Counts, candidates: Sequence[Candidate], line_ends: Mask | None = None
) -> tuple[Matches, Mask]:
    """Return the matches, and which values match no candidate.

    Texts that stand for others come with `line_ends`, which says whether those end with a line break.
    """
    simplified, letters = _with_few_letters(text, {c for candidate in candidates for c in candidate.regex})
    line_ends = ends_with_line_break(text) if line_ends is None else line_ends
    regexes = [syntax.for_re2(candidate.regex, letters) for candidate in candidates]
    examples, example_of = _alike_to(regexes, simplified)
    groups, bits = line_ends.astype(np.int64), [0, LINE_END]
    for position, regex in enumerate(regexes):
        matched = as_mask(pc.match_substring_regex(examples, regex))[example_of]
        # Split each group of rows in two, and number again those that are not empty.
        groups = 2 * groups + matched
        present = np.bincount(groups) > 0
        bits = [bits[group // 2] | (group % 2) << position + 1 for group in np.flatnonzero(present).tolist()]
        groups = (np.cumsum(present) - 1)[groups]
    totals = np.bincount(groups, counts).astype(np.int64).tolist()
    unmatched = np.array([combination <= LINE_END for combination in bits], bool)[groups]
    return +Counter(dict(zip(bits, totals, strict=False))), unmatched


def _alike_to(regexes: Sequence[str], text: pa.Array) -> tuple[pa.Array, Counts | slice]:
    """Return one example of each set of values that the regexes cannot tell apart, and each value's example.

    To `[a-z]+ [a-z]+`, names differ only in their lengths. Finding that out costs less than one match of each.
    """
    if len(text) < _FEW_VALUES:
        return text, slice(None)
    table = _first_of_each_kind(regexes)
    if len(pc.unique(translate(text[:_PROBED_VALUES], table))) > 0.75 * _PROBED_VALUES:
        return text, slice(None)
    coded = translate(text, table).dictionary_encode()
    return coded.dictionary, coded.indices.to_numpy().astype(np.intp)


def _first_of_each_kind(regexes: Sequence[str]) -> bytes:
    """Return a table that turns each ASCII letter or digit into the first that no regex tells from it."""
    characters = pa.array(list(_ALPHANUMERIC))
    parts = {part for regex in regexes for part, _ in syntax.single_characters(regex)}
    taken = [pc.match_substring_regex(characters, part).to_pylist() for part in parts]
    firsts: dict[tuple[bool, ...], str] = {}
    images = (firsts.setdefault(tuple(kind), character) for character, *kind in zip(_ALPHANUMERIC, *taken, strict=True))
    return bytes.maketrans(_ALPHANUMERIC.encode(), "".join(images).encode())


def _with_few_letters(text: pa.Array, literals: set[str]) -> tuple[pa.Array, set[str]]:
    """Return the text with one letter standing for all that no candidate tells apart, and its non-ASCII letters."""
    if is_ascii(text):
        return text, set()
    offsets, data = byte_spans(text)
    places = np.flatnonzero(data >= 128)  # these bytes are UTF-8 by themselves
    codes = np.frombuffer(data[places].tobytes().decode().encode("utf-32-le"), "<u4")
    present = np.bincount(codes)
    table = np.arange(len(present), dtype="<u4")
    substitutes: dict[object, str] = {}
    for character in map(chr, (np.flatnonzero(present[128:]) + 128).tolist()):
        if (category := unicodedata.category(character))[0] in "LM":
            # With as many bytes as the letter it replaces, so that the offsets still hold.
            family = character if character in literals else (category, len(character.encode()))
            table[ord(character)] = ord(substitutes.setdefault(family, character))
    data = data.copy()
    data[places] = np.frombuffer(table[codes].tobytes().decode("utf-32-le").encode(), np.uint8)
    return from_spans(offsets, data).view(pa.large_string()), set(substitutes.values())


def unmatched_rows(matches: Matches) -> int:
    return matches[0] + matches[LINE_END]


def extend(matches: Matches, tried: int, later: Matches, added: int) -> Matches:
    """Join the matches of `tried` candidates to those of `added` more, which saw only what the first missed.

    Elsewhere the added ones count as matching, so `choose` guards them against every earlier one.
    """
    all_added = (2**added - 1) << (tried + 1)
    first = Counter({bits | all_added: rows for bits, rows in matches.items() if bits > LINE_END})
    return first + Counter({((bits & ~LINE_END) << tried) | (bits & LINE_END): rows for bits, rows in later.items()})


def rows_needed(request: "Pattern", total: int) -> Fraction:
    return Fraction(repr(request.coverage)) * total / 100


def choose(
    candidates: Sequence[Candidate], matches: Matches, request: "Pattern", keep_all: bool = False
) -> tuple[PatternCount, ...]:
    """Return the first candidates that reach the coverage, written so that no value matches two of them."""
    return write_patterns(needed_candidates(candidates, matches, request, keep_all), matches)


def needed_candidates(
    candidates: Sequence[Candidate], matches: Matches, request: "Pattern", keep_all: bool
) -> dict[int, Candidate]:
    """Return the first candidates that reach the coverage, each under its bit."""
    total, rows = matches.total(), partial(_rows, matches)
    chosen: dict[int, Candidate] = {}
    for position, candidate in enumerate(candidates):
        reached = chosen and total - rows(0, sum(chosen)) >= rows_needed(request, total)
        if not reached and len(chosen) < request.max_patterns and rows(2 << position, sum(chosen)):
            chosen[2 << position] = candidate
    # Drop what the others make needless, unless it is the column's main format or names a tag.
    for bit in [] if keep_all else sorted(chosen, key=rows):
        others = sum(chosen) - bit
        is_needless = not rows(bit, others) or (others and total - rows(0, others) >= rows_needed(request, total))
        if is_needless and rows(bit) < total / 2 and not chosen[bit].tags:
            del chosen[bit]
    return chosen


def write_patterns(chosen: Mapping[int, Candidate], matches: Matches) -> tuple[PatternCount, ...]:
    total, rows = matches.total(), partial(_rows, matches)
    # Java's $ also matches before a last line break.
    end = r"\z" if rows(LINE_END) else "$"
    patterns = []
    for bit, candidate in chosen.items():
        earlier = [other for other in chosen if other < bit and rows(bit | other)]
        guards = "".join(f"(?!{syntax.without_names(chosen[other].regex)}{end})" for other in earlier)
        count = rows(bit, sum(earlier))
        patterns.append(PatternCount(f"^{guards}{candidate.regex}{end}", count / total, count, candidate.tags))
    return tuple(sorted(patterns, key=lambda pattern: -pattern.share))


def _rows(matches: Matches, having: int, lacking: int = 0) -> int:
    """Count the rows that match every candidate of `having`, and none of `lacking`."""
    return sum(n for found, n in matches.items() if found & having == having and not found & lacking)
