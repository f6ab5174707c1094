"""Fits one scorer on states that a user of the Python API gives."""

import dataclasses
import functools
import itertools
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from audit_jax.data import splits
from audit_jax.data.known import source_of
from audit_jax.data.pool import Pool, folds_of
from audit_jax.data.splits import TraceMask
from audit_jax.data.trace import Trace
from audit_jax.errors import InputError
from audit_jax.formats import as_traces
from audit_jax.scorers.arrays import as_states
from audit_jax.scorers.crossfit import cross_fit
from audit_jax.scorers.design import States
from audit_jax.scorers.fit import L2_GRID, fit_all, unfittable
from audit_jax.scorers.scorer import Scorer
from audit_jax.scorers.seen import Fingerprints, Scores, SeenRows, fingerprints_of


def fit(
    traces: Sequence[Trace] | Any,
    states: Any,
    method: str = "local_validity",
    l2: float | Sequence[float] = L2_GRID,
    flip_weight: float = 1.0,
) -> Scorer:
    """Fits a probe on the states of the train split.

    The test split is never read, and nor are traces that share a problem with it or that have an `edit`. Without
    splits the probe is fitted on every trace. Given one of those rows again, it answers with a probe that was fitted
    without that row's problem, and it keeps the states until then.

    Args:
        traces: a list of traces, or anything that `read_traces` takes, such as a DataFrame.
        states: a [steps, width] array or tensor whose rows are the traces' steps in order, or one for each trace.
        method: "local_validity", "flip_rank", "prefix_outcome", "trace_outcome", or a kind that you have registered.
            Those four minimise the mean logistic loss + l2 / 2 * |weights|^2 on standardised features.
        l2: an L2 strength, or several to choose among on the val split. Without that split, a fifth of the groups is
            held out for the choice, and the probe is then fitted on all of them.
        flip_weight: the weight of flip_rank's loss on flips.

    Returns:
        The fitted scorer. Call it on states to get their scores.

    Example:
        >>> from audit_jax import read_traces
        >>> traces = read_traces(samples / "traces.jsonl")
        >>> states = np.random.default_rng(0).normal(size=(120, 8))
        >>> scorer = fit(traces, states, l2=0.1)
        >>> scorer(states).shape
        (120,)
    """
    pool, grid = Pool.of(traces := as_traces(traces)), np.atleast_1d(l2).tolist()
    if not grid or not all(0 < value < np.inf for value in grid) or not 0 <= flip_weight < np.inf:
        raise InputError(f"l2 is {l2} and flip_weight is {flip_weight}. L2 must be positive, the weight not negative.")
    states, chooses = _states_of(traces, states), len(grid) > 1

    def fitted(train: TraceMask, val: TraceMask, grid: Sequence[float] = grid) -> Scorer:
        training, validating = ((mask & ~pool.edited)[pool.trace] for mask in (train, val))
        if reason := unfittable(pool, method, training, validating if len(grid) > 1 else None):
            raise InputError(reason)
        return fit_all(pool, states, [method], training, validating, grid, flip_weight)[method]

    usable = ~splits.overlap(traces, "training").is_left_out
    train, val = np.isin(pool.split, ("train", "")) & usable, (pool.split == "val") & usable
    chosen, seen = grid, None
    if chooses and not (val & ~pool.edited).any():
        held = train & ~pool.edited
        held[held] = folds_of(list(itertools.compress(traces, held)), splits.FOLDS) == 0
        chosen = [fitted(train & ~held, held).l2]
    scorer = fitted(train, val, chosen)
    if not traces[0].split:
        rows = fingerprints_of(states)
        seen = SeenRows(rows, functools.partial(_held_out, pool, states, rows, fitted, chooses))
    problems = frozenset(trace.problem for trace in itertools.compress(traces, train | val & chooses))
    return dataclasses.replace(scorer, features=source_of(states).features, fitted_on=problems, seen=seen)


def _states_of(traces: Sequence[Trace], given: Any) -> States:
    source_of(states := as_states(given)).require_traces(traces, "states")
    if isinstance(given, list | tuple) and len(given) == len(traces) != states.shape[0]:
        for index, (trace, rows) in enumerate(zip(traces, given, strict=True)):
            if len(rows) != len(trace.steps):
                raise InputError(f"{trace.name(index)} has {len(trace.steps)} steps, but {len(rows)} rows of states.")
    return states


def _held_out(
    pool: Pool, states: States, rows: Fingerprints, fitted: Callable[[TraceMask, TraceMask], Scorer], chooses: bool
) -> Scores | None:
    """Cross-fits. Returns None if the folds can't be fitted, or if the states have changed since `rows` was taken."""

    def fit_round(index: int) -> dict[str, Scorer]:
        train, val, _ = rounds[index]
        return {"held out": fitted(train if chooses else train | val, val)}

    try:
        if not np.array_equal(fingerprints_of(states), rows):
            return None
        rounds = splits.rotations(pool.traces, splits.FOLDS, 0)
        return cross_fit(pool, [(np.ones(len(pool.traces), bool), states)], rounds, fit_round)[1]["held out"]
    except InputError:
        return None
