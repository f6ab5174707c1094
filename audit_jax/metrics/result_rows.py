"""Turns estimates into the rows of results.json."""

from collections.abc import Sequence

import numpy as np

from audit_jax.data.results import Row
from audit_jax.metrics.bootstrap import Measured, combine
from audit_jax.metrics.definitions import bounds_of


def row_of(seed: int, method: str, part: str, metric: str, measured: Measured, is_difference: bool = False) -> Row:
    row = Row(seed=seed, method=method, slice=part, metric=metric, value=None, low=None, high=None, n=0)
    if isinstance(measured, str):
        row["note"] = measured
    else:
        low, high = measured.interval(bounds_of(metric, is_difference))
        row.update({"value": measured.value, "low": float(low), "high": float(high), "n": measured.n})
    return row


def difference(seed: int, method: str, baseline: str, part: str, metric: str, a: Measured, b: Measured) -> Row:
    """The row for the method's figure `a` less the baseline's figure `b`, paired by resample."""
    row = row_of(seed, method, part, metric, combine(np.subtract, a, b, of_same_items=True), is_difference=True)
    row["baseline"] = baseline
    return row


def note_ties(rows: Sequence[Row]) -> None:
    """Puts the share of ties on each FlipAcc row that ties lower, so that the share goes wherever the figure goes."""
    ties = {(row["method"], row["slice"]): row["value"] for row in rows if row["metric"] == "flip_ties"}
    for row in rows:
        if row["metric"] == "flip_acc" and (share := ties.get((row["method"], row["slice"]))):
            row["note"] = f"{100 * share:.3g}% of the flips tie, and a tie is a miss."
