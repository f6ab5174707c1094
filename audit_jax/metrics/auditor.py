"""Audits scores: measures the fault profile and the paper's metrics, adds the controls, and gives the verdicts."""

import dataclasses
import functools
import itertools
import math
import numbers
from collections.abc import Collection, Iterable, Mapping, Sequence

import numpy as np

from audit_jax.data.pool import UNKNOWN, Pool
from audit_jax.data.results import Results, Row
from audit_jax.errors import InputError
from audit_jax.metrics import control_fitting, leaks
from audit_jax.metrics.bootstrap import Key, Measures
from audit_jax.metrics.controls import CONTROLS, COPY_CHECK, NEVER_FLAG, in_every_audit
from audit_jax.metrics.definitions import METRICS, Scores, added_metrics
from audit_jax.metrics.fault_profile import Profile, Scored
from audit_jax.metrics.held_out import HeldOut
from audit_jax.metrics.localization import NEVER
from audit_jax.metrics.paper_metrics import PaperMetrics
from audit_jax.metrics.result_rows import difference, note_ties, row_of
from audit_jax.metrics.verdict import verdicts

SEMANTICS = ("local_validity", "first_error")
MOST_MATCHED = 100_000  # Matching the strings of more steps would take longer than all the rest of an audit.


class Auditor:
    """Audits any number of scorers on one pool, with the same resamples. `name` is what verdicts call the data."""

    def __init__(
        self,
        pool: Pool,
        semantics: str,
        resamples: int,
        seed: int,
        threshold: float | None = None,
        name: str = "these traces",
    ) -> None:
        if semantics not in SEMANTICS:
            raise InputError(f"The semantics are {semantics!r}. Use {' or '.join(SEMANTICS)}.")
        if resamples < 100:
            raise InputError(f"{resamples} resamples are too few for an interval. Use at least 100.")
        if threshold is not None and not (isinstance(threshold, numbers.Real) and math.isfinite(threshold)):
            raise InputError(f"The threshold is {threshold!r:.40}. Give a finite number, or None to have it chosen.")
        self.pool = pool = pool.up_to_first_error() if semantics == "first_error" else pool
        self.semantics, self.seed, self.threshold, is_test = semantics, seed, threshold, pool.is_test
        if not is_test.any():
            raise InputError(f"{pool.traces[0].name(0)}: the traces have splits, but none is in test.")
        if (pool.label[is_test[pool.trace]] == UNKNOWN).all() and (pool.outcome[is_test] == UNKNOWN).all():
            first = int(is_test.argmax())
            raise InputError(
                f"{pool.traces[first].name(first)}: no test trace has a label or an outcome to audit against."
            )
        self.profile = Profile(held_out := HeldOut(pool, resamples, seed))
        self.data = f"{name} ({held_out.groups:,} test groups)"
        if (is_test & ~pool.edited).any():
            ordinary, self._ordinary_steps = pool.ordinary, ~pool.edited[pool.trace]
        else:  # each of the paper's metrics then says what it needs
            unknown = {field: np.full_like(getattr(pool, field), UNKNOWN) for field in ("label", "outcome")}
            ordinary, self._ordinary_steps = dataclasses.replace(pool, **unknown), np.ones(len(pool.trace), bool)
        self.paper = PaperMetrics(held_out if ordinary is pool else HeldOut(ordinary, resamples, seed))

    @functools.cached_property
    def checks(self) -> list[leaks.Check]:
        return list(leaks.checks(self.profile))

    def run(
        self,
        scores: Mapping[str, Scores],
        sweep: Mapping[str, Mapping[str, Scores]] | None = None,
        skipped: Mapping[str, str] | None = None,
        controls: Collection[str] = (),
    ) -> Results:
        """Measures the scorers and the controls, compares the scorers, and judges them all.

        Args:
            scores: Each method's score for every step of the pool.
            sweep: Further sets of scores, each under the condition that names its slice, such as "layer=12".
            skipped: The methods that have no scores, each with the reason.
            controls: The names among `scores` and `skipped` that are controls.
        """
        given = {name: self.measure(values, self.threshold) for name, values in scores.items()}
        keys, added = list(next(iter(given.values()))), in_every_audit()
        absent = {name: dict.fromkeys(keys, reason) for name, reason in (skipped or {}).items()}
        measured = given | absent | {name: self._control(name, keys) for name in added}
        rows = [row_of(self.seed, name, *key, measured[name][key]) for name in measured for key in measured[name]]
        judged = verdicts(rows, self.semantics, self.data, [check.name for check in self.checks if not check.passed])
        for condition, layer in (sweep or {}).items():
            for name, values in layer.items():
                for (part, metric), figure in self.measure(values, self.threshold).items():
                    part = condition if part == "all" else f"{condition},{part}"
                    rows.append(row_of(self.seed, name, part, metric, figure))
        note_ties(rows)
        compared = itertools.combinations([name for name in given if name not in controls], 2)
        used = {name: self.profile.scored(values, self.threshold).thresholds for name, values in scores.items()}
        facts = {
            "integrity": [check._asdict() for check in self.checks],
            "thresholds": {name: np.unique(thresholds).tolist() for name, thresholds in used.items()},
        }
        provenance = {
            "semantics": self.semantics,
            "controls": [name for name in measured if name in controls or name in added],
            "seeds": {str(self.seed): facts},
        }
        if described := added_metrics():
            provenance["added_metrics"] = described
        return Results(rows, self.differences(given, compared), judged, provenance)

    def measure(self, scores: Scores, threshold: float | None) -> Measures:
        """Measures one scorer, by slice and metric. If `threshold` is None, thresholds are chosen on validation."""
        paper = self.paper.measure(scores[self._ordinary_steps], threshold)
        return paper | self.profile.measure(self.profile.scored(scores, threshold))

    def differences(self, measured: Mapping[str, Measures], pairs: Iterable[tuple[str, str]]) -> list[Row]:
        """For each pair of methods, gives the rows of the second's figures less the first's."""
        return [
            difference(self.seed, name, baseline, *key, measured[name][key], measured[baseline][key])
            for baseline, name in pairs
            for key in measured[name]
            if METRICS[key[1]].compared and ",side=" not in key[0]
        ]

    def scored_control(self, name: str) -> Scored | None:
        """Scores the profile's items by a control. Matching strings is slow, so it runs only if there are faults."""
        control = CONTROLS[name]
        if control.features:
            return self.profile.fitted(control.features) if name != COPY_CHECK or self.profile.has_faults else None
        scores = control.scores and control.scores(self.pool)
        return None if scores is None or np.isnan(scores).all() else self.profile.scored(scores, 0.5)

    def _control(self, name: str, keys: Sequence[Key]) -> Measures:
        """Measures a control under each of the scorers' keys, or says why it can't be."""
        control, scored, pool = CONTROLS[name], self.scored_control(name), self.paper.pool
        scores, lacking = None, f"This control needs {control.needs}."
        if name == COPY_CHECK and scored is None:
            return dict.fromkeys(keys, lacking)
        if name == COPY_CHECK and (~pool.steps_in("train")).sum() > MOST_MATCHED:
            lacking = f"Past {MOST_MATCHED:,} steps, this control is measured only on faults."
        else:
            scores = control_fitting.scores_of(control, pool, self.paper.held_out.fold[pool.trace])
        if scores is not None and scored is not None and control.features:
            lacking = "A control that is fitted to pairs of steps is not measured on this."
        measures = {} if scores is None else self.paper.measure(scores, NEVER if name == NEVER_FLAG else None)
        measures |= {} if scored is None else self.profile.measure(scored, lacking)
        return {key: measures.get(key, lacking) for key in keys}
