"""What follows from a finished audit: which scorer is best, which requirements fail, and what data would settle."""

import functools
import math
from collections.abc import Iterable

from audit_jax.data import grades
from audit_jax.data.results import Results, Row
from audit_jax.metrics.controls import COPY_CHECK
from audit_jax.metrics.definitions import ALL_FAULTS, REAL_ERRORS, slice_of

FACTORS = (2, 4, 8, 16)
_TIE = 1e-9  # Equal shares can differ by the rounding of their sums.


class Standings:
    """How the scorers of an audit stand, across seeds or in the only seed. An ability is a fault, or `location`."""

    def __init__(self, results: Results) -> None:
        self.results, self._seed, self._rows = results, results.headline_seed, results.indexed()
        self.verdicts = {verdict["method"]: verdict for verdict in results.verdicts if verdict["seed"] == self._seed}
        self.scorers = results.scorers
        self.abilities = list(self.verdicts[self.scorers[0]]["abilities"])
        self.leaks = self.verdicts[self.scorers[0]]["leaks"]
        self.overall = ALL_FAULTS if self.abilities else REAL_ERRORS  # Scorers are ranked on this slice.
        self.tested = [name for name in self.abilities if self.measured(COPY_CHECK, "edit_auroc", slice_of(name))]

    def row(self, method: str, metric: str, slice: str = "all", baseline: str | None = None) -> Row | None:
        return self._rows.get((self._seed, method, baseline, slice, metric))

    def measured(self, method: str, metric: str, slice: str = "all") -> Row | None:
        """Returns the row only if it has a value."""
        row = self.row(method, metric, slice)
        return row if row and row["value"] is not None else None

    def verifies(self, method: str) -> bool:
        return self.verdicts[method]["verdict"] == grades.VERIFIES

    @functools.cached_property
    def ranking(self) -> list[str]:
        """The scorers that verify steps come first and the others follow, each in order of overall AUROC."""

        def merit(method: str) -> tuple[bool, float | None]:
            row = self.measured(method, "edit_auroc", self.overall)
            return self.verifies(method), row["value"] if row else -1

        return sorted(self.scorers, key=merit, reverse=True)

    def is_ahead(self, method: str, other: str) -> bool:
        """Tells whether `method` alone verifies steps, or leads in overall AUROC by a paired interval above 0."""
        if self.verifies(method) and not self.verifies(other):
            return True
        if row := self.row(method, "edit_auroc", self.overall, other):
            return (row["low"] or 0) > 0
        row = self.row(other, "edit_auroc", self.overall, method)
        return row is not None and (row["high"] or 0) < 0

    def not_catching(self, ability: str) -> list[str]:
        """Returns the scorers whose grade on the ability is not "catches", with the best scorer first."""
        return [method for method in self.ranking if self.verdicts[method]["abilities"].get(ability) != grades.CATCHES]

    def leaks_on(self, ability: str) -> list[str]:
        """Returns the failed integrity checks that concern this ability or the data as a whole."""
        return [leak for leak in self.leaks if leak.rpartition(".")[0] in (ability, "")]

    def factors_to_settle(self) -> list[int | None]:
        """Returns `factor_that_settles` for each grade of a scorer that was measured and is undecided."""
        rows = (self.measured(m, "edit_auroc", slice_of(name)) for m in self.scorers for name in self.abilities)
        return [factor_that_settles(r) for r in rows if r and grades.grade(r["low"], r["high"]) == grades.UNDECIDED]


def factor_that_settles(row: Row) -> int | None:
    """Returns how many times the test groups would settle a grade if the AUROC stayed, or None if no factor would."""
    value, low, high = (row[key] or 0 for key in ("value", "low", "high"))
    for factor in FACTORS:
        if grades.grade(*(value + (end - value) / math.sqrt(factor) for end in (low, high))) != grades.UNDECIDED:
            return factor
    return None


def seeds_ahead(gaps: Iterable[Iterable[float]]) -> int:
    """Counts the seeds in which every one of that seed's paired differences is above 0. A tie is not ahead."""
    return sum(all(gap > _TIE for gap in of_seed) for of_seed in gaps)
