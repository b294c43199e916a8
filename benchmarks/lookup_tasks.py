"""Lookups whose answers are known: public sets, sets for grouping cut in two, and generated lists.

`with_few_matches` makes a harder task of any of them, in which most inputs have no match.
"""

import random
from typing import NamedTuple

import look_alikes
import pyarrow.parquet as pq
from common import SHARED
from generated import lookup_tables

SET_ASIDE = ("dblp_acm", "autofj_political_party", "autofj_stadium")
"""Nothing was fitted to these, or chosen by them."""

_GROUPING_SETS = ("cora", "febrl3", "historical_50k", "patent_companies")
_GENERATED = {
    "companies": ("companies", None),
    "company names": ("companies", ["name"]),
    "companies and phones": ("companies", ["name", "phone"]),
    "surnames and birthdays": ("people", ["surname", "born"]),
    "people": ("people", None),
    "people's names": ("people", ["first_name", "surname"]),
}
_INPUTS, _REFERENCES = 500, 3000


class Task(NamedTuple):
    """Two lists of rows with these `columns`, and for each input the positions of its true matches."""

    columns: list[str]
    inputs: list[tuple]
    reference: list[tuple]
    truth: list[set[int]]


def public_task(name):
    inputs, reference, pairs = (
        pq.read_table(SHARED / "lookup" / name / f"{part}.parquet") for part in ("input", "reference", "truth")
    )
    positions = {one: position for position, one in enumerate(reference["id"].to_pylist())}
    truth = {one: set() for one in inputs["id"].to_pylist()}
    for one, other in _rows(pairs, pairs.column_names):
        truth[one].add(positions[other])
    columns = inputs.column_names[1:]
    return Task(columns, _rows(inputs, columns), _rows(reference, columns), list(truth.values()))


def tuning_tasks():
    """Yield the name and the task of everything that the lookup's defaults were fitted to."""
    for folder in sorted((SHARED / "lookup").iterdir()):
        if folder.name not in SET_ASIDE:
            yield folder.name, public_task(folder.name)
    for name in _GROUPING_SETS:
        table = pq.read_table(SHARED / "grouping" / name / "table.parquet")
        columns = table.column_names[1:-1]
        yield name, _cut_in_two(columns, _rows(table, columns), table["cluster"].to_pylist())
    for name, (kind, columns) in _GENERATED.items():
        inputs, reference = lookup_tables(kind, _INPUTS, _REFERENCES)
        columns, clusters = columns or inputs.column_names[1:-1], reference["cluster"].to_pylist()
        truth = [{clusters.index(cluster)} for cluster in inputs["cluster"].to_pylist()]
        yield name, Task(columns, _rows(inputs, columns), _rows(reference, columns), truth)
    for name, maker in look_alikes.MAKERS.items():
        dice, (columns, _) = random.Random(3), look_alikes.table(maker, _REFERENCES)
        rows = list(zip(*columns.values(), strict=True))
        copies = [look_alikes.retyped(dice, dict(zip(columns, row, strict=True))) for row in rows[:_INPUTS]]
        yield name, Task(list(columns), [tuple(copy.values()) for copy in copies], rows, [{n} for n in range(_INPUTS)])


def with_few_matches(task, share, seed=0):
    """Take true matches out of the reference, until about this share of them is left."""
    dice = random.Random(seed)
    gone = {position for position in sorted(set().union(*task.truth)) if dice.random() >= share}
    gone |= {position for matches in task.truth if matches & gone for position in matches}
    kept = {old: new for new, old in enumerate(sorted(set(range(len(task.reference))) - gone))}
    truth = [{kept[position] for position in matches - gone} for matches in task.truth]
    return task._replace(reference=[task.reference[position] for position in kept], truth=truth)


def with_short_reference(task, size, seed=0):
    """Keep the matches of this many inputs as the reference. Two thirds of those inputs stay, with as many others."""
    dice = random.Random(seed)
    matched = dice.sample([position for position, matches in enumerate(task.truth) if matches], size)
    kept = {old: new for new, old in enumerate(sorted({min(task.truth[position]) for position in matched}))}
    chosen = sorted({*matched[: 2 * size // 3], *dice.sample(range(len(task.inputs)), 2 * size // 3)})
    truth = [{kept[match] for match in task.truth[position] if match in kept} for position in chosen]
    return Task(
        task.columns, [task.inputs[position] for position in chosen], [task.reference[old] for old in kept], truth
    )


def _cut_in_two(columns, rows, clusters):
    """The first row of each cluster is in the reference, and some of the others are the inputs."""
    positions, reference, inputs, truth = {}, [], [], []
    for row, cluster in zip(rows, clusters, strict=True):
        if cluster not in positions and len(reference) < _REFERENCES:
            positions[cluster] = len(reference)
            reference.append(row)
        elif cluster in positions and len(inputs) < _INPUTS:
            inputs.append(row)
            truth.append({positions[cluster]})
    return Task(columns, inputs, reference, truth)


def _rows(table, columns):
    return list(zip(*(table[name].to_pylist() for name in columns), strict=True))
