"""Users' scores, in any of the forms that `audit` takes, checked and made one array over all steps."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from jaxtyping import Float

from audit_jax.catalog.controls import ALWAYS_ADDED
from audit_jax.errors import InputError
from audit_jax.pool import Pool

Scores = Float[np.ndarray, " steps"]


def flatten(pool: Pool, scores: Mapping[str, Any]) -> dict[str, Scores]:
    if not scores or not all(isinstance(name, str) for name in scores):
        raise InputError("Give the scores of at least one method, each under a name that is text.")
    if taken := scores.keys() & ALWAYS_ADDED.keys():
        raise InputError(f"{min(taken)!r} is the name of a control. Give those scores another name.")
    return {name: _flat(pool, name, own) for name, own in scores.items()}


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
