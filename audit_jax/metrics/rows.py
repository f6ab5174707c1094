"""From estimates to the rows of results.json."""

from audit_jax.catalog import metrics
from audit_jax.metrics.bootstrap import Estimate
from audit_jax.results import Row

Measured = Estimate | str  # the text says why there is no number


def row_of(seed: int, method: str, part: str, metric: str, found: Measured, is_share: bool = True) -> Row:
    row = Row(seed=seed, method=method, slice=part, metric=metric, value=None, low=None, high=None, n=0)
    if isinstance(found, str):
        row["note"] = found
    else:
        low, high = found.interval(is_share and metrics.is_share(metric))
        row.update({"value": found.value, "low": float(low), "high": float(high), "n": found.n})
    return row


def difference(seed: int, method: str, baseline: str, part: str, metric: str, a: Measured, b: Measured) -> Row:
    """`a` less `b`, paired by resample."""
    if isinstance(a, str) or isinstance(b, str):
        found = a if isinstance(a, str) else b
    else:
        found = a.joined(b, a.draws - b.draws, a.n)
    row = row_of(seed, method, part, metric, found, is_share=False)
    row["baseline"] = baseline
    return row
