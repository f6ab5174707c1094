"""The bootstrap over groups, and 95% intervals from it.

A resample gives each group a weight, and a tally's ratio under those weights is one matrix product for every metric
at once. Every metric and scorer sees the same resamples, so sums and differences of draws are paired.
"""

import dataclasses
from collections.abc import Sequence
from typing import Self

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float
from scipy.special import betaincinv, stdtrit

from audit_jax.metrics.kernels import Tally

TAIL = 0.025
MAX_GROUPS = 2048
"""More groups than this are dealt at random into this many, each resampled whole. That bounds the cost, and leaves
the variance unbiased: the interval's width then varies by about 2% more."""
_COLUMNS = 64
_FEW = 5


@dataclasses.dataclass(frozen=True)
class Estimate:
    draws: Float[np.ndarray, " one_and_resamples"]  # the value, and then its resamples; NaN where one has no data
    groups: int  # how many groups it rests on
    n: int

    @property
    def value(self) -> float:
        return float(self.draws[0])

    def joined(self, other: Self, draws: np.ndarray, n: int | None = None) -> Self:
        """A function of two estimates rests on the fewer groups."""
        return type(self)(draws, min(self.groups, other.groups), self.n + other.n if n is None else n)

    def interval(self, is_share: bool) -> tuple[float, float]:
        """For a share, Wilson's interval at the sample size that the bootstrap's variance implies; else Student's.

        Near 0 and 1, resampling can't know of a kind of group that the sample happens to lack. So no interval
        claims more than the binomial bound allows for a sample in which every group is perfect.
        """
        value, groups = self.value, self.groups
        if groups == 1:  # one group says nothing of how groups vary
            return 0 if is_share else -1, 1
        variance = float(np.nanvar(self.draws)) * groups / (groups - 1)
        spread = float(stdtrit(groups - 1, 1 - TAIL)) ** 2 * variance
        perfect = TAIL ** (1 / groups)
        if not is_share:
            half = spread**0.5 if spread > 1e-24 else 1 - perfect
            return max(value - half, -1), min(value + half, 1)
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


class Bootstrap:
    def __init__(self, groups: int, resamples: int, seed: int) -> None:
        rng, size = np.random.default_rng(seed), min(groups, MAX_GROUPS)
        self._cluster = rng.permutation(groups) % size
        self._weights = jnp.asarray(rng.multinomial(size, np.full(size, 1 / size), resamples), float)

    def ratios(self, tallies: Sequence[Tally]) -> Float[np.ndarray, "tallies one_and_resamples"]:
        size, draws = self._weights.shape[1], []
        sums = np.array([[np.bincount(self._cluster, part, size) for part in tally] for tally in tallies])
        for start in range(0, len(sums), _COLUMNS):
            some = sums[start : start + _COLUMNS]
            draws.append(np.asarray(_ratios(self._weights, np.resize(some, (_COLUMNS, 2, size))))[: len(some)])
        return np.concatenate(draws)


@jax.jit
def _ratios(weights: Float[Array, "resamples groups"], sums: Float[Array, "tallies 2 groups"]) -> Array:
    totals = sums @ jnp.vstack([jnp.ones(weights.shape[1]), weights]).T
    return totals[:, 0] / totals[:, 1]
