"""Measures the fault profile: for each contrast, how well a scorer tells its right steps from its faulty ones."""

import functools
from collections import defaultdict
from typing import NamedTuple

import numpy as np
from jaxtyping import Bool, Float, Shaped

from audit_jax.metrics import control_fitting, kernels
from audit_jax.metrics.bootstrap import Measures
from audit_jax.metrics.contrasts import MIXED, contrasts_of
from audit_jax.metrics.cues import Features
from audit_jax.metrics.definitions import ALL_FAULTS, METRICS, Scores, edit_of
from audit_jax.metrics.held_out import HeldOut
from audit_jax.metrics.localization import Localization, flagging_threshold
from audit_jax.metrics.ratios import Combination, Ratio

Values = Float[np.ndarray, " items"]


class Scored(NamedTuple):
    """One scorer on the test items of all contrasts, end to end."""

    values: Values  # NaN for an item that a control can't score, which is left out
    thresholds: Values  # an item is flagged when its value is below its threshold
    least: Values | None = None  # the least score in the item's whole trace; None for a control fitted on items


class Fault:
    """What the kernel of a metric with `slices="faults"` is given: one scorer on one slice of the fault profile.

    Attributes:
        scores, thresholds, least: The fields of `Scored`, for the items of this slice's contrast.
        right, faulty: Whether the item is on that side, and has a score.
        aurocs: The AUROC of each of the slice's contrasts, by its role. The role of the main one is "".
    """

    def __init__(self, profile: "Profile", part: str, scored: Scored, aurocs: dict[str, Ratio]) -> None:
        span, self.contrast, self.aurocs = profile.spans[part, ""], profile.tested[part, ""], aurocs
        self.scores, self.thresholds = scored.values[span], scored.thresholds[span]
        self.least = None if scored.least is None else scored.least[span]
        self.has_probabilities = scored.least is None or not ((scored.least < 0).any() or (scored.values > 1).any())
        is_right, is_scored = self.contrast.is_right, ~np.isnan(self.scores)
        self.right, self.faulty = is_right & is_scored, ~is_right & is_scored
        self._group, self._groups = profile.group[span], profile.held_out.groups

    def mean(self, values: Shaped[np.ndarray, " items"], where: Bool[np.ndarray, " items"], needs: str = "") -> Ratio:
        """The mean of `values` over the items that `where` marks. JAX would compile anew for each contrast's size."""
        group = self._group[where]
        tally = kernels.Tally(np.bincount(group, values[where], self._groups), np.bincount(group, None, self._groups))
        return Ratio(tally, int(np.count_nonzero(tally.counts)), len(group), needs or self.contrast.needs)

    def fall(self, before: str, after: str) -> Combination | None:
        """How far the AUROC falls from the contrast with one role to that with another, if the slice has both."""
        if before in self.aurocs and after in self.aurocs:
            return Combination(np.subtract, (self.aurocs[before], self.aurocs[after]), of_same_items=True)


class Profile:
    """The contrasts of one pool. Their test items lie end to end, so that one compiled kernel measures them all."""

    def __init__(self, held_out: HeldOut) -> None:
        self.held_out, self.pool = held_out, held_out.pool
        self.whole, is_test = contrasts_of(self.pool), held_out.is_test[self.pool.trace]
        self.tested = {name: contrast.where(is_test[contrast.step]) for name, contrast in self.whole.items()}
        sizes = [len(contrast.step) for contrast in self.tested.values()]
        self.spans = {key: slice(end - n, end) for key, n, end in zip(self.whole, sizes, np.cumsum(sizes), strict=True)}
        self.step, self.is_right, stratum, edit = (
            np.concatenate([np.zeros(0, kind), *(getattr(contrast, field) for contrast in self.tested.values())])
            for field, kind in (("step", int), ("is_right", bool), ("stratum", int), ("edit", int))
        )
        owner, edits = np.repeat(np.arange(len(sizes)), sizes), edit.max(initial=0) + 1
        self._stratum = owner * (stratum.max(initial=0) + 1) + stratum
        self.group = held_out.group[self.pool.trace[self.step]]
        # A block is the items of one edit in one contrast.
        blocks, self._block = np.unique(owner * edits + edit, return_inverse=True)
        self._blocks = {name: np.flatnonzero(blocks // edits == index) for index, name in enumerate(self.tested)}
        self.has_faults = (ALL_FAULTS, "") in self.tested
        self.fitted = functools.cache(self._fitted)

    def scored(self, scores: Scores, threshold: float | None) -> Scored:
        """Picks the items' scores. Without a threshold, one is chosen on all validation traces, twins included."""
        pool, traces = self.pool, self.pool.trace[self.step]
        if threshold is None:
            choose = functools.partial(flagging_threshold, Localization.of(pool, scores))
            thresholds = self.held_out.thresholds(choose)[traces]
        else:
            thresholds = np.full(len(traces), float(threshold))
        return Scored(scores[self.step], thresholds, np.minimum.reduceat(scores, pool.offsets[:-1])[traces])

    def measure(self, scored: Scored, lacking: str = "") -> Measures:
        """`lacking` is the reason to give where the test items have a contrast, but too few of them are scored."""
        if not len(self.step):
            return {(part, "edit_auroc"): f"Needs {contrast.needs}." for (part, _), contrast in self.tested.items()}
        with kernels.exact():
            plans = {}
            for part, aurocs in self._aurocs(scored.values).items():
                if scored.least is not None or not _is_harmless(part):
                    fault = Fault(self, part, scored, aurocs)
                    plans |= {(part, name): m.kernel(fault) for name, m in METRICS.items() if m.slices == "faults"}
            measures = self.held_out.bootstrap.measure({key: plan for key, plan in plans.items() if plan is not None})
        unscored = {part for (part, _), span in self.spans.items() if np.isnan(scored.values[span]).any()}
        return {key: lacking if isinstance(m, str) and key[0] in unscored else m for key, m in measures.items()}

    def _fitted(self, features: Features) -> Scored:
        """Fits a control afresh to each contrast, which shows the most that its features give away there.

        Such a control is not tested for sway, since it would learn the harmless edit as the mark of a side.
        """
        pool, values = self.pool, np.full(len(self.step), 0.5)
        if len(self.step):
            main = [(part, role) for part, role in self.whole if not (role or _is_harmless(part))]
            steps = np.unique(np.concatenate([self.whole[name].step for name in main]))
            rows = features(pool, steps)
            for name in main:
                contrast = self.whole[name]
                traces, seen = pool.trace[contrast.step], rows[steps.searchsorted(contrast.step)]
                fitted = control_fitting.on_contrast(contrast, seen, pool.group[traces], self.held_out.fold[traces])
                values[self.spans[name]] = fitted
        if self.has_faults:
            values[self.spans[ALL_FAULTS, MIXED]] = values[self.spans[ALL_FAULTS, ""]]
        return Scored(values, np.full(len(values), 0.5))

    def _aurocs(self, values: Values) -> dict[str, dict[str, Ratio]]:
        """Every contrast's AUROC, by slice and role. Within a contrast, each block counts by its number of items."""
        groups, known = self.held_out.groups, ~np.isnan(values)
        sizes, sides = np.bincount(self._block, known), (self.is_right & known, ~self.is_right & known)
        order, cell = kernels.ranked(values, self._stratum), self._block * groups + self.group
        hits, counts = np.reshape(kernels.auroc(order, *sides, cell, len(sizes) * groups), (2, len(sizes), groups))
        weights, aurocs = sizes / np.maximum(counts.sum(axis=1), 1), defaultdict(dict)
        for (part, role), blocks in self._blocks.items():
            weight, span = weights[blocks, None] if len(blocks) > 1 else 1, self.spans[part, role]
            tally = kernels.Tally((weight * hits[blocks]).sum(axis=0), (weight * counts[blocks]).sum(axis=0))
            fewer = min(len(np.unique(self.group[span][side[span]])) for side in sides) if counts[blocks].any() else 0
            aurocs[part][role] = Ratio(tally, fewer, int(known[span].sum()), self.tested[part, role].needs, degree=2)
        return aurocs


def _is_harmless(part: str) -> bool:
    return (named := edit_of(part)) is not None and named[1] is not None
