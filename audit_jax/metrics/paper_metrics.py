"""The paper's part of an audit: its metrics, for scorers and controls, on the traces that have no edit."""

import dataclasses
import functools

import numpy as np
from jaxtyping import Bool, Float

from audit_jax.data.pool import UNKNOWN, Pool
from audit_jax.metrics import control_fitting, kernels, localization
from audit_jax.metrics.controls import Control
from audit_jax.metrics.held_out import HeldOut
from audit_jax.metrics.localization import Localization
from audit_jax.metrics.measure import measure
from audit_jax.metrics.ratios import Key
from audit_jax.metrics.result_rows import Measured

Scores = Float[np.ndarray, " steps"]


class PaperMetrics:
    def __init__(self, sample: HeldOut) -> None:
        self.sample, self.pool = sample, sample.pool
        self.test = dataclasses.replace(self.pool.select(sample.is_test), group=sample.group[sample.is_test])

    def measure(self, scores: Scores, threshold: float | None) -> dict[Key, Measured]:
        """Without a threshold, each localization metric gets one chosen for it. Traces scored NaN are left out."""
        pool, test, is_test, thresholds = self.pool, self.test, self.sample.is_test, {}
        if (unscored := np.isnan(scores)).any():
            pool, test = _without_labels(pool, unscored), _without_labels(test, unscored[is_test[pool.trace]])
            scores = np.where(unscored, 0, scores)
        found = Localization.of(pool, scores)
        for metric in localization.METRICS:
            choose = functools.partial(found.choose, metric) if threshold is None else lambda _, t=threshold: t
            thresholds[metric] = self.sample.thresholds(choose)[is_test]
        with kernels.exact():
            return measure(test, scores[is_test[pool.trace]], thresholds, self.sample.bootstrap)

    def control(self, control: Control) -> Scores | None:
        """Fitted on the training split if it has both labels, or else cross-fitted. None if the data lack them."""
        pool, fold, train = self.pool, self.sample.fold[self.pool.trace], self.pool.steps_in("train")
        if control.features is None:
            scores = control.scores and control.scores(pool)
            return None if scores is None or np.isnan(scores[fold >= 0]).all() else scores

        def rounds(labels: np.ndarray) -> control_fitting.Rounds:
            if np.isin((0, 1), labels[train]).all():
                return [(train, ~train)]
            return [(fold != index, fold == index) for index in np.unique(fold)]

        scores = control_fitting.on_steps(pool, control.features, rounds(pool.label))
        if scores is None and control.learns_outcomes:
            return control_fitting.on_outcomes(pool, control.features, rounds(pool.outcome[pool.trace]))
        return scores


def _without_labels(pool: Pool, steps: Bool[np.ndarray, " steps"]) -> Pool:
    label = np.where(steps, UNKNOWN, pool.label).astype(pool.label.dtype)
    return dataclasses.replace(pool, label=label, flips=pool.flips[~steps[pool.flips].any(axis=1)])
