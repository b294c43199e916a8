"""Which columns of a history's earlier runs its newest mask hides."""

from datetime import UTC, datetime

import pyarrow as pa
import pytest
from helpers import profile_values

from spark_profiler.history.masking import hidden_columns, with_mask
from spark_profiler.model.sources import SourceInfo, TableName
from spark_profiler.profiling.profiles import ProfileRun, TableProfile, Update


def run_of(names, masked="", masks_all=False):
    columns = tuple(profile_values(pa.array([f"secret of {name}"]), name=name) for name in names.split())
    source = SourceInfo(TableName("t"), masked=tuple(masked.split()))
    table = TableProfile(source, 1, columns, update=Update("", None, None, masks_all=masks_all))
    return ProfileRun("id", (), (table,), datetime.now(UTC))


@pytest.mark.parametrize(
    ("earlier", "newest", "hidden"),
    [
        (("email city",), ("email city", "email"), "email"),
        (("mail city",), ("email city", "email"), "mail email"),  # It may have been renamed.
        (("email city fax",), ("email city", "email"), "email"),  # It was there already, so fax was another.
        (("email city fax",), ("email city", "email city", True), "email city fax"),
        (("email city", "email"), ("city",), "email"),
        (("email city", "email"), ("email city",), ""),
    ],
)
def test_hidden_columns(earlier, newest, hidden):
    runs = [run_of(*earlier), run_of(*newest)]
    found = hidden_columns(runs, runs[-1])
    assert found == set(hidden.split())
    served = repr(with_mask(run_of(earlier[0]), found))
    assert [name for name in earlier[0].split() if f"secret of {name}" not in served] == [
        name for name in earlier[0].split() if name in found
    ]
