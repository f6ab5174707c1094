"""The bootstrap over groups, and 95% intervals from it.

A resample gives each group a weight. It moves a ratio by the sum, over groups, of the group's influence times the
change in its weight, which is one matrix product for all metrics. Every metric and scorer sees the same resamples, so
sums and differences of draws are paired.
"""

import dataclasses
from collections.abc import Mapping, Sequence
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float
from scipy.special import betaincinv, stdtrit

from audit_jax.errors import InputError
from audit_jax.metrics.definitions import SHARE, Range, bounds_of
from audit_jax.metrics.kernels import Tally
from audit_jax.metrics.ratios import Combination, Function, Planned, Ratio

TAIL = 0.025
MAX_GROUPS = 2048
"""More groups than this are merged at random into this many, each resampled whole. That bounds the cost, and leaves
the variance unbiased: the interval's width then varies by about 2% more."""
_AT_ONCE = 64  # ratios in one product. With a fixed shape, JAX compiles the product once
_FEW = 5  # hits or misses, below which Wilson's limit is not trusted


@dataclasses.dataclass(frozen=True)
class Estimate:
    draws: Float[np.ndarray, " one_and_resamples"]  # the value, and then its resamples
    groups: int  # how many groups it rests on
    n: int  # how many steps, flips or traces it rests on

    @property
    def value(self) -> float:
        return float(self.draws[0])

    def interval(self, bounds: Range) -> tuple[float, float]:
        """The 95% interval, which lies within `bounds`, the metric's range, and always holds the value.

        A share gets Wilson's interval at the sample size that the bootstrap's variance implies. Others get Student's.
        Near 0 and 1, resampling can't know of a kind of group that the sample happens to lack. So no interval
        claims more than the binomial bound allows for a sample in which every group is perfect.
        """
        value, groups = self.value, self.groups
        if groups == 1:  # one group says nothing of how groups vary
            return min(bounds[0], value), max(bounds[1], value)
        variance = float(np.var(self.draws)) * groups / (groups - 1)
        spread = float(stdtrit(groups - 1, 1 - TAIL)) ** 2 * variance  # the squared half-width of Student's interval
        perfect = TAIL ** (1 / groups)
        if bounds != SHARE:
            half = spread**0.5 if spread > 1e-24 else 1 - perfect
            return min(max(value - half, bounds[0]), value), max(min(value + half, bounds[1]), value)
        pull = spread / (value * (1 - value)) if 0 < value < 1 else 0
        centre, half = (value + pull / 2) / (1 + pull), (spread + pull**2 / 4) ** 0.5 / (1 + pull)
        low, high = centre - half, centre + half
        if 0 < value < 1 and variance > 0:
            # After only a few misses, or hits, Wilson's limit stays too far from the end. Clopper and Pearson's holds.
            hits, misses = np.array([value, 1 - value]) * value * (1 - value) / variance
            low = min(low, betaincinv(hits, misses + 1, TAIL)) if hits < _FEW else low
            high = max(high, betaincinv(hits + 1, misses, 1 - TAIL)) if misses < _FEW else high
        return min(max(low, 0), value, perfect), max(min(high, 1), value, 1 - perfect)


Measured = Estimate | str  # the text says why there is no number
Key = tuple[str, str]  # a slice and a metric
Measures = dict[Key, Measured]


def combine(function: Function, a: Measured, b: Measured, of_same_items: bool) -> Measured:
    """Applies the function to each resample of two estimates. The result rests on the fewer groups of the two."""
    if isinstance(a, str) or isinstance(b, str):
        return a if isinstance(a, str) else b
    return Estimate(function(a.draws, b.draws), min(a.groups, b.groups), a.n if of_same_items else a.n + b.n)


def influences(
    sums: Float[np.ndarray, "tallies 2 groups"],
) -> tuple[Float[np.ndarray, " tallies"], Float[np.ndarray, "tallies groups"]]:
    """Each tally's ratio, which is NaN if it counts nothing, and how far it would fall without each group.

    A large group pulls the ratio towards itself, and so looks more typical than it is. Setting it against the other
    groups alone, as the jackknife does, undoes that. The scale makes groups of one size move the ratio exactly as
    resampling them would.
    """
    hits, counts = sums[:, 0], sums[:, 1]
    total, groups = counts.sum(axis=1, keepdims=True), np.count_nonzero(counts, axis=1)[:, None]
    values = hits.sum(axis=1, keepdims=True) / np.where(total > 0, total, np.nan)
    falls = (hits - values * counts) / np.where(total > counts, total - counts, np.inf)
    return values[:, 0], falls * (groups - 1) / np.maximum(groups, 1)


def _stretch(counts: Float[np.ndarray, "tallies groups"]) -> Float[np.ndarray, " tallies"]:
    """Student's quantile for the effective number of groups, over that for their count. It is 1 for equal groups.

    When a few groups hold most of the data, the variance rests on those few, and is as uncertain as in a small sample.
    The effective number is Kish's: one over the sum of the groups' squared shares.
    """
    groups = np.maximum(np.count_nonzero(counts, axis=1), 2)
    squares = np.square(counts).sum(axis=1)
    effective = np.maximum(counts.sum(axis=1) ** 2 / np.where(squares > 0, squares, 1), 1)
    return stdtrit(effective * (groups - 1) / groups, 1 - TAIL) / stdtrit(groups - 1, 1 - TAIL)


class Bootstrap:
    """A fixed set of resamples of the groups. Make it and use it under `kernels.exact()`."""

    def __init__(self, groups: int, resamples: int, seed: int) -> None:
        rng, size = np.random.default_rng(seed), min(groups, MAX_GROUPS)
        self._cluster = rng.permutation(groups) % size
        self._changes = jnp.asarray(rng.multinomial(size, np.full(size, 1 / size), resamples) - 1, float)

    def measure(self, plans: Mapping[Key, Planned]) -> Measures:
        """Estimates what the kernels planned. An added metric whose value leaves its range gets a note in its place."""
        ratios = list(dict.fromkeys(ratio for key, plan in plans.items() for ratio in _ratios_in(plan, key[1])))
        draws = dict(zip(ratios, self.ratios([ratio.tally for ratio in ratios]), strict=True))
        return {key: _in_range(_estimate(plan, draws), bounds_of(key[1])) for key, plan in plans.items()}

    def ratios(self, tallies: Sequence[Tally]) -> Float[np.ndarray, "tallies one_and_resamples"]:
        """For each tally, its ratio and then that ratio in every resample."""
        size, shifts = self._changes.shape[1], []
        sums = np.array([[np.bincount(self._cluster, part, size) for part in tally] for tally in tallies])
        values, moves = influences(sums)
        moves *= _stretch(sums[:, 1])[:, None]
        for start in range(0, len(moves), _AT_ONCE):
            some = moves[start : start + _AT_ONCE]
            shifts.append(np.asarray(_shifts(self._changes, np.resize(some, (_AT_ONCE, size))))[: len(some)])
        return np.column_stack([values, values[:, None] + np.concatenate(shifts)])


def _ratios_in(plan: Planned, metric: str) -> list[Ratio]:
    if isinstance(plan, Combination):
        return [ratio for part in plan.parts for ratio in _ratios_in(part, metric)]
    if not isinstance(plan, Ratio):
        raise InputError(f"The metric {metric} returned {plan!r:.40}. Return what its argument's mean or auroc gives.")
    return [plan]


def _estimate(plan: Any, draws: Mapping[Ratio, np.ndarray]) -> Measured:
    if isinstance(plan, Combination):
        a, b = (_estimate(part, draws) for part in plan.parts)
        return combine(plan.function, a, b, plan.of_same_items)
    drawn = draws[plan]
    estimate = Estimate(drawn[0] + plan.degree * (drawn - drawn[0]), plan.groups, plan.n)
    return estimate if plan.groups else f"Needs {plan.needs}."


def _in_range(measured: Measured, bounds: Range) -> Measured:
    if isinstance(measured, str) or bounds[0] - 1e-9 <= measured.value <= bounds[1] + 1e-9:
        return measured
    return f"Needs a value from {bounds[0]:g} to {bounds[1]:g}, but these scores give {measured.value:.3g}."


@jax.jit
def _shifts(changes: Float[Array, "resamples groups"], moves: Float[Array, "tallies groups"]) -> Array:
    return moves @ changes.T
