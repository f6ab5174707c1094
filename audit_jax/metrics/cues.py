"""The features of a step that the simple controls see. Steps that look alike get equal rows, so their scores tie."""

import math
import re
from collections.abc import Callable, Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute
from jaxtyping import Float, Int
from scipy.sparse import csr_matrix, hstack, vstack

from audit_jax.data.pool import Pool, codes

StepIndices = Int[np.ndarray, " steps"]
Features = Callable[[Pool, StepIndices], csr_matrix]
"""Gives one row for each of the given steps of the pool."""

TOKEN = re.compile(r"\d+(?:[.,]\d+)*|\w+|[^\w\s]")  # a number, a word or a symbol
_WHOLE_PART = re.compile(r"(?<![\w.])[0-9]+")
_BUCKETS = 2**18
_BINS = 8
_TEXTS_AT_ONCE = 50_000
_PUNCTUATION = ".,;:!?()[]{}\"'$"


def words(pool: Pool, steps: StepIndices) -> csr_matrix:
    texts = pool.texts
    distinct = list(dict.fromkeys(texts))
    if pool.edited.any():  # twins can differ within a word such as 48/2=24
        distinct = [" ".join(TOKEN.findall(text)) for text in distinct]
    return _ngrams(distinct)[codes(texts)[steps]]


def positions(pool: Pool, steps: StepIndices) -> csr_matrix:
    return _one_hot(pool.position[steps, None])


def slots(pool: Pool, steps: StepIndices) -> csr_matrix:
    return _one_hot(pool.slot[steps, None])


def lengths(pool: Pool, steps: StepIndices) -> csr_matrix:
    characters = np.array([len(text) for text in pool.texts])
    of_traces = np.diff(pool.offsets), np.add.reduceat(characters, pool.offsets[:-1])
    columns = [characters[steps], pool.is_last[steps], *(size[pool.trace[steps]] for size in of_traces)]
    return binned(np.log1p(np.stack(columns, axis=1)))


def number_sizes(pool: Pool, steps: StepIndices) -> csr_matrix:
    texts = pool.texts
    return binned(np.array([sizes_of(texts[step]) for step in steps.tolist()]))


def sizes_of(text: str) -> list[float]:
    """The logarithms of a text's first number, and of its last three."""
    sizes = [math.log1p(float(number[:300])) for number in _WHOLE_PART.findall(text.replace(",", ""))] or [0.0]
    return [sizes[0], *[0.0, 0.0, *sizes][-3:]]


def binned(values: Float[np.ndarray, "rows columns"]) -> csr_matrix:
    """Gives each column standardised, and again as one of a few ranges, so that a linear fit can follow a curve."""
    edges = np.quantile(values, np.linspace(0, 1, _BINS + 1)[1:-1], axis=0).T
    # A value that is itself an edge, as common ones are, has a range to itself.
    ranges = [at.searchsorted(x, "left") + at.searchsorted(x, "right") for at, x in zip(edges, values.T, strict=True)]
    standard = (values - values.mean(axis=0)) / np.maximum(values.std(axis=0), 1e-6)
    return csr_matrix(hstack([csr_matrix(standard), _one_hot(np.stack(ranges, 1))]))


def _one_hot(values: Int[np.ndarray, "rows columns"]) -> csr_matrix:
    (rows, columns), size = values.shape, int(values.max()) + 1
    data = np.ones(values.size), (values + size * np.arange(columns)).ravel(), columns * np.arange(rows + 1)
    return csr_matrix(data, shape=(rows, size * columns))


def _ngrams(texts: Sequence[str]) -> csr_matrix:
    """Counts each text's words and pairs of neighbouring words, hashed into a fixed number of columns.

    scikit-learn's HashingVectorizer does this too, but loops over every word in Python, where Arrow splits texts in
    bulk. Importing scikit-learn would also add about half to the time that an audit takes to start.
    """
    vocabulary: dict[str, int] = {}
    parts = []
    for start in range(0, len(texts), _TEXTS_AT_ONCE):
        words, offsets = _words(texts[start : start + _TEXTS_AT_ONCE], vocabulary)
        before = np.roll(words, 1)
        before[offsets[:-1]] = -1
        columns = np.stack([words, (before + 2) * 1_000_003 + words * 7919], axis=1).ravel() % _BUCKETS
        data = (np.ones(len(columns), np.float32), columns.astype(np.int32), 2 * offsets)
        parts.append(csr_matrix(data, shape=(len(offsets) - 1, _BUCKETS)))
    return csr_matrix(vstack(parts))


def _words(texts: Sequence[str], vocabulary: dict[str, int]) -> tuple[Int[np.ndarray, " words"], np.ndarray]:
    """Numbers the texts' words, without case or outer punctuation. Also returns where each text's words start."""
    split = pyarrow.compute.call_function("ascii_split_whitespace", [pa.array(texts, pa.large_string())])
    encoded = split.flatten().dictionary_encode()
    bare = (word.strip(_PUNCTUATION).lower() for word in encoded.dictionary.to_pylist())
    numbers = np.array([vocabulary.setdefault(word, len(vocabulary)) for word in bare])
    return numbers[encoded.indices.to_numpy()], split.offsets.to_numpy()
