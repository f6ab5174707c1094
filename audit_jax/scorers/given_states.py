"""Fits one scorer on states that a user of the Python API gives."""

import dataclasses
import functools
import itertools
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from jaxtyping import Bool

from audit_jax.data import splits
from audit_jax.data.known import source_of
from audit_jax.data.pool import Pool, folds_of
from audit_jax.data.trace import Trace
from audit_jax.errors import InputError
from audit_jax.scorers.design import States
from audit_jax.scorers.fit import L2_GRID, METHODS, Steps, fit_all, unfittable
from audit_jax.scorers.linear import Logits, Scorer, as_states, logits

Traces = Bool[np.ndarray, " traces"]


def fit(
    traces: Sequence[Trace],
    states: Any,
    method: str = "local_validity",
    l2: float | Sequence[float] = L2_GRID,
    flip_weight: float = 1.0,
) -> Scorer:
    """Fits one scorer on any [steps, width] array whose rows are the traces' steps, in order, or on one per trace.

    It minimises the mean logistic loss + l2 / 2 * |weights|^2 on standardised features, over the train split. Given
    several L2 strengths it chooses on the val split. Without one it holds out a fifth of the groups to choose, and then
    fits on them all. The test split is never read, and nor are traces that share a problem with it or that have
    an `edit`.

    Without splits it is fitted on every trace, and is cross-fitted for their own scores: given one of these rows
    again, it answers with a scorer that was fitted without that row's problem. It keeps the states until then.
    """
    if method not in METHODS:
        raise InputError(f"The method is {method!r}. Use one of {', '.join(METHODS)}.")
    pool, grid = Pool.of(traces), np.atleast_1d(l2).tolist()
    if not grid or not all(0 < value < np.inf for value in grid) or not 0 <= flip_weight < np.inf:
        raise InputError(f"l2 is {l2} and flip_weight is {flip_weight}. L2 must be positive, the weight not negative.")
    states = _states_of(traces, states)
    usable = ~splits.overlap(traces, "training").is_left_out
    train, val = np.isin(pool.split, ("train", "")) & usable, (pool.split == "val") & usable
    fitted = functools.partial(_fitted, pool, states, method, flip_weight)
    chosen = grid
    if len(grid) > 1 and not (val & ~pool.edited).any():
        held = train & ~pool.edited
        held[held] = folds_of(list(itertools.compress(traces, held)), splits.FOLDS) == 0
        chosen = [fitted(grid, train & ~held, held).l2]
    scorer = fitted(chosen, train, val)
    seen = frozenset(trace.problem for trace in itertools.compress(traces, train | val & (len(grid) > 1)))
    hold_out = None if traces[0].split else _CrossFit(pool, states, scorer, functools.partial(fitted, grid), grid)
    return dataclasses.replace(scorer, features=source_of(states).features, fitted_on=seen, hold_out=hold_out)


def _states_of(traces: Sequence[Trace], given: Any) -> States:
    source_of(states := as_states(given)).require_traces(traces, "states")
    if isinstance(given, list | tuple) and len(given) == len(traces) != states.shape[0]:
        for index, (trace, own) in enumerate(zip(traces, given, strict=True)):
            if len(own) != len(trace.steps):
                raise InputError(f"{trace.name(index)} has {len(trace.steps)} steps, but {len(own)} rows of states.")
    return states


def _fitted(
    pool: Pool, states: States, method: str, flip_weight: float, grid: Sequence[float], train: Traces, val: Traces
) -> Scorer:
    training, validating = ((mask & ~pool.edited)[pool.trace] for mask in (train, val))
    if reason := unfittable(pool, method, training, validating if len(grid) > 1 else None):
        raise InputError(f"{method} can't be fitted: {reason}.")
    return fit_all(pool, states, [method], training, validating, grid, flip_weight)[method]


class _CrossFit:
    """Held-out logits for the rows that a scorer was fitted on. A row is recognised by its float64 logit.

    The folds are fitted when they are first needed, so a scorer that is only applied to new states costs one fit.
    """

    def __init__(
        self,
        pool: Pool,
        states: States,
        scorer: Scorer,
        fitted: Callable[[Traces, Traces], Scorer],
        grid: Sequence[float],
    ) -> None:
        self._own = logits([scorer], states)[0]
        self._order = np.argsort(self._own, kind="stable")
        self._sorted = self._own[self._order]
        self._pending = (pool, states, scorer, fitted, len(grid) > 1)

    def __call__(self, given: Logits) -> tuple[Logits, Steps]:
        if np.array_equal(given, self._own):  # rows with equal states may be in different folds
            rows = np.arange(len(given))
        else:
            rows = self._order[np.searchsorted(self._sorted, given).clip(max=len(self._own) - 1)]
        is_own = self._own[rows] == given
        if not is_own.any() or self._held_out is None:
            return given, np.zeros(len(given), bool)
        return np.where(is_own, self._held_out[rows], given), is_own

    @functools.cached_property
    def _held_out(self) -> Logits | None:
        """None if the folds can't be fitted, or the states have been overwritten. An audit then refuses the scores."""
        pool, states, scorer, fitted, chooses = self._pending
        try:
            rounds = splits.rotations(pool.traces, splits.FOLDS, 0)
            scorers = [fitted(train, val) if chooses else fitted(train | val, val & False) for train, val, _ in rounds]
        except InputError:
            return None
        del self._pending
        now, *folds = logits([scorer, *scorers], states)
        if not np.allclose(now, self._own, rtol=1e-9):
            return None
        return np.select([test[pool.trace] for _, _, test in rounds], folds)
