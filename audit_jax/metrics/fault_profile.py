"""The fault profile's measurements: for each contrast, how well a scorer tells its right steps from its faulty ones."""

import dataclasses
import functools
from collections.abc import Iterator, Mapping
from typing import NamedTuple

import numpy as np
from jaxtyping import Bool, Float

from audit_jax.metrics import control_fitting, kernels
from audit_jax.metrics.contrasts import BEFORE, MIXED, Name, contrasts_of
from audit_jax.metrics.cues import Features
from audit_jax.metrics.definitions import ALL_FAULTS, edit_of
from audit_jax.metrics.held_out import HeldOut
from audit_jax.metrics.localization import Localization, flagging_threshold
from audit_jax.metrics.ratios import Function, Key, Planned, Ratio, resolve
from audit_jax.metrics.result_rows import Measured

Values = Float[np.ndarray, " items"]


class Scored(NamedTuple):
    """One scorer on the test items of all contrasts, end to end."""

    values: Values  # NaN for an item that a control can't score, which is left out
    thresholds: Values  # an item is flagged when its value is below its threshold
    least: Values | None = None  # the least score in the item's whole trace; None for a control fitted on items


class Profile:
    """The contrasts of one pool. They lie end to end, so that one compiled kernel measures them all."""

    def __init__(self, sample: HeldOut) -> None:
        self.sample = sample
        self.pool = pool = sample.pool
        self.whole = contrasts_of(pool)
        self.tested = {name: own.where(pool.is_test[pool.trace[own.step]]) for name, own in self.whole.items()}
        sizes = [len(own.step) for own in self.tested.values()]
        self.spans = {
            name: slice(end - n, end) for name, n, end in zip(self.tested, sizes, np.cumsum(sizes), strict=True)
        }
        self.step, self.is_right, stratum, edit = (
            np.concatenate([np.zeros(0, kind), *(getattr(own, field) for own in self.tested.values())])
            for field, kind in (("step", int), ("is_right", bool), ("stratum", int), ("edit", int))
        )
        contrast, self._edits = np.repeat(np.arange(len(sizes)), sizes), edit.max(initial=0) + 1
        self._stratum = contrast * (stratum.max(initial=0) + 1) + stratum
        self._group = sample.group[pool.trace[self.step]]
        blocks, self._block = np.unique(contrast * self._edits + edit, return_inverse=True)
        self._blocks = {name: np.flatnonzero(blocks // self._edits == index) for index, name in enumerate(self.tested)}
        self.fitted = functools.cache(self._fitted)

    @property
    def has_faults(self) -> bool:
        return (ALL_FAULTS, "") in self.tested

    def scored(self, scores: Float[np.ndarray, " steps"], threshold: float | None) -> Scored:
        """Without a threshold, one is chosen on all validation traces, twins included."""
        pool, traces = self.sample.pool, self.sample.pool.trace[self.step]
        if threshold is None:
            choose = functools.partial(flagging_threshold, Localization.of(pool, scores))
            thresholds = self.sample.thresholds(choose)[traces]
        else:
            thresholds = np.full(len(traces), float(threshold))
        return Scored(scores[self.step], thresholds, np.minimum.reduceat(scores, pool.offsets[:-1])[traces])

    def measure(self, scored: Scored, lacking: str = "") -> dict[Key, Measured]:
        """`lacking` is the reason to give where the test items have a contrast, but too few of them are scored."""
        if not len(self.step):
            return {(part, "edit_auroc"): f"{own.needs}." for (part, _), own in self.tested.items()}
        with kernels.exact():
            aurocs = self._aurocs(scored.values)
            plan: dict[Key, Planned] = {}
            for part, role in self.tested:
                if scored.least is None and _is_harmless(part):
                    continue
                if role:
                    metric, parts = ("drift", ("", MIXED)) if role == MIXED else ("sway", (BEFORE, ""))
                    plan[part, metric] = Function(np.subtract, (aurocs[part, parts[0]], aurocs[part, parts[1]]), True)
                else:
                    plan[part, "edit_auroc"] = aurocs[part, role]
                    plan |= {(part, metric): share for metric, share in self._shares((part, role), scored)}
            found = resolve(plan, self.sample.bootstrap)
        unscored = {part for (part, _), span in self.spans.items() if np.isnan(scored.values[span]).any()}
        return {key: lacking if isinstance(one, str) and key[0] in unscored else one for key, one in found.items()}

    def _fitted(self, features: Features) -> Scored:
        """A control, fitted afresh to each contrast: the most that its features give away there.

        It is not tested for sway, since it would learn the harmless edit as the mark of a side.
        """
        pool, values = self.sample.pool, np.full(len(self.step), 0.5)
        own = {name: one for name, one in self.whole.items() if not (name[1] or _is_harmless(name[0]))}
        steps = np.unique(np.concatenate([np.zeros(0, int), *(contrast.step for contrast in own.values())]))
        if len(self.step):
            rows = features(pool, steps)
            for name, contrast in own.items():
                traces, seen = pool.trace[contrast.step], rows[steps.searchsorted(contrast.step)]
                fitted = control_fitting.on_contrast(contrast, seen, pool.group[traces], self.sample.fold[traces])
                values[self.spans[name]] = fitted
        if self.has_faults:
            values[self.spans[ALL_FAULTS, MIXED]] = values[self.spans[ALL_FAULTS, ""]]
        return Scored(values, np.full(len(values), 0.5))

    def _aurocs(self, values: Values) -> Mapping[Name, Ratio]:
        """A block is one edit's part of one contrast. The kernel takes each block's groups for groups of their own."""
        groups, known = self.sample.groups, ~np.isnan(values)
        sizes, sides = np.bincount(self._block, known), (self.is_right & known, ~self.is_right & known)
        order, cell = kernels.ranked(values, self._stratum), self._block * groups + self._group
        tally = kernels.auroc(order, *sides, cell, len(sizes) * groups)
        hits, counts = np.reshape(tally, (2, len(sizes), groups))
        weights, found = sizes / np.maximum(counts.sum(axis=1), 1), {}
        for name, blocks in self._blocks.items():
            own, span = weights[blocks, None] if len(blocks) > 1 else 1, self.spans[name]
            tally = kernels.Tally((own * hits[blocks]).sum(axis=0), (own * counts[blocks]).sum(axis=0))
            fewer = min(len(np.unique(self._group[span][side[span]])) for side in sides) if counts[blocks].any() else 0
            found[name] = Ratio(tally, fewer, int(known[span].sum()), self.tested[name].needs, degree=2)
        return found

    def _shares(self, name: Name, scored: Scored) -> Iterator[tuple[str, Ratio]]:
        span, contrast = self.spans[name], self.tested[name]
        values, thresholds, groups = scored.values[span], scored.thresholds[span], self._group[span]
        right, faulty = (side & ~np.isnan(values) for side in (contrast.is_right, ~contrast.is_right))

        def share(hits: np.ndarray, where: Bool[np.ndarray, " items"]) -> Ratio:
            group, size = groups[where], self.sample.groups
            tally = kernels.Tally(np.bincount(group, hits[where], size), np.bincount(group, minlength=size))
            return Ratio(tally, int(np.count_nonzero(tally.counts)), len(group), contrast.needs)

        if contrast.paired:
            twins = np.roll(values, len(values) // 2)
            yield "pair_acc", share((values > twins) + (values == twins) / 2, right & ~np.isnan(twins))
        yield "caught", share(values < thresholds, faulty)
        yield "false_alarms", share(values < thresholds, right)
        if scored.least is not None:
            yield "passed_whole", share(scored.least[span] >= thresholds, faulty)
            at_half = share(scored.least[span] >= 0.5, faulty)
            if (scored.least < 0).any() or (scored.values > 1).any():
                at_half = dataclasses.replace(at_half, groups=0, needs="Needs scores that are probabilities")
            yield "passed_whole_at_half", at_half


def _is_harmless(part: str) -> bool:
    return (named := edit_of(part)) is not None and named[1] is not None
