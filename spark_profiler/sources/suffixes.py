from pathlib import PurePosixPath


def format_by_name(file: str) -> str | None:
    suffixes = {suffix.lower() for suffix in PurePosixPath(file).suffixes}
    if suffixes & {".json", ".jsonl", ".ndjson"}:
        return "json"
    return "csv" if suffixes & {".csv", ".tsv", ".tab", ".psv", ".txt"} else None
