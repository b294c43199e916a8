"""Its caller is moving to `json.reading`."""

from typing import Any


def configure(*arguments: Any) -> Any:
    from spark_profiler.sources.json import reading

    return reading.configure(*arguments)
