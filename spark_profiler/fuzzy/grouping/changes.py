"""What may change about a person or a firm, and what then shows that two records are of the same one.

People have several phones, move, and take another surname when they marry. Such a difference counts for little if the
columns that did not change leave no doubt.
"""

from collections.abc import Sequence

import numpy as np

from spark_profiler.engine.arrays import Mask
from spark_profiler.fuzzy.grouping.comparison import ComparisonVectors
from spark_profiler.fuzzy.grouping.contrasts import Contrast, has_any
from spark_profiler.fuzzy.grouping.distinctions import AGREEING
from spark_profiler.fuzzy.grouping.roles import CONTACT_ROLES, NAME_ROLES, Role, has_role, is_naming


def find_changes(pairs: ComparisonVectors, roles: Sequence[Role]) -> Mask:
    """Mark the values of each pair that differ only because the one thing that both records describe has changed.

    These are a phone or an e-mail address beside the same name and street, and a surname beside the same given name
    and phone or e-mail address. Another date of birth or another code excuses nothing.
    """
    # Another number makes the house next door, however alike the rest is.
    agrees = _agrees(pairs) & ~has_any(pairs.contrasts, Contrast.NUMBER | Contrast.WORD)
    differs = pairs.is_filled & ~agrees
    is_at_home = _in_all(agrees, is_naming(roles)) & _in_all(agrees, has_role(roles, Role.STREET))
    is_renamed = _in_all(agrees, has_role(roles, Role.NAME)) & _shares_rare_contact(pairs, roles)
    may_differ = (is_at_home[:, None] & has_role(roles, *CONTACT_ROLES)) | (
        is_renamed[:, None] & has_role(roles, Role.SURNAME)
    )
    is_contradicted = _in_any(differs, has_role(roles, Role.BIRTH, Role.BIRTH_YEAR, Role.CODE))
    return differs & may_differ & ~is_contradicted[:, None]


def find_same_people(pairs: ComparisonVectors, roles: Sequence[Role]) -> Mask:
    """Mark the pairs that are one person even if they score low, as they do after a move.

    People share their name and a date of birth, a phone or an e-mail address; or their given name and two of those.
    Nothing shows that of a firm, since its branches share a name, a phone and an e-mail address too.
    """
    agrees = _agrees(pairs)
    has_same_name = _in_all(agrees, has_role(roles, *NAME_ROLES))
    are_comparable = pairs.is_filled & ~has_any(pairs.contrasts, Contrast.GIVEN_NAME)
    facts = has_same_name + agrees[:, has_role(roles, Role.BIRTH, *CONTACT_ROLES)].sum(axis=1)
    return _in_all(are_comparable, has_role(roles, Role.NAME)) & (facts >= 2)


def _agrees(pairs: ComparisonVectors) -> Mask:
    return pairs.is_filled & (pairs.agreement >= AGREEING)


def _in_all(is_true: Mask, is_column: Mask) -> Mask:
    """Mark the pairs of which something is true in all of some columns. Without such a column, none is marked."""
    return ~_in_any(~is_true, is_column) & is_column.any()


def _in_any(is_true: Mask, is_column: Mask) -> Mask:
    return np.asarray(is_true[:, is_column].any(axis=1))


def _shares_rare_contact(pairs: ComparisonVectors, roles: Sequence[Role]) -> Mask:
    return _in_any(pairs.shares_rare_value, has_role(roles, *CONTACT_ROLES))
