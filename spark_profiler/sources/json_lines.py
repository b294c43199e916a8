"""JSON through Spark's reader, with a check for what that reader loses without a word.

It takes the first value of a line and ignores the rest, and of keys that differ only in letter case it reads one. It
drops a field that is always `{}`, and rounds long numbers to doubles. It also infers a number for a field that is
sometimes "", and then fails on that. One pass in Spark looks for signs of all this, and only the lines that show one
are parsed in Python.
"""

import json
import pickle
from collections import Counter
from collections.abc import Iterable, Iterator
from functools import reduce
from urllib.parse import unquote

import pyarrow as pa
from pyspark.sql import Column, DataFrame, DataFrameReader, SparkSession
from pyspark.sql import functions as F
from pyspark.sql import types as T

from spark_profiler.engine.failures import SPARK_ERRORS
from spark_profiler.engine.storage import escape_glob
from spark_profiler.model.errors import SourceError
from spark_profiler.sources.json_schemas import all_fields, innermost, keys_in_two_cases, type_at, with_field
from spark_profiler.sources.json_values import Digits, Findings, examine, find_fault

_KEY = r'"([^"\\]+)"\s*:'
_EMPTY_OBJECT = r"\{\s*+\}"
_EMPTY_WITHOUT_PLAIN_KEY = r'""\s*:|[,\[]\s*""\s*[,\]]|\\[^"\\]*+"\s*:\s*""'
_STRUCTURE = r'"[^"]*+"\s*:|[{}\[\]]|""'
# A double keeps every number of up to 15 digits, unless its exponent is extreme.
_LONG_NUMBER = r"(?<![\d.])(?:(?=[\d.]{16})|(?=[\d.]++[eE][-+]?\d{3}))\d++(?:\.\d++)?(?:[eE][-+]?\d++)?"
_FIELD_WITH_LONG_NUMBER = r'"[^"]*+"\s*+:(?=[^"{}]*?(?:[\d.]{16}|[eE][-+]?\d{3}))[^"{}]*+'
_LONG_LINE = 1_000_000


def configure(
    spark: SparkSession, reader: DataFrameReader, paths: list[str], first_file: str, name: str
) -> DataFrameReader:
    """The reader, set up for these files and with their schema."""
    is_document = _spans_lines(spark, first_file)
    reader = reader.format("json").options(mode="FAILFAST", multiLine=is_document)
    texts = _read_text(spark, paths, is_document)
    try:
        schema = _inferred_schema(reader, paths, is_document)
    except SPARK_ERRORS:
        _refuse_bad_line(texts, is_document)
        raise
    signs = _survey(texts, schema)
    if signs["is_malformed"]:
        _refuse_bad_line(texts, is_document)
        raise SourceError(f"{name} is not one JSON object per line; mend it.")
    if signs["has_other_case"]:
        _refuse_keys_in_two_cases(schema, texts, is_document, name)
    if signs["has_long_numbers"]:
        schema = _with_exact_numbers(schema, texts, is_document, name)
    if signs["has_empty_values"]:
        schema = _with_empty_values(schema, texts, is_document)
    if not schema.fields:
        raise SourceError(f"{name} holds no JSON objects with fields; check the file.")
    return reader.schema(schema)


def _inferred_schema(reader: DataFrameReader, paths: list[str], is_document: bool) -> T.StructType:
    if not (is_document and any("\\" in path for path in paths)):
        return reader.load(paths).schema
    # In inferring from documents, Spark takes an escaped path such as `sales [old]` for a glob after all. With a
    # separator that JSON cannot contain, each document is one line instead.
    schema = reader.options(multiLine=False, lineSep="\x1e").load(paths).schema
    reader.option("multiLine", True)
    return schema


def _read_text(spark: SparkSession, paths: list[str], is_document: bool) -> DataFrame:
    """The lines or documents as `value`, with their `file`. Names of partitions cannot clash with these."""
    reader = spark.read.options(ignoreCorruptFiles=False, ignoreMissingFiles=False, recursiveFileLookup=True)
    return reader.text(paths, wholetext=is_document).select("value", F.col("_metadata.file_path").alias("file"))


def _without_mark(text: Column) -> Column:
    return F.regexp_replace(text, r"^[\s\x{FEFF}]+", "")


def _spans_lines(spark: SparkSession, file: str) -> bool:
    """Whether the file is one value over several lines, such as an indented array."""
    line = F.substring(_without_mark(F.col("value")), 1, _LONG_LINE).alias("line")
    for (first,) in _read_text(spark, [file], False).select(line).where("line != ''").head(1):
        try:
            json.loads(first)
        except (ValueError, RecursionError):
            return len(first) < _LONG_LINE
    return False


def _survey(texts: DataFrame, schema: T.StructType) -> T.Row:
    line = F.col("line")
    # In brackets, a line with exactly one value is an array of one.
    values = F.from_json(F.concat(F.lit("["), line, F.lit("]")), "array<string>")
    is_one_row = F.array_size(values).eqNullSafe(1) & F.substring(line, 1, 1).isin("{", "[")
    # Bytes that are not UTF-8 turn into the replacement character on their way through a regex.
    is_misencoded = line.contains("\ufffd") & ~F.col("value").contains("\ufffd")
    signs = {
        "is_malformed": ((line != "") & ~is_one_row) | is_misencoded,
        "has_other_case": _may_have_key_in_two_cases(line, schema),
        "has_long_numbers": _may_lose_digits(line, schema),
        "has_empty_values": _may_lose_empty_value(line, schema),
    }
    lines = texts.withColumn("line", _without_mark(F.col("value")))
    per_line = lines.select(*(sign.alias(name) for name, sign in signs.items()))
    return per_line.agg(*(F.max(name).alias(name) for name in signs)).collect()[0]


def _text_array(texts: Iterable[str]) -> Column:
    return F.lit(list(texts)).cast("array<string>")


def _may_have_key_in_two_cases(text: Column, schema: T.StructType) -> Column:
    """Whether some key differs only in letter case from a field of the schema, at whatever depth."""
    names = {field.name for field in all_fields(schema)}
    cases = Counter(map(str.lower, names))
    beyond_doubt = _text_array(name for name in names if cases[name.lower()] == 1)
    others = F.array_except(F.regexp_extract_all(text, F.lit(_KEY)), beyond_doubt)
    return F.exists(others, lambda key: F.array_contains(_text_array(cases), F.lower(key)))


def _refuse_keys_in_two_cases(schema: T.StructType, texts: DataFrame, is_document: bool, name: str) -> None:
    """Such keys clash only as fields of one struct, so `id` may stand beside a nested `ID`."""
    examples = _one_of_each_structure(texts.where(_may_have_key_in_two_cases(F.col("value"), schema)))
    paths = _examined(examples, texts, is_document).paths
    is_case_sensitive = str(texts.sparkSession.conf.get("spark.sql.caseSensitive")).lower() == "true"
    if not is_case_sensitive and (keys := keys_in_two_cases(schema, paths)):
        raise SourceError(
            f"{name} has both the keys {keys[0]!r} and {keys[1]!r}; mend one, or start Spark with"
            " --conf spark.sql.caseSensitive=true to profile them apart."
        )


def _one_of_each_structure(texts: DataFrame) -> DataFrame:
    """Lines with the same keys, brackets and empty texts have the same fields."""
    structure = F.xxhash64(F.regexp_extract_all("value", F.lit(_STRUCTURE), 0))
    return texts.withColumn("structure", structure).dropDuplicates(["structure"])


def _may_lose_digits(text: Column, schema: T.StructType) -> Column:
    """Whether a number that Spark would read as a double prints differently as one."""
    doubles = {field.name for field in all_fields(schema) if innermost(field.dataType) == T.DoubleType()}
    if not doubles:
        return F.lit(False)
    other_keys = _text_array({field.name for field in all_fields(schema)} - doubles)

    def digits(number: Column) -> Column:
        return F.btrim(F.regexp_replace(number, r"[eE].*|\.", ""), F.lit("0"))

    def is_changed(number: Column) -> Column:
        printed = number.cast("double").cast("string")
        return (number != printed) & (digits(number) != digits(printed))  # The first test is cheaper.

    def has_changed_number(field: Column) -> Column:
        numbers = F.regexp_extract_all(F.substring_index(field, '"', -1), F.lit(_LONG_NUMBER), 0)
        key = F.substring_index(F.substring_index(field, '"', 2), '"', -1)
        return ~F.array_contains(other_keys, key) & F.exists(numbers, is_changed)

    return F.exists(F.regexp_extract_all(text, F.lit(_FIELD_WITH_LONG_NUMBER), 0), has_changed_number)


def _with_exact_numbers(schema: T.StructType, texts: DataFrame, is_document: bool, name: str) -> T.StructType:
    """Each double that would change a number becomes a decimal, or text where no decimal holds all its numbers."""
    doubtful = _examined(texts.where(_may_lose_digits(F.col("value"), schema)), texts, is_document).numbers
    lossy = [path for path, digits in doubtful.items() if digits.is_lossy and type_at(schema, path) == T.DoubleType()]
    numbers = _examined(texts, texts, is_document).numbers if lossy else {}
    for path in lossy:
        exact = _exact_type(numbers[path], texts.sparkSession, f"The field {'.'.join(filter(None, path))!r} of {name}")
        schema = with_field(schema, path, exact)
    return schema


def _exact_type(digits: Digits, spark: SparkSession, field: str) -> T.DataType:
    if digits.fits_decimal:
        return T.DecimalType(digits.whole + digits.scale, digits.scale)
    if digits.scale and spark.version.startswith("3."):  # It makes a double of a fraction even on the way to text.
        raise SourceError(
            f"{field} has numbers that neither a double nor a decimal holds; put them in quotes, use Spark 4, or pass"
            " spark.read.json(...) as the source if doubles will do."
        )
    return T.StringType()


def _may_lose_empty_value(text: Column, schema: T.StructType) -> Column:
    """Whether there is a `{}`, a field without a name, or a "" where Spark may expect something other than text."""
    not_text = _text_array({field.name for field in all_fields(schema) if field.dataType != T.StringType()})
    is_misplaced = F.arrays_overlap(F.regexp_extract_all(text, F.lit(_KEY + r'\s*""')), not_text)
    return (text.contains('""') & (is_misplaced | text.rlike(_EMPTY_WITHOUT_PLAIN_KEY))) | text.rlike(_EMPTY_OBJECT)


def _with_empty_values(schema: T.StructType, texts: DataFrame, is_document: bool) -> T.StructType:
    """Fields that Spark dropped, and those that hold "" among other values, become text."""
    examples = _one_of_each_structure(texts.where(_may_lose_empty_value(F.col("value"), schema)))
    findings = _examined(examples, texts, is_document)
    for path in findings.hollow:
        schema = with_field(schema, path)
    for path in findings.empty_texts:
        schema = with_field(schema, path, T.StringType())
    return schema


def _examined(chosen: DataFrame, texts: DataFrame, is_document: bool) -> Findings:
    parts = chosen.select(F.col("value").cast("binary")).mapInArrow(_examine, "findings binary").collect()
    findings = reduce(Findings.merge, (pickle.loads(part[0]) for part in parts), examine([]))
    if findings.has_faults:
        _refuse_bad_line(texts, is_document)
    return findings


def _examine(batches: Iterable[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
    findings = examine(text for batch in batches for text in batch[0].to_pylist())
    yield pa.RecordBatch.from_pydict({"findings": [pickle.dumps(findings)]})


def _refuse_bad_line(texts: DataFrame, is_document: bool) -> None:
    """Raise an error with the number of the first bad line, if there is one. Spark's reader does not count lines."""
    found = _first_fault(texts)
    if not found:
        return
    line = found["line"]
    if not is_document:
        # The parts of a single file are read in order, so there the ids rise with the lines.
        lines = _read_text(texts.sparkSession, [escape_glob(unquote(found["file"]))], False)
        found = _first_fault(lines) or found
        line = lines.select(F.monotonically_increasing_id().alias("id")).where(F.col("id") <= found["id"]).count()
    file = unquote(found["file"]).removeprefix("file:").replace("///", "/", 1)
    if found["reason"].startswith("the file is in"):
        raise SourceError(f"{file} cannot be read as JSON, since {found['reason']}; save it as UTF-8.")
    raise SourceError(
        f"{file} is not one JSON object per line, nor one array of objects (line {line}: {found['reason']}); mend it."
    )


def _first_fault(texts: DataFrame) -> T.Row | None:
    numbered = texts.select(F.col("value").cast("binary"), "file", F.monotonically_increasing_id().alias("id"))
    faults = numbered.mapInArrow(_find_fault, "file string, id long, line long, reason string")
    return faults.orderBy("file", "id").first()


def _find_fault(batches: Iterable[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
    for batch in batches:
        for row in batch.to_pylist():
            if fault := find_fault(row["value"]):
                yield pa.RecordBatch.from_pylist([{"file": row["file"], "id": row["id"], **fault._asdict()}])
                return
