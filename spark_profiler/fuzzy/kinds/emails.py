"""E-mail addresses. The normal form has two words, the mailbox and the domain."""

from functools import cached_property

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from spark_profiler.engine.arrays import Counts, Mask, as_mask
from spark_profiler.fuzzy.kinds.kind import AsWords, Sample, Text, Verdicts, count_edits
from spark_profiler.fuzzy.kinds.rewriting import joined, read_or_words, replace_regex, rewrite_where
from spark_profiler.model.value_kinds import ColumnKind
from spark_profiler.parsing.numbers import matches

_ADDRESS = r"[^\s\p{Z}@<>,;:]+@[^\s\p{Z}@<>,;:]+"
_WRAPPED = rf"^mailto:({_ADDRESS})$|^[^<>@]*<({_ADDRESS})>$"
_IN_TEXT = r"[\w.+'-]+@[\w-]+(?:\.[\w-]+)+"
_GMAIL = r"^[^.].*@g(?:oogle)?mail\.com$"
_OTHER_MAILBOX, _RESPELT = 0.25, 0.9
_RESPELT_EVIDENCE = 8.0
_LONG_MAILBOX, _LONGEST = 12, 1000


class Email(Text):
    @staticmethod
    def fits(sample: Sample) -> bool:
        return sample.share(rf"^{_ADDRESS}$|{_WRAPPED}") >= sample.least_share("email mail")

    @staticmethod
    def normalise(kind: ColumnKind, values: pa.Array, as_words: AsWords) -> pa.Array:
        return read_or_words(_read_addresses, values, as_words, _IN_TEXT)

    def compare(self, left: Counts, right: Counts) -> Verdicts:
        """A shared domain does not make two mailboxes alike. Nor is another initial a typo: it is a relative's."""
        verdicts, mailboxes, domains = self.credit_slips(left, right), self.nth_words(0), self.nth_words(1)
        pairs = np.flatnonzero(self.is_read[left] & self.is_read[right] & (mailboxes[left] != mailboxes[right]))
        verdicts.most[pairs] = _OTHER_MAILBOX
        lengths = pc.binary_length(self._bare_mailboxes).to_numpy()
        pairs = pairs[np.abs(lengths[left[pairs]] - lengths[right[pairs]]) <= 2]
        ones, others = self._bare_mailboxes.take(left[pairs]), self._bare_mailboxes.take(right[pairs])
        edits = count_edits(ones, others, most=2)
        is_long = np.minimum(lengths[left[pairs]], lengths[right[pairs]]) >= _LONG_MAILBOX
        has_same_rest = as_mask(pc.equal(*(pc.utf8_slice_codeunits(side, 1, _LONGEST) for side in (ones, others))))
        verdicts.most[pairs[(edits <= 1 + is_long) & ~(has_same_rest & (edits > 0))]] = 1
        respelt = pairs[(edits == 0) & (domains[left[pairs]] == domains[right[pairs]])]
        verdicts.least[respelt], verdicts.evidence[respelt] = _RESPELT, _RESPELT_EVIDENCE
        return verdicts

    @cached_property
    def is_read(self) -> Mask:
        # Plain words have no dots, since those are delimiters.
        return matches(self.values, r"^\S+ \S+\.\S+$")

    @cached_property
    def _bare_mailboxes(self) -> pa.Array:
        mailboxes = pc.list_element(pc.split_pattern(self.values, " ", max_splits=1), 0)
        for mark in "._-":
            mailboxes = pc.replace_substring(mailboxes, mark, "")
        return mailboxes


def _read_addresses(text: pa.Array) -> tuple[pa.Array, Mask]:
    # A tag after a plus sign reaches the same mailbox (RFC 5233).
    text = replace_regex(replace_regex(text, _WRAPPED, r"\1\2"), r"^([^@+]+)\+[^@\s]*@", r"\1@")
    is_address = matches(text, f"^{_ADDRESS}$")
    text = rewrite_where(text, is_address & matches(text, _GMAIL), _as_gmail_reads)
    return pc.replace_substring(text, "@", " "), is_address


def _as_gmail_reads(addresses: pa.Array) -> pa.Array:
    """Gmail ignores the dots in a mailbox, and has a second domain."""
    mailboxes = pc.list_element(pc.split_pattern(addresses, "@"), 0)
    return joined(pc.replace_substring(mailboxes, ".", ""), "@gmail.com")
