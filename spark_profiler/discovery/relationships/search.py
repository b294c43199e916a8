"""The search of a lake: survey its tables, find their keys, measure inclusions, and choose among them."""

from collections.abc import Mapping, Sequence

from spark_profiler.discovery.containment import Contained, Pair, Side, measure_containment
from spark_profiler.discovery.relationships.choice import Judge, Link, whole_keys
from spark_profiler.discovery.relationships.fields import MOST_PAIRS, Field
from spark_profiler.discovery.relationships.primary import KeyFinder
from spark_profiler.discovery.relationships.survey import survey
from spark_profiler.discovery.scans import SAMPLE_BYTES, Scanner
from spark_profiler.discovery.spaces import allowed_errors
from spark_profiler.engine.columns import Columns
from spark_profiler.model.errors import RequestError
from spark_profiler.model.masks import masked_violations
from spark_profiler.model.searches import Key, Relationship, Search, SearchedTable, SearchRun
from spark_profiler.sources.source import Source

Fields = tuple[Field, ...]

_ALL_SAMPLES_BYTES, _ORPHANS = 128 << 20, 100


def search_lake(
    snapshots: Mapping[str, Source], search: Search, scanner: Scanner
) -> tuple[list[Relationship], dict[str, Key], SearchRun]:
    """The relationships, and the primary keys by table."""
    columns = sum(len(Columns(snapshot.frame.schema).all) for snapshot in snapshots.values())
    if (pairs := columns * len(snapshots)) > MOST_PAIRS:
        raise RequestError(
            f"{len(snapshots):,} tables with {columns:,} columns make {pairs:,} pairs of a column and a table, and"
            f" the limit is {MOST_PAIRS:,}; name fewer tables (--table)."
        )
    sample_bytes = min(SAMPLE_BYTES, _ALL_SAMPLES_BYTES // len(snapshots))
    # By name, so that the order in which the tables were given breaks no tie.
    members = [
        survey(i, name, snapshots[name], search, scanner, sample_bytes) for i, name in enumerate(sorted(snapshots))
    ]
    for member in members:
        KeyFinder(member, scanner.exchange, search.exact, scanner.step).fill_in()

    tables = [member.table for member in members]

    def measured(pairs: Sequence[tuple[Fields, Fields]]) -> dict[tuple[Fields, Fields], Contained]:
        """Those of the pairs that reach the strength."""
        sides = {(fields, key): (_side(fields), _side(key)) for fields, key in pairs}
        by_sides = measure_containment(tables, scanner.exchange, list(sides.values()), 0)
        found = {
            (f, key): _with_strays(by_sides[pair], 0 if f == key else f[0].strays) for (f, key), pair in sides.items()
        }
        return {p: c for p, c in found.items() if c.rows and c.missing_rows <= allowed_errors(c.rows, search.strength)}

    keys = list(dict.fromkeys(key for member in members for key in (*whole_keys(member), *member.primary_key)))
    possible = []
    for field in (field for member in members for field in member.fields):
        scanner.step("Pairing columns")
        possible += [((field,), (key,)) for key in keys if field.may_lie_in(key, search)]
    scanner.step(f"Measuring {len(possible):,} inclusions")
    simple = measured([*possible, *(((key,), (key,)) for key in keys)])
    inclusions = {(field, key): found for ((field,), (key,)), found in simple.items() if field is not key}
    judge = Judge(members, inclusions, {key: simple[(key,), (key,)].values for key in keys})
    scanner.step("Measuring composite inclusions")
    links = judge.simple_links() + judge.composite_links(measured(list(judge.composite_candidates())))
    scanner.step("Listing orphans")
    links.sort(key=lambda link: (link.tables[0].position, [field.number for field in link.fields]))
    broken = {number: _whole_sides(link) for number, link in enumerate(links) if link.found.missing_rows}
    listed = measure_containment(tables, scanner.exchange, list(broken.values()), _ORPHANS)
    relationships = [
        _relationship(link, listed[broken[number]] if number in broken else link.found, snapshots)
        for number, link in enumerate(links)
    ]
    primary_keys = {
        m.name: Key(_names(m.primary_key), (m.table.rows - m.key_errors) / m.table.rows)
        for m in members
        if m.primary_key
    }
    searched = (SearchedTable(m.name, snapshots[m.name].info, m.table.rows, m.operands.types) for m in members)
    return relationships, primary_keys, scanner.record(search, searched)


def _side(fields: Fields) -> Side:
    member = fields[0].member
    return Side.of(member.position, tuple(field.number for field in fields), member.operands.spelled)


def _with_strays(found: Contained, strays: int) -> Contained:
    """They count as one missing value until the orphans are listed."""
    values = 1 if strays else 0
    return found._replace(
        rows=found.rows + strays,
        values=found.values + values,
        missing_rows=found.missing_rows + strays,
        missing_values=found.missing_values + values,
    )


def _whole_sides(link: Link) -> Pair:
    """Text with strays is compared as text, so that they are listed among its orphans."""
    if text := link.fields[0].text:
        subset, (key,) = _side((text,)), link.key
        spellings = ((key.number, key.number),) if subset.spellings else ()
        return subset, Side(key.member.position, (key.number,), spellings, as_text=True)
    return _side(link.fields), _side(link.key)


def _names(fields: Fields) -> tuple[str, ...]:
    return tuple(field.name for field in fields)


def _relationship(link: Link, found: Contained, snapshots: Mapping[str, Source]) -> Relationship:
    member, referenced = link.tables
    orphans = member.operands.violations([(field.text or field).number for field in link.fields], found.entries)
    return Relationship(
        member.name,
        _names(link.fields),
        referenced.name,
        _names(link.key),
        found.strength,
        round(link.confidence, 2),
        found.missing_rows,
        masked_violations(orphans, _names(link.fields), snapshots[member.name].info.masked),
        is_optional=found.rows < member.table.rows,
        is_one_to_one=found.values == found.rows,
    )
