"""Linear classifiers of the claims, on states or on words alone, and BLEU-1."""

import collections
import dataclasses
import math
import re
from collections.abc import Sequence
from typing import Self

import jax
import numpy as np
from jaxtyping import Float, Int
from scipy.special import log_expit, logit

from audit_jax.coupling.corpus import Labels
from audit_jax.scorers.design import Design
from audit_jax.scorers.losses import Targets
from audit_jax.scorers.solver import solve
from audit_jax.settings.interface import words_of

L2_GRID = (1e-3, 1e-1, 3.0)
MOST_NGRAMS = 1024

Features = Float[np.ndarray, "rows width"]
_ValFeatures = Float[np.ndarray, "val_rows width"]
_ValLabels = Int[np.ndarray, "val_rows claims"]


@dataclasses.dataclass(frozen=True)
class Classifier:
    """One logistic regression for each value of each claim, against the claim's other values."""

    weights: Float[np.ndarray, "columns width"]
    biases: Float[np.ndarray, " columns"]
    columns: Int[np.ndarray, "columns claim_and_value"]  # There is one for each value that occurs in training.

    @classmethod
    def fit(cls, train: tuple[Features, Labels], val: tuple[_ValFeatures, _ValLabels], even: bool = False) -> Self:
        """Takes the L2 strength with the least loss on `val`. With `even`, a value gains nothing by being common."""
        columns = np.array([(claim, value) for claim, seen in enumerate(train[1].T) for value in np.unique(seen)])
        is_value, val_is_value = (labels[:, columns[:, 0]] == columns[:, 1] for _, labels in (train, val))
        design, grid = Design(train[0], np.ones(len(is_value), bool)), len(L2_GRID)
        targets, shares = np.zeros((2, grid * len(columns), design.size), np.float32)
        targets[:, : design.count], shares[:, : design.count] = np.tile(is_value.T, (grid, 1)), 1 / design.count
        problem = Targets(*jax.device_put((targets, shares, targets[:, :0])))
        l2 = np.repeat(np.array(L2_GRID, np.float32), len(columns))
        weights, biases = solve(design, problem, np.zeros((0, 2), np.int32), l2)
        margins = (val[0] @ weights.T + biases) * np.tile(2 * val_is_value - 1, grid)
        best = log_expit(margins).sum(axis=0).reshape(grid, -1).sum(axis=1).argmax()
        chosen = slice(best * len(columns), (best + 1) * len(columns))
        prior = logit(is_value.mean(axis=0).clip(max=1 - 1e-9)) if even else 0
        return cls(weights[chosen], biases[chosen] - prior, columns)

    def __call__(self, features: Features) -> Labels:
        logits, (claim, value) = features @ self.weights.T + self.biases, self.columns.T
        return np.stack([value[claim == c][logits[:, claim == c].argmax(axis=1)] for c in np.unique(claim)], axis=1)


@dataclasses.dataclass(frozen=True)
class Reader:
    """Reads the claims from runs of up to three words in a clause. It sees no input and no state."""

    ngrams: dict[tuple[str, ...], int]
    classifier: Classifier

    @classmethod
    def fit(
        cls, train: tuple[Sequence[str], Labels], val: tuple[Sequence[str], _ValLabels], even: bool = False
    ) -> Self:
        counts = collections.Counter(ngram for text in train[0] for ngram in _ngrams(text))
        ngrams = {ngram: index for index, (ngram, _) in enumerate(counts.most_common(MOST_NGRAMS))}
        splits = ((_present(ngrams, texts), labels) for texts, labels in (train, val))
        return cls(ngrams, Classifier.fit(*splits, even=even))

    def __call__(self, prose: Sequence[str]) -> Labels:
        """Reads the labels. They are -1 for prose with no word that the reader knows."""
        features = _present(self.ngrams, prose)
        return np.where(features.any(axis=1, keepdims=True), self.classifier(features), -1)


def bleu1(prose: str, reference: str) -> float:
    """Returns the share of words found in the reference, each at most as often as there, times the brevity penalty."""
    words, wanted = words_of(prose), words_of(reference)
    shared = (collections.Counter(words) & collections.Counter(wanted)).total()
    return shared / len(words) * math.exp(min(1 - len(wanted) / len(words), 0)) if words else 0.0


def _ngrams(text: str) -> list[tuple[str, ...]]:
    clauses = map(words_of, re.split(r"[.,;:!?](?!\d)|\n", text))
    return [tuple(words[at : at + n]) for words in clauses for n in (1, 2, 3) for at in range(len(words) - n + 1)]


# scikit-learn's CountVectorizer would do this, but it is slow to import, and breaks ties among n-grams another way.
def _present(ngrams: dict[tuple[str, ...], int], prose: Sequence[str]) -> Features:
    features = np.zeros((len(prose), max(len(ngrams), 1)), np.float32)
    for row, text in zip(features, prose, strict=True):
        row[[ngrams[ngram] for ngram in _ngrams(text) if ngram in ngrams]] = 1
    return features
