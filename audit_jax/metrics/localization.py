"""Finds the thresholds at which a trace's first flagged step is its first error, and chooses one on validation."""

from typing import NamedTuple, Self

import numpy as np
from jaxtyping import Bool, Float

from audit_jax.data.pool import UNKNOWN, Pool
from audit_jax.metrics import kernels
from audit_jax.metrics.ratios import harmonic_mean

NEVER = -np.finfo(np.float64).max  # the threshold that flags no step


class Localization(NamedTuple):
    """A step is flagged when its score is below the threshold. A trace is right when low < threshold <= high."""

    low: Float[np.ndarray, " traces"]
    high: Float[np.ndarray, " traces"]
    clean: Bool[np.ndarray, " traces"]  # no step is labelled invalid
    known: Bool[np.ndarray, " traces"]  # every step before the first error has a label

    @classmethod
    def of(cls, pool: Pool, scores: Float[np.ndarray, " steps"]) -> Self:
        first_error = pool.first_error
        past = pool.position - first_error[pool.trace]
        with kernels.exact():
            low, high = map(np.asarray, kernels.localizing_thresholds(scores, past, pool.trace, len(pool.traces)))
        unknown = np.logical_or.reduceat((pool.label_with_shared == UNKNOWN) & (past < 0), pool.offsets[:-1])
        return cls(low, high, first_error == np.diff(pool.offsets), ~unknown)

    def right(self, threshold: float | np.ndarray) -> Bool[np.ndarray, " traces"]:
        return (self.low < threshold) & (threshold <= self.high)

    def choose(self, metric: str, validation: Bool[np.ndarray, " traces"]) -> float:
        """Chooses the middle of the thresholds that are about the best for the metric, midway between two scores.

        It is NaN if the validation traces can't tell: there are none or, for F1, they are all clean or all erring.
        """
        usable = validation & self.known
        kinds = [usable] if metric == "localization" else [usable & self.clean, usable & ~self.clean]
        if not all(kind.any() for kind in kinds):
            return np.nan
        edges = np.unique(np.concatenate([self.low[usable], self.high[usable]]))
        edges = edges[np.isfinite(edges)]
        above = np.nextafter(edges, np.inf)
        candidates = np.concatenate([[NEVER], np.maximum(edges[:-1] / 2 + edges[1:] / 2, above[:-1]), above[-1:]])
        accuracies = []
        for kind in kinds:
            possible = kind & (self.low < self.high)
            entered, left = (np.searchsorted(np.sort(edge[possible]), candidates) for edge in (self.low, self.high))
            accuracies.append((entered - left) / kind.sum())
        merits = harmonic_mean(*accuracies) if len(kinds) == 2 else accuracies[0]
        return float(candidates[_middle_of_best(merits, int(usable.sum()))])


def _middle_of_best(merits: Float[np.ndarray, " thresholds"], traces: int) -> int:
    """The median of the thresholds within one standard error of the best, each weighted by how far within it is.

    The single best leads by a trace or two, so slight noise moves it to the other end of a plateau. If no threshold
    has any merit, or one is perfect, it is the first of the best: the one that flags least.
    """
    best = merits.max()
    weights = np.cumsum(np.maximum(merits - best + np.sqrt(best * (1 - best) / traces), 0))
    return int(weights.searchsorted(weights[-1] / 2) if weights[-1] else merits.argmax())


def flagging_threshold(localization: Localization, validation: Bool[np.ndarray, " traces"]) -> float:
    """Chooses a scorer's one threshold. It is that for F1, which unlike accuracy gains nothing by never flagging."""
    threshold = localization.choose("localization_f1", validation)
    return 0.5 if np.isnan(threshold) else threshold
