"""A metric before it is resampled: one ratio of sums over groups, or a function of two."""

import dataclasses
from collections.abc import Callable, Mapping

import numpy as np

from audit_jax.metrics import kernels
from audit_jax.metrics.bootstrap import Bootstrap, Estimate
from audit_jax.metrics.result_rows import Measured

Key = tuple[str, str]  # a slice and a metric


@dataclasses.dataclass(frozen=True)
class Ratio:
    tally: kernels.Tally
    groups: int
    n: int
    needs: str  # what the data must have for it to exist
    degree: int = 1
    """2 if it counts pairs of steps from different groups. Resampling then weighs each pair by a product of two
    weights, which to first order moves the ratio twice as far. First order keeps the cost linear in the data."""

    @property
    def parts(self) -> tuple["Ratio", ...]:
        return (self,)

    def resolve(self, draws: Mapping[int, np.ndarray]) -> Measured:
        if not self.groups:
            return f"{self.needs}."
        own = draws[id(self)]
        return Estimate(own[0] + self.degree * (own - own[0]), self.groups, self.n)


@dataclasses.dataclass(frozen=True)
class Function:
    function: Callable[[np.ndarray, np.ndarray], np.ndarray]
    parts: tuple[Ratio, Ratio]
    of_same_items: bool = False

    def resolve(self, draws: Mapping[int, np.ndarray]) -> Measured:
        a, b = (part.resolve(draws) for part in self.parts)
        if isinstance(a, str) or isinstance(b, str):
            return a if isinstance(a, str) else b
        return a.joined(b, self.function(a.draws, b.draws), a.n if self.of_same_items else None)


Planned = Ratio | Function


def resolve(plan: Mapping[Key, Planned], bootstrap: Bootstrap) -> dict[Key, Measured]:
    """Resamples every ratio of the plan at once."""
    parts = list({id(part): part for metric in plan.values() for part in metric.parts}.values())
    draws = dict(zip(map(id, parts), bootstrap.ratios([part.tally for part in parts]), strict=True))
    return {key: metric.resolve(draws) for key, metric in plan.items()}
