"""A few examples in place of many distinct numbers or timestamps, since trying types on a value is costly."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from spark_profiler.parsing.numbers import matches

_FEW_VALUES, _VALUES_TRIED = 500, 8
# All that counts in these is the place of the mark and of the zeros. With ten digits, the others decide between int and
# bigint, and with more than fifteen whether a double holds the number.
_SHORT_NUMBER = r"^-?(?:\d{1,9}(?:[.,]\d{1,6})?|\d{1,3}[.,]\d{1,12}|\d{11,15})$"
_DIGITS_AS_ONES = bytes.maketrans(b"23456789", b"1" * 8)
_ISO_TIMESTAMP = r"^\d{4}-\d\d-\d\d[ T](?:[01]\d|2[0-3]):[0-5]\d:[0-5]\d(?:\.\d{1,6})?"
_ZONE = r"(?:Z|[-+](?:0\d|1[0-4])(?::[0-5]\d)?)"


def find_examples(text: pa.Array) -> tuple[pa.Array, NDArray[np.int64]]:
    """The examples, and the position of each value's. A value fits the same types and usual layouts as its example."""
    first = text[:_VALUES_TRIED]
    if len(text) > _FEW_VALUES and matches(first, _SHORT_NUMBER).any():
        _, offsets, data = text.buffers()
        digits = pa.py_buffer(data.to_pybytes().translate(_DIGITS_AS_ONES))
        simple = pa.Array.from_buffers(text.type, len(text), [None, offsets, digits], offset=text.offset)
        forms = simple.dictionary_encode()
        is_short = matches(forms.dictionary, _SHORT_NUMBER)
        if is_short.all():
            return forms.dictionary, forms.indices.to_numpy()
        examples = pc.if_else(is_short.take(forms.indices.to_numpy()), simple, text)
    elif len(text) > _FEW_VALUES and matches(first, _ISO_TIMESTAMP).any():
        days, examples = pc.utf8_slice_codeunits(text, 0, 10), text
        for zone, midnight in (("", " 00:00"), (_ZONE, " 00:00Z")):
            is_valid = pc.match_substring_regex(text, f"{_ISO_TIMESTAMP}{zone}$")
            examples = pc.if_else(is_valid, pc.binary_replace_slice(days, 10, 10, midnight), examples)
    else:
        return text, np.arange(len(text))
    coded = examples.dictionary_encode()
    return coded.dictionary, coded.indices.to_numpy()
