"""Paired differences between the scorers of several runs on the same traces."""

import itertools
from collections.abc import Mapping, Sequence
from typing import Any

from audit_jax.data.results import Row
from audit_jax.metrics.auditor import Auditor
from audit_jax.metrics.user_scores import flatten


def paired(auditor: Auditor, runs: Sequence[tuple[Mapping[str, Any], float | None]]) -> list[Row]:
    """Compares each scorer with those of the other runs. A run is its scores by scorer, and its fixed threshold."""
    measured = {
        name: auditor.measure(values, threshold)
        for scores, threshold in runs
        for name, values in flatten(auditor.pool, scores).items()
    }
    couples = itertools.combinations([list(scores) for scores, _ in runs], 2)
    return auditor.differences(measured, (pair for couple in couples for pair in itertools.product(*couple)))
