"""Names for exported rules, which must be plain words, and differ whatever their case."""

import re
import unicodedata
from collections.abc import Collection

from spark_profiler.contracts.dialects import is_plain_name

_LONGEST = 80


class Identifiers:
    def __init__(self, prefix: str = "", keywords: Collection[str] = ()) -> None:
        self._prefix, self._keywords = prefix, keywords
        self._taken: set[str] = set()

    def new(self, name: str) -> str:
        letters = unicodedata.normalize("NFKD", f"{self._prefix} {name}").encode("ascii", "ignore").decode()
        stem = "_".join(re.findall("[a-z0-9]+", letters.lower()))[:_LONGEST].rstrip("_")
        if not stem[:1].isalpha():
            stem = f"rule_{stem}".rstrip("_")
        if not is_plain_name(stem) or stem in self._keywords:
            stem += "_rule"
        identifier, number = stem, 1
        while identifier in self._taken:
            number += 1
            identifier = f"{stem}_{number}"
        self._taken.add(identifier)
        return identifier
