"""What a reviewer decided, put back into the knowledge base."""

from collections import defaultdict
from collections.abc import Iterable
from typing import NamedTuple

from msgspec.structs import asdict

from spark_profiler.engine.formulas import without_guard
from spark_profiler.model.errors import RequestError, SourceError
from spark_profiler.model.knowledge import Domain, Knowledge

MOST_DECISIONS = 100_000

_WORDS = {
    **dict.fromkeys(("accept", "accepted", "approve", "approved", "yes", "y", "x", "true", "1"), "accept"),
    **dict.fromkeys(("keep", "correct"), "keep"),
    "invalid": "invalid",
    **dict.fromkeys(("reject", "rejected", "no", "n", "false", "0"), "reject"),
    "": "",
}


class Decision(NamedTuple):
    domain: str | None
    value: str | None
    suggestion: str | None
    decision: str | None


def apply_decisions(knowledge: Knowledge, reviews: Iterable[Decision]) -> Knowledge:
    decided: dict[str, dict[str, str | None]] = defaultdict(dict)
    rejected: dict[str, list[tuple[str, str]]] = defaultdict(list)
    for review in reviews:
        name, value, suggestion, word = (without_guard(cell or "").strip() for cell in review)
        if (decision := _WORDS.get(word.lower())) is None:
            raise SourceError(f"{word!r}, beside {value!r}, is not a decision; write accept, keep, invalid or reject.")
        if decision == "reject":
            if value and suggestion:
                rejected[knowledge.single(name).name].append((value, suggestion))
        elif decision and value:
            right = {"accept": suggestion or value, "keep": value, "invalid": None}[decision]
            if decided[knowledge.single(name).name].setdefault(value, right) != right:
                raise SourceError(f"{value!r} is decided twice for {name}, in different ways; keep one line.")
    for name, pairs in rejected.items():
        if both := [value for value, suggestion in pairs if decided[name].get(value) == suggestion]:
            raise SourceError(f"{both[0]!r} is decided twice for {name}, in different ways; keep one line.")
    domains = []
    for domain in knowledge.domains:
        changed = _with_rejections(domain, rejected[domain.name]) if domain.name in rejected else domain
        domains.append(_with_decisions(changed, decided[domain.name]) if decided[domain.name] else changed)
    return Knowledge(tuple(domains), knowledge.composites)


def _with_rejections(domain: Domain, pairs: Iterable[tuple[str, str]]) -> Domain:
    """A rejection also takes back the same correction, if an earlier review accepted it."""
    rejected = {value: list(matches) for value, matches in domain.rejected.items()}
    misspelt, values = dict(asdict(domain)["misspelt"]), list(domain.values)
    for value, suggestion in pairs:
        rejected.setdefault(value, []).append(suggestion)
        if misspelt.get(value) == suggestion:
            values.append(misspelt.pop(value))  # It was a correct value by being a correction, and stays one.
    return domain.changed(values=values, misspelt=misspelt, rejected=rejected)


def _with_decisions(domain: Domain, decided: dict[str, str | None]) -> Domain:
    """A decision replaces what was listed about its value."""
    settings = asdict(domain)
    listed = {entry.spelling.lower(): entry.spelling for entry in domain.entries() if entry.output}
    correct = {entry.spelling for entry in domain.entries() if entry.output == entry.spelling}
    values, misspelt, invalid = dict.fromkeys(domain.values), dict(settings["misspelt"]), dict(settings["invalid"])
    for value, right in decided.items():
        if right != value:
            values.pop(value, None)
        misspelt.pop(value, None)
        invalid.pop(value, None)
        if right == value:
            values[value] = None
        elif right is None:
            invalid[value] = None
        else:
            misspelt[value] = right if right in correct else listed.get(right.lower(), right)
    rejected = {value: matches for value, matches in domain.rejected.items() if value not in decided}
    try:
        return domain.changed(values=tuple(values), misspelt=misspelt, invalid=invalid, rejected=rejected)
    except RequestError as error:
        raise SourceError(f"The decisions do not fit the knowledge base. {error}") from None
