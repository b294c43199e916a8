"""Regexes between dialects. Ours are Java's and match a whole text. ODCS has ECMAScript's, which match a part."""

import re
from collections.abc import Sequence

from spark_profiler.contracts.omissions import InexpressibleError
from spark_profiler.engine.java_regex import Token, UntranslatableError, tokenise, translate

_ANYTHING = "(?s:.*)"
_BEFORE_JAVAS_END = r"(?:\r\n|[\n\r\x85\u2028\u2029])?"  # Java's $ also matches before a last line break.
_START, _END = Token("atom", "^"), Token("atom", "$")
_SHARED_GROUPS = ("(", "(?:", "(?=", "(?!")
_SHARED_ESCAPE = re.compile(r"\\(?:[dDwWtnrf]|x[0-9a-fA-F]{2}|u[0-9a-fA-F]{4}|[^0-9A-Za-z])")
_ESCAPE = re.compile(r"\\(?:x[0-9a-fA-F]{2}|u[0-9a-fA-F]{4}|[pP]\{[^}]*\}|.)", re.DOTALL)
_ECMASCRIPT_SPACES = r"\t-\r \xa0\u1680\u2000-\u200a\u2028\u2029\u202f\u205f\u3000\ufeff"


def whole_text_regex(regex: str, end: str = _BEFORE_JAVAS_END) -> str:
    """A regex that matches all of a text if this one is found in it. `end` is what may follow a final $."""
    choices = []
    for tokens in _top_level_choices(tokenise(regex)):
        flags = tokens.pop(0).text if tokens[:1] and tokens[0].kind == "flags" else ""
        starts, ends = tokens[:1] == [_START], tokens[-1:] == [_END]
        if "m" in flags:  # Its anchors are those of each line.
            starts = ends = False
        body = "".join(token.text for token in tokens[int(starts) : len(tokens) - int(ends)])
        choices.append(f"{flags}{'' if starts else _ANYTHING}{body}{end if ends else _ANYTHING}")
    return "|".join(choices)


def _top_level_choices(tokens: list[Token]) -> list[list[Token]]:
    choices: list[list[Token]] = [[]]
    depth = 0
    for token in tokens:
        depth += {"open": 1, "close": -1}.get(token.kind, 0)
        if token.text == "|" and depth == 0:
            choices.append([])
        else:
            choices[-1].append(token)
    return choices


def for_re2(regex: str) -> str:
    """The same regex in RE2, which DuckDB uses. It too is for a whole text."""
    try:
        translation = translate(regex)
    except UntranslatableError:
        raise InexpressibleError("only Java understands the regex") from None
    if translation.needs_backtracking or re.search(r"\{\d*,?\d{4,}", translation.text):
        raise InexpressibleError("the regex needs more than RE2 has, such as lookahead")
    return translation.text


def to_ecmascript(regexes: Sequence[str]) -> str | None:
    """One anchored regex for all of these, or None if ECMAScript would read a part of one otherwise."""
    choices = []
    for regex in regexes:
        for tokens in _top_level_choices(tokenise(regex)):
            tokens = tokens[1:] if tokens[:1] == [_START] else tokens
            tokens = tokens[:-1] if tokens[-1:] == [_END] else tokens
            if not all(map(_is_shared, tokens)):
                return None
            choices.append("".join(token.text for token in tokens))
    return f"^{choices[0]}$" if len(choices) == 1 else f"^(?:{'|'.join(choices)})$"


def _is_shared(token: Token) -> bool:
    """Whether both dialects read it alike. They differ on which characters are spaces, and which end a line."""
    if token.kind in ("open", "flags"):
        return token.text in _SHARED_GROUPS
    if token.kind == "repeat":
        return len(token.text) == 1 or not token.text.endswith("+")
    rest = _SHARED_ESCAPE.sub("_", token.text)
    if "\\" in rest or max(token.text) > "\uffff":
        return False
    if token.kind == "set":
        return not re.search(r"^\[\^?\]|.\[|&&", rest)
    return rest not in (".", "$")


def from_ecmascript(regex: str) -> str:
    """Our regex for the texts in which this one is found."""
    if {r"\Q", r"\0", r"\c", r"\u", r"\v"} & set(_ESCAPE.findall(regex)):
        raise InexpressibleError("Java reads one of the regex's escapes otherwise")
    java = whole_text_regex("".join(map(_in_java, tokenise(regex))), end="")
    return "".join(r"\z" if token == _END else token.text for token in tokenise(java))


def _in_java(token: Token) -> str:
    if token.kind == "set" and re.search(r"^\[\^?\]|.\[|&&", _ESCAPE.sub("_", token.text)):
        raise InexpressibleError(f"Java reads the regex's class {token.text} otherwise")
    if token.text == ".":
        return r"[^\n\r\u2028\u2029]"
    in_set = token.kind == "set"
    spaces = {r"\s": _ECMASCRIPT_SPACES if in_set else f"[{_ECMASCRIPT_SPACES}]", r"\S": f"[^{_ECMASCRIPT_SPACES}]"}
    return _ESCAPE.sub(lambda found: spaces.get(found[0], found[0]), token.text)
