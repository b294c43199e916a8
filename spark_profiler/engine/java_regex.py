"""Java regexes, taken apart to tell whether Java can run them safely, and rewritten for other engines."""

import re
import string
from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import pairwise
from typing import NamedTuple

import regex

_ESCAPE = r"\\(?:[pPx]\{[^}]*\}|[pP].|x..|u....|0[0-3]?[0-7]{1,2}|k<\w+>|c.|.)"
_TOKEN = re.compile(
    rf"""(?P<set>\[\^?\]?(?:{_ESCAPE}|\[(?:{_ESCAPE}|[^\]])*\]|[^\]])*\])
    |(?P<flags>\(\?[a-zA-Z-]*\))
    |(?P<open>\((?:\?(?:<?[=!]|>|<\w+>|[a-zA-Z-]*:))?)
    |(?P<close>\))
    |(?P<repeat>(?:[*+?]|\{{\d+(?:,\d*)?\}})[?+]?)
    |(?P<atom>{_ESCAPE}|.)""",
    re.DOTALL | re.VERBOSE,
)
_SET_PART = re.compile(
    rf"""(?P<mark>\[\^?|&&|(?<![^\\]\[)(?<!^\[)(?<![^\\]\[\^)(?<!^\[\^)\])  # A ] that comes first is a member.
    |(?P<named>\\[dDsSwWhHvV]|\\[pP](?:\{{[^}}]*\}}|.))
    |(?P<low>{_ESCAPE}|.)(?:-(?![\[\]])(?P<high>{_ESCAPE}|.))?""",
    re.DOTALL | re.VERBOSE,
)
_QUOTED = re.compile(r"\\Q(.*?)(?:\\E|\Z)|\\.", re.DOTALL)

_CONTROLS = {"t": "\t", "n": "\n", "r": "\r", "f": "\f", "a": "\a", "e": "\x1b"}
_LINE_ENDS = "\\n\\r\x85\u2028\u2029"
_NOT_IN_CRLF = r"(?!(?<=\r)\n)"
# Without the flag U, these classes are ASCII in Java.
_CLASSES = {
    "d": string.digits,
    "s": string.whitespace,
    "w": string.ascii_letters + string.digits + "_",
    "h": " \t\xa0\u1680\u180e\u202f\u205f\u3000" + "".join(map(chr, range(0x2000, 0x200B))),
    "v": "\n\x0b\f\r\x85\u2028\u2029",
    "Alpha": string.ascii_letters,
    "Alnum": string.ascii_letters + string.digits,
    "ASCII": "".join(map(chr, range(128))),
    "Blank": " \t",
    "Cntrl": "".join(map(chr, range(32))) + "\x7f",
    "Digit": string.digits,
    "Graph": "".join(map(chr, range(33, 127))),
    "Lower": string.ascii_lowercase,
    "Print": "".join(map(chr, range(32, 127))),
    "Punct": string.punctuation,
    "Space": string.whitespace,
    "Upper": string.ascii_uppercase,
    "XDigit": string.hexdigits,
}
# With the flag U, and for the methods of Java's Character, these are the Unicode properties.
_UNICODE_CLASSES = {"Alpha": "Alphabetic", "Digit": "Nd", "Lower": "Lowercase", "Upper": "Uppercase", "Punct": "P"}
_UNICODE_CLASSES |= {name: name for name in ("Alnum", "Blank", "Cntrl", "Graph", "Print", "Space")}
_JAVA_CLASSES = {"javaLetter": "L", "javaDigit": "Nd", "javaLowerCase": "Lowercase", "javaUpperCase": "Uppercase"}
_CATEGORY = re.compile(r"(?:Is)?([LMNPSZ][a-z]?|C[cfo])")
# Java may try every way to share a text among the repeats. This allows two open-ended ones, and a few optional parts.
_LONG_TEXT = 1000
_MOST_WAYS = 8 * _LONG_TEXT**2
# Java's usual stack of 1 MiB holds about 7,000 calls of its matcher, and Spark needs some of it.
_STACK_FRAMES, _FEW_REPEATS = 6000, 10
_ANY = r"\s\S"


class UntranslatableError(ValueError):
    """The regex has a part, which is this error's text, that only Java understands."""


class Token(NamedTuple):
    kind: str
    text: str


class Translation(NamedTuple):
    """`text` suits the `regex` library, and RE2 too unless it `needs_backtracking`. It has no anchors of ours."""

    text: str
    needs_backtracking: bool


def tokenise(pattern: str) -> list[Token]:
    def unquote(found: re.Match[str]) -> str:
        return found[0] if found[1] is None else "".join(rf"\x{{{ord(character):x}}}" for character in found[1])

    pattern = _QUOTED.sub(unquote, pattern)
    if leading := re.match(r"\(\?([a-zA-Z]*)x([a-zA-Z]*)\)", pattern):
        uncommented = re.sub(r"(\\.)|#.*|[ \t-\r]", r"\1", pattern[leading.end() :])
        pattern = f"(?{leading[1]}{leading[2]}){uncommented}"
    return [Token(found.lastgroup or "", found[0]) for found in _TOKEN.finditer(pattern)]


def is_safe_in_java(pattern: str) -> bool:
    """Whether Java matches it quickly on any text, and within its stack.

    Java recurses for each repeat of a group, and tries every way to share the text among repeats.
    """
    tokens, ways = [Token("", ""), *tokenise(pattern), Token("", "")], 1.0
    for before, token, after in zip(tokens, tokens[1:], tokens[2:], strict=False):
        if token.kind != "repeat":
            continue
        least, most = _bounds(token.text)
        if before.kind == "close" and most > 1:
            return False
        if not _ends_at(before, after):
            ways *= min(most - least + 1, _LONG_TEXT)
    return ways <= _MOST_WAYS and not _allows_comments(tokens)


def _allows_comments(tokens: list[Token]) -> bool:
    """With the flag x, blanks and comments may stand between any two tokens, so the tokens prove nothing."""
    return any(token.kind in ("flags", "open") and re.match(r"\(\?[a-zA-Z]*x", token.text) for token in tokens)


def overflow_sign(pattern: str) -> str | None:
    """A safe regex that is found in every text on which this one could overflow Java's stack, or None if none can.

    Java recurses for each repeat of a group. So the sign is a long run of the characters that such groups take.
    """
    tokens = tokenise(pattern)
    has_comments = _allows_comments(tokens)
    groups = [tokens] if has_comments else list(_repeated_groups(tokens))
    if not groups:
        return None
    length = max(_STACK_FRAMES // sum(map(_frames_for_a_repeat, groups)), 1)
    members = {_as_member(token) for group in groups for token in group if token.kind in ("set", "atom")}
    leading_flags = tokens[0].text if tokens[0].kind == "flags" else ""
    has_later_flags = any(re.match(r"\(\?[a-zA-Z-]", token.text) for token in tokens[1 if leading_flags else 0 :])
    if has_comments or has_later_flags or _ANY in members or not any(members):
        return rf"\A(?s).{{{length}}}"
    taken = f"[{''.join(sorted(members))}]"
    return f"{leading_flags}(?<!{taken}){taken}{{{length}}}"


def _repeated_groups(tokens: list[Token]) -> Iterator[list[Token]]:
    """The tokens of each group that may repeat many times, with its repeat."""
    starts = []
    for position, (token, following) in enumerate(pairwise(tokens)):
        if token.kind == "open":
            starts.append(position)
        elif token.kind == "close" and starts:
            start = starts.pop()
            if following.kind == "repeat" and _bounds(following.text)[1] > _FEW_REPEATS:
                yield tokens[start : position + 2]


def _frames_for_a_repeat(group: list[Token]) -> int:
    """At most two for entering and leaving each group, two for its alternatives, and one for each repeat in it."""
    kinds = [token.kind for token in group]
    return 2 + 4 * kinds.count("open") + kinds.count("repeat")


def _as_member(token: Token) -> str:
    """What the token takes, as it would stand inside square brackets."""
    if token.text in ("|", "^", "$") or re.fullmatch(r"\\[bBAzZG]", token.text):
        return ""
    if token.text == "." or re.match(r"\\[1-9kRX]", token.text):
        return _ANY
    return _escape(token.text) if len(token.text) == 1 else token.text


def _bounds(repeat: str) -> tuple[float, float]:
    if repeat[0] != "{":
        return {"*": (0, float("inf")), "+": (1, float("inf")), "?": (0, 1)}[repeat[0]]
    least, comma, most = repeat[1 : repeat.index("}")].partition(",")
    return int(least), float(most or "inf") if comma else int(least)


def _ends_at(repeated: Token, following: Token) -> bool:
    """Whether a repeat can end in one place only, since the mark that follows it is not among its characters."""
    if following.kind != "atom" or following.text in ".|^$":
        return False
    try:
        mark = _character(following.text)
        return not mark.isalpha() and not regex.fullmatch(translate(f"(?s){repeated.text}").text, mark)
    except (UntranslatableError, regex.error):
        return False


def translate(pattern: str) -> Translation:
    """A regex that matches the same whole texts. Raises `UntranslatableError`."""
    tokens, translator = tokenise(pattern), _Translator()
    parts = []
    for token, following in zip(tokens, [*tokens[1:], Token("atom", "|")], strict=False):
        is_last = following.text == "|" and len(translator.scopes) == 1
        # The match must reach the text's end anyway, and RE2 spells that otherwise than `regex` does.
        parts.append("" if is_last and token.text in ("$", r"\z", r"\Z") else translator.translate(token))
    text = "".join(parts)
    try:
        regex.compile(text, regex.VERSION1)
    except regex.error as error:
        raise UntranslatableError(str(error)) from None
    return Translation(text, translator.needs_backtracking)


@dataclass
class _Translator:
    """`scopes` has the flags in force in each open group. They are applied here, as engines differ on them."""

    scopes: list[set[str]] = field(default_factory=lambda: [set()])
    needs_backtracking: bool = False

    def translate(self, token: Token) -> str:
        match token.kind:
            case "flags":
                self._set_flags(token.text[2:-1])
                return "(?:)"  # A count after flags repeats nothing, and must not reach the atom before them.
            case "open":
                return self._open_group(token.text)
            case "close":
                if len(self.scopes) == 1:
                    raise UntranslatableError(token.text)
                self.scopes.pop()
                return ")"
            case "repeat":
                self.needs_backtracking |= len(token.text) > 1 and token.text.endswith("+")
                return re.sub(r"\d+", lambda count: str(int(count[0])), token.text)  # RE2 reads {02} as plain text.
            case "set":
                return self._set(token.text)
        return self._atom(token.text)

    def _set_flags(self, flags: str) -> None:
        added, _, removed = flags.partition("-")
        if not set(added) <= set("imsuU"):
            raise UntranslatableError(f"(?{flags})")
        self.scopes[-1] = (self.scopes[-1] | set(added)) - set(removed)

    def _open_group(self, text: str) -> str:
        self.scopes.append(set(self.scopes[-1]))
        if text.endswith(":"):
            self._set_flags(text[2:-1])
            return "(?:"
        if text in ("(?=", "(?!", "(?<=", "(?<!", "(?>"):
            self.needs_backtracking = True
        return text.replace("(?<", "(?P<") if text[3:-1].isalnum() else text

    def _atom(self, text: str) -> str:
        if text == "|":
            return text
        if text == r"\R":
            return rf"(?:\r\n|[\x0b\x0c{_LINE_ENDS}])"
        if text in ("^", "$") and "m" in self.scopes[-1]:
            self.needs_backtracking = True
            if text == "^":
                return rf"(?:(?<![^{_LINE_ENDS}])(?!\Z){_NOT_IN_CRLF})"
            return rf"(?:(?![^{_LINE_ENDS}]){_NOT_IN_CRLF})"
        if text in ("^", r"\A"):
            return r"\A"
        if text == ".":
            return "(?s:.)" if "s" in self.scopes[-1] else f"[^{_LINE_ENDS}]"
        before_last_line_end = rf"(?={_NOT_IN_CRLF}(?:\r\n|[{_LINE_ENDS}])?\Z)"
        anchors = {"$": before_last_line_end, r"\Z": before_last_line_end, r"\z": r"\Z", r"\b": r"\b", r"\B": r"\B"}
        if text in anchors:
            self.needs_backtracking = True
            return anchors[text]
        if reference := re.fullmatch(r"\\([1-9])|\\k<(\w+)>", text):
            self.needs_backtracking = True
            return rf"(?{'i' if 'i' in self.scopes[-1] else ''}:\g<{reference[1] or reference[2]}>)"
        return self._with_case(f"[{self._members(text, '')}]")

    def _set(self, text: str) -> str:
        parts = []
        for mark, named, low, high in _SET_PART.findall(text):
            parts.append(mark or self._members(named or low, high))
        # RE2 has neither intersections nor sets inside sets.
        self.needs_backtracking |= "&&" in parts or parts.count("]") > 1
        return self._with_case("".join(parts))

    def _with_case(self, characters: str) -> str:
        """Java folds the case of other letters than ASCII's only with the flag u or U."""
        return f"(?i:{characters})" if "i" in self.scopes[-1] and self.scopes[-1] & {"u", "U"} else characters

    def _members(self, first: str, last: str) -> str:
        """A character, a range or a named class, as it stands inside square brackets."""
        if not last and re.match(r"\\[dDsSwWhHvVpP]", first):
            return self._named_class(first)
        low, high = _character(first), _character(last or first)
        members = _escape(low) if low == high else f"{_escape(low)}-{_escape(high)}"
        if "i" in self.scopes[-1]:
            members += "".join(letter.swapcase() for letter in string.ascii_letters if low <= letter <= high)
        return members

    def _named_class(self, text: str) -> str:
        flags = self.scopes[-1]
        name = text[2:].strip("{}") or text[1].lower()
        if "U" in flags and name in ("d", "s", "w"):
            self.needs_backtracking = True  # RE2 has these classes for ASCII only.
            return text
        if "i" in flags and name.removeprefix("Is") in ("Lu", "Ll", "Lt", "Lower", "Upper"):
            raise UntranslatableError(f"{text} with (?i)")
        if category := _CATEGORY.fullmatch(name):
            return f"{text[:2]}{{{category[1]}}}"
        if name.startswith(("Is", "In")):  # These are scripts, blocks and properties, such as IsLatin.
            self.needs_backtracking = True
            return text
        if known := _JAVA_CLASSES.get(name) or ("U" in flags and _UNICODE_CLASSES.get(name)):
            self.needs_backtracking = True
            return f"{text[:2]}{{{known}}}"
        if name not in _CLASSES or "U" in flags:
            raise UntranslatableError(text)
        return _all_but(_CLASSES[name]) if text[1].isupper() else "".join(map(_escape, _CLASSES[name]))


def _character(text: str) -> str:
    """The one character that a literal or an escape stands for."""
    if len(text) == 1 or not text[1].isalnum():
        return text[-1]
    if text[1] in _CONTROLS:
        return _CONTROLS[text[1]]
    if text[1] in "xu0" and len(text) > 2:
        code = int(text[2:].strip("{}"), 8 if text[1] == "0" else 16)
        if not 0xD800 <= code <= 0xDFFF:
            return chr(code)
    raise UntranslatableError(text)


def _escape(character: str) -> str:
    return character if character.isalnum() or not character.isascii() else rf"\x{ord(character):02x}"


def _all_but(characters: str) -> str:
    codes = [-1, *sorted(map(ord, characters)), 0x110000]
    gaps = ((low + 1, high - 1) for low, high in pairwise(codes) if high - low > 1)
    return "".join(f"{_escape(chr(low))}-{_escape(chr(high))}" for low, high in gaps)
