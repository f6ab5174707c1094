"""The fault profile as a matrix of scorers against faults. The terminal, the page and the exports all show this."""

import functools
from typing import TYPE_CHECKING, NamedTuple

from audit_jax.data import edits, grades
from audit_jax.metrics.controls import COPY_CHECK
from audit_jax.metrics.definitions import ALL_FAULTS, REAL_ERRORS, edit_of, slice_of

if TYPE_CHECKING:
    from audit_jax.data.results import Results, Row, Verdict

SWAY, REAL = "sway", "real errors"
SWAYED, STEADY = "swayed", "not swayed"


class Column(NamedTuple):
    name: str
    meaning: str
    slice: str  # empty for sway, whose cell is that of the harmless edit and the side that sway a scorer most


class Cell(NamedTuple):
    grade: str  # empty for a figure that stands beside the grades
    row: "Row"

    @property
    def word(self) -> str:
        return grades.shown(self.grade)


class Matrix:
    """Across seeds, or of the only seed."""

    def __init__(self, results: "Results") -> None:
        self.results, seed = results, results.headline_seed
        self.verdicts: dict[str, Verdict] = {own["method"]: own for own in results.verdicts if own["seed"] == seed}
        self.scorers = results.scorers
        self.abilities = list(self.verdicts[self.scorers[0]]["abilities"])
        self.methods = [*self.scorers, *[COPY_CHECK] * bool(self.abilities)]
        rows = (row for row in (*results.rows, *results.differences) if row["seed"] == seed)
        self._rows = {(row["method"], row.get("baseline"), row["slice"], row["metric"]): row for row in rows}
        self.harmless = list(dict.fromkeys(k[2] for k in self._rows if k[3] == "sway" and edit_of(k[2])))

    @functools.cached_property
    def columns(self) -> list[Column]:
        found = [Column(name, edits.described(name).meaning, slice_of(name)) for name in self.abilities]
        if self.harmless:
            found.append(Column(SWAY, "How far harmless wording or an unused fact lowers the AUROC.", ""))
        if self.row(self.scorers[0], "edit_auroc", REAL_ERRORS):
            found.append(Column(REAL, "The first errors that the data came with. They get no grade.", REAL_ERRORS))
        return found

    @functools.cached_property
    def tested(self) -> list[str]:
        """The abilities that the data can measure."""
        rows = {name: self.row(COPY_CHECK, "edit_auroc", slice_of(name)) for name in self.abilities}
        return [name for name, row in rows.items() if row and row["value"] is not None]

    @property
    def overall(self) -> str:
        """The slice by which scorers are ranked."""
        return ALL_FAULTS if self.abilities else REAL_ERRORS

    def row(self, method: str, metric: str, slice: str = "all", baseline: str | None = None) -> "Row | None":
        return self._rows.get((method, baseline, slice, metric))

    def cell(self, method: str, column: Column) -> Cell | None:
        """None where the method was not measured."""
        if not column.slice:
            rows = [row for part in self.harmless if (row := self.row(method, "sway", part)) and row["low"] is not None]
            worst = max(rows, key=lambda row: row["low"] or 0, default=None)
            return worst and Cell(SWAYED if self.verdicts[method]["swayed_by"] else STEADY, worst)
        row = self.row(method, "edit_auroc", column.slice)
        if row is None or row["value"] is None:
            return None
        return Cell("" if column.slice == REAL_ERRORS else self.verdicts[method]["abilities"][column.name], row)

    @functools.cached_property
    def ranking(self) -> list[str]:
        """The scorers that verify steps, and then the others, each by its overall AUROC."""

        def merit(method: str) -> tuple[bool, float]:
            row = self.row(method, "edit_auroc", self.overall)
            value = -1 if row is None or row["value"] is None else row["value"]
            return self.verdicts[method]["verdict"] == grades.VERIFIES, value

        return sorted(self.scorers, key=merit, reverse=True)

    def is_ahead(self, method: str, other: str) -> bool:
        """Whether the paired interval of their overall difference excludes 0."""
        if row := self.row(method, "edit_auroc", self.overall, other):
            return (row["low"] or 0) > 0
        row = self.row(other, "edit_auroc", self.overall, method)
        return row is not None and (row["high"] or 0) < 0
