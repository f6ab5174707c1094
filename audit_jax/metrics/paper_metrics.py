"""Measures the paper's metrics, and any added ones, on each slice of the test traces that have no edit."""

import dataclasses
import functools
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence

import numpy as np
from jaxtyping import Bool

from audit_jax.data.pool import UNKNOWN, Pool
from audit_jax.metrics import kernels
from audit_jax.metrics.bootstrap import Bootstrap, Measures
from audit_jax.metrics.definitions import METRICS, Scores
from audit_jax.metrics.held_out import HeldOut
from audit_jax.metrics.localization import Localization
from audit_jax.metrics.steps import Steps

MAX_RENDERERS, MAX_SUBSETS = 32, 100

_OF_FLIPS = ("flip_acc", "flip_ties", "flip_acc_half_ties")


class PaperMetrics:
    def __init__(self, held_out: HeldOut) -> None:
        self.held_out, self.pool = held_out, held_out.pool
        self.test = dataclasses.replace(self.pool.select(held_out.is_test), group=held_out.group[held_out.is_test])

    def measure(self, scores: Scores, threshold: float | None) -> Measures:
        """Without a threshold, each localization metric gets one chosen for it. Traces scored NaN are left out."""
        pool, test, is_test, thresholds = self.pool, self.test, self.held_out.is_test, {}
        if (unscored := np.isnan(scores)).any():
            pool, test = _without_labels(pool, unscored), _without_labels(test, unscored[is_test[pool.trace]])
            scores = np.where(unscored, 0, scores)
        localization = Localization.of(pool, scores)
        for metric in ("localization", "localization_f1"):
            choose = functools.partial(localization.choose, metric) if threshold is None else lambda _, t=threshold: t
            thresholds[metric] = self.held_out.thresholds(choose)[is_test]
        return measure(test, scores[is_test[pool.trace]], thresholds, self.held_out.bootstrap)


def measure(pool: Pool, scores: Scores, thresholds: Mapping[str, np.ndarray], bootstrap: Bootstrap) -> Measures:
    """`pool` holds the test traces alone, and `thresholds` has one per trace for each localization metric."""
    with kernels.exact():
        slices = _slices(Steps(pool, scores, thresholds))
        return bootstrap.measure({(part, name): steps.metric(name) for part, steps, names in slices for name in names})


def _slices(steps: Steps) -> Iterator[tuple[str, Steps, Sequence[str]]]:
    """Yields each slice's name, its steps, and the metrics that are measured on it, in the order of the rows."""
    pool, usual = steps.pool, [name for name, metric in METRICS.items() if metric.slices == "traces"]
    yield "all", steps, usual
    if 1 < len(renderers := set(pool.renderer)) <= MAX_RENDERERS:
        for name in sorted(renderers - {""}):
            yield f"renderer={name}", steps.slice((pool.renderer == name)[pool.trace]), usual
    subsets = np.array([trace.subset for trace in pool.traces], object)
    for name, _ in sorted(Counter(filter(None, subsets)).most_common(MAX_SUBSETS)):
        yield f"subset={name}", steps.slice((subsets == name)[pool.trace]), usual
    for outcome, splice, kept in (("correct", "recoverable", steps.correct), ("wrong", "doomed", steps.wrong)):
        yield "all", steps, [f"pvs_{outcome}_within_slot"]
        spliced = steps.slice(kept, f"in traces with {outcome} outcomes", f"one trace with a {outcome} outcome")
        yield f"splice={splice}", spliced, ["within_trace_auroc", *_OF_FLIPS]
    yield "all", steps, ["within_trace_auroc"]
    first = pool.position == pool.first_error[pool.trace]
    for name, errors in (("first", first), ("inherited", ~first)):
        with_valid = steps.slice(steps.valid | errors, f"at {name} errors")
        yield f"error={name}", with_valid, [*_OF_FLIPS, "pvs", "pvs_correct", "pvs_wrong", "step_auroc"]


def _without_labels(pool: Pool, steps: Bool[np.ndarray, " steps"]) -> Pool:
    label = np.where(steps, UNKNOWN, pool.label).astype(pool.label.dtype)
    return dataclasses.replace(pool, label=label, flips=pool.flips[~steps[pool.flips].any(axis=1)])
