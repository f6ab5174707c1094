"""The audit: scores in; metrics, controls, paired differences and verdicts out."""

import dataclasses
import itertools
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from jaxtyping import Float

from audit_jax.errors import InputError
from audit_jax.metrics import controls, kernels, localization
from audit_jax.metrics.bootstrap import Bootstrap
from audit_jax.metrics.localization import Localization
from audit_jax.metrics.measure import measure
from audit_jax.metrics.rows import Measured, difference, row_of
from audit_jax.metrics.verdict import verdicts
from audit_jax.pool import UNKNOWN, Pool, codes, folds_of, group_of
from audit_jax.records import Trace
from audit_jax.results import CONTROLS, Results

SEMANTICS = ("local_validity", "first_error")
FOLDS = 5
_COMPARED = ("flip_acc", "pvs", "localization", "localization_f1", "reb", "trace_auroc", "step_auroc")
_ALWAYS_ADDED = (*controls.FITTED, "never_flag", "outcome_oracle")

Scores = Float[np.ndarray, " steps"]


def audit(
    traces: Sequence[Trace], scores: Any, semantics: str = "local_validity", resamples: int = 1000, seed: int = 0
) -> Results:
    """Audits step scores made anywhere. Scores are finite numbers, larger for more valid.

    Args:
        scores: a list with each trace's scores, or one flat array over all steps, or a dict of either by name.
            A training trace needs no scores, and may have None.
        semantics: "first_error" ignores the steps after a trace's first error, for verifiers that flag only that.

    With splits, metrics are on test and thresholds are chosen on val. Without a val split, thresholds are
    cross-fitted by group; without any splits, every trace is used.
    """
    auditor = Auditor(Pool.of(traces), semantics, resamples, seed)
    return auditor.run(auditor.flatten(scores if isinstance(scores, Mapping) else {"external": scores}))


class Auditor:
    """What the audits of one pool share: its test traces, its folds and the bootstrap's resamples."""

    def __init__(
        self, pool: Pool, semantics: str, resamples: int, seed: int, links: Mapping[str, str] | None = None
    ) -> None:
        """Groups with the same entry in `links` are not independent, and are resampled together."""
        if semantics not in SEMANTICS:
            raise InputError(f"The semantics are {semantics!r}. Use {' or '.join(SEMANTICS)}.")
        if resamples < 100:
            raise InputError(f"{resamples} resamples are too few for an interval. Use at least 100.")
        self.pool = pool.up_to_first_error() if semantics == "first_error" else pool
        self.semantics, self.seed = semantics, seed
        self.is_test = np.isin(pool.split, ("test", ""))
        if not self.is_test.any():
            raise InputError(f"{pool.traces[0].name(0)}: the traces have splits, but none is in test.")
        self.test = self.pool.select(self.is_test)
        if links:
            self.test = dataclasses.replace(self.test, group=codes(links[group_of(t)] for t in self.test.traces))
        if (self.test.label == UNKNOWN).all() and (self.test.outcome == UNKNOWN).all():
            raise InputError(
                f"{self.test.traces[0].name(0)}: no test trace has a label or an outcome to audit against."
            )
        self.fold = np.full(len(pool.traces), -1)
        self.fold[self.is_test] = folds_of(self.test.traces, FOLDS)
        with kernels.exact():
            self.bootstrap = Bootstrap(int(self.test.group.max()) + 1, resamples, seed)

    def flatten(self, scores: Mapping[str, Any]) -> dict[str, Scores]:
        """Checks users' scores, and makes each method's one array over all steps."""
        if not scores or not all(isinstance(name, str) for name in scores):
            raise InputError("Give the scores of at least one method, each under a name that is text.")
        if taken := set(scores) & set(_ALWAYS_ADDED):
            raise InputError(f"{min(taken)!r} is the name of a control. Give those scores another name.")
        return {name: _flat(self.pool, name, own) for name, own in scores.items()}

    def run(
        self,
        scores: Mapping[str, Scores],
        sweep: Mapping[str, Mapping[str, Scores]] | None = None,
        skipped: Mapping[str, str] | None = None,
    ) -> Results:
        """Measures the scores and the controls.

        Args:
            sweep: further sets of scores, each under the condition that names its slice, such as "layer=12".
            skipped: methods that have no scores, each with the reason.
        """
        own = {name: self._measure(name, values) for name, values in scores.items()}
        added = {name: self._measure(name, values) for name, values in self._controls().items() if values is not None}
        for name in _ALWAYS_ADDED:
            needs = "the outcome of every trace" if name == "outcome_oracle" else "valid and invalid steps to fit on"
            added.setdefault(name, dict.fromkeys(added["never_flag"], f"This control needs {needs}."))
        absent = {name: dict.fromkeys(added["never_flag"], reason) for name, reason in (skipped or {}).items()}
        measured = own | absent | {name: added[name] for name in _ALWAYS_ADDED}
        rows = [
            row_of(self.seed, name, *key, value) for name, values in measured.items() for key, value in values.items()
        ]
        for condition, layer in (sweep or {}).items():
            for name, values in layer.items():
                for (part, metric), value in self._measure(name, values).items():
                    rows.append(
                        row_of(self.seed, name, condition if part == "all" else f"{condition},{part}", metric, value)
                    )
        differences = [
            difference(self.seed, name, baseline, *key, own[name][key], own[baseline][key])
            for baseline, name in itertools.combinations([name for name in own if name not in CONTROLS], 2)
            for key in own[name]
            if key[1] in _COMPARED
        ]
        return Results(rows, differences, verdicts(rows, self.semantics), {"semantics": self.semantics})

    def _controls(self) -> dict[str, Scores | None]:
        pool, fold = self.pool, self.fold[self.pool.trace]
        train = pool.steps_in("train")
        if (pool.label[train] != UNKNOWN).any():
            rounds = [(train, ~train)]
        else:
            rounds = [(fold != index, fold == index) for index in np.unique(fold)]
        outcomes = pool.outcome[pool.trace]
        return {name: controls.control(pool, name, rounds) for name in controls.FITTED} | {
            "never_flag": np.ones(len(outcomes)),
            "outcome_oracle": None if (outcomes[~train] == UNKNOWN).any() else outcomes.astype(float),
        }

    def _measure(self, name: str, scores: Scores) -> dict[tuple[str, str], Measured]:
        found, val = Localization.of(self.pool, scores), self.pool.split == "val"
        thresholds = {}
        for metric in localization.METRICS:
            if name == "never_flag":
                by_fold = [localization.NEVER] * FOLDS
            elif val.any():
                by_fold = [found.choose(metric, val)] * FOLDS
            else:
                by_fold = [found.choose(metric, self.is_test & (self.fold != index)) for index in range(FOLDS)]
            thresholds[metric] = np.array(by_fold)[self.fold[self.is_test]]
        with kernels.exact():
            return measure(self.test, scores[self.is_test[self.pool.trace]], thresholds, self.bootstrap)


def _flat(pool: Pool, name: str, scores: Any) -> Scores:
    """One float64 per step; 0 at the steps of a training trace that has no scores."""
    traces, steps = pool.traces, len(pool.trace)
    if not hasattr(scores, "__len__"):
        raise InputError(f"The {name} scores must be a list with each trace's scores.")
    if len(scores) == steps and scores[0] is not None and np.ndim(scores[0]) == 0:
        scores = pool.by_trace(_numbers(scores))
    if len(scores) != len(traces):
        raise InputError(f"There are {len(traces)} traces with {steps} steps, but {len(scores)} {name} scores.")
    flat = np.zeros(steps)
    for index, (trace, own) in enumerate(zip(traces, scores, strict=True)):
        if own is None and trace.split == "train":
            continue
        if (values := _numbers(own)).shape != (len(trace.steps),):
            raise InputError(f"{trace.name(index)} needs {len(trace.steps)} {name} scores: one number per step.")
        flat[pool.offsets[index] : pool.offsets[index + 1]] = values
    if not (finite := np.isfinite(flat)).all():
        index, step = pool.trace[finite.argmin()], pool.position[finite.argmin()]
        raise InputError(f"{traces[index].name(index)}: the {name} score of step {step + 1} is not a finite number.")
    return flat


def _numbers(values: Any) -> np.ndarray:
    """Empty if they are not numbers."""
    try:
        return np.asarray(values.tolist() if hasattr(values, "detach") else values, np.float64)
    except (TypeError, ValueError):
        return np.empty(0)
