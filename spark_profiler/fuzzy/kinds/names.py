"""People's names, in which a nickname or an initial may stand for a given name, and one spelling for another."""

import re
from collections import Counter
from functools import cache, cached_property, lru_cache
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from nicknames import name_triplets

from spark_profiler.engine.arrays import Counts, Mask, as_mask
from spark_profiler.engine.hashing import hash_words
from spark_profiler.fuzzy import headings
from spark_profiler.fuzzy.kinds.kind import FEW_COLUMNS, MOST, Keys, Sample, Text, Verdicts, share_matching
from spark_profiler.fuzzy.numbers import JUNIORS, SENIORS
from spark_profiler.fuzzy.ragged import Weights, codes_of, dense_ranks, expand_spans, find_spans, sums
from spark_profiler.fuzzy.spelling.differences import english_words
from spark_profiler.fuzzy.text import hashes_of
from spark_profiler.model.value_kinds import Kinds
from spark_profiler.parsing.number_forms import words_in

_WHOLE_NAME, _NEARLY_ALL = r"^[\pL\pM]+(?: [\pL\pM]+){1,3}$", 0.9
_EVERYDAY_USES = 1000  # The dictionary has surnames too, but counts few of them as often as this.
_DESCENDANTS = (*JUNIORS, "ii", "iii", "iv")
_GENERATIONS = (*SENIORS, *_DESCENDANTS, "vi", "vii")
_MOST_WORDS = 5  # Longer values are titles or lists of people.
_WITH_GIVEN_NAMES = 0.3  # The list of given names is English, so many people's are not in it.
_COMMONEST_SURNAME, _FEW_VALUES = 0.15, 5  # A word in a greater share of the values, and more of them, is no surname.
_NICKNAME, _INITIAL = 0.9, 0.7  # These are similarities. An initial fits more names than a nickname does.
_OMITTED = 0.5  # A middle name that one side lacks counts as half a word.
_RESPELLINGS = (
    (r"(?<=e)ph(?=[ae]n)", "v"),
    ("ph", "f"),
    (r"(?<=[aou])e(?=.)", ""),
    (r"ck|ch(?=r)|c(?![eiyh])", "k"),
    (r"(?<=[ao])h(?![aeiouy])|(?<=^t)h", ""),
    (r"(?<=..)(?:ey|ie)$|y", "i"),
    ("z", "s"),
    (r"(.)\1", r"\1"),
)
_SPELLINGS = [(re.compile(regex), replacement) for regex, replacement in _RESPELLINGS]
_USUAL_SPELLINGS = {
    "kathryn": "catherine",
    "cathryn": "catherine",
    "geoffrey": "jeffrey",
    "jeffery": "jeffrey",
    "geoff": "jeff",
    "shawn": "sean",
    "shaun": "sean",
    "allen": "alan",
    "gillian": "jillian",
    "anne": "ann",
    "stewart": "stuart",
}
# A long name is still itself with another vowel, as in Muhammad and Mohammed. The i of Francis does count.
_LONG_NAME, _INNER_VOWEL = 7, re.compile(r"(?<=.)[eou](?=.)")
# The table of nicknames was gathered from old records. Today these are different names, which relatives may have.
_UNRELATED = (
    "robert bill, robert billy, robert rupert, bill fred, susan hannah, patrick peter, benjamin jamie, jane jean,"
    " john ian, joshua joe, charles carl, paul polly, emily emma, brian bryant, kenneth kendrick, justin justus,"
    " brenda brandy, ashley leah, carol cassie, carol kara, jane jessie, janet jessie, julia jill, michael micah"
)
_NICKNAME_EVIDENCE = 2.0  # About one duplicate in ten has a nickname, and one stranger in a hundred has that name.


class Name(Text):
    @staticmethod
    def fits(sample: Sample) -> bool:
        if share_matching(sample.words, rf"^\D[^\d ]*(?: [^\d ]+){{0,{_MOST_WORDS - 1}}}$") < MOST:
            return False
        heading = words_in(sample.heading) or [""]
        if "".join(heading[-2:]) in headings.PERSON.split() or sample.is_headed(headings.PART_OF_NAME):
            return True
        # Prizes and hospitals bear people's names too, but many of them share a word that says what they are.
        given, values = set(_nicknames().names.to_pylist()), [set(value.split()) for value in sample.words.to_pylist()]
        others = [{word for word in words - given if len(word) > 3} for words in values]
        counts = Counter(word for words in others for word in words)
        if max(counts.values(), default=0) > max(_COMMONEST_SURNAME * len(values), _FEW_VALUES):
            return False
        with_given = sum(any(len(word) > 2 for word in words & given) for words in values)
        if with_given >= _WITH_GIVEN_NAMES * len(values):
            return True
        # No list has the given names of every language. But the names of shops and goods have everyday words.
        if heading[-1] not in headings.MAYBE_PERSON.split() or share_matching(sample.words, _WHOLE_NAME) < _NEARLY_ALL:
            return False
        uses = english_words()
        return sum(any(uses.get(word, 0) >= _EVERYDAY_USES for word in words) for words in others) < len(values) / 2

    @staticmethod
    def has_keys(kinds: Kinds, column: int) -> bool:
        return len(kinds) <= FEW_COLUMNS

    def blocking_keys(self) -> list[Keys]:
        """Make a key of the whole name for each full name that a word of it may stand for, so Bob meets Robert."""
        texts, table = self.texts, _nicknames()
        is_name = np.array([kind.name == "name" for kind in self.kinds])[texts.word_cells % texts.width]
        wholes = np.zeros(len(texts), np.uint64)
        np.add.at(wholes, texts.word_owners[is_name], texts.word_hashes[texts.sequence[is_name]])
        owners, positions = expand_spans(*self.word_spans)
        words = texts.sequence[positions]
        found, meanings = expand_spans(*find_spans(table.short, self._known_names[words]))
        rests = wholes[owners[found]] - texts.word_hashes[words[found]]
        keys = hash_words((rests + hashes_of(table.names)[table.full[meanings]]).view(np.int64))
        return [(owners[found][rests != 0], keys[rests != 0])]

    def compare(self, left: Counts, right: Counts) -> Verdicts:
        """Judge the pairs in which nicknames and initials explain all the differing words of the shorter name."""
        verdicts, (starts, sizes) = Verdicts.neutral(len(left)), self.word_spans
        pairs = np.flatnonzero(np.maximum(sizes[left], sizes[right]) <= _MOST_WORDS)
        left, right = left[pairs], right[pairs]
        is_longer = sizes[left] > sizes[right]
        short, long = np.where(is_longer, right, left), np.where(is_longer, left, right)
        owners, positions = expand_spans(starts[short], sizes[short])
        ones, other_positions = expand_spans(starts[long][owners], sizes[long][owners])
        credit = self.credit(self.texts.sequence[positions][ones], self.texts.sequence[other_positions])

        found = np.flatnonzero(credit)
        best = np.zeros(len(owners))
        np.maximum.at(best, ones[found], credit[found])
        # One word of the longer name cannot stand for two of the shorter.
        used = np.unique(owners[ones[found]] * len(self.texts.sequence) + other_positions[found])
        counterparts = np.bincount(used // len(self.texts.sequence), minlength=len(pairs))
        equal, nicknames, initials = (sums(owners, best == one, len(pairs)) for one in (1, _NICKNAME, _INITIAL))
        is_explained = (equal + nicknames + initials == sizes[short]) & (counterparts >= sizes[short])
        is_explained &= (equal < sizes[short]) & ((equal + nicknames > 0) | (sizes[long] == 1))

        words = sizes[short] + _OMITTED * (sizes[long] - sizes[short])
        judged = pairs[is_explained]
        verdicts.least[judged] = (sums(owners, best, len(pairs)) / words)[is_explained]
        verdicts.evidence[judged] = _NICKNAME_EVIDENCE * nicknames[is_explained]
        return verdicts

    def credit(self, ones: Counts, others: Counts) -> Weights:
        """Score pairs of words as equal, as a name and its nickname or other spelling, or as a name and its initial."""
        (names, _, _, related), known = _nicknames(), self._known_names
        credit = np.zeros(len(ones))
        is_letter, may_be_cut, initials = self._initials
        is_cut = (is_letter[ones] & may_be_cut[others]) | (is_letter[others] & may_be_cut[ones])
        credit[is_cut & (initials[ones] == initials[others])] = _INITIAL
        listed = np.flatnonzero((known[ones] >= 0) & (known[others] >= 0))
        credit[listed[related[known[ones[listed]] * len(names) + known[others[listed]]]]] = _NICKNAME
        unequal = np.flatnonzero(ones != others)
        credit[unequal[self._sound_alike(ones[unequal], others[unequal])]] = _NICKNAME
        credit[ones == others] = 1
        return credit

    def _sound_alike(self, ones: Counts, others: Counts) -> Mask:
        """Mark the pairs of words that are spellings of one name."""
        words, positions = dense_ranks(np.concatenate([ones, others]))
        spellings = map(_plain_spelling, self.texts.vocabulary.take(words).to_pylist())
        ours, theirs = codes_of(pa.array(spellings, pa.string()))[positions].reshape(2, -1)
        return ours == theirs

    @cached_property
    def is_given_name(self) -> Mask:
        """Which words of the vocabulary are known as given names."""
        return self._known_names >= 0

    @cached_property
    def is_descendant(self) -> Mask:
        """Which records have a name with a suffix such as Jr or III. As the first word, Junior is a given name."""
        return as_mask(pc.match_substring_regex(self.values, rf" (?:{'|'.join(_DESCENDANTS)})\b|^jn?r\b"))

    @cached_property
    def _known_names(self) -> Counts:
        positions = pc.index_in(self.texts.vocabulary, _nicknames().names).fill_null(-1)
        return positions.to_numpy().astype(np.int64)

    @cached_property
    def _initials(self) -> tuple[Mask, Mask, Counts]:
        """Which words are one letter, which may be cut to one, and a number for the first letter of each."""
        words = self.texts.vocabulary
        is_letter = (pc.utf8_length(words).to_numpy() == 1) & as_mask(pc.utf8_is_alpha(words))
        may_be_cut = ~as_mask(pc.is_in(words, pa.array(_GENERATIONS, words.type)))
        return is_letter, may_be_cut, codes_of(pc.utf8_slice_codeunits(words, 0, 1))


@lru_cache(maxsize=200_000)
def _plain_spelling(word: str) -> str:
    """Respell a name, so that Stephen is Steven. Unlike Soundex this keeps the vowels that tell Mario from Maria."""
    if len(word) < 3 or word in _GENERATIONS or not word.isalpha():
        return word
    spelling = _USUAL_SPELLINGS.get(word, word)
    for regex, replacement in _SPELLINGS:
        spelling = regex.sub(replacement, spelling)
    return _INNER_VOWEL.sub("a", spelling) if len(spelling) >= _LONG_NAME else spelling


def _is_feminine_form(name: str, longer: str) -> bool:
    return re.fullmatch(r"(.{3,}[^aeiy])o? \1(?:a|le|la|ine|ina)", f"{name} {longer}") is not None


class _Nicknames(NamedTuple):
    """Given `names`, and by their positions each `short` one, in order, beside a `full` one that it stands for.

    A full name also stands for itself. `related` tells for each pair of names whether one is short for the other.
    """

    names: pa.Array
    short: Counts
    full: Counts
    related: Mask


@cache
def _nicknames() -> _Nicknames:
    """Read the table of the `nicknames` package.

    Two nicknames of one name are not related, or Al would join Albert's Bert to Alfred's Fred. Nor is a name
    related to its feminine form, such as Paula, which a twin may have.
    """
    listed = [(one.name1, one.name2) for one in name_triplets() if one.relationship == "has_nickname"]
    unrelated = [set(pair.split()) for pair in _UNRELATED.split(",")]
    pairs = [pair for pair in listed if set(pair) not in unrelated and not _is_feminine_form(*sorted(pair, key=len))]
    names, positions = np.unique(pairs, return_inverse=True)
    full, short = positions.reshape(-1, 2).T
    related = np.zeros((len(names), len(names)), bool)
    related[full, short] = related[short, full] = True
    meanings = np.unique(np.concatenate([short * len(names) + full, full * len(names) + full]))
    return _Nicknames(pa.array(names.tolist(), pa.large_string()), *np.divmod(meanings, len(names)), related.ravel())
