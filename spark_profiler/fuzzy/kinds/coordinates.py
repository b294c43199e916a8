"""Coordinates, which compare by their distance on the globe.

The normal form is decimal degrees: one number in a column that has an `axis`, and otherwise the latitude and then the
longitude. The kind's `scale` follows from how densely the table's places lie, so that it suits the shops of one town as
well as the towns of the world. Its `form` is `longitude first` if the column writes its pairs in that order.
"""

from collections.abc import Sequence
from functools import cached_property, partial

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from msgspec.structs import replace

from spark_profiler.engine.arrays import Counts, Mask, as_mask
from spark_profiler.engine.hashing import hash_words
from spark_profiler.fuzzy import headings
from spark_profiler.fuzzy.kinds.kind import MOST, AsWords, Keys, Sample, Text, Verdicts
from spark_profiler.fuzzy.kinds.quantities import closeness_at
from spark_profiler.fuzzy.kinds.rewriting import (
    floats_of,
    joined,
    plain_words,
    read_or_words,
    replace_regex,
    rewrite_where,
)
from spark_profiler.fuzzy.ragged import Weights
from spark_profiler.model.value_kinds import Axis, ColumnKind, Kinds
from spark_profiler.parsing.numbers import matches

_RADIUS = 6_371_000
_DEGREE = _RADIUS * np.pi / 180
_AXIS_HEADINGS: dict[Axis, tuple[str, str]] = {
    "latitude": (headings.LATITUDE, "y"),
    "longitude": (headings.LONGITUDE, "x"),
}

_LONGITUDE_FIRST = "longitude first"

_DECIMAL = r"-?\d{1,3}(?:\.\d{1,20})?(?:e-\d\d?)?"
_SEXAGESIMAL = (
    r"^(?P<before>[-nsew]?) ?(?P<degrees>\d{1,3}(?:\.\d{1,20})?) ?[°º:]? ?"
    r"(?:(?P<minutes>\d\d?(?:\.\d{1,9})?) ?['′’:]? ?)??(?:(?P<seconds>\d\d?(?:\.\d{1,9})?) ?(?:[\"″”]|'')? ?)??"
    r"(?P<after>[nsew]?)$"
)
_HALVES = (
    r"^point ?\( ?(?P<longitude>\S+) (?P<latitude>[^ )]+) ?\)$",  # Well-known text has the longitude first.
    r"^(?P<latitude>[^;]+?) ?; ?(?P<longitude>[^;]+)$",
    r"^(?P<latitude>[-+]?\d+,\d+),? (?P<longitude>[-+]?\d+,\d+)$",
    r"^(?P<latitude>[^,]+?) ?[,/] ?(?P<longitude>[^,]+)$",
    r"^(?P<latitude>[ns][^ew]*) (?P<longitude>[ew].+)$",
    r"^(?P<latitude>\d[^ns]*[ns]|\S+) (?P<longitude>.+)$",
)

_NEIGHBOURS = 8  # The nearer ones may be a place's own duplicates.
_PROBED_PLACES = 300
_LEAST_SCALE, _USUAL_SCALE, _MOST_SCALE, _PRIOR_PLACES = 50, 500, 20_000, 10
_CLOSE_WEIGHT, _FAR_WEIGHT = 0.6, 2.0
# Strangers that are this close grow with the square of the distance, and duplicates that are this far dwindle with it.
_CLOSE_EVIDENCE, _FARTHEST = 8.0, 3e-4
_CELL_SIZES, _SHIFTS = (0.75, 3), 3


class Coordinate(Text):
    is_measured = True

    @staticmethod
    def fits(sample: Sample) -> bool:
        """Whether each value has both halves. `axis_of` finds the columns that have one."""
        is_precise = sample.share(r"\d\.\d{3}.*\d\.\d{3}|°") >= 0.5
        is_named = sample.is_headed(headings.COORDINATE) and sample.share(r"\d\.\d.*\d\.\d") >= 0.5
        if not (is_precise or is_named):
            return False
        return max(_share_of_pairs(sample, order) for order in ("", _LONGITUDE_FIRST)) >= MOST

    @staticmethod
    def learn(kind: ColumnKind, sample: Sample) -> ColumnKind:
        """Only a longitude past 90 degrees shows the order."""
        if kind.axis or _share_of_pairs(sample, _LONGITUDE_FIRST) <= _share_of_pairs(sample, ""):
            return kind
        return replace(kind, form=_LONGITUDE_FIRST)

    @staticmethod
    def normalise(kind: ColumnKind, values: pa.Array, as_words: AsWords) -> pa.Array:
        read = _read_degrees if kind.axis else partial(_read_pairs, order=kind.form)
        return read_or_words(read, values, as_words)

    @staticmethod
    def has_keys(kinds: Kinds, column: int) -> bool:
        return kinds[column].axis != "longitude" or partner_of(kinds, column) is None

    def blocking_keys(self) -> list[Keys]:
        """Lay shifted grids over the map. Of three, one has no line between two places that are close."""
        latitudes, longitudes, _ = self._places
        owners = np.flatnonzero(np.isfinite(latitudes + longitudes))
        keys: list[Keys] = []
        for size in (self._scale * factor / _DEGREE for factor in _CELL_SIZES):
            for shift in np.arange(_SHIFTS) / _SHIFTS:
                rows = np.floor(latitudes[owners] / size + shift)
                columns = np.floor(longitudes[owners] * np.cos(np.radians(rows * size)) / size + shift)
                cells = (rows.astype(np.int64) << 28) + columns.astype(np.int64)
                keys.append((owners, hash_words(cells * 8 + len(keys))))
        return keys

    def compare(self, left: Counts, right: Counts) -> Verdicts:
        verdicts, (latitudes, longitudes, rounding) = Verdicts.neutral(len(left)), self._places
        points = _points(latitudes, longitudes)
        # People mix up the two halves, and hardly any other place lies where that puts one.
        sides = points[right], _points(longitudes[right], latitudes[right])
        metres = np.min([np.linalg.norm(points[left] - side, axis=1) for side in sides], axis=0)
        pairs = np.flatnonzero(np.isfinite(metres))
        unexplained = (metres - np.maximum(rounding[left], rounding[right]))[pairs].clip(min=0)
        closeness = closeness_at(unexplained / self._scale)
        is_equal = as_mask(pc.equal(self.values.take(left[pairs]), self.values.take(right[pairs])))
        verdicts.least[pairs] = verdicts.most[pairs] = np.where(is_equal & (metres[pairs] == 0), 1, closeness)
        # Neighbours are close too, whereas nothing is in two places.
        share = self._share
        verdicts.weight[pairs] = share * (_FAR_WEIGHT + (_CLOSE_WEIGHT - _FAR_WEIGHT) * closeness)
        verdicts.evidence[pairs] = share * (_CLOSE_EVIDENCE + 2 * np.log(closeness.clip(min=_FARTHEST)))
        # A geocoder that finds nothing answers 0, 0, which says as little as half a coordinate does.
        is_unknown = self.is_read[left] & self.is_read[right] & ~np.isfinite(metres)
        verdicts.weight[is_unknown] = 0
        return verdicts

    @cached_property
    def is_read(self) -> Mask:
        return matches(self.values, f"^{_DECIMAL}$" if self.kinds[self.column].axis else f"^{_DECIMAL} {_DECIMAL}$")

    @property
    def weight_if_missing(self) -> float:
        return self._share * _CLOSE_WEIGHT

    @property
    def _share(self) -> float:
        """Two columns share the weight and the evidence that one would get."""
        return 1 if partner_of(self.kinds, self.column) is None else 0.5

    @property
    def _scale(self) -> float:
        return self.kinds[self.column].scale or _USUAL_SCALE

    @cached_property
    def _places(self) -> tuple[Weights, Weights, Weights]:
        partner = partner_of(self.kinds, self.column)
        other = None if partner is None else self.values_of(partner)
        return _places(self.kinds[self.column].axis, self.values, other)


def axis_of(sample: Sample) -> Axis:
    """Return the axis that a column's heading names, if its values are degrees on it."""
    for axis, (words, letter) in _AXIS_HEADINGS.items():
        is_named = sample.is_headed(words) or (sample.is_headed(letter) and sample.share(r"\.\d{4}") >= 0.5)
        if is_named and holds_degrees(sample, axis):
            return axis
    return ""


def holds_degrees(sample: Sample, axis: Axis) -> bool:
    degrees, is_read = _read_degrees(sample.values)
    is_within = np.abs(floats_of(degrees)) <= (90 if axis == "latitude" else 180)
    return int(np.count_nonzero(is_read & is_within)) >= MOST * len(sample.values)


def _share_of_pairs(sample: Sample, order: str) -> float:
    pairs, is_read = _read_pairs(sample.values, order)
    latitudes = floats_of(pc.list_element(pc.split_pattern(pairs, " "), 0))
    return np.count_nonzero(is_read & (np.abs(latitudes) <= 90)) / max(len(sample.values), 1)


def partner_of(kinds: Kinds, column: int) -> int | None:
    """Return the column with the other half of a coordinate. The first latitude goes with the first longitude."""
    axis = kinds[column].axis
    own = [number for number, kind in enumerate(kinds) if kind.axis == axis]
    others = [number for number, kind in enumerate(kinds) if axis and kind.axis not in ("", axis)]
    return dict(zip(own, others, strict=False)).get(column)


def with_scale(kinds: Kinds, column: int, sample: Sequence[pa.Array], sampled_share: float) -> ColumnKind:
    """Set a coordinate's scale to half the usual distance between neighbours. `sample` has each column's values."""
    kind, partner = kinds[column], partner_of(kinds, column)
    own, other = (
        None if n is None else Coordinate.normalise(kinds[n], sample[n], plain_words) for n in (column, partner)
    )
    points = _points(*_places(kind.axis, own, other)[:2])
    points = np.unique(points[np.isfinite(points).all(axis=1)], axis=0)
    if len(points) < 2:
        return replace(kind, scale=_USUAL_SCALE)
    nearest = min(_NEIGHBOURS, len(points) - 1)
    squares = 2 * (_RADIUS**2 - points[:: len(points) // _PROBED_PLACES + 1] @ points.T)
    distances = np.sqrt(np.partition(squares, nearest)[:, nearest].clip(min=0))
    # On a plane, the distance to the k-th neighbour grows with the root of k, and falls with that of the density.
    spacing = np.median(distances) * np.sqrt(sampled_share / _NEIGHBOURS)
    trust = len(points) / (len(points) + _PRIOR_PLACES)
    scale = np.clip(spacing / 2, _LEAST_SCALE, _MOST_SCALE) ** trust * _USUAL_SCALE ** (1 - trust)
    return replace(kind, scale=float(f"{scale:.2g}"))


def _places(axis: Axis, own: pa.Array, other: pa.Array | None) -> tuple[Weights, Weights, Weights]:
    """Return the latitudes and longitudes of normalised values, and how many metres rounding may have moved each."""
    if not axis:
        halves = pc.split_pattern(joined(own, " "), " ", max_splits=1)
        own, other = pc.list_element(halves, 0), pc.ascii_rtrim(pc.list_element(halves, 1), " ")
    halves = [own] if other is None else [own, other]
    degrees = np.array([floats_of(half) for half in halves])
    degrees[:, (np.abs(degrees) > 180).any(axis=0)] = np.nan
    # Gazetteers round to some decimals, or to whole minutes, as in 48.13333.
    steps = np.zeros(len(own))
    for step, error in (0.001, 1e-9), (0.01, 1e-9), (1 / 60, 6e-5), (0.1, 1e-9):
        steps[(np.abs(degrees - np.round(degrees / step) * step) < error).all(axis=0)] = step
    if other is None:
        degrees = np.vstack([degrees, np.zeros(len(own))])
    else:
        degrees[:, (degrees == 0).all(axis=0)] = np.nan
    latitudes, longitudes = degrees[::-1] if axis == "longitude" else degrees
    return latitudes, longitudes, steps * _DEGREE / 2


def _points(latitudes: Weights, longitudes: Weights) -> Weights:
    """Return points in space, in metres. For near places the straight line is as long as the way on the ground."""
    north, east = np.radians(latitudes), np.radians(longitudes)
    return _RADIUS * np.column_stack([np.cos(north) * np.cos(east), np.cos(north) * np.sin(east), np.sin(north)])


def _read_degrees(text: pa.Array) -> tuple[pa.Array, Mask]:
    """Write each value as decimal degrees, and tell which values are degrees."""
    text = replace_regex(text, r"^\+", "")
    text = pc.replace_substring(pc.replace_substring(text, ",", "."), "−", "-")
    text = rewrite_where(text, matches(text, r"[°º:nsw]|^e|e$") & matches(text, _SEXAGESIMAL), _as_decimal)
    is_degrees = matches(text, f"^{_DECIMAL}$") & (np.abs(floats_of(text)) <= 180)
    return replace_regex(text, r"^(-?\d+)(?:\.0+|(\.\d*[1-9])0+)$", r"\1\2"), is_degrees


def _as_decimal(text: pa.Array) -> pa.Array:
    before, *parts, after = pc.extract_regex(text, _SEXAGESIMAL).flatten()
    degrees = sum(np.nan_to_num(floats_of(part)) / 60**number for number, part in enumerate(parts))
    signs = np.where(matches(joined(before, after), "[-sw]"), -1, 1)
    return pa.array(np.round(signs * degrees, 6)).cast(pa.large_string())


def _read_pairs(text: pa.Array, order: str) -> tuple[pa.Array, Mask]:
    """Write each value as its latitude and its longitude, and tell which values are coordinates."""
    text = replace_regex(replace_regex(text, r"\s\s+|[\t\r\n]", " "), r"^[(\[] ?(.*?) ?[)\]]$|^geo:(.*)$", r"\1\2")
    for regex in _HALVES:
        text = rewrite_where(text, ~matches(text, "\t") & matches(text, regex), partial(_split_at_tab, regex))
    halves = pc.split_pattern(joined(text, "\t"), "\t")
    first = 1 if order == _LONGITUDE_FIRST else 0
    latitudes, has_latitude = _read_degrees(pc.list_element(halves, first))
    longitudes, has_longitude = _read_degrees(pc.list_element(halves, 1 - first))
    return joined(latitudes, " ", longitudes), has_latitude & has_longitude


def _split_at_tab(regex: str, text: pa.Array) -> pa.Array:
    halves = pc.extract_regex(text, regex)
    return joined(halves.field("latitude"), "\t", halves.field("longitude"))
