"""Users' regexes on Arrow arrays, with the answers that `matches_whole` gives in Spark, or else with none."""

import re
import unicodedata
from functools import cache
from itertools import accumulate, pairwise
from typing import NamedTuple

import pyarrow as pa
import pyarrow.compute as pc

from spark_profiler.engine.arrays import Mask, as_mask, byte_spans, ends_with_line_break
from spark_profiler.engine.java_regex import (
    Token,
    Translation,
    UntranslatableError,
    is_safe_in_java,
    tokenise,
    translate,
)
from spark_profiler.engine.regexes import match_values

# Java and RE2 each have their own version of Unicode, but all versions agree on ASCII and the Latin letters after it.
_LATIN_CODES, _FIRST_OTHER_BYTE = range(0x240), 0xC9
_CATEGORY = re.compile(r"\\([pP])\{(\w+)\}")
_PLAIN_FLAGS = re.compile(r"\((?:\?(?:[is-]*[:)]|<\w+>))?")


class ArrowRegex(NamedTuple):
    """A text matches if all of it matches the `translation`, and none of the `exceptions`.

    It `has_categories` if it names classes of Unicode, which then hold only Latin letters and signs.
    """

    translation: Translation
    exceptions: tuple[Translation, ...] = ()
    has_categories: bool = False

    @classmethod
    def of(cls, pattern: str) -> "ArrowRegex | None":
        """None if only Java is sure of its meaning, or if RE2 cannot run it."""
        try:
            if not is_safe_in_java(pattern):
                return cls(translate(pattern))  # Spark too has `match_values` run it.
            parts = [_for_re2(tokens) for tokens in _split_exceptions(tokenise(pattern))]
            *exceptions, main = (Translation(_CATEGORY.sub(_latin_members, part), False) for part in parts)
            for one in (main, *exceptions):
                pc.match_substring_regex(pa.array([""]), one.text)
        except (UntranslatableError, pa.ArrowInvalid, UnicodeError):
            return None
        return cls(main, tuple(exceptions), any(map(_CATEGORY.search, parts)))

    def match(self, texts: pa.Array) -> Mask | None:
        """Tell which of some valid texts match. It is None if Java might differ on one of them."""
        if self.has_categories and byte_spans(texts)[1].max(initial=0) >= _FIRST_OTHER_BYTE:
            return None
        if self.exceptions and ends_with_line_break(texts).any():  # Java's $ also matches before that.
            return None
        matches = as_mask(match_values(self.translation, texts))
        for exception in self.exceptions:
            matches = matches & ~as_mask(match_values(exception, texts))
        return matches


def _split_exceptions(tokens: list[Token]) -> list[list[Token]]:
    """Split ^(?!a$)(?!b$)c into a, b and c. RE2 has no lookahead, and profiles write overlapping patterns so."""
    depths = list(accumulate({"open": 1, "close": -1}.get(token.kind, 0) for token in tokens))
    choices = [place for place, token in enumerate(tokens) if token.text == "|"]
    if any(depths[place] == 0 for place in choices):
        return [tokens]
    parts, start = [], 1 if tokens[:1] == [Token("atom", "^")] else 0
    while tokens[start : start + 1] == [Token("open", "(?!")] and 0 in depths[start:]:
        stop = depths.index(0, start)
        has_choice = any(start < place < stop and depths[place] == 1 for place in choices)
        if has_choice or tokens[stop - 1].text not in ("$", r"\z"):
            break
        parts.append(tokens[start + 1 : stop])
        start = stop + 1
    return [*parts, tokens[start:]] if parts else [tokens]


def _for_re2(tokens: list[Token]) -> str:
    """Raises `UntranslatableError` also for what versions of Java read differently, such as a repeat of a repeat."""
    for before, token in pairwise([Token("repeat", ""), *tokens]):
        has_odd_flags = token.kind in ("open", "flags") and not _PLAIN_FLAGS.fullmatch(token.text)
        if has_odd_flags or before.kind == token.kind == "repeat" or re.search(r"\\[Rv]", token.text):
            raise UntranslatableError(token.text)
    translation = translate("".join(token.text for token in tokens))
    if translation.needs_backtracking:
        raise UntranslatableError(translation.text)
    return translation.text


def _latin_members(category: re.Match[str]) -> str:
    return _members(category[2], is_negated=category[1] == "P")


@cache
def _members(category: str, is_negated: bool) -> str:
    """The last member is one that no tested text has, so that the class is never empty."""
    codes = [code for code in _LATIN_CODES if unicodedata.category(chr(code)).startswith(category) != is_negated]
    return "".join(rf"\x{{{code:x}}}" for code in (*codes, _LATIN_CODES.stop))
