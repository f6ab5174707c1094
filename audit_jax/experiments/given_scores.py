"""The audit as users of the Python API call it."""

import functools
import operator
from typing import Any

from audit_jax import formats
from audit_jax.data import splits
from audit_jax.data.counts import description
from audit_jax.data.pool import Pool
from audit_jax.metrics.auditor import Auditor
from audit_jax.metrics.user_scores import flatten, is_by_name
from audit_jax.report import examples
from audit_jax.report.results import Results, SeedFiles


def audit(
    traces: Any,
    scores: Any,
    semantics: str = "local_validity",
    resamples: int = 1000,
    seed: int = 0,
    threshold: float | None = None,
) -> Results:
    """Measures which faults a step verifier catches, from the scores that it gave.

    With splits, metrics are on test and thresholds are chosen on val. Without a val split, thresholds are cross-fitted
    by group, and without any splits every trace is used. Scores from `fit` or `load_verifier` are refused for other
    traces than theirs, and for test problems that their scorer was fitted on.

    Args:
        traces: a list of `Trace`, or whatever `read_traces` takes, such as a DataFrame or a Hugging Face data set.
        scores: finite numbers, larger for more valid. Give a list with each trace's scores, a dict of them by trace
            id, or one flat array over all steps; or a dict of any of those by the scorer's name. A single scorer is
            named "external". A training trace needs no scores, and may have None.
        semantics: "local_validity" counts a step that inherits an error as invalid. "first_error" ignores the steps
            after a trace's first error, for verifiers that flag only that.
        resamples: how many bootstrap resamples make each interval.
        seed: the seed of the resamples.
        threshold: a step scored below it is flagged. By default it is chosen on held-out traces.

    Returns:
        The `Results`, which print as the fault profile.

    Example:
        >>> from audit_jax import Trace, audit
        >>> traces = [Trace(f"Problem {n}", ["First.", "Second."], labels=[1, n % 2]) for n in range(20)]
        >>> results = audit(traces, [[0.9, 0.8 if n % 2 else 0.1] for n in range(20)])
        >>> results.get("external", "step_auroc")["value"]
        1.0
    """
    seed = operator.index(seed)  # JSON can't hold a NumPy integer.
    pool, facts = splits.held_out_of_test(formats.as_traces(traces))
    auditor = Auditor(pool, semantics, resamples, seed, threshold=threshold)
    flat = flatten(auditor.pool, scores if is_by_name(pool, scores) else {"external": scores})
    results = auditor.run(flat)
    results.provenance["seeds"][str(seed)] |= description(auditor.pool) | facts
    fixed = None if threshold is None else float(threshold)
    results.provenance["arguments"] = {"resamples": int(resamples), "threshold": fixed}
    return Results.of(results, functools.partial(_examples, pool, flat, semantics, resamples, seed, threshold))


def _examples(
    pool: Pool, scores: dict[str, Any], semantics: str, resamples: int, seed: int, threshold: float | None
) -> SeedFiles:
    """Chooses the page's examples with a new auditor, since results that kept theirs would hold far more memory."""
    auditor = Auditor(pool, semantics, resamples, seed, threshold=threshold)
    return {seed: {"examples.json": examples.choose(auditor, scores, list(scores))}}
