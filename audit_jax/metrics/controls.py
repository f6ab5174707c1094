"""Scorers that see only a step's words, its position or its slot. They show what a metric gives away for free."""

from collections.abc import Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute
import scipy.sparse
import scipy.sparse.linalg
from jaxtyping import Bool, Float, Int
from scipy.special import expit, logit

from audit_jax.pool import UNKNOWN, Pool, codes

FITTED = ("text_only", "position_only", "slot_only")
_BUCKETS = 2**18
_RIDGE = 10.0
_MOST_STEPS = 50_000  # to train on; a random sample of any more
_TEXTS_AT_ONCE = 50_000
_PUNCTUATION = ".,;:!?()[]{}\"'$"

Steps = Bool[np.ndarray, " steps"]


def control(pool: Pool, name: str, rounds: Sequence[tuple[Steps, Steps]]) -> Float[np.ndarray, " steps"] | None:
    """In each round, fits on the first set of steps and scores the second. None if a round lacks either label.

    The fit is ridge regression on the labels, read as one Newton step of logistic regression from the base rate.
    Steps with equal features share a row, so they tie exactly.
    """
    if name == "text_only":
        texts = pool.texts
        row, features = codes(texts), _ngrams(list(dict.fromkeys(texts)))
    else:
        row = pool.position if name == "position_only" else pool.slot
        features = scipy.sparse.csr_matrix(scipy.sparse.identity(row.max() + 1))
    known = pool.label != UNKNOWN
    if any(len(np.unique(pool.label[train & known])) < 2 for train, _ in rounds):
        return None
    # One base rate for all rounds: a fold's own would be lowest just where its held-out steps are most often valid.
    rate = pool.label[np.any([train for train, _ in rounds], axis=0) & known].mean()
    scores = np.full(len(row), rate)
    for train, apply in rounds:
        steps = np.random.default_rng(0).permutation(np.flatnonzero(train & known))[:_MOST_STEPS]
        labels = pool.label[steps]
        weights = scipy.sparse.linalg.lsqr(features[row[steps]], labels - labels.mean(), _RIDGE**0.5, iter_lim=40)[0]
        shift = (features @ weights)[row[apply]] / (rate * (1 - rate))
        scores[apply] = expit(logit(rate) + 10 * np.arcsinh(shift / 10))  # arcsinh keeps extremes from rounding to 1
    return scores


def _ngrams(texts: Sequence[str]) -> scipy.sparse.csr_matrix:
    """Counts of each text's words and pairs of neighbouring words, hashed into a fixed number of columns."""
    vocabulary: dict[str, int] = {}
    parts = []
    for start in range(0, len(texts), _TEXTS_AT_ONCE):
        words, offsets = _words(texts[start : start + _TEXTS_AT_ONCE], vocabulary)
        before = np.roll(words, 1)
        before[offsets[:-1]] = -1
        columns = np.stack([words, (before + 2) * 1_000_003 + words * 7919], axis=1).ravel() % _BUCKETS
        data = (np.ones(len(columns), np.float32), columns.astype(np.int32), 2 * offsets)
        parts.append(scipy.sparse.csr_matrix(data, shape=(len(offsets) - 1, _BUCKETS)))
    return scipy.sparse.csr_matrix(scipy.sparse.vstack(parts))


def _words(texts: Sequence[str], vocabulary: dict[str, int]) -> tuple[Int[np.ndarray, " words"], np.ndarray]:
    """The texts' words as numbers, without case or outer punctuation, and where each text's words start."""
    split = pyarrow.compute.call_function("ascii_split_whitespace", [pa.array(texts, pa.large_string())])
    encoded = split.flatten().dictionary_encode()
    bare = (word.strip(_PUNCTUATION).lower() for word in encoded.dictionary.to_pylist())
    numbers = np.array([vocabulary.setdefault(word, len(vocabulary)) for word in bare])
    return numbers[encoded.indices.to_numpy()], split.offsets.to_numpy()
