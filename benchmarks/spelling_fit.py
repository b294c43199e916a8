"""Fits the weights in `fuzzy/spelling/odds.py`, and prints them.

    python benchmarks/spelling_fit.py dictionary.txt spelling_en.txt

The first file is the codespell package's, with programmers' typos. The second is the nlpaug package's, with the
misspellings of learners of English. The pairs that `cleansing_accuracy.py` scores are left out.
"""

import sys
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
from common import SHARED
from scipy.optimize import minimize

from spark_profiler.fuzzy.spelling.forms import Forms, simplify
from spark_profiler.fuzzy.spelling.odds import pair_features
from spark_profiler.fuzzy.spelling.speller import CandidateSearch

WORDS, NEW_SHARE, SHRINKAGE = 3000, 0.5, 1e-4


def typos(path):
    lines = (line.split("->") for line in Path(path).read_text().splitlines())
    return [(typed, right) for typed, right in lines]


def learners(path):
    lines = (line.lower().split() for line in Path(path).read_text().splitlines())
    return sorted({(typed, right) for right, *wrongs in lines for typed in wrongs})


def cases(pairs, random):
    """Against random domains: misspellings of their words, and other words, which misspell none of them."""
    pairs = [pair for pair in pairs if all(word.isascii() and word.isalpha() and word.islower() for word in pair)]
    words = sorted({right for _, right in pairs})
    scored = set(pq.read_table(SHARED / "cleansing/misspellings/pairs.parquet")["typed"].to_pylist())
    pairs = [(typed, right) for typed, right in sorted(set(pairs)) if typed != right and typed not in scored]
    for _ in range(4):
        domain = {word: number for number, word in enumerate(random.choice(words, WORDS, replace=False))}
        tried = [(typed, domain[right]) for typed, right in pairs if right in domain and typed not in domain]
        others = random.permutation([word for word in words if word not in domain])[: int(NEW_SHARE * len(tried))]
        texts, answers = zip(*tried, *((word, -1) for word in others), strict=True)
        typed, known = (Forms(simplify(pa.array(list(map(str, values))))) for values in (texts, domain))
        ones, found, _ = CandidateSearch(known).candidates(typed)
        yield ones, found == np.array(answers)[ones], pair_features(typed, known, ones, found)


def main(typo_file, learner_file):
    random = np.random.default_rng(0)
    parts = [*cases(typos(typo_file), random), *cases(learners(learner_file), random)]
    owners = np.unique(np.concatenate([p[0] + (n << 32) for n, p in enumerate(parts)]), return_inverse=True)[1]
    is_right = np.concatenate([part[1] for part in parts])
    table = np.concatenate([np.column_stack(list(part[2].values())) for part in parts]).astype(float)

    def loss(weights):
        scores = table @ weights
        totals = 1 + np.bincount(owners, np.exp(scores))
        slope = (np.exp(scores) / totals[owners] - is_right) @ table / len(totals)
        value = (np.log(totals).sum() - scores[is_right].sum()) / len(totals)
        return value + SHRINKAGE * weights @ weights / 2, slope + SHRINKAGE * weights

    fitted = minimize(loss, np.zeros(table.shape[1]), jac=True, method="L-BFGS-B")
    print({name: round(float(weight), 2) for name, weight in zip(parts[0][2], fitted.x, strict=True) if weight})


if __name__ == "__main__":
    main(*sys.argv[1:])
