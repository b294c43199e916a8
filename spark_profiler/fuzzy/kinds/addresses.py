"""Street addresses, in which each usual abbreviation becomes one word."""

from functools import cached_property

import numpy as np
import pyarrow as pa

from spark_profiler.engine.arrays import Counts
from spark_profiler.fuzzy import headings
from spark_profiler.fuzzy.kinds.kind import AsWords, Sample, Text, Verdicts, share_matching
from spark_profiler.fuzzy.kinds.rewriting import replace_regex, replace_words
from spark_profiler.model.value_kinds import ColumnKind
from spark_profiler.parsing.numbers import matches

# The first word of each group stands for the others. It is the long one, since only that is near its own typos.
# St is short for Saint too, and no reader of these words needs to know which was meant.
_STREETS = (
    "street st str saint strasse, road rd, avenue ave av avn avenida avda, boulevard blvd bd bvd boul, drive dr drv,"
    " lane ln, court ct crt, place pl, square sq, terrace ter terr tce, crescent cres, close cl, circle cir,"
    " circuit cct, highway hwy, parkway pkwy pky, freeway fwy, expressway expy, turnpike tpke, trail trl, way wy,"
    " alley aly, plaza plz, parade pde, esplanade esp, gardens gdns, grove gr grv, route rte, crossing xing, rue, calle"
)
_OTHERS = (
    "unit apt apartment flat suite ste, floor flr, building bldg, room rm, mount mt, mountain mtn, fort ft, point pt,"
    " heights hts, center centre ctr, junction jct, park pk, valley vly, creek crk, ridge rdg, estate est"
)
_DIRECTIONS = "north n, south s, east e, west w, northeast ne, northwest nw, southeast se, southwest sw"
_OTHER_SIDE = 0.5
_USUAL_WORDS = {
    word: group.split()[0]
    for group in ",".join([_STREETS, _OTHERS, _DIRECTIONS]).split(",")
    for word in group.split()[1:]
}
_STREET = rf"\S (?:{'|'.join(_STREETS.replace(',', '').split())})\b|^(?:rue|calle|via) |(?:str|strasse|straat|weg)\b"


class Address(Text):
    @staticmethod
    def fits(sample: Sample) -> bool:
        with_street, with_number = share_matching(sample.words, _STREET), sample.share(r"\d\S* \pL|\pL.* \d")
        if sample.is_headed(headings.ADDRESS):
            return max(with_street, with_number) >= 0.3
        return min(with_street, with_number) >= 0.5

    @staticmethod
    def normalise(kind: ColumnKind, values: pa.Array, as_words: AsWords) -> pa.Array:
        words = replace_regex(as_words(values), r"([a-z]{3})str(?:asse)?\b", r"\1 street")
        words = replace_regex(words, r"\b(?:p o|post office) box\b", "po box")
        return replace_regex(replace_words(words, _USUAL_WORDS), r"\b(north|south) (east|west)\b", r"\1\2")

    def compare(self, left: Counts, right: Counts) -> Verdicts:
        """North is no typo of South, although it has most of its letters."""
        verdicts = Verdicts.neutral(len(left))
        for sides in self._sides:
            verdicts.most[sides[left] * sides[right] < 0] = _OTHER_SIDE
        return verdicts

    @cached_property
    def _sides(self) -> list[Counts]:
        """For each axis of the compass, whether an address names one end (1), the other (-1), or not just one (0)."""
        axes = (r"\bnorth(?:east|west)?\b", r"\bsouth(?:east|west)?\b"), (r"(?:\b|th)east\b", r"(?:\b|th)west\b")
        return [matches(self.values, one).astype(np.int64) - matches(self.values, other) for one, other in axes]
