"""Knowledge base files: reading one, and writing it again with a reviewer's decisions."""

import tempfile
from pathlib import Path

from spark_profiler.cleansing.reviews import Decision, apply_decisions
from spark_profiler.formats.knowledge import read_knowledge, write_knowledge
from spark_profiler.results.knowledge import KnowledgeBase

SAMPLE = Path(__file__).parents[1] / "tests/formats/knowledge-v1.yaml"


def parse(data: bytes) -> None:
    with tempfile.NamedTemporaryFile(suffix=".yaml") as file:
        file.write(data)
        file.flush()
        kb = KnowledgeBase.load(file.name)
    assert read_knowledge(write_knowledge(kb.knowledge).encode(), "copy") == kb.knowledge
    reviews = [Decision(domain.name, "7", "8", "reject") for domain in kb.domains]
    reviews += [Decision(domain.name, "9", None, "invalid") for domain in kb.domains]
    kb.knowledge = apply_decisions(kb.knowledge, reviews)
    kb.to_yaml()


def seeds() -> list[bytes]:
    return [
        SAMPLE.read_bytes(),
        b"domains:\n  A: [x, y]\n  B:\n    type: decimal\n    values: [1.5, 1e3]\n    output_format: '#,##0.00'\n",
        b"domains:\n  A: &a\n    misspelt:\n      - a: b\n    rejected: {c: [b]}\n  B:\n    <<: *a\n",
        b"domains: {A: {type: date, locale: de, input_format: [dd.MM.yyyy], rules: [{not: {length: 3}}]}}\n",
    ]
