"""The bootstrap over groups, and 95% intervals from it.

A resample gives each group a weight, and moves a ratio by each group's influence times the change in its weight. That
is one matrix product for every metric at once. Every metric and scorer sees the same resamples, so sums and differences
of draws are paired.
"""

import dataclasses
from collections.abc import Sequence
from typing import Self

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float
from scipy.special import betaincinv, stdtrit

from audit_jax.metrics.definitions import SHARE, Bounds
from audit_jax.metrics.kernels import Tally

TAIL = 0.025
MAX_GROUPS = 2048
"""More groups than this are dealt at random into this many, each resampled whole. That bounds the cost, and leaves
the variance unbiased: the interval's width then varies by about 2% more."""
_COLUMNS = 64
_FEW = 5


@dataclasses.dataclass(frozen=True)
class Estimate:
    draws: Float[np.ndarray, " one_and_resamples"]  # the value, and then its resamples
    groups: int  # how many groups it rests on
    n: int

    @property
    def value(self) -> float:
        return float(self.draws[0])

    def joined(self, other: Self, draws: np.ndarray, n: int | None = None) -> Self:
        """A function of two estimates rests on the fewer groups."""
        return type(self)(draws, min(self.groups, other.groups), self.n + other.n if n is None else n)

    def interval(self, bounds: Bounds) -> tuple[float, float]:
        """For a share, Wilson's interval at the sample size that the bootstrap's variance implies; else Student's.

        It lies within `bounds`, the values that the metric can take, and always holds the value.

        Near 0 and 1, resampling can't know of a kind of group that the sample happens to lack. So no interval
        claims more than the binomial bound allows for a sample in which every group is perfect.
        """
        value, groups = self.value, self.groups
        if groups == 1:  # one group says nothing of how groups vary
            return min(bounds[0], value), max(bounds[1], value)
        variance = float(np.var(self.draws)) * groups / (groups - 1)
        spread = float(stdtrit(groups - 1, 1 - TAIL)) ** 2 * variance
        perfect = TAIL ** (1 / groups)
        if bounds != SHARE:
            half = spread**0.5 if spread > 1e-24 else 1 - perfect
            return min(max(value - half, bounds[0]), value), max(min(value + half, bounds[1]), value)
        low, high = _wilson(value, spread)
        if 0 < value < 1 and variance > 0:
            # After only a few misses, or hits, Wilson's limit stays too far from the end. Clopper and Pearson's holds.
            hits, misses = np.array([value, 1 - value]) * value * (1 - value) / variance
            low = min(low, betaincinv(hits, misses + 1, TAIL)) if hits < _FEW else low
            high = max(high, betaincinv(hits + 1, misses, 1 - TAIL)) if misses < _FEW else high
        return min(max(low, 0), value, perfect), max(min(high, 1), value, 1 - perfect)


def _wilson(value: float, spread: float) -> tuple[float, float]:
    """`spread` is the squared half-width of the symmetric interval."""
    pull = spread / (value * (1 - value)) if 0 < value < 1 else 0
    centre, half = (value + pull / 2) / (1 + pull), (spread + pull**2 / 4) ** 0.5 / (1 + pull)
    return centre - half, centre + half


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
    def __init__(self, groups: int, resamples: int, seed: int) -> None:
        rng, size = np.random.default_rng(seed), min(groups, MAX_GROUPS)
        self._cluster = rng.permutation(groups) % size
        self._changes = jnp.asarray(rng.multinomial(size, np.full(size, 1 / size), resamples) - 1, float)

    def ratios(self, tallies: Sequence[Tally]) -> Float[np.ndarray, "tallies one_and_resamples"]:
        size, shifts = self._changes.shape[1], []
        sums = np.array([[np.bincount(self._cluster, part, size) for part in tally] for tally in tallies])
        values, moves = influences(sums)
        moves *= _stretch(sums[:, 1])[:, None]
        for start in range(0, len(moves), _COLUMNS):
            some = moves[start : start + _COLUMNS]
            shifts.append(np.asarray(_shifts(self._changes, np.resize(some, (_COLUMNS, size))))[: len(some)])
        return np.column_stack([values, values[:, None] + np.concatenate(shifts)])


@jax.jit
def _shifts(changes: Float[Array, "resamples groups"], moves: Float[Array, "tallies groups"]) -> Array:
    return moves @ changes.T
