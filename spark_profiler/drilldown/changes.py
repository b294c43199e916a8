from spark_profiler.sources.reopening import have_files_changed as have_files_changed
from spark_profiler.sources.source import Source


def with_files_digest(source: Source) -> Source:
    return source.with_files_digest()
