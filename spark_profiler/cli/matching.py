"""The options and outputs that `spark-profiler lookup` and `group` share."""

from collections.abc import Mapping
from typing import TYPE_CHECKING, Annotated, Any

from spark_profiler.api.viewing import review
from spark_profiler.cli.invocation import Invocation
from spark_profiler.cli.options import OUT, Text, Texts, option, pairs, renamed, words
from spark_profiler.cli.outputs import Outputs
from spark_profiler.engine.run import Run
from spark_profiler.formats.typed.reader import read_value
from spark_profiler.model.errors import RequestError
from spark_profiler.model.matches import Match
from spark_profiler.results.review import Review

if TYPE_CHECKING:
    from pyspark.sql import DataFrame

MATCH = "What to match"
Exact = Annotated[Texts, option(MATCH, "A column that must be equal; repeatable.", metavar="NAME")]
Kinds = Annotated[
    Texts, option(MATCH, "A column's kind of value, if not the inferred; repeatable.", metavar="NAME=phone")
]
Least = Annotated[Texts, option(MATCH, "A column's own least similarity; repeatable.", metavar="NAME=0.8")]
Numerals = Annotated[
    Texts, option(MATCH, "Numbers that must be equal: leading, trailing or both; repeatable.", metavar="NAME=leading")
]
Ignore = Annotated[Texts, option(MATCH, "A column's comparison options; repeatable.", metavar="NAME=case,accents")]
Alias = Annotated[Texts, option(MATCH, "The name of a column's similarity; repeatable.", metavar="NAME=OUTPUT")]
ReviewPage = Annotated[Text, option(OUT, "Write the scores, with examples, for a browser.", metavar="FILE")]


def review_file(html: Text) -> dict[str, Text]:
    if html:
        Review.format_for(html)
    return {"html": html}


def write_review(invocation: Invocation, run: Run, outputs: Outputs, matches: "DataFrame") -> None:
    if "html" in outputs:
        run.step("Picking examples")
        outputs.write_text("html", review(matches, scratch=invocation.scratch).to_html())


def parse_matches(on: Texts, exact: Texts, settings: Mapping[str, Texts], is_mapped: bool = False) -> list[Match]:
    """`settings` has the NAME=VALUE texts for each setting of a `Match`."""
    columns: dict[str, dict[str, Any]] = {}
    for is_exact, texts in ((False, on), (True, exact)):
        for text in texts or ():
            name, theirs = renamed(text) if is_mapped else (text, None)
            if name in columns:
                raise RequestError(f"{name!r} is matched twice; name it once, with --on or with --exact.")
            columns[name] = {"reference": theirs, "exact": is_exact}
    for setting, texts in settings.items():
        flag = f"--{setting.replace('_', '-')}"
        for name, value in pairs(setting, texts):
            if name not in columns:
                raise RequestError(f"{flag} names {name!r}, which no --on does; add that.")
            if setting in ("min_similarity", "weight"):
                columns[name][setting] = read_value(value, float, flag)
            else:
                columns[name][setting] = {"ignore": words(value), "numerals": value.lower()}.get(setting, value)
    return [Match(name, **own) for name, own in columns.items()]
