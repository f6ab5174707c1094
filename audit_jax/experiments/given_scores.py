"""The audit as users of the Python API call it."""

from collections.abc import Sequence
from typing import Any

from audit_jax.data import splits
from audit_jax.data.pool import Pool, require_consistent
from audit_jax.data.trace import Trace
from audit_jax.metrics.auditor import Auditor
from audit_jax.metrics.user_scores import flatten, is_by_name
from audit_jax.report.results import Results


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
        scores: a list with each trace's scores, a dict of them by trace id, or one flat array over all steps; or a
            dict of any of those by the scorer's name. A training trace needs no scores, and may have None.
        semantics: "first_error" ignores the steps after a trace's first error, for verifiers that flag only that.
        threshold: a step scored below it is flagged. By default it is chosen.

    With splits, metrics are on test and thresholds are chosen on val. Without a val split, thresholds are
    cross-fitted by group; without any splits, every trace is used. Scores that `fit` or `load_verifier` gave know their
    traces and what their scorer was fitted on, and are refused for other traces or for test problems that it has seen.
    """
    require_consistent(traces)
    traces, facts = splits.held_out_of_test(traces)
    auditor = Auditor(pool := Pool.of(traces), semantics, resamples, seed, threshold=threshold)
    results = auditor.run(flatten(auditor.pool, scores if is_by_name(pool, scores) else {"external": scores}))
    results.provenance["seeds"][str(seed)] |= facts
    return Results(**vars(results))
