"""Fits one scorer on states that a user of the Python API gives."""

import itertools
from collections.abc import Sequence
from typing import Any

import numpy as np

from audit_jax.errors import InputError
from audit_jax.pool import Pool, folds_of
from audit_jax.records import Trace
from audit_jax.scorers.fit import L2_GRID, METHODS, Steps, fit_all, unfittable
from audit_jax.scorers.linear import Scorer, as_states

FOLDS = 5


def fit(
    traces: Sequence[Trace],
    states: Any,
    method: str = "local_validity",
    l2: float | Sequence[float] = L2_GRID,
    flip_weight: float = 1.0,
) -> Scorer:
    """Fits one scorer on any [steps, width] array whose rows are the traces' steps, in order.

    It minimises the mean logistic loss + l2 / 2 * |weights|^2 on standardised features, over the train split, or
    over every trace if there are no splits. Given several L2 strengths it chooses on the val split. Without one it
    holds out a fifth of the groups to choose, and then fits on them all. The test split is never read, and nor
    are traces with an `edit`.
    """
    if method not in METHODS:
        raise InputError(f"The method is {method!r}. Use one of {', '.join(METHODS)}.")
    pool, states, grid = Pool.of(traces), as_states(states), np.atleast_1d(l2).tolist()
    if not grid or not all(0 < value < np.inf for value in grid) or not 0 <= flip_weight < np.inf:
        raise InputError(f"l2 is {l2} and flip_weight is {flip_weight}. L2 must be positive, the weight not negative.")
    ordinary = ~pool.edited[pool.trace]
    train, val = pool.steps_in("train", "") & ordinary, pool.steps_in("val") & ordinary

    def fitted(train: Steps, val: Steps, grid: Sequence[float]) -> Scorer:
        if reason := unfittable(pool, method, train, val if len(grid) > 1 else None):
            raise InputError(f"{method} can't be fitted: {reason}.")
        return fit_all(pool, states, [method], train, val, grid, flip_weight)[method]

    if len(grid) > 1 and not val.any():
        held = (pool.split != "test") & ~pool.edited
        held[held] = folds_of(list(itertools.compress(traces, held)), FOLDS) == 0
        held = held[pool.trace]
        grid = [fitted(train & ~held, held, grid).l2]
    return fitted(train, val, grid)
