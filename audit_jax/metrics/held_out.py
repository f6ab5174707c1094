"""Divides the test traces of a pool into independent groups and into folds, and draws the bootstrap's resamples."""

from collections.abc import Callable

import numpy as np
from jaxtyping import Bool, Float

from audit_jax.data.pool import Pool, codes, folds_of, units_of
from audit_jax.metrics import kernels
from audit_jax.metrics.bootstrap import Bootstrap

FOLDS = 5


class HeldOut:
    """`group` and `fold` have an entry for each trace of the pool, which is -1 outside the test split."""

    def __init__(self, pool: Pool, resamples: int, seed: int) -> None:
        """Groups that share a problem or a resampling unit are not independent, so they count as one group here."""
        self.pool, self.is_test = pool, pool.is_test
        tested = [pool.traces[index] for index in np.flatnonzero(self.is_test).tolist()]
        self.group, self.fold = np.full((2, len(pool.traces)), -1)
        self.group[self.is_test] = codes(units_of(tested))
        self.fold[self.is_test] = folds_of(tested, FOLDS)
        self.groups = int(self.group.max()) + 1
        with kernels.exact():
            self.bootstrap = Bootstrap(self.groups, resamples, seed)

    def thresholds(self, choose: Callable[[Bool[np.ndarray, " traces"]], float]) -> Float[np.ndarray, " traces"]:
        """Each test trace's threshold, chosen on the validation split or, without one, on the other folds."""
        if (val := self.pool.split == "val").any():
            return np.full(len(val), choose(val))
        return np.array([choose(self.is_test & (self.fold != index)) for index in range(FOLDS)])[self.fold]
