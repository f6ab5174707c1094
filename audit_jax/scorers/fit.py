"""Fits the scorers on one step pool, and chooses each one's L2 strength on validation against its own labels."""

from collections.abc import Sequence

import jax
import numpy as np
from jaxtyping import Bool, Int

from audit_jax.data.pool import UNKNOWN, Pool, codes, units_of
from audit_jax.errors import InputError
from audit_jax.runtime import devices
from audit_jax.scorers.design import Design, States, slices
from audit_jax.scorers.linear import Scorer
from audit_jax.scorers.losses import Targets, loss
from audit_jax.scorers.solver import solve
from audit_jax.scorers.strength import choose_strength

METHODS = ("trace_outcome", "prefix_outcome", "local_validity", "flip_rank")
SHUFFLED = "shuffled_labels"
L2_GRID = (1e-4, 1e-3, 1e-2, 1e-1, 1.0)

Steps = Bool[np.ndarray, " steps"]


def unfittable(pool: Pool, method: str, train: Steps, val: Steps | None) -> str | None:
    """Why the data can't support this scorer, if it can't."""
    labels = _labels(pool, method)
    what = "outcomes" if method.endswith("outcome") else "step labels"
    if not {0, 1} <= set(np.unique(labels[train])):
        return f"the training data need {what} of both 0 and 1"
    if val is not None and (labels[val] == UNKNOWN).all():
        return f"the validation data have no {what} to choose the L2 strength on"
    if method == "flip_rank" and not train[pool.flips].all(axis=1).any():
        return "the training data hold no strict flips"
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
    """Scorers that learn from the same rows are fitted together. In the paper's data, all but TraceOutcome do."""
    if states.shape[0] != len(pool.label):
        raise InputError(f"The traces have {len(pool.label)} steps, but the states have {states.shape[0]} rows.")
    labels = {method: _labels(pool, method) for method in methods}
    if SHUFFLED in labels:
        rng, known = np.random.default_rng(seed), pool.label != UNKNOWN
        for steps in (train & known, val & known):
            labels[SHUFFLED][steps] = rng.permutation(pool.label[steps])
    families: dict[bytes, dict[str, np.ndarray]] = {}
    for method, own in labels.items():
        families.setdefault((own != UNKNOWN).tobytes(), {})[method] = own
    scorers = {}
    with devices.out_of_memory("Fit on fewer steps, or with fewer strengths in scorers.l2."):
        for family in families.values():
            scorers |= _fit_family(pool, states, family, train, val, grid, flip_weight)
    return {method: scorers[method] for method in methods}


def _labels(pool: Pool, method: str) -> Int[np.ndarray, " steps"]:
    match method:
        case "trace_outcome":
            return np.where(pool.is_last, pool.outcome[pool.trace], UNKNOWN)
        case "prefix_outcome":
            return pool.outcome[pool.trace]
        case _:
            return pool.label.copy()


def _fit_family(
    pool: Pool,
    states: States,
    labels: dict[str, np.ndarray],
    train: Steps,
    val: Steps,
    grid: Sequence[float],
    flip_weight: float,
) -> dict[str, Scorer]:
    """One column for each method and L2 strength."""
    columns = [(method, l2) for method in labels for l2 in grid]
    known = next(iter(labels.values())) != UNKNOWN
    train, val = train & known, val & known

    def targets(steps: Steps, size: int) -> tuple[Targets, np.ndarray]:
        flips = pool.flips[steps[pool.flips].all(axis=1) & ("flip_rank" in labels)]
        own, weights = np.zeros((2, len(columns), size), np.float32)
        own[:, : steps.sum()], weights[:, : steps.sum()] = [labels[m][steps] for m, _ in columns], 1 / steps.sum()
        share = np.array([flip_weight * (m == "flip_rank") / max(len(flips), 1) for m, _ in columns], np.float32)
        arrays = jax.device_put((own, weights, np.repeat(share[:, None], len(flips), axis=1)))
        return Targets(*arrays), (np.cumsum(steps) - 1)[flips].astype(np.int32)

    design = Design(states, train)
    weights, biases = solve(design, *targets(train, design.size), np.array([l2 for _, l2 in columns], np.float32))
    indices = np.arange(len(columns)).reshape(len(labels), len(grid))
    chosen = indices[:, 0]
    if len(grid) > 1:
        logits = np.concatenate([rows @ weights.T + biases for rows in slices(states, val)])
        losses = np.asarray(_losses(logits.astype(np.float32), *targets(val, len(logits))))
        traces, owner = np.unique(pool.trace[val], return_inverse=True)
        unit = codes(units_of([pool.traces[index] for index in traces.tolist()]))[owner]
        chosen = [
            own[choose_strength(np.array(grid), logits.T[own], losses[own], labels[method][val], unit)]
            for method, own in zip(labels, indices, strict=True)
        ]
    return {columns[c][0]: Scorer(columns[c][0], weights[c], float(biases[c]), columns[c][1]) for c in chosen}


_losses = jax.jit(jax.vmap(loss, in_axes=(1, 0, None)))
