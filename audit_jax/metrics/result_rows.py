"""From estimates to the rows of results.json."""

from collections.abc import Sequence

from audit_jax.data.results import Row
from audit_jax.metrics import definitions
from audit_jax.metrics.bootstrap import Estimate

Measured = Estimate | str  # the text says why there is no number


def row_of(seed: int, method: str, part: str, metric: str, found: Measured, is_difference: bool = False) -> Row:
    row = Row(seed=seed, method=method, slice=part, metric=metric, value=None, low=None, high=None, n=0)
    if isinstance(found, str):
        row["note"] = found
    else:
        low, high = found.interval(definitions.bounds_of(metric, is_difference))
        row.update({"value": found.value, "low": float(low), "high": float(high), "n": found.n})
    return row


def difference(seed: int, method: str, baseline: str, part: str, metric: str, a: Measured, b: Measured) -> Row:
    """`a` less `b`, paired by resample."""
    if isinstance(a, str) or isinstance(b, str):
        found = a if isinstance(a, str) else b
    else:
        found = a.joined(b, a.draws - b.draws, a.n)
    row = row_of(seed, method, part, metric, found, is_difference=True)
    row["baseline"] = baseline
    return row


def note_ties(rows: Sequence[Row]) -> None:
    """Puts the share of ties on each FlipAcc row that they lower, so that it goes wherever the figure goes."""
    ties = {(row["method"], row["slice"]): row["value"] for row in rows if row["metric"] == "flip_ties"}
    for row in rows:
        if row["metric"] == "flip_acc" and (share := ties.get((row["method"], row["slice"]))):
            row["note"] = f"{100 * share:.3g}% of the flips tie, and a tie is a miss."
