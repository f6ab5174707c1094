"""Checks users' scores, in any of the forms that `audit` takes, and makes them one array over all steps."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from audit_jax.data.known import Source, source_of
from audit_jax.data.pool import Pool
from audit_jax.data.tensors import to_numpy
from audit_jax.errors import InputError
from audit_jax.metrics.controls import in_every_audit
from audit_jax.metrics.definitions import Scores


def is_by_name(pool: Pool, scores: Any) -> bool:
    """Whether these are several methods' scores by name, and not one method's by trace id."""
    if not isinstance(scores, Mapping):
        return False
    keys, ids = set(map(str, scores)), {trace.id for trace in pool.traces}
    if keys.isdisjoint(ids):
        return True
    if len(pool.traces) > 1 and keys >= {trace.id for trace in pool.traces if trace.split != "train"}:
        return False
    whole = (len(pool.traces), len(pool.trace))
    return not keys <= ids or all(hasattr(given, "__len__") and len(given) in whole for given in scores.values())


def flatten(pool: Pool, scores: Mapping[str, Any]) -> dict[str, Scores]:
    """Checks each named method's scores, and returns them as one array over all steps."""
    if not scores or not all(isinstance(name, str) for name in scores):
        raise InputError("Give the scores of at least one method, each under a name that is text.")
    if taken := scores.keys() & in_every_audit():
        raise InputError(f"{min(taken)!r} is the name of a control. Give those scores another name.")
    return {name: _flat(pool, name, given) for name, given in scores.items()}


def _flat(pool: Pool, name: str, scores: Any) -> Scores:
    """Gives one float64 per step. The steps of a training trace that has no scores get 0."""
    traces, flat = pool.traces, np.zeros(len(pool.trace))
    whole = source_of(scores)
    whole.require_traces(traces, f"{name} scores")
    each = _by_trace(pool, name, scores)
    for index, (trace, given) in enumerate(zip(traces, each, strict=True)):
        if given is None and trace.split == "train":
            continue
        source_of(given).require_traces([trace], f"{name} scores", index)
        if (values := _numbers(given)).shape != (len(trace.steps),):
            _require_one_column(values, len(trace.steps), f"{trace.name(index)}: the {name} scores")
            raise InputError(f"{trace.name(index)} needs {len(trace.steps)} {name} scores: one number per step.")
        flat[pool.offsets[index] : pool.offsets[index + 1]] = values
    if not (finite := np.isfinite(flat)).all():
        index, step = pool.trace[finite.argmin()], pool.position[finite.argmin()]
        raise InputError(f"{traces[index].name(index)}: the {name} score of step {step + 1} is not a finite number.")
    _require_unseen(pool, name, whole, [source_of(given) for given in each])
    return flat


def _by_trace(pool: Pool, name: str, scores: Any) -> list[Any]:
    traces, steps = pool.traces, len(pool.trace)
    if isinstance(scores, Mapping):
        by_id = {str(key): given for key, given in scores.items()}
        for index, trace in enumerate(traces):
            if trace.split != "train" and (trace.id is None or trace.id not in by_id):
                raise InputError(f"{trace.name(index)} has no {name} scores under its id.")
        return [by_id.get(trace.id or "") for trace in traces]
    if not hasattr(scores, "__len__"):
        raise InputError(f"The {name} scores must be a list with each trace's scores.")
    if len(scores) == steps != len(traces):
        _require_one_column(values := _numbers(scores), steps, f"The {name} scores")
        if values.shape == (steps,):
            return pool.by_trace(values)
    if len(scores) != len(traces):
        raise InputError(f"There are {len(traces)} traces with {steps} steps, but {len(scores)} {name} scores.")
    if steps == len(traces):  # a number for each trace is then a number for each step
        return [[given] if given is not None and _numbers(given).ndim == 0 else given for given in scores]
    return list(scores)


def _numbers(values: Any) -> np.ndarray:
    """Converts values to an array, which is empty if they are not numbers. A column of numbers counts as a list."""
    try:
        array = to_numpy(values, np.float64)
    except (TypeError, ValueError):
        return np.empty(0)
    return array[:, 0] if array.shape[1:] == (1,) else array


def _require_one_column(values: np.ndarray, steps: int, what: str) -> None:
    if values.ndim == 2 and len(values) == steps:
        raise InputError(
            f"{what} have {values.shape[1]} columns. Choose the column that is larger for a valid step, "
            "as in scores[:, 1]."
        )


def _require_unseen(pool: Pool, name: str, whole: Source, each: list[Source]) -> None:
    """Refuses to measure a scorer on a problem that it was fitted on."""
    tested, traces = np.flatnonzero(pool.is_test).tolist(), pool.traces
    if seen := [at for at in tested if whole.has_seen(traces[at], pool.offsets[at]) or each[at].has_seen(traces[at])]:
        raise InputError(
            f"{pool.traces[seen[0]].name(seen[0])} would be measured as test data, but the scorer {name!r} was fitted "
            f"or tuned on its problem, as on those of {len(seen):,} of the {len(tested):,} test traces in all. "
            "Audit the traces with the splits that they were fitted with, or leave these problems out of one side."
        )
