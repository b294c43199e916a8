"""One pass over each table, to learn which of its columns could be keys and in what form."""

from spark_profiler.discovery.operands import Operands, is_comparable
from spark_profiler.discovery.ranking import traits_of
from spark_profiler.discovery.relationships.fields import Field, Member
from spark_profiler.discovery.rows import plain_values
from spark_profiler.discovery.scans import Scanner
from spark_profiler.engine.casts import INTEGER, TEXT, comparable_type, lossless_cast_sql
from spark_profiler.engine.columns import Columns
from spark_profiler.model.columns import DATETIMES, NUMBERS, ColumnType, Kind
from spark_profiler.model.searches import Search
from spark_profiler.model.sources import Stability
from spark_profiler.sources.source import Source

_LONGEST_KEY = 512
_ANY = -(2**63), 2**63 - 1


def survey(position: int, name: str, snapshot: Source, search: Search, scanner: Scanner, sample_bytes: int) -> Member:
    scanner.step(f"Surveying {name}")
    columns = Columns(snapshot.frame.schema)
    own_forms = {
        place: comparable_type(column.type) for place, column in enumerate(columns.all) if is_comparable(column)
    }
    places = [place for place, form in own_forms.items() if form.kind in {*NUMBERS, *DATETIMES, Kind.TEXT}]
    snapshot = snapshot.stabilise(scanner.run, Stability.REPEATABLE, places)
    figures = (_figures(f"s{place}", columns.all[place].type, search) for place in places)
    found = plain_values(snapshot.frame, columns, places).selectExpr("count(*)", *figures).collect()[0][1:]
    scanner.scans += 1

    operands, described, texts = Operands(columns.all), [], {}
    for place, (rows, integers, low, high, shortest, longest) in zip(places, found, strict=True):
        form, is_binary = own_forms[place], columns.all[place].type.name == "binary"
        if rows and integers == rows and not is_binary:
            operands.add(place, search.ignore, INTEGER)
            described.append((rows, low, high))
        elif rows and form.kind is Kind.TEXT and longest <= _LONGEST_KEY:
            text = operands.add(place, search.ignore)
            shortest, longest = _ANY if search.ignore else (shortest, longest)  # folding changes lengths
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
    for operand in operands.all[:]:  # spellings come last, so that fields are numbered without gaps
        operands.add(operand.position, operand.ignore, operand.form, shown=True)
    if not operands.all:
        operands.add_row_counter()
    member = Member(position, name, scanner.open(snapshot, operands.all, search.sample_rows, sample_bytes), operands)
    traits = traits_of(member.table, operands, name) if described else []
    member.fields = [Field(member, number, traits[number], *about) for number, about in enumerate(described)]
    for number, text in texts.items():
        member.fields[number].text = member.fields[text]
    return member


def _figures(name: str, column: ColumnType, search: Search) -> str:
    integer = "bigint(NULL)" if column.kind in DATETIMES else lossless_cast_sql(name, column, INTEGER, search.ignore)
    length = f"octet_length({name})" if comparable_type(column).kind is Kind.TEXT else "0"
    figures = (
        f"count({name})",
        *(f"{f}({integer})" for f in ("count", "min", "max")),
        f"min({length})",
        f"max({length})",
    )
    return f"array({', '.join(figures)})"
