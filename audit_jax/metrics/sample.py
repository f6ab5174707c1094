"""The test traces of a pool as a statistical sample: their groups, their folds and the bootstrap's resamples."""

from collections.abc import Callable, Mapping, Sequence

import numpy as np
import scipy.sparse
from jaxtyping import Bool, Float, Int
from scipy.sparse.csgraph import connected_components

from audit_jax.metrics import kernels
from audit_jax.metrics.bootstrap import Bootstrap
from audit_jax.pool import Pool, codes, folds_of, units_of
from audit_jax.records import Trace

FOLDS = 5


class Sample:
    """`group` and `fold` have an entry for each trace of the pool, which is -1 outside the test split."""

    def __init__(self, pool: Pool, resamples: int, seed: int, links: Mapping[str, str] | None = None) -> None:
        """Groups that share a problem, or an entry in `links`, are not independent, and are resampled as one."""
        self.pool, self.is_test = pool, pool.is_test
        tested = [pool.traces[index] for index in np.flatnonzero(self.is_test).tolist()]
        self.group, self.fold = np.full((2, len(pool.traces)), -1)
        self.group[self.is_test] = _independent(tested, links)
        self.fold[self.is_test] = folds_of(tested, FOLDS)
        self.groups = int(self.group.max()) + 1
        with kernels.exact():
            self.bootstrap = Bootstrap(self.groups, resamples, seed)

    def thresholds(self, choose: Callable[[Bool[np.ndarray, " traces"]], float]) -> Float[np.ndarray, " traces"]:
        """Each test trace's threshold, chosen on the validation split or, without one, on the other folds."""
        if (val := self.pool.split == "val").any():
            return np.full(len(val), choose(val))
        return np.array([choose(self.is_test & (self.fold != index)) for index in range(FOLDS)])[self.fold]


def _independent(traces: Sequence[Trace], links: Mapping[str, str] | None) -> Int[np.ndarray, " traces"]:
    """Numbers the traces' units, after joining those that a link runs between."""
    unit = codes(units_of(traces))
    if not links:
        return unit
    link = unit.max() + 1 + codes(links[trace.in_group] for trace in traces)
    graph = scipy.sparse.coo_matrix((np.ones(len(unit)), (unit, link)), shape=(link.max() + 1,) * 2)
    return codes(connected_components(graph, directed=False)[1][unit].tolist())
