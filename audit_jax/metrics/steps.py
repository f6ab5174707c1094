"""What a metric's kernel is given: one scorer's scores on one slice of the test traces."""

import copy
import functools
from collections.abc import Mapping
from typing import Literal, Self

import numpy as np
from jaxtyping import Bool, Float, Int, Shaped

from audit_jax.data.pool import Pool
from audit_jax.errors import InputError
from audit_jax.metrics import kernels
from audit_jax.metrics.definitions import METRICS
from audit_jax.metrics.localization import Localization
from audit_jax.metrics.ratios import Planned, Ratio

Mask = Bool[np.ndarray, " steps"]
Within = Literal["slot", "trace"] | None

_FLIPS = "strict flips: steps with the same group, renderer, slot and text, other prompts and opposite labels"
_COUNTED = "steps of the kind that this metric counts"


class Steps:
    """The arrays have an entry for every test step, and the methods count only the steps of the slice.

    A method's `needs` completes the note "Needs ...", which a row gets in place of a value if nothing was counted.

    Attributes:
        scores: Each step's score.
        valid, invalid: Whether the step has that label. A step whose label is unknown has neither.
        correct, wrong: Whether the step's trace has that outcome.
        pool: The test traces, with arrays such as `position` and `is_last`.
    """

    def __init__(self, pool: Pool, scores: Float[np.ndarray, " steps"], thresholds: Mapping[str, np.ndarray]) -> None:
        """`thresholds` has, for each localization metric, the threshold of every trace."""
        self.pool, self.scores, self._thresholds = pool, scores, thresholds
        self.valid, self.invalid = pool.label == 1, pool.label == 0
        self.correct, self.wrong = (pool.outcome[pool.trace] == outcome for outcome in (1, 0))
        self.localization = Localization.of(pool, scores)
        self._groups, self._group = int(pool.group.max()) + 1, pool.group[pool.trace]
        order = kernels.ranked(scores)
        self._order = functools.cache(lambda by: kernels.ranked(order.rank, getattr(pool, by)) if by else order)
        self.flip_wins, self.flip_ties = np.asarray(kernels.flip_outcomes(order.rank, pool.flips))
        self._kept, self._place, self.one_trace = np.ones(len(scores), bool), "in this slice", "one trace"
        self._planned: dict[str, Planned] = {}

    def slice(self, kept: Mask, place: str = "in this slice", one_trace: str = "one trace") -> Self:
        """The slice of the `kept` steps. `place` and `one_trace` are how notes speak of it and of one of its traces."""
        part = copy.copy(self)
        part._kept, part._place, part.one_trace, part._planned = kept, place, one_trace, {}
        return part

    def metric(self, name: str) -> Planned:
        """A metric of the table on this slice. It is computed once, however many other metrics build on it."""
        if name not in self._planned:
            self._planned[name] = METRICS[name].kernel(self)
        return self._planned[name]

    def mean(self, values: Shaped[np.ndarray, " steps"], where: np.ndarray, needs: str = _COUNTED) -> Ratio:
        """The mean of `values` over the steps that the boolean mask `where` marks."""
        return self._mean(values, self._in_slice(where), self._group, needs)

    def auroc(self, positive: Mask, negative: Mask, needs: str = _COUNTED, within: Within = None) -> Ratio:
        """How often a `positive` step outscores a `negative` one, or one of its own slot or trace. A tie is half."""
        sides = self._in_slice(positive), self._in_slice(negative)
        tally = kernels.auroc(self._order(within), *sides, self._group, self._groups)
        paired = np.asarray(tally.counts) > 0
        groups = min(np.count_nonzero(np.bincount(self._group, side, self._groups)[paired]) for side in sides)
        n = ((sides[0] | sides[1]) & paired[self._group]).sum()
        return Ratio(tally, int(groups), int(n), needs, degree=1 if within == "trace" else 2)

    def separation(self, among: Mask, place: str, within: Within = None) -> Ratio:
        """The AUROC of valid against invalid steps `among` some steps, which `place` describes."""
        return self.auroc(self.valid & among, self.invalid & among, f"valid and invalid steps{place}", within)

    def mean_of_flips(self, values: Shaped[np.ndarray, " flips"]) -> Ratio:
        """The mean over the flips whose invalid step is in the slice. `values` follow the order of `pool.flips`."""
        invalid = self.pool.flips[:, 1]
        needs = f"strict flips {self._place}" if len(invalid) else _FLIPS
        return self._mean(values, self._kept[invalid], self._group[invalid], needs)

    def localized(self, metric: str, traces: Bool[np.ndarray, " traces"] | bool, needs: str) -> Ratio:
        """The share of `traces` whose first error, or lack of one, is found at the threshold of `metric`."""
        where = traces & self._kept[self.pool.offsets[:-1]] & self.localization.known
        if where.any() and np.isnan(self._thresholds[metric]).any():
            where, needs = np.zeros_like(where), "labelled validation traces to choose a threshold on"
            needs += "" if metric == "localization" else ", some clean and some not"
        return self._mean(self.localization.right(self._thresholds[metric]), where, self.pool.group, needs)

    def _in_slice(self, mask: np.ndarray) -> Mask:
        if np.asarray(mask).dtype != bool:  # Labels would pass for a mask, and an unknown one, -1, would count as true.
            raise InputError("A metric gave numbers in place of a mask. Give a comparison, such as steps.scores < 0.5.")
        return mask & self._kept

    def _mean(self, values: np.ndarray, where: np.ndarray, group: Int[np.ndarray, " items"], needs: str) -> Ratio:
        tally = kernels.mean(np.where(where, values, 0).astype(float), where, group, self._groups)
        return Ratio(tally, int(np.count_nonzero(tally.counts)), int(where.sum()), needs)
