"""The paper's metrics and their stricter forms, for one scorer, on every slice of the test traces."""

from collections import Counter
from collections.abc import Iterator, Mapping

import numpy as np
from jaxtyping import Bool, Float

from audit_jax.data.pool import Pool
from audit_jax.metrics import kernels
from audit_jax.metrics.bootstrap import Bootstrap
from audit_jax.metrics.localization import Localization, harmonic_mean
from audit_jax.metrics.ratios import Function, Key, Planned, Ratio, resolve
from audit_jax.metrics.result_rows import Measured

MAX_RENDERERS, MAX_SUBSETS = 32, 100

Mask = Bool[np.ndarray, " items"]

_NO_FLIPS = "Needs strict flips: steps with the same group, renderer, slot and text, other prompts and opposite labels"
_PAIRS = "Needs valid and invalid steps"


def measure(
    pool: Pool, scores: Float[np.ndarray, " steps"], thresholds: Mapping[str, np.ndarray], bootstrap: Bootstrap
) -> dict[Key, Measured]:
    """By slice and metric. `pool` holds the test traces alone; `thresholds` has one per trace for each metric."""
    scorer = _Scorer(pool, scores, thresholds)
    renderers = sorted(set(pool.renderer) - {""})
    slices = {"all": np.ones(len(pool.traces), bool)}
    if 1 < len(set(pool.renderer)) <= MAX_RENDERERS:
        slices |= {f"renderer={name}": pool.renderer == name for name in renderers}
    subset = [trace.subset for trace in pool.traces]
    largest = Counter(filter(None, subset)).most_common(MAX_SUBSETS)
    slices |= {f"subset={name}": np.array(subset, object) == name for name, _ in sorted(largest)}
    plan = {(name, metric): part for name, traces in slices.items() for metric, part in scorer.headline(traces)}
    plan |= dict(scorer.stricter())
    return resolve(plan, bootstrap)


class _Scorer:
    def __init__(self, pool: Pool, scores: np.ndarray, thresholds: Mapping[str, np.ndarray]) -> None:
        self.pool, self.scores, self.thresholds = pool, scores, thresholds
        self.groups, self.group = int(pool.group.max()) + 1, pool.group[pool.trace]
        self.valid, self.invalid, self.outcome = pool.label == 1, pool.label == 0, pool.outcome[pool.trace]
        self.order = kernels.ranked(scores)
        self.flip_outcomes = np.asarray(kernels.flip_outcomes(self.order.rank, pool.flips))
        self.localization = Localization.of(pool, scores)

    def headline(self, traces: Mask) -> Iterator[tuple[str, Planned]]:
        pool, steps = self.pool, traces[self.pool.trace]
        yield from self.flips(steps)
        yield from self.separation(steps, steps)
        yield from self.localizing(traces)
        yield "reb", Function(np.subtract, (self.invalid_mean(steps, 1), self.invalid_mean(steps, 0)))
        right, wrong = (steps & pool.is_last & (self.outcome == outcome) for outcome in (1, 0))
        yield "trace_auroc", self.auroc(self.order, right, wrong, "Needs traces with right and with wrong outcomes")

    def stricter(self) -> Iterator[tuple[Key, Planned]]:
        pool = self.pool
        by_slot, by_trace = kernels.ranked(self.order.rank, pool.slot), kernels.ranked(self.order.rank, pool.trace)
        for name, kind, outcome in (("correct", "recoverable", 1), ("wrong", "doomed", 0)):
            steps = self.outcome == outcome
            valid, invalid = self.valid & steps, self.invalid & steps
            needs = f"{_PAIRS} at one slot of traces with {name} outcomes"
            yield ("all", f"pvs_{name}_within_slot"), self.auroc(by_slot, valid, invalid, needs)
            needs = f"{_PAIRS} in one trace with a {name} outcome"
            yield (f"splice={kind}", "within_trace_auroc"), self.auroc(by_trace, valid, invalid, needs, degree=1)
            for metric, part in self.flips(steps, f"in traces with {name} outcomes"):
                yield (f"splice={kind}", metric), part
        yield ("all", "within_trace_auroc"), self.auroc(by_trace, self.valid, self.invalid, f"{_PAIRS} in one trace", 1)
        first = pool.position == pool.first_error[pool.trace]
        for name, steps in (("first", first), ("inherited", ~first)):
            for metric, part in (*self.flips(steps, f"at {name} errors"), *self.separation(np.ones_like(steps), steps)):
                yield (f"error={name}", metric), part

    def flips(self, steps: Mask, which: str = "in this slice") -> Iterator[tuple[str, Planned]]:
        """On the flips whose invalid step is among `steps`."""
        twins = self.pool.flips[:, 1]
        needs = f"Needs strict flips {which}" if len(twins) else _NO_FLIPS
        for metric, values in zip(("flip_acc", "flip_ties", "flip_acc_half_ties"), self.flip_outcomes, strict=True):
            yield metric, self.mean(values, steps[twins], self.group[twins], needs)

    def separation(self, valid: Mask, invalid: Mask) -> Iterator[tuple[str, Planned]]:
        """Equation 3, its halves, and AUROC with no regard to the outcome."""
        valid, invalid = valid & self.valid, invalid & self.invalid
        correct, wrong = (
            self.auroc(self.order, valid & steps, invalid & steps, f"{_PAIRS} in traces with {name} outcomes")
            for name, steps in (("correct", self.outcome == 1), ("wrong", self.outcome == 0))
        )
        yield "pvs", Function(lambda a, b: (a + b) / 2, (correct, wrong))
        yield from (("pvs_correct", correct), ("pvs_wrong", wrong))
        yield "step_auroc", self.auroc(self.order, valid, invalid, _PAIRS)

    def localizing(self, traces: Mask) -> Iterator[tuple[str, Planned]]:
        def accuracy(metric: str, where: Mask, kind: str) -> Ratio:
            where, threshold = where & self.localization.known, self.thresholds[metric]
            if where.any() and np.isnan(threshold).any():
                where, kind = np.zeros_like(where), "labelled validation traces to choose a threshold on"
                kind += "" if metric == "localization" else ", some clean and some not"
            return self.mean(self.localization.right(threshold), where, self.pool.group, f"Needs {kind}")

        clean = self.localization.clean
        yield "localization", accuracy("localization", traces, "traces labelled up to their first error")
        halves = (
            accuracy("localization_f1", traces & clean, "traces with every step labelled valid"),
            accuracy("localization_f1", traces & ~clean, "traces labelled up to a first error"),
        )
        yield "localization_f1", Function(harmonic_mean, halves)

    def invalid_mean(self, steps: Mask, outcome: int) -> Ratio:
        """One term of Equation 5."""
        if self.scores.min() < 0 or self.scores.max() > 1:
            return self.mean(self.scores, np.zeros_like(steps), self.group, "Needs scores that are probabilities")
        needs = f"Needs invalid steps in traces with {'correct' if outcome else 'wrong'} outcomes"
        return self.mean(self.scores, steps & self.invalid & (self.outcome == outcome), self.group, needs)

    def mean(self, values: np.ndarray, where: Mask, group: np.ndarray, needs: str) -> Ratio:
        tally = kernels.mean(values.astype(float), where, group, self.groups)
        return Ratio(tally, int(np.count_nonzero(tally.counts)), int(where.sum()), needs)

    def auroc(self, order: kernels.Ranked, positive: Mask, negative: Mask, needs: str, degree: int = 2) -> Ratio:
        tally = kernels.auroc(order, positive, negative, self.group, self.groups)
        paired = np.asarray(tally.counts) > 0
        groups = min(
            np.count_nonzero(np.bincount(self.group, side, self.groups)[paired]) for side in (positive, negative)
        )
        return Ratio(tally, int(groups), int(((positive | negative) & paired[self.group]).sum()), needs, degree)
