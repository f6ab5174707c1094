"""--require: whether every scorer catches the faults that a user's CI asks for."""

from collections.abc import Collection, Iterator, Sequence
from typing import TYPE_CHECKING

from audit_jax.data import edits, grades
from audit_jax.errors import InputError
from audit_jax.metrics.definitions import slice_of
from audit_jax.report.text.full_tables import figure, printable
from audit_jax.report.text.matrix import Matrix

if TYPE_CHECKING:
    from audit_jax.data.results import Results


def require_known(wanted: Sequence[str], tested: Collection[str] = ()) -> None:
    ours = (name for name, edit in edits.EDITS.items() if not edit.harmless)
    known = list(dict.fromkeys([*ours, edits.LOCATION, *tested]))
    if unknown := [name for name in wanted if name not in known]:
        raise InputError(f"--require names {unknown[0]!r}, which is not a fault. Use some of {', '.join(known)}.")


def unmet(results: "Results", wanted: Sequence[str]) -> Iterator[str]:
    """One sentence for each fault that is not shown to be caught."""
    matrix = Matrix(results)
    require_known(wanted, matrix.abilities)
    for name in wanted:
        leaks = [leak for leak in matrix.verdicts[matrix.scorers[0]]["leaks"] if leak.rpartition(".")[0] in (name, "")]
        failing = [m for m in matrix.ranking if matrix.verdicts[m]["abilities"].get(name) != grades.CATCHES]
        if name not in matrix.tested:
            yield f"The data do not test {name}."
        elif failing:
            row = results.get(failing[0], "edit_auroc", slice_of(name))
            others = f", nor by {len(failing) - 1} more" if failing[1:] else ""
            yield f"{name} is not caught by {printable(failing[0])}, whose AUROC is {figure(row)}{others}."
        elif leaks:
            yield f"{name} is not shown to be caught, since the integrity check {leaks[0]} failed."
