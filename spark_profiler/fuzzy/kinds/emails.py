"""E-mail addresses. The normal form has the words of the mailbox, and then the domain as one word."""

from functools import cached_property

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from spark_profiler.engine.arrays import Counts, Mask, as_mask
from spark_profiler.fuzzy import headings
from spark_profiler.fuzzy.kinds.kind import AsWords, Sample, Text, Verdicts, count_edits
from spark_profiler.fuzzy.kinds.rewriting import joined, read_or_words, replace_regex, rewrite_where, single_spaced
from spark_profiler.fuzzy.text import MOST_CHARACTERS
from spark_profiler.model.value_kinds import NO_GUESS, ColumnKind
from spark_profiler.parsing.numbers import matches

_ADDRESS = r"[^\s\p{Z}@<>,;:]+@[^\s\p{Z}@<>,;:]+"
_WRAPPED = rf"^mailto:({_ADDRESS})$|^[^<>@]*<({_ADDRESS})>$"
_IN_TEXT = r"[\w.+'-]+@[\w-]+(?:\.[\w-]+)+"
_ROLE_MAILBOX = (
    r"^(?:info|[ck]onta[ck]t[os]?|sales|office|admin|hello|mail|email|post|support|service|help|team|enquiries"
    r"|inquiries|reception|accounts|billing|orders|bookings?|marketing|press|jobs|hr|webmaster|noreply)$"
)
# Both are too low for a match on the address alone. People keep a mailbox's name more often than strangers share one.
_OTHER_MAILBOX, _OTHER_DOMAIN = 0.25, 0.45
_RESPELT, _RESPELT_EVIDENCE = 0.98, 8.0  # Only dots differ, so the addresses are as good as equal.
_LONG_MAILBOX = 12  # With this many letters, two slips seldom make someone else's mailbox.
_MOST_DOMAIN_TYPOS = 3


class Email(Text):
    @staticmethod
    def fits(sample: Sample) -> bool:
        return sample.share(rf"^{_ADDRESS}$|{_WRAPPED}") >= sample.least_share(headings.EMAIL)

    @staticmethod
    def normalise(kind: ColumnKind, values: pa.Array, as_words: AsWords) -> pa.Array:
        return read_or_words(_read_whole if kind.form == NO_GUESS else _read_as_words, values, as_words, _IN_TEXT)

    def compare(self, left: Counts, right: Counts) -> Verdicts:
        """A shared domain does not make two mailboxes alike, nor does a mailbox such as info make two firms one."""
        verdicts, (mailboxes, domains) = self.credit_slips(left, right), self._parts
        pairs = np.flatnonzero(self.is_read[left] & self.is_read[right])
        verdicts.most[pairs] = _OTHER_MAILBOX
        lengths = pc.binary_length(mailboxes).to_numpy()
        pairs = pairs[np.abs(lengths[left[pairs]] - lengths[right[pairs]]) <= 2]
        ones, others = mailboxes.take(left[pairs]), mailboxes.take(right[pairs])
        edits = count_edits(ones, others, most=2)
        # Only other columns can bear out a second typo. Another initial is none at all: it is a relative's.
        is_long = np.minimum(lengths[left[pairs]], lengths[right[pairs]]) >= _LONG_MAILBOX
        rests = (pc.utf8_slice_codeunits(side, 1, MOST_CHARACTERS) for side in (ones, others))
        most_edits = np.where(as_mask(pc.equal(*rests)), 0, np.where(is_long & (self.texts.width > 1), 2, 1))
        pairs, edits = pairs[edits <= most_edits], edits[edits <= most_edits]

        domain_edits = count_edits(domains.take(left[pairs]), domains.take(right[pairs]), most=_MOST_DOMAIN_TYPOS)
        # A mailbox that every firm has leaves only the domain to tell them apart, so it bears out no typo in that.
        is_role = matches(mailboxes.take(left[pairs]), _ROLE_MAILBOX)
        if self.texts.width > 1:
            is_one_domain = domain_edits <= np.where(is_role, 1, _MOST_DOMAIN_TYPOS)
        else:
            is_one_domain = domain_edits <= np.where(is_role, 0, 1)
        verdicts.most[pairs] = np.where(is_one_domain, 1, _OTHER_DOMAIN)
        differ = as_mask(pc.not_equal(self.values.take(left[pairs]), self.values.take(right[pairs])))
        respelt = pairs[differ & (edits + domain_edits == 0)]
        verdicts.least[respelt], verdicts.evidence[respelt] = _RESPELT, _RESPELT_EVIDENCE
        return verdicts

    @cached_property
    def is_read(self) -> Mask:
        # Plain words have no dots, since those are delimiters.
        return matches(self.values, r"^[^.]+ [^ ]+\.[^ ]+$")

    @cached_property
    def _parts(self) -> tuple[pa.Array, pa.Array]:
        """Each value's mailbox with its words run together, and its domain."""
        halves = pc.split_pattern(joined(" ", self.values), " ", max_splits=1, reverse=True)
        return pc.replace_substring(pc.list_element(halves, 0), " ", ""), pc.list_element(halves, 1)


def _read_addresses(text: pa.Array) -> tuple[pa.Array, pa.Array, Mask]:
    """Return the mailboxes, the domains, and which values are addresses."""
    # A tag after a plus sign reaches the same mailbox (RFC 5233).
    text = replace_regex(replace_regex(text, _WRAPPED, r"\1\2"), r"^([^@+]+)\+[^@\s]*@", r"\1@")
    halves = pc.split_pattern(joined(replace_regex(text, r"@googlemail\.com$", "@gmail.com"), "@"), "@")
    return pc.list_element(halves, 0), pc.list_element(halves, 1), matches(text, f"^{_ADDRESS}$")


def _read_as_words(text: pa.Array) -> tuple[pa.Array, Mask]:
    """The words of a mailbox are mostly names, and the table shows which of those are typos of each other."""
    mailboxes, domains, is_address = _read_addresses(text)
    for mark in "._-":
        mailboxes = pc.replace_substring(mailboxes, mark, " ")
    return single_spaced(joined(mailboxes, " ", domains)), is_address


def _read_whole(text: pa.Array) -> tuple[pa.Array, Mask]:
    """Only Gmail is known to ignore the dots in a mailbox."""
    mailboxes, domains, is_address = _read_addresses(text)
    is_gmail = as_mask(pc.equal(domains, "gmail.com"))
    mailboxes = rewrite_where(mailboxes, is_gmail, lambda some: pc.replace_substring(some, ".", ""))
    return joined(mailboxes, "@", domains), is_address
