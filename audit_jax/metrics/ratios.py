"""A metric as its kernel plans it: a ratio of sums over groups, or a function of such ratios.

Kernels return plans and not numbers, so that the bootstrap can resample all of a scorer's ratios in one product.
"""

import dataclasses
from collections.abc import Callable
from typing import TYPE_CHECKING

import numpy as np

if TYPE_CHECKING:
    from audit_jax.metrics.kernels import Tally

Function = Callable[[np.ndarray, np.ndarray], np.ndarray]


class Planned:
    """A `Ratio` or a `Combination`. Two plans are subtracted with `-`, and joined in any other way by `combined`."""

    def combined(self, other: "Planned", function: Function) -> "Combination":
        """Plans `function(self, other)`. The function gets arrays of resamples, and must work element by element."""
        return Combination(function, (self, other))

    def __sub__(self, other: "Planned") -> "Combination":
        return self.combined(other, np.subtract)


@dataclasses.dataclass(frozen=True, eq=False)
class Ratio(Planned):
    tally: "Tally"
    groups: int  # how many groups it rests on. With none, the metric has no value
    n: int  # how many steps, flips or traces it rests on
    needs: str  # what the data must have for it to exist, in words that follow "Needs"
    degree: int = 1
    """2 if the ratio counts pairs of steps from different groups. Resampling then weighs each pair by a product of two
    weights, which to first order moves the ratio twice as far. First order keeps the cost linear in the data."""


@dataclasses.dataclass(frozen=True)
class Combination(Planned):
    function: Function
    parts: tuple[Planned, Planned]
    of_same_items: bool = False  # whether both parts count the same items, which `n` then counts once


def harmonic_mean(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    """ProcessBench's F1 of the accuracies on clean and on erring traces. It is 0 if either accuracy is."""
    a, b = np.maximum(a, 0), np.maximum(b, 0)  # a resample can overshoot
    return 2 * a * b / np.where(a + b == 0, 1, a + b)
