"""Its caller is moving to `json.reading`."""

__all__ = ["configure"]


def configure(*arguments):  # type: ignore[no-untyped-def]
    from spark_profiler.sources.json import reading

    return reading.configure(*arguments)
