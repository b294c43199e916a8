"""Writing regexes in Java's syntax, which Spark's `rlike` runs, and rewriting them for Arrow's RE2."""

import re
import string
import unicodedata
from collections.abc import Iterable, Iterator
from itertools import pairwise

NOT_ASCII = r"\x80-\x{10FFFF}"
MAX_COUNTED = 64
"""Patterns count repeats up to this, since more would make large automata."""

_NAMED = {"\t": r"\t", "\n": r"\n", "\r": r"\r"}
_ATOM = re.compile(r"\\p\{\w+\}|\\x\{\w+\}|\\x..|\\.|\(\?i:|\(\?<\w+>|.", re.DOTALL)
_PIECE = re.compile(rf"\[(?:\\.|[^\]\\])+\]|\{{[\d,]+\}}|\(\?:|{_ATOM.pattern}", re.DOTALL)


def escape(text: str, special: str = r"\.^$|?*+()[]{}") -> str:
    return "".join(_escape(character, special) for character in text)


def _escape(character: str, special: str) -> str:
    if character in special:
        return "\\" + character
    if character.isprintable():
        return character
    code = ord(character)
    return _NAMED.get(character, f"\\x{code:02X}" if code < 256 else f"\\x{{{code:X}}}")


def character_class(classes: Iterable[str], characters: Iterable[str] = ()) -> str:
    """Return a regex for one character: any of `classes` (such as `\\d` or `a-f`) or `characters`."""
    classes, characters = list(classes), sorted(characters)
    if len(classes) + len(characters) == 1 and all(name.startswith((r"\d", r"\p")) for name in classes):
        return classes[0] if classes else escape(characters[0])
    return "[" + "".join(classes) + escape("".join(characters), r"\^-[]&") + "]"


def quantifier(low: int, high: int | None) -> str:
    if high is None:
        return "+" if low else "*"
    return {(1, 1): "", (0, 1): "?"}.get((low, high), f"{{{low}}}" if low == high else f"{{{low},{high}}}")


def one_of(words: Iterable[str], ignore_case: bool) -> str:
    if ignore_case:
        return "(?i:" + "|".join("".join(map(_any_case, word)) for word in words) + ")"
    choices = [escape(word) for word in words]
    return choices[0] if len(choices) == 1 else f"({'|'.join(choices)})"


def _any_case(character: str) -> str:
    """Java's (?i) folds only ASCII, and its Unicode folding differs from RE2's, so the rest is listed."""
    if character.isascii():
        return escape(character)
    return character_class([], {case for case in (character, character.lower(), character.upper()) if len(case) == 1})


def named_group(name: str, regex: str) -> str:
    label = re.sub("[^A-Za-z0-9]", "", name).lstrip("0123456789")
    return f"(?<{label or 'tag'}>{regex})"


def number_groups(regex: str) -> str:
    """Java refuses a group name that is used twice."""
    atoms, taken = _ATOM.findall(regex), set()
    for position, atom in enumerate(atoms):
        if atom.startswith("(?<"):
            copy = 1
            while atoms[position] in taken:
                copy += 1
                atoms[position] = f"{atom[:-1]}{copy}>"
            taken.add(atoms[position])
    return "".join(atoms)


def is_one_class(regex: str) -> bool:
    """Whether it is a single repeated class, which heeds only a value's length and which characters it has."""
    return bool(re.fullmatch(r"(\[(\\.|[^\]\\])+\]|\\p\{\w+\}|\\d)([+*?]|\{[\d,]+\})?", regex))


def names_only_ascii(regex: str) -> bool:
    """Whether it tells no two letters, accents or other characters apart, beyond ASCII's text and line breaks."""
    return regex.isascii() and not re.search(r"\\x|\\p\{\w\w", regex)


def names_no_digit(regex: str) -> bool:
    """Whether it surely takes all ASCII digits alike."""
    return not re.search("[0-9]", re.sub(r"(?<!\\)\{[0-9,]+\}", "", regex))


def single_characters(regex: str) -> Iterator[tuple[str, bool]]:
    """Yield each class or literal of a regex, and whether every match surely has a character that it takes."""
    depth = 0
    for piece, following in pairwise([*_PIECE.findall(regex), ""]):
        if piece[0] in "()":
            depth += 1 if piece[0] == "(" else -1
        elif piece[0] not in "^$|?*+{":  # Our regexes have choices only inside groups.
            yield piece, depth == 0 and not following.startswith(("?", "*", "{0"))


def without_names(regex: str) -> str:
    return "".join("(" if atom.startswith("(?<") else atom for atom in _ATOM.findall(regex))


def for_re2(regex: str, letters: Iterable[str]) -> str:
    """Return a regex that matches the same whole values in RE2, if their only non-ASCII letters are `letters`.

    Unicode classes are listed: RE2 compiles each into hundreds of states, and refuses a few hundred.
    """
    alphabet = [*string.ascii_letters, "\u0301", *letters]  # with one accent, so that no class is empty
    atoms, in_class, folding = [], False, False
    for atom in _ATOM.findall(regex):
        if atom.startswith(r"\p"):
            members = "".join(c for c in alphabet if unicodedata.category(c).startswith(atom[3:-1]))
            atom = members if in_class else f"[{members}]"
        elif in_class or atom == "[":
            in_class = atom != "]"
        elif atom.startswith("(") or atom == ")":
            atom, folding = ")" if atom == ")" else "(?:", atom == "(?i:"
        elif folding and atom in string.ascii_letters:
            atom = f"[{atom.lower()}{atom.upper()}]"
        atoms.append(atom)
    return f"^(?:{''.join(atoms)})$"
