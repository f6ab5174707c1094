"""The messages of --require, which fails a user's CI unless every scorer catches the faults that it names."""

from collections.abc import Collection, Iterator, Sequence

from audit_jax.data import edits
from audit_jax.data.results import Results
from audit_jax.errors import InputError
from audit_jax.metrics.definitions import slice_of
from audit_jax.metrics.standings import Standings
from audit_jax.report.text.full_tables import figure, printable


def require_known(wanted: Sequence[str], tested: Collection[str] = ()) -> None:
    ours = (name for name, edit in edits.EDITS.items() if not edit.harmless)
    known = list(dict.fromkeys([*ours, edits.LOCATION, *tested]))
    if unknown := [name for name in wanted if name not in known]:
        raise InputError(f"--require names {unknown[0]!r}, which is not a fault. Use some of {', '.join(known)}.")


def unmet(results: Results, wanted: Sequence[str]) -> Iterator[str]:
    """Yields one sentence for each wanted fault that is not shown to be caught."""
    standings = Standings(results)
    require_known(wanted, standings.abilities)
    for name in wanted:
        if name not in standings.tested:
            yield f"The data do not test {name}."
        elif failing := standings.not_catching(name):
            row = results.get(failing[0], "edit_auroc", slice_of(name))
            others = f", nor by {len(failing) - 1} more" if failing[1:] else ""
            yield f"{name} is not caught by {printable(failing[0])}, whose AUROC is {figure(row)}{others}."
        elif leaks := standings.leaks_on(name):
            yield f"{name} is not shown to be caught, since the integrity check {leaks[0]} failed."
