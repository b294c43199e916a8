"""Candidate patterns for a column, from weighted examples of its values.

The search goes from specific to general, and stops at the first level whose patterns reach the coverage
within the number allowed: a list of the values; tokens; codes that mix letters and digits; free text
between fixed symbols; and free text. A format that is common at one level keeps its own pattern when the
rest of the column moves on. Candidates only propose: `matching` counts them on the real values.
"""

import re
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache, cached_property, partial
from itertools import compress
from operator import attrgetter, itemgetter
from typing import TYPE_CHECKING, NamedTuple

from msgspec.structs import replace

from spark_profiler.profiling.patterns.fitting import Fitter, Use, Uses
from spark_profiler.profiling.patterns.pieces import FittedPattern, fold
from spark_profiler.profiling.patterns.tokens import TAG, Cutter, TokenClass, WeightedValue, cutter_for, weight_of

if TYPE_CHECKING:
    from spark_profiler.profiling.analyzers.patterns import Pattern

_MAX_CATEGORIES = 24
_OWN_PATTERN_SHARE = 0.15
_FOLDING_ROOM = 3  # rules tried per pattern allowed, since folding may join them
_MAX_REFITS = 6
_NEARLY = 1 - 1e-9  # sums of floats
_DIGIT = re.compile("[0-9]")


@dataclass(frozen=True)
class Members:
    """Examples with one signature, and the tokens of each."""

    examples: list[WeightedValue]
    tokens: list[Sequence[str]]

    @cached_property
    def total(self) -> Use:
        return Use(weight_of(self.examples), sum(map(attrgetter("rows"), self.examples)), len(self.examples))

    def uses_of(self, texts: list[str]) -> Uses:
        """Sum up the examples by the text that each has at one position."""
        if texts.count(texts[0]) == len(texts):
            return {texts[0]: self.total}
        uses: Uses = defaultdict(Use)
        for text, example in zip(texts, self.examples, strict=True):
            use = uses[text]
            use.weight += example.weight
            use.rows += example.rows
            use.values += 1
        return uses

    def where(self, flags: Sequence[bool]) -> "Members":
        return Members(list(compress(self.examples, flags)), list(compress(self.tokens, flags)))


Groups = list[tuple[tuple[TokenClass, ...], Members]]


class Candidate(NamedTuple):
    """A regex without anchors."""

    regex: str
    tags: tuple[str, ...] = ()


def infer(
    examples: Sequence[WeightedValue], request: "Pattern", spares: int = 0, masked: bool = False
) -> list[Candidate]:
    """Return the patterns that reach the coverage on the examples, then up to `spares` for the rest of them.

    Spares make up for a sample's error, once the real counts are known. The patterns of a `masked` column name no
    letter or digit, and name symbols only among those.
    """
    examples = sorted(examples)  # No tie may depend on the order of rows.
    total = weight_of(examples)
    fitter = Fitter(replace(request, tags={}) if masked else request, total, trim=True, masked=masked)
    rules = _cover(examples, fitter, total * request.coverage / 100, request.max_patterns)
    room = min(spares, request.max_patterns - len(rules))
    if room and (rest := _without(examples, rules)):
        rules += _cover(rest, fitter, 0.9 * weight_of(rest), room)
    return [Candidate(_without_symbols(rule) if masked else rule.regex, rule.tags) for rule in rules]


def _without_symbols(rule: FittedPattern) -> str:
    """Where symbols are all there is, as with + and -, they are the value and not its shape."""
    texts = [example.text for example in rule.examples]
    if not "".join(texts).strip() or any(character.isalnum() for text in texts for character in text):
        return rule.regex
    return r"[^\p{L}\d]" + ("*" if "" in texts else "+")


def _cover(examples: list[WeightedValue], trimming: Fitter, need: float, room: int) -> list[FittedPattern]:
    need = max(need * (1 - 1e-12), 1e-9)  # sums of floats
    request, total = trimming.request, trimming.column_weight
    fitters = trimming, Fitter(request, total, trim=False, masked=trimming.masked)
    if not (request.tags or trimming.masked) and (categories := _categories(examples, fitters[0], need)):
        return [categories]
    kept: list[FittedPattern] = []
    attempts = []
    is_wordy = not (request.case_sensitive or any(_DIGIT.search(example.text) for example in examples))
    common: list[FittedPattern] = []
    for level in ("tokens", "codes", "anchors", "whole"):
        if level == "codes" and is_wordy and not common:  # it would cut the same examples in the same way
            continue
        groups = _group(examples, cutter_for(level, request, examples), with_long=level == "whole")
        lacking, left = need - _covered(kept), room - len(kept)
        reachable = sum(members.total.weight for _, members in groups[: _FOLDING_ROOM * left])
        common = []
        for fitter in fitters:
            attempt = cache(partial(_choose, groups, fitter, lacking, left))
            attempts.append((list(kept), attempt))
            least_useful = min(lacking, _OWN_PATTERN_SHARE * total) if fitter.trim else lacking
            if reachable < least_useful * _NEARLY:
                continue  # It is of use only if no level reaches the coverage.
            rules, reached = attempt()
            if reached:
                if level == "tokens" and len(rules) > 2:
                    return kept + (_as_codes(examples, fitter, need, len(rules) // 3) or rules)
                return kept + rules
            if fitter.trim:
                common = [rule for rule in rules if rule.weight >= _OWN_PATTERN_SHARE * total]
        kept += common[: room - len(kept) - 1]
        examples = _without(examples, kept)
    return max((first + attempt()[0] for first, attempt in attempts), key=_covered)


def _categories(examples: list[WeightedValue], fitter: Fitter, need: float) -> FittedPattern | None:
    """List the values themselves, if a short list of recurring words reaches the coverage."""
    eligible = [e for e in examples if e.rows > 1 and not e.is_long and not any(map(str.isdigit, e.text))]
    if weight_of(eligible) < need:
        return None
    words, variants = fitter.by_word({e.text: Use(e.weight, e.rows, 1) for e in eligible})
    ranked = sorted(words, key=lambda word: (-words[word].weight, word))
    chosen, covered, previous = [], 0.0, 0.0
    for word in ranked[:_MAX_CATEGORIES]:
        weight = words[word].weight
        # A value that is rare, and far rarer than the one before, is more likely a misspelling than a category.
        if covered >= need and weight < min(0.02 * fitter.column_weight, previous / 3):
            break
        chosen.append(word)
        covered, previous = covered + weight, weight
    are_initials = len(chosen) > 8 and all(len(word) == 1 for word in chosen)
    if covered < need or are_initials or sum(words[word].rows for word in chosen) < 3 * len(chosen):
        return None
    texts = {text for word in chosen for text in variants[word]}
    regex = fitter.write_words({word: variants[word] for word in chosen})
    return FittedPattern((regex,), [example for example in eligible if example.text in texts])


def _as_codes(examples: list[WeightedValue], fitter: Fitter, need: float, room: int) -> list[FittedPattern] | None:
    """Random codes of one width, such as hashes, have many arrangements of letters and digits, by chance."""
    groups = _group(examples, cutter_for("codes", fitter.request, examples), with_long=False)
    rules, reached = _choose(groups, fitter, need, room)
    one_width = all(len({len(example.text) for example in rule.examples}) == 1 for rule in rules)
    return rules if reached and one_width else None


def _group(examples: list[WeightedValue], cut: Cutter, with_long: bool) -> Groups:
    """Group the examples by signature, the heaviest signature first."""
    groups: dict[tuple[TokenClass, ...], Members] = defaultdict(lambda: Members([], []))
    for example in examples:
        if with_long or not example.is_long:
            signature, tokens = cut(example.text)
            members = groups[signature]
            members.examples.append(example)
            members.tokens.append(tokens)
    return sorted(groups.items(), key=lambda group: -weight_of(group[1].examples))


def _choose(groups: Groups, fitter: Fitter, need: float, room: int) -> tuple[list[FittedPattern], bool]:
    """Return the heaviest rules that fit the room once folded, and whether they reach the need."""
    limit = _FOLDING_ROOM * room
    rules = [rule for signature, members in groups[:limit] for rule in _fit_group(signature, members, fitter)]
    chosen, covered = [], 0.0
    for rule in sorted(rules, key=lambda rule: -rule.weight)[:limit]:
        if covered < need:
            chosen.append(rule)
            covered += rule.weight
    folded = sorted(fold(chosen), key=lambda rule: -rule.weight)[:room]
    return folded, _covered(folded) >= need


def _fit_group(signature: tuple[TokenClass, ...], members: Members, fitter: Fitter) -> list[FittedPattern]:
    """Fit a rule to what is usual among the members, then rules to the members that it leaves out."""
    rules: list[FittedPattern] = []
    tags = tuple(dict.fromkeys(detail for kind, detail in signature if kind == TAG))
    for _ in range(_MAX_REFITS):
        open_ended = any(map(attrgetter("is_long"), members.examples))
        pieces, fitting = [], members
        for position, token_class in enumerate(signature):
            texts = list(map(itemgetter(position), fitting.tokens))
            uses = fitting.uses_of(texts)
            regex, matched = fitter.fit(token_class, uses, open_ended)
            if len(matched) < len(uses):
                fitting = fitting.where(list(map(set(matched).__contains__, texts)))
            if not fitting.examples:
                return rules
            pieces.append(regex)
        rules.append(FittedPattern(tuple(filter(None, pieces)), fitting.examples, tags))
        if fitting is members:
            break
        fitted = set(fitting.examples)
        members = members.where([example not in fitted for example in members.examples])
    return rules


def _covered(rules: list[FittedPattern]) -> float:
    return sum(rule.weight for rule in rules)


def _without(examples: list[WeightedValue], rules: list[FittedPattern]) -> list[WeightedValue]:
    covered = set[WeightedValue]().union(*(rule.examples for rule in rules))
    return [example for example in examples if example not in covered]
