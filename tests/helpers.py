"""The profiler's algorithms driven without Spark, and checks that several tests share."""

import re
from collections import Counter
from functools import partial, reduce
from importlib.resources import files
from pathlib import Path

import numpy as np
import pyarrow as pa
from lxml import etree
from pyspark.sql.pandas.types import from_arrow_type
from pyspark.sql.types import StructField, StructType

from spark_profiler.engine.columns import Columns
from spark_profiler.profiling.analyzers.registry import DEFAULT_REQUESTS, with_ids
from spark_profiler.profiling.plan import ColumnPlan
from spark_profiler.profiling.provisional import finalise, provisional_result
from spark_profiler.profiling.state import ColumnState
from spark_profiler.profiling.verification import COUNTS, AnswerCounter, cut_lists, read_answers, saw_same_values

XSD = etree.XMLSchema(etree.fromstring(files("spark_profiler.formats.ssis").joinpath("data-profile.xsd").read_bytes()))
LABEL = COUNTS.names[:3]
ROOT = Path(__file__).parents[1]


def assert_valid(xml):
    XSD.assertValid(etree.fromstring(xml.encode() if isinstance(xml, str) else xml))


def plan_for(values, *requests, exact=False, name="x", masked=False):
    data_type = from_arrow_type(values.type, prefer_timestamp_ntz=True)
    (column,) = Columns(StructType([StructField(name, data_type)])).all
    return ColumnPlan(column, with_ids(requests or DEFAULT_REQUESTS), exact, masked)


def split(values, tasks, seed):
    """Shuffled, and cut at random into tasks of up to three batches."""
    random = np.random.default_rng(seed)
    values = values.take(random.permutation(len(values))) if len(values) else values
    cuts = [0, *sorted(random.integers(0, len(values) + 1, 3 * tasks - 1)), len(values)]
    batches = [values[cuts[i] : cuts[i + 1]] for i in range(3 * tasks)]
    return [batches[i::tasks] for i in range(tasks)]


def state_of(parts, plan):
    states = [reduce(partial(ColumnState.update, plan=plan), batches, ColumnState()) for batches in parts]
    stored = [ColumnState.from_bytes(state.to_bytes()) for state in states]
    return reduce(partial(ColumnState.merge, plan=plan), stored)


def profile_values(values, *requests, tasks=1, seed=0, **options):
    """One column's profile, with Arrow doing the sums and sorts that Spark does in a real run."""
    values = values if isinstance(values, pa.Array) else pa.array(values)
    plan = plan_for(values, *requests, **options)
    parts = [[values]] if tasks == 1 else split(values, tasks, seed)
    profile, questions = provisional_result(state_of(parts, plan), plan, is_final=True)
    if questions is None:
        return profile
    counts = []
    for batches in parts:
        counter = AnswerCounter(0, plan, questions)
        counts += [rows for batch in batches for rows in counter.count(batch)]
    summed = pa.Table.from_batches(counts).group_by([*LABEL, "key"]).aggregate([("count", "sum")])
    summed = summed.select([*LABEL, "key", "count_sum"]).rename_columns(COUNTS.names)
    partitions = [summed.take(np.arange(start, len(summed), 2)) for start in (0, 1)]
    cut = [batch for rows in partitions for batch in cut_lists(_sorted(rows, LABEL), {0: questions})]
    by_label = _sorted(pa.Table.from_batches(cut), [*LABEL, "key"])
    answers = {label[1:]: answer for label, answer in read_answers(by_label, {0: questions})}
    assert saw_same_values(questions, answers)
    return finalise(profile, plan, questions, answers)


def _sorted(table, names):
    return table.sort_by([(name, "ascending") for name in names]).to_batches(3000)


def listed(column):
    return Counter({item.value: item.count for item in column.value_distribution.values})


def regexes(column):
    return [pattern.regex for pattern in column.pattern.patterns]


def lengths(column):
    return {item.length: item.count for item in column.length_distribution.lengths}


def stand_ins(column):
    return {item.value: item.count for item in column.nulls.stand_ins}


def count_jobs(spark, work):
    group = f"counted-{id(work)}-{np.random.default_rng().integers(2**62)}"
    spark.sparkContext.setJobGroup(group, "")
    try:
        result = work()
    finally:
        spark.sparkContext.setLocalProperty("spark.jobGroup.id", None)
    return len(spark.sparkContext.statusTracker().getJobIdsForGroup(group)), result


def code_blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", page.read_text(), re.DOTALL | re.MULTILINE)
