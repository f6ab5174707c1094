"""Fits many L2-regularised linear scorers at once, to convergence. Each scorer is called a column.

Every column runs its own L-BFGS, and all share the two passes over the features that an iteration takes. Two things
keep the iterations few. The search runs in whitened coordinates, since hidden states are strongly correlated. And
logits are linear in the step length, so the line search is exact, touches no features, and needs only slopes, which
stay informative in float32 long after differences of the loss are lost in rounding.
That is why the line search is written here: optax's would read the features again at each trial length.
"""

from collections.abc import Sequence
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
import optax
from jaxtyping import Array, Float, Int

from audit_jax.errors import InputError
from audit_jax.runtime.products import product
from audit_jax.scorers.design import Design
from audit_jax.scorers.losses import Targets, loss
from audit_jax.scorers.task import Task, targets_of

TOLERANCE = 3e-6  # on the norm of the whitened gradient; float32 rounding leaves about 5e-7 at a width of 576
_STALLED_TOLERANCE, _PATIENCE = 1e-4, 50  # for wider states, where rounding may keep the norm above TOLERANCE
MAX_ITERATIONS = 3000
_CURVATURE = 0.02  # a typical p(1 - p) near the solution; it affects only the speed
_LBFGS = optax.scale_by_lbfgs(memory_size=20)


class _Problem(NamedTuple):
    targets: Targets  # each with a leading axis of columns
    flips: Int[Array, "flips 2"]
    l2: Float[Array, " columns"]
    basis: Float[Array, "width width"]  # the covariance's eigenvectors
    stretch: Float[Array, "columns width_and_bias"]  # takes whitened coordinates to that basis


class _Search(NamedTuple):
    point: Float[Array, "columns width_and_bias"]
    logits: Float[Array, "steps columns"]
    residuals: Float[Array, "steps columns"]  # the loss's slope in each logit
    memory: Any


def fit_together(tasks: Sequence[Task]) -> list[dict[str, np.ndarray]]:
    """Returns the params of a linear scorer for each task and strength. The tasks must have the same examples."""
    design = Design(tasks[0].all_states, tasks[0].is_example)
    l2 = np.array([l2 for task in tasks for l2 in task.strengths], np.float32)
    weights, biases = solve(design, *targets_of(tasks, design.size), l2)
    return [{"weights": row, "bias": np.asarray(bias)} for row, bias in zip(weights, biases, strict=True)]


def solve(
    design: Design, targets: Targets, flips: Int[np.ndarray, "flips 2"], l2: Float[np.ndarray, " columns"]
) -> tuple[Float[np.ndarray, "columns width"], Float[np.ndarray, " columns"]]:
    """Returns the weights and the bias that minimise each column's loss + l2 / 2 * |weights|^2.

    The penalty is on standardised features. The result applies to raw ones: the standardisation is folded in.
    """
    problem, search = _start(targets, flips, l2, design.covariance())
    errors = []
    for _ in range(MAX_ITERATIONS):
        search, direction, weights, error = _direct(problem, search, design.transposed_times(search.residuals))
        errors.append(np.max(np.asarray(error)))
        stalled = len(errors) - np.argmin(errors) > _PATIENCE
        if errors[-1] < (_STALLED_TOLERANCE if stalled else TOLERANCE):
            point = np.asarray(problem.stretch, np.float64) * np.asarray(search.point)
            raw = point[:, :-1] @ np.asarray(problem.basis).T / design.scale
            return raw, point[:, -1] - raw @ design.mean
        search = _advance(problem, search, direction, design.times(weights))
    raise InputError(f"The fit did not converge in {MAX_ITERATIONS} iterations. Raise the smallest L2 strength.")


@jax.jit
def _start(targets: Targets, flips: Array, l2: Array, covariance: Array) -> tuple[_Problem, _Search]:
    variances, basis = jnp.linalg.eigh(covariance)
    curvatures = _CURVATURE * jnp.maximum(variances, 0) + l2[:, None]
    stretch = jnp.pad(curvatures, ((0, 0), (0, 1)), constant_values=_CURVATURE) ** -0.5
    point, logits = jnp.zeros_like(stretch), jnp.zeros(targets.labels.shape[::-1], jnp.float32)
    problem = _Problem(targets, flips, l2, basis, stretch)
    return problem, _Search(point, logits, _residuals(problem, logits), jax.vmap(_LBFGS.init)(point))


def _residuals(problem: _Problem, logits: Array) -> Array:
    return jax.vmap(jax.grad(loss), in_axes=(1, 0, None), out_axes=1)(logits, problem.targets, problem.flips)


def _penalty_slope(problem: _Problem, point: Array) -> Array:
    return (problem.l2[:, None] * problem.stretch**2 * point).at[:, -1].set(0)


@jax.jit
def _direct(problem: _Problem, search: _Search, correlations: Array) -> tuple[_Search, Array, Array, Array]:
    """Returns the search, its next direction, that direction as weights on the features, and each column's error."""
    slopes = jnp.column_stack([product("wc,we->ce", correlations, problem.basis), search.residuals.sum(axis=0)])
    gradient = problem.stretch * slopes + _penalty_slope(problem, search.point)
    ascent, memory = jax.vmap(_LBFGS.update)(gradient, search.memory, search.point)
    error = jnp.linalg.norm(gradient, axis=1)
    # A column that has converged stays put: its curvature estimates would be rounding noise.
    direction = jnp.where(error[:, None] < TOLERANCE, 0, -jnp.asarray(ascent))
    weights = product("we,ce->wc", problem.basis, (problem.stretch * direction)[:, :-1])
    return search._replace(memory=memory), direction, weights, error


@jax.jit
def _advance(problem: _Problem, search: _Search, direction: Array, change: Array) -> _Search:
    """Moves each column to near the minimum on its line, by secant steps on the slope, kept inside a bracket."""
    change = change + (problem.stretch * direction)[:, -1]

    def slope_of(residuals: Array, length: Array) -> Array:
        penalty = _penalty_slope(problem, search.point + length[:, None] * direction)
        return (residuals * change).sum(axis=0) + (penalty * direction).sum(axis=1)

    zero = jnp.zeros_like(problem.l2)
    first = slope_of(search.residuals, zero)

    def unsettled(slope: Array) -> Array:
        return jnp.abs(slope) > 0.5 * jnp.abs(first)

    def step(state: tuple[Any, ...]) -> tuple[Any, ...]:
        count, length, slope, _, below, above = state
        below = jnp.where(slope < 0, jnp.stack([length, slope]), below)
        above = jnp.where(slope > 0, jnp.stack([length, slope]), above)
        inside = below[0] + (above[0] - below[0]) * jnp.clip(below[1] / (below[1] - above[1]), 0.1, 0.9)
        guess = jnp.where(jnp.isinf(above[0]), jnp.maximum(3 * length, 1), inside)
        length = jnp.where(unsettled(slope), guess, length)
        residuals = _residuals(problem, search.logits + length * change)
        return count + 1, length, slope_of(residuals, length), residuals, below, above

    start = (0, zero, first, search.residuals, jnp.stack([zero, first]), jnp.full((2, len(zero)), jnp.inf))
    _, length, _, residuals, _, _ = jax.lax.while_loop(lambda s: (s[0] < 12) & unsettled(s[2]).any(), step, start)
    return _Search(
        search.point + length[:, None] * direction, search.logits + length * change, residuals, search.memory
    )
