"""Fits the controls that learn from features, each by ridge regression."""

from collections.abc import Callable, Sequence

import numpy as np
from jaxtyping import Bool, Float, Int
from scipy.sparse import csr_matrix
from scipy.sparse.linalg import lsqr
from scipy.special import expit, logit

from audit_jax.data.pool import UNKNOWN, Pool
from audit_jax.metrics.contrasts import Contrast
from audit_jax.metrics.controls import Control
from audit_jax.metrics.cues import Features
from audit_jax.metrics.definitions import Scores

_RIDGE = 10.0
_MOST_ROWS = 50_000  # With more rows than this to fit on, a random sample is taken.
_ROUNDING = 1e-9
_ENOUGH_GROUPS = 20  # With this many groups outside the test split, a contrast is fitted on those alone.

Mask = Bool[np.ndarray, " rows"]
Rounds = Sequence[tuple[Mask, Mask]]  # in each, the rows to fit on and the rows to score


def scores_of(control: Control, pool: Pool, fold: Int[np.ndarray, " steps"]) -> Scores | None:
    """A control's score for every step, or None if the data lack what it needs. `fold` is -1 outside the test split.

    The control is fitted on the training split if that has both labels, and is cross-fitted otherwise.
    """
    if control.features is None:
        scores = control.scores and control.scores(pool)
        return None if scores is None or np.isnan(scores[fold >= 0]).all() else scores

    def rounds(labels: np.ndarray) -> Rounds:
        if np.isin((0, 1), labels[train := pool.steps_in("train")]).all():
            return [(train, ~train)]
        return [(fold != index, fold == index) for index in np.unique(fold)]

    scores = on_steps(pool, control.features, rounds(pool.label))
    if scores is None and control.learns_outcomes:
        return _on_outcomes(pool, control.features, rounds(pool.outcome[pool.trace]))
    return scores


def on_steps(pool: Pool, features: Features, rounds: Rounds) -> Scores | None:
    """Fits on step labels, and scores the steps. Returns None if the steps to fit on lack either label."""
    return _probabilities(pool.label, rounds, lambda steps: features(pool, steps))


def _on_outcomes(pool: Pool, features: Features, rounds: Rounds) -> Scores | None:
    """Fits on whole traces, each the mean of its steps' features. Every step gets its trace's score."""

    def of_traces(traces: np.ndarray) -> csr_matrix:
        steps, lengths = np.flatnonzero(np.isin(pool.trace, traces)), np.diff(pool.offsets)[traces]
        mean = np.repeat(1 / lengths, lengths), np.arange(len(steps)), np.cumsum([0, *lengths])
        return csr_matrix(mean) @ features(pool, steps)

    by_trace = [(train[pool.offsets[:-1]], apply[pool.offsets[:-1]]) for train, apply in rounds]
    scores = _probabilities(pool.outcome, by_trace, of_traces)
    return None if scores is None else scores[pool.trace]


def on_contrast(
    contrast: Contrast, rows: csr_matrix, group: Int[np.ndarray, " items"], fold: Int[np.ndarray, " items"]
) -> Float[np.ndarray, " test_items"]:
    """Learns to tell the contrast's sides apart within each stratum, and scores the test items.

    A score below 0.5 leans to faulty. `fold` is -1 outside the test split. With too few groups there, the test items
    are cross-fitted as well.
    """
    sums, counts = np.bincount(contrast.stratum, contrast.is_right), np.bincount(contrast.stratum)
    targets = contrast.is_right - sums[contrast.stratum] / counts[contrast.stratum]
    if not (is_crossed := len(np.unique(group[fold < 0])) < _ENOUGH_GROUPS):
        fold = np.minimum(fold, 0)
    scores = np.full(len(fold), 0.5)
    for index in np.unique(fold[fold >= 0]):
        if (train := fold != index).any():
            scores[~train] += _ridge(rows[train], targets[train], rows[~train]).round(12)  # noise must not break ties
    scores, targets = scores[fold >= 0], targets[fold >= 0]
    return np.full(len(scores), 0.5) if is_crossed and _learned_nothing(scores, targets) else scores


def _probabilities(labels: np.ndarray, rounds: Rounds, rows_of: Callable[..., csr_matrix]) -> np.ndarray | None:
    """Gives each row a probability, by reading ridge regression as one Newton step of logistic regression."""
    known = labels != UNKNOWN
    trained = np.any([train for train, _ in rounds], axis=0) & known
    if len(np.unique(labels[trained])) < 2:
        return None
    # One base rate for all rounds: a rate per fold would be lowest just where its held-out steps are most often valid.
    rate = labels[trained].mean()
    samples = [np.random.default_rng(0).permutation(np.flatnonzero(train & known))[:_MOST_ROWS] for train, _ in rounds]
    used = np.unique(np.concatenate([*samples, *(np.flatnonzero(apply) for _, apply in rounds)]))
    rows, scores = rows_of(used), np.full(len(labels), rate)
    for sample, (_, apply) in zip(samples, rounds, strict=True):
        if not len(sample):
            continue
        targets = labels[sample] - labels[sample].mean()
        shift = _ridge(rows[used.searchsorted(sample)], targets, rows[apply[used]]) / (rate * (1 - rate))
        scores[apply] = expit(logit(rate) + 10 * np.arcsinh(shift / 10))  # arcsinh keeps extremes from rounding to 1
    return np.full(len(labels), rate) if len(rounds) > 1 and _learned_nothing(scores[known], labels[known]) else scores


def _learned_nothing(scores: Float[np.ndarray, " rows"], targets: np.ndarray) -> bool:
    """Whether cross-fitted scores fail to rise with their targets. The control then gives every row one score.

    Where a feature tells nothing overall, it leans one way in a fold just when it leans the other way in the rest. So
    each fold's fit is wrong about that fold, and with few groups the scores would be far below chance.
    """
    return not len(targets) or bool(scores @ (targets - targets.mean()) <= _ROUNDING)


def _ridge(rows: csr_matrix, targets: np.ndarray, others: csr_matrix) -> np.ndarray:
    """Fits on `rows`, and predicts for `others`. Most columns of hashed words are empty, and are left out."""
    columns, weights = np.flatnonzero(rows.getnnz(axis=0)), np.zeros(rows.get_shape()[1])
    weights[columns] = lsqr(rows[:, columns], targets, _RIDGE**0.5, iter_lim=40)[0]
    return others @ weights
