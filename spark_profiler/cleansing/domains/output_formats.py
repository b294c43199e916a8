"""A domain's output format. It changes how a value looks, and never what it says."""

import re
from itertools import accumulate

from pyspark.sql import Column
from pyspark.sql import functions as F

from spark_profiler.fuzzy.numbers import SMALL_ROMAN_NUMERALS
from spark_profiler.model.columns import Kind
from spark_profiler.model.knowledge import CASES, SPARK_TYPES, Domain
from spark_profiler.parsing.notations import notation_of
from spark_profiler.transforms.formatting import format_number

_SEPARATOR = r"[\s\p{Z}\p{Pd}.,/():_]"
# The masks of telephone numbers, such as (###) ###-#### and ###-####, which hold no letters.
_TELEPHONE_MASK = r".*[(+].*|(?:#{3}\W#{2,3}\W|#{3}\W)#{4}"
_SIGNED_NUMBER = r"[-.]\d"
_EXTENSION = r".*\d{4}\W*(?i:x|ext)\W*\d+\z"
_LOWER_CASE_WORDS = r"\P{N}*\p{Ll}\P{N}*\z"

_HAS_ITS_OWN_CAPITALS = r"\A\P{L}*\p{Lu}.*\p{Ll}|\p{Ll}\P{L}?\p{Lu}\p{Ll}"
_NUMERAL = rf"(?i)\A(?=\w\w)(?![vx]i\b)(?:{'|'.join(SMALL_ROMAN_NUMERALS)})[.,)]*\s?\z"
_NUMERAL_OR_NAME = r"\A[VX]I[.,)]*\s?\z"
_ORDINAL = r"(?i)\A\d+(?:st|nd|rd|th)\W*\z"
_TITLE = r"(?i)\A(?:mrs?|ms|mx|drs?|[js]n?r|st|mt|ft|ltd|rd|blvd|ln|ct|pl|sq|ng|mc|inc|hwy|pkwy|bldg)\W*\z"
_ABBREVIATION = r"\A(?:[B-DF-HJ-NP-TV-XZ]{2,}|\p{Lu}+&\p{Lu}+|USA|UK|UAE|PO|[NS]E)\W*\z"
# No English word begins or ends with these consonants, as FBI and IBM do.
_CONSONANT = "[B-DF-HJ-NP-TVWXZ]"
_FIRST_CONSONANTS = "[BCFGKPS]L|[BCDFGKPTVW]R|[BCDGJKPRSTWZ]H|S[CKMNPQTVW]|[DGKTZ]W|[GK]N|P[FS]|T[SZ]|[BD]J|LL|MC|NG|VL"
_LAST_CONSONANTS = r"[HLNRWX].|.[HS]|[CFPS]T|[CS]K|M[BP]|SP|[DT]Z|GN|FF|GG|BB|DD|MM|PP|TT|ZZ"
_UNPRONOUNCEABLE = (
    rf"\A(?=[A-Z]{{3,4}}\W*\z)(?:(?!{_FIRST_CONSONANTS}){_CONSONANT}{{2}}"
    rf"|.*(?!{_LAST_CONSONANTS}){_CONSONANT}{{2}}\W*\z)"
)
_SHORT_IN_CAPITALS, _CAPITALISED_WORD = r"\A\p{Lu}{2,4}\W*\z", r"\p{Lu}\p{Ll}"
# A capital follows the prefixes of O'Brien, D'Angelo and McDonald, but not the apostrophe of John's.
_BEFORE_A_CAPITAL = r"(?i)(?<=\A[odl]['’])(?=\p{L}{2})|(?<=\Amc)(?=\p{L}{2})|(?<=\A['‘])|(?<=[.,&\"“\[])"


def mask_of(domain: Domain) -> str | None:
    """Return the domain's output format if that is a mask for text, such as ###-####."""
    return domain.output_format if domain.type == "string" and domain.output_format not in CASES else None


def apply_format(text: Column, domain: Domain) -> Column:
    """Write a valid value in the domain's output format. Text that does not fit a mask is left as it is."""
    layout = domain.output_format
    if not layout:
        return text
    if layout in CASES:
        return {"upper": F.upper, "lower": F.lower}.get(layout, _capitalise)(text)
    if domain.type == "date":
        return F.date_format(text.cast("date"), layout)
    if domain.type != "string":
        return format_number(text.cast(SPARK_TYPES["decimal"]), layout, notation_of(Kind.DECIMAL, (), domain.locale))
    characters, places = F.regexp_replace(text, _SEPARATOR, ""), iter(range(1, len(layout) + 1))
    parts = (F.substring(characters, next(places), 1) if mark == "#" else F.lit(mark) for mark in layout)
    return F.when(fits_mask(text, layout), F.concat(*parts)).otherwise(text)


def fits_mask(text: Column, mask: str) -> Column:
    """Whether the text has a character for each #, and groups them in a way that the mask does not contradict.

    555-0101 123 has ten digits, but (555) 010-1123 would be another number.
    """
    character = r"\d" if re.fullmatch(_TELEPHONE_MASK, mask) else r"[\p{L}\p{N}]"
    sizes = [len(group) for group in re.findall("#+", mask)]
    breaks = set(accumulate(sizes[:-1]))
    with_fewer_breaks = f"{_SEPARATOR}*".join(f"{character}{{{size}}}" for size in sizes)
    with_more_breaks = character + "".join(
        f"{_SEPARATOR}{'+' if place in breaks else '*'}{character}" for place in range(1, sum(sizes))
    )
    misfits = f"{_SIGNED_NUMBER}|{_EXTENSION}|{_LOWER_CASE_WORDS}"
    return text.rlike(rf"\A(?!{misfits})\(?(?:{with_fewer_breaks}|{with_more_breaks})[.)]?\z")


def is_masked(text: Column, mask: str) -> Column:
    """Whether the text is written in the mask already, with any signs and digits that the mask itself adds."""
    regex = "".join(r"\d" if mark == "#" else rf"\x{{{ord(mark):x}}}" for mark in mask)
    return text.rlike(rf"\A{regex}\z")


def _capitalise(text: Column) -> Column:
    words = F.split(text, r"(?<=[\s\-/(])")
    has_mixed_case = text.rlike(_CAPITALISED_WORD)
    return F.array_join(F.transform(words, lambda word, n: _capitalise_word(word, n, has_mixed_case)), "")


def _capitalise_word(word: Column, position: Column, has_mixed_case: Column) -> Column:
    """Words such as McDonald and iPhone are right already, and so are codes and abbreviations such as 12B and IBM.

    Whoever typed NASA Ames in mixed case meant the capitals.
    """
    is_acronym = word.rlike(_UNPRONOUNCEABLE) | (has_mixed_case & word.rlike(_SHORT_IN_CAPITALS))
    is_abbreviation = (word.rlike(_ABBREVIATION) | is_acronym) & ~word.rlike(_TITLE)
    is_numeral = word.rlike(_NUMERAL) | (word.rlike(_NUMERAL_OR_NAME) & (position > 0))
    return (
        F.when(word.rlike(_HAS_ITS_OWN_CAPITALS), word)
        .when(word.rlike(_ORDINAL), F.lower(word))
        .when(word.rlike(r"\d") | is_abbreviation, word)
        .when(is_numeral, F.upper(word))
        .otherwise(F.array_join(F.transform(F.split(word, _BEFORE_A_CAPITAL), lambda part: F.initcap(part)), ""))
    )
