"""Fits scorers on the steps of one pool, and chooses each one's L2 strength on validation against its own labels."""

from collections import defaultdict
from collections.abc import Sequence

import jax
import numpy as np
from jaxtyping import Bool, Int

from audit_jax.data.pool import UNKNOWN, Pool, codes, units_of
from audit_jax.errors import InputError
from audit_jax.runtime import devices
from audit_jax.scorers import kinds
from audit_jax.scorers.design import States
from audit_jax.scorers.kinds import Kind, linear
from audit_jax.scorers.losses import loss
from audit_jax.scorers.scorer import Scorer, logits
from audit_jax.scorers.solver import fit_together
from audit_jax.scorers.strength import choose_strength
from audit_jax.scorers.task import Task, targets_of

METHODS = tuple(kind.name for kind in linear.PAPER)
SHUFFLED = linear.CONTROL.name
L2_GRID = (1e-4, 1e-3, 1e-2, 1e-1, 1.0)

Steps = Bool[np.ndarray, " steps"]

_losses = jax.jit(jax.vmap(loss, in_axes=(1, 0, None)))


def unfittable(pool: Pool, method: str, train: Steps, val: Steps | None) -> str | None:
    """Returns a sentence on why the data can't support a scorer, or None if they can."""
    labels = _labels(pool, kind := kinds.named(method))
    what, cannot = "outcomes" if kind.target.endswith("outcome") else "step labels", f"{method} can't be fitted"
    if not {0, 1} <= set(np.unique(labels[train])):
        return f"{cannot}: the training data need {what} of both 0 and 1."
    if val is not None and (labels[val] == UNKNOWN).all():
        return f"{cannot}: the validation data have no {what} to choose the L2 strength on."
    if kind.ranks_flips and not train[pool.flips].all(axis=1).any():
        return f"{cannot}: the training data hold no strict flips."
    return None


def fit_all(
    pool: Pool,
    states: States,
    methods: Sequence[str],
    train: Steps,
    val: Steps,
    grid: Sequence[float] = L2_GRID,
    flip_weight: float = 1.0,
    seed: int = 0,
) -> dict[str, Scorer]:
    """Fits a scorer of each kind that `methods` names, with the strength in `grid` that validation chooses.

    Linear scorers that learn from the same steps share each pass over the states. In the paper's data, that is all of
    them but TraceOutcome.
    """
    if states.shape[0] != len(pool.label):
        raise InputError(f"The traces have {len(pool.label)} steps, but the states have {states.shape[0]} rows.")

    def task(kind: Kind, steps: Steps, rng: np.random.Generator) -> Task:
        steps = steps & ((labels := _labels(pool, kind)) != UNKNOWN)
        labels = rng.permutation(labels[steps]) if kind.target == "shuffled_validity" else labels[steps]
        flips = (np.cumsum(steps) - 1)[pool.flips[steps[pool.flips].all(axis=1) & kind.ranks_flips]]
        return Task(states, steps, labels, flips.astype(np.int32), grid, flip_weight, seed)

    batches: dict[bytes | str, list[tuple[Kind, Task, Task]]] = defaultdict(list)
    for kind in map(kinds.named, methods):
        batch = (_labels(pool, kind) != UNKNOWN).tobytes() if type(kind) is linear.Linear else kind.name
        batches[batch].append((kind, task(kind, train, rng := np.random.default_rng(seed)), task(kind, val, rng)))
    with devices.out_of_memory("Fit on fewer steps, or with fewer strengths in scorers.l2."):
        scorers = [scorer for batch in batches.values() for scorer in _fit_batch(pool, *zip(*batch, strict=True))]
    return {scorer.method: scorer for scorer in sorted(scorers, key=lambda scorer: methods.index(scorer.method))}


def _labels(pool: Pool, kind: Kind) -> Int[np.ndarray, " steps"]:
    match kind.target:
        case "final_outcome":
            return np.where(pool.is_last, pool.outcome[pool.trace], UNKNOWN)
        case "outcome":
            return pool.outcome[pool.trace]
        case "validity" | "shuffled_validity":
            return pool.label
    raise InputError(f"{kind.name} has the target {kind.target!r:.40}. Use validity, outcome or final_outcome.")


def _fit_batch(pool: Pool, batch: Sequence[Kind], training: Sequence[Task], validation: Sequence[Task]) -> list[Scorer]:
    """Fits several linear kinds, or one of any other, at every strength. Returns the chosen scorer of each kind."""
    is_linear, val, grid = type(batch[0]) is linear.Linear, validation[0], training[0].strengths
    fitted = fit_together(training) if is_linear else jax.tree.map(np.asarray, batch[0].fit(training[0]))
    columns = [(kind, l2) for kind in batch for l2 in grid]
    if not isinstance(fitted, list | tuple) or len(fitted) != len(columns):
        raise InputError(f"{batch[0].name}: `fit` must return a list with the params for each of task.strengths.")
    width = val.all_states.shape[1]
    scorers = [Scorer(kind, params, l2, width) for (kind, l2), params in zip(columns, fitted, strict=True)]
    if len(grid) == 1:
        return scorers
    if is_linear:  # one matrix product is several times as fast as a sum for each column
        weights, biases = (np.stack([params[name] for params in fitted]) for name in ("weights", "bias"))
        val_logits = np.concatenate([rows @ weights.T + biases for rows in val.blocks()])
    else:
        val_logits = logits(scorers, val.all_states, val.is_example).T
    losses = np.asarray(_losses(val_logits.astype(np.float32), *targets_of(validation, len(val_logits))))
    traces, owner = np.unique(pool.trace[val.is_example], return_inverse=True)
    unit = codes(units_of([pool.traces[index] for index in traces.tolist()]))[owner]
    return [
        scorers[indices[choose_strength(np.array(grid), val_logits.T[indices], losses[indices], task.labels, unit)]]
        for task, indices in zip(validation, np.arange(len(columns)).reshape(len(batch), -1), strict=True)
    ]
