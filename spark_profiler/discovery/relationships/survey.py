"""One pass over each table, to learn which of its columns could be keys and in what form."""

from collections.abc import Iterable, Iterator, Sequence
from functools import reduce

from spark_profiler.discovery.chunks import Chunk
from spark_profiler.discovery.domains import Domain
from spark_profiler.discovery.operands import Operand, Operands, is_comparable
from spark_profiler.discovery.ranking import traits_of
from spark_profiler.discovery.relationships.attributes import Attribute, Relation
from spark_profiler.discovery.scans import Scanner
from spark_profiler.engine.casts import INTEGER, TEXT, comparable_type
from spark_profiler.model.columns import DATETIMES, NUMBERS, Column, Kind
from spark_profiler.model.searches import Search
from spark_profiler.model.sources import Stability
from spark_profiler.sources.in_place import scan_in_place
from spark_profiler.sources.source import Source

_LONGEST_KEY = 512
_ANY = -(2**63), 2**63 - 1


class _Domains:
    """Sums up a table as the domain of each operand."""

    def of_chunks(self, chunks: Iterable[Chunk], task: int) -> Iterator[list[Domain]]:
        return (list(map(Domain.of, chunk.arrays.values())) for chunk in chunks)

    def merge(self, summaries: Iterator[list[Domain]]) -> list[Domain]:
        return reduce(lambda left, right: list(map(Domain.merge, left, right)), summaries)


def survey_table(
    position: int, name: str, source: Source, search: Search, scanner: Scanner, sample_bytes: int
) -> Relation:
    scanner.step(f"Surveying {name}")

    def survey(in_place: Source) -> Relation:
        places = [place for place, column in enumerate(in_place.columns) if _could_be_key(column)]
        stable = in_place.stabilise(scanner.run, Stability.REPEATABLE, places)
        operands, described, texts = _choose_operands(stable, places, search, scanner)
        # Later scans are not watched for changes, so rows that Spark would list anew must still be copied.
        opened = stable.replace(stability=source.stability) if stable.listed else stable
        table = scanner.open(opened, operands.all, search.sample_rows, sample_bytes)
        relation, traits = Relation(position, name, table, operands), traits_of(table, operands, name)
        relation.attributes = [
            Attribute(relation, number, traits[number], *about) for number, about in enumerate(described)
        ]
        for number, text in texts.items():
            relation.attributes[number].text = relation.attributes[text]
        return relation

    return scan_in_place(source, Stability.REPEATABLE, survey)


def _could_be_key(column: Column) -> bool:
    return is_comparable(column) and comparable_type(column.type).kind in {*NUMBERS, *DATETIMES, Kind.TEXT}


def _choose_operands(
    source: Source, places: Sequence[int], search: Search, scanner: Scanner
) -> tuple[Operands, list[tuple[int, int, int]], dict[int, int]]:
    """Return the operands, the count and range of each attribute, and the text behind each that has only integers."""
    columns = source.columns
    own_forms = {place: comparable_type(columns[place].type) for place in places}
    as_they_are = {place: Operand(place, own_forms[place]) for place in places}
    spaces = tuple(option for option in search.ignore if option == "trailing_spaces")
    as_integers = {p: Operand(p, INTEGER, spaces) for p in places if own_forms[p].kind not in DATETIMES}
    domains = _domains(source, list(dict.fromkeys([*as_they_are.values(), *as_integers.values()])), scanner)

    operands, described, texts = Operands(columns), [], {}
    for place in places:
        rows, shortest, longest, _ = domains[as_they_are[place]]
        integers, low, high, _ = domains[as_integers[place]] if place in as_integers else Domain()
        form, is_binary = own_forms[place], columns[place].type.name == "binary"
        if rows and integers == rows and not is_binary:
            operands.add(place, search.ignore, INTEGER)
            described.append((rows, low, high))
        elif rows and form.kind is Kind.TEXT and longest <= _LONGEST_KEY:
            text = operands.add(place, search.ignore)
            shortest, longest = _ANY if search.ignore else (shortest, longest)  # Folding changes lengths.
            described.append((rows, shortest, longest))
            if integers and not is_binary:
                texts[operands.add(place, search.ignore, INTEGER)] = text
                described.append((integers, low, high))
        elif form.kind in NUMBERS and integers and integers >= search.strength * rows:
            text = operands.add(place, search.ignore, TEXT)
            texts[operands.add(place, search.ignore, INTEGER)] = text
            described += [(rows, *_ANY), (integers, low, high)]
        elif rows and (form.kind in DATETIMES or (form.kind is Kind.DECIMAL and not form.scale)):
            operands.add(place)
            described.append((rows, *_ANY))
    for operand in operands.all[:]:  # Originals come last, so that attributes are numbered without gaps.
        operands.add(operand.position, operand.ignore, operand.form, shown=True)
    return operands, described, texts


def _domains(source: Source, operands: Sequence[Operand], scanner: Scanner) -> dict[Operand, Domain]:
    found = scanner.summarise(source, operands, _Domains()) if operands else None
    return dict(zip(operands, found or [Domain()] * len(operands), strict=True))
