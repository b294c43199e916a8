"""Which of several near relatives a lookup puts first."""

import pyarrow as pa
import pytest
from matching import cleaned, looked_up

from spark_profiler.fuzzy.lookup.asides import without_asides


@pytest.mark.parametrize(
    ("one", "other", "expected"),
    [
        (("Xbox (Game Console)", "Redmond"), ("Xbox", "Redmond"), ("xbox\tredmond", "xbox\tredmond")),
        (("Acme", "Paris"), ("Acme (Paris) Ltd", ""), ("acme\tparis", "acme ltd\t")),
        (("Paris (Texas)", ""), ("Paris (France)", ""), ("paris texas\t", "paris france\t")),
        (("(Acme)", "Item(s)"), ("Acme (-)", ""), ("acme\titem s", "acme\t")),
        (("", "Yorkshire (York)"), ("", "York"), ("\tyorkshire", "\tyork")),
    ],
)
def test_an_aside_is_left_out_only_if_the_other_record_has_none(one, other, expected):
    signatures = (pa.array([":".join(row).encode()]) for row in (one, other))
    texts = (cleaned([row]).cast(pa.string()) for row in (one, other))
    pairs = pa.record_batch([*signatures, *texts], ["input", "reference", "input_text", "text"])
    assert tuple(side[0].as_py() for side in without_asides(pairs)) == expected


def test_a_name_counts_for_more_than_its_aside():
    reference = ["Ostrava (Lower Valley Kingdoms)", "Western Marn"]
    assert looked_up(["Western Marn (Lower Valley Kingdoms)"], reference, threshold=0)[0] == [1]


@pytest.mark.parametrize("year", [2011, 2013])
def test_the_next_year_is_the_best_candidate_but_no_match(year):
    reference = [f"Harbour Regatta {other}" for other in (2017, 2018, year, 2002)]
    assert looked_up(["Harbour Regatta 2012"], reference, threshold=0)[0] == [2]
    assert looked_up(["Harbour Regatta 2012"], reference)[0] == [None]
