"""The fault profile as a matrix of scorers against faults. The terminal, the page and the exports all show this."""

from typing import NamedTuple

from audit_jax.data import edits, grades
from audit_jax.data.results import Results, Row
from audit_jax.metrics.controls import COPY_CHECK
from audit_jax.metrics.definitions import REAL_ERRORS, edit_of, slice_of
from audit_jax.metrics.standings import Standings

SWAY, SWAYED, STEADY = "sway", "swayed", "not swayed"


class Column(NamedTuple):
    name: str
    meaning: str
    slice: str  # Sway has none: its cell shows whichever harmless edit and side sway the scorer most.


class Cell(NamedTuple):
    grade: str  # It is empty for real errors, which get no grade.
    row: Row

    @property
    def word(self) -> str:
        return grades.shown(self.grade)


_SWAY_COLUMN = Column(SWAY, "How far harmless wording or an unused fact lowers the AUROC.", "")
_REAL_COLUMN = Column("real errors", "The first errors that the data came with. They get no grade.", REAL_ERRORS)


class Matrix(Standings):
    """Has a line for each of `methods`, and a column for each fault. `harmless` lists the slices that measure sway."""

    def __init__(self, results: Results) -> None:
        super().__init__(results)
        self.methods = [*self.scorers, COPY_CHECK] if self.abilities else self.scorers
        swayed = (row["slice"] for row in results.rows if row["metric"] == "sway" and row["seed"] == self._seed)
        self.harmless = list(filter(edit_of, dict.fromkeys(swayed)))
        self.columns = [Column(name, edits.described(name).meaning, slice_of(name)) for name in self.abilities]
        if self.harmless:
            self.columns.append(_SWAY_COLUMN)
        if self.row(self.scorers[0], "edit_auroc", REAL_ERRORS):
            self.columns.append(_REAL_COLUMN)

    def cell(self, method: str, column: Column) -> Cell | None:
        """Returns None where the method was not measured."""
        if column == _SWAY_COLUMN:
            rows = [row for part in self.harmless if (row := self.row(method, "sway", part)) and row["low"] is not None]
            worst = max(rows, key=lambda row: row["low"] or 0, default=None)
            return worst and Cell(SWAYED if self.verdicts[method]["swayed_by"] else STEADY, worst)
        row = self.measured(method, "edit_auroc", column.slice)
        return row and Cell("" if column == _REAL_COLUMN else self.verdicts[method]["abilities"][column.name], row)
