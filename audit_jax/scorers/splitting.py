"""Splits traces for users of the Python API."""

from collections.abc import Sequence
from typing import Any

from audit_jax.data import splits
from audit_jax.data.pool import require_consistent
from audit_jax.data.trace import Trace
from audit_jax.errors import InputError
from audit_jax.formats import as_traces


def split_traces(traces: Sequence[Trace] | Any, *, val: float = 0.2, test: float = 0.2, seed: int = 0) -> list[Trace]:
    """Gives traces the splits that they lack, with each problem and each group whole in one split.

    A val or test split that the traces have already is kept. The default shares give the split that the command makes.

    Args:
        traces: a list of traces, or anything that `read_traces` takes, such as a DataFrame.
        val: about what share of the groups that are unsplit or in train goes to validation.
        test: the same for the test.
        seed: decides which groups go where. The order of the traces plays no part.

    Returns:
        The traces in the same order, each with a `split`.

    Example:
        >>> splits = [trace.split for trace in split_traces(samples / "traces.jsonl", test=0.3)]
        >>> splits.count("train"), splits.count("val"), splits.count("test")
        (20, 8, 12)
    """
    if not (val >= 0 and test >= 0 and val + test < 1):
        raise InputError(f"val is {val} and test is {test}. Give shares of 0 or more that add up to less than 1.")
    require_consistent(traces := as_traces(traces))
    return splits.completed(traces, seed, val, test)
