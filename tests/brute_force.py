"""Keys, dependencies and inclusions by their definitions, in plain Python; and the real ones without Spark."""

import random
from collections import Counter, defaultdict
from fractions import Fraction
from itertools import combinations

import numpy as np
import pyarrow as pa

from spark_profiler.discovery.chunks import Chunk
from spark_profiler.discovery.domains import Domain
from spark_profiler.discovery.partitions import KEY
from spark_profiler.discovery.shuffle_blocks import pack, unpack
from spark_profiler.discovery.tables import Table, exchange_here


def groups_of(rows, determinant, dependent):
    groups = defaultdict(Counter)
    for number, row in enumerate(rows):
        groups[tuple(row[column] for column in determinant)][number if dependent == KEY else row[dependent]] += 1
    return groups


def errors_of(rows, determinant, dependent):
    return len(rows) - sum(max(counts.values()) for counts in groups_of(rows, determinant, dependent).values())


def minimal(rows, dependents, most, strength):
    """{(determinant, dependent): errors}"""
    found = {}
    for dependent in dependents:
        others, passed = [column for column in range(len(rows[0])) if column != dependent], []
        for size in range(dependent == KEY, most + 1):
            for determinant in combinations(others, size):
                errors = errors_of(rows, determinant, dependent)
                reaches = Fraction(len(rows) - errors, len(rows)) >= Fraction(str(strength))
                if reaches and not any(set(smaller) < set(determinant) for smaller in passed):
                    passed.append(determinant)
                    found[determinant, dependent] = errors
    return found


def by_value(values):
    return [(value is None, value) for value in values]


def random_rows(seed, most_rows=80):
    """Integers and bytes, with NULLs, skew, constants, and columns that nearly follow from others."""
    dice = random.Random(seed)
    count, columns = dice.randint(1, most_rows), []
    for _ in range(dice.randint(2, 6)):
        size, skew, nulls = dice.choice([1, 2, 3, 6, 20, 500]), dice.choice([0, 0, 0.5]), dice.choice([0, 0, 0.2])
        numbers = [0 if dice.random() < skew else dice.randrange(size) for _ in range(count)]
        if columns and dice.random() < 0.4:
            codes, sources = {}, zip(*dice.sample(columns, min(len(columns), dice.randint(1, 2))), strict=True)
            derived = [codes.setdefault(values, len(codes)) % size for values in sources]
            numbers = [noise if dice.random() < 0.03 else n for n, noise in zip(derived, numbers, strict=True)]
        spell = dice.choice(
            [int, lambda n: (n * 2**55 + n) % 2**64 - 2**63, lambda n: b"a" * (n % 3) + b"%d" % n * (n > 0)]
        )
        columns.append([None if dice.random() < nulls else spell(number) for number in numbers])
    return list(zip(*columns, strict=True))


def chunk_of(rows):
    def array(values):
        return pa.array(values, pa.large_binary() if any(isinstance(v, bytes) for v in values) else pa.int64())

    return Chunk.of(array(values) for values in zip(*rows, strict=True))


def spread(chunks, seed, sample_rows=None, bucket_rows=None):
    """Tables in random pieces that were packed, with random samples; and an exchange that notes its shuffles."""
    dice, tables, pieces = np.random.default_rng(seed), [], {}
    for chunk in chunks:
        order = dice.permutation(chunk.rows)
        drawn = dice.choice([0, 1, 5, 20, chunk.rows]) if sample_rows is None else sample_rows
        domains = [Domain.of(values) for values in chunk.arrays.values()]
        table = Table(chunk.rows, chunk.take(order[:drawn]), domains, bucket_rows or int(dice.choice([3, 10, 1000])))
        blocks = pack(0, list(chunk.arrays.values()), dice.integers(0, 4, chunk.rows))
        pieces[table] = [Chunk.of(unpack(blocks.slice(start, 2))) for start in range(0, len(blocks), 2)]
        tables.append(table)

    def exchange(some, shuffles):
        exchange.shuffles += (shuffles := list(shuffles))
        return exchange_here([pieces[table] for table in some], shuffles)

    exchange.shuffles = []
    return tables, exchange
