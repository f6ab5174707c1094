"""The audit as users of the Python API call it."""

from collections.abc import Mapping, Sequence
from typing import Any

from audit_jax.metrics.audit import Auditor
from audit_jax.metrics.given import flatten
from audit_jax.pool import Pool
from audit_jax.records import Trace
from audit_jax.results import Results


def audit(
    traces: Sequence[Trace],
    scores: Any,
    semantics: str = "local_validity",
    resamples: int = 1000,
    seed: int = 0,
    threshold: float | None = None,
) -> Results:
    """Audits step scores made anywhere. Scores are finite numbers, larger for more valid.

    Args:
        scores: a list with each trace's scores, or one flat array over all steps, or a dict of either by name.
            A training trace needs no scores, and may have None.
        semantics: "first_error" ignores the steps after a trace's first error, for verifiers that flag only that.
        threshold: a step scored below it is flagged. By default it is chosen.

    With splits, metrics are on test and thresholds are chosen on val. Without a val split, thresholds are
    cross-fitted by group; without any splits, every trace is used.
    """
    auditor = Auditor(Pool.of(traces), semantics, resamples, seed, threshold=threshold)
    return auditor.run(flatten(auditor.pool, scores if isinstance(scores, Mapping) else {"external": scores}))
