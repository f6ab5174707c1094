"""Writes report.html, with its figures as PDF and its tables as CSV and LaTeX."""

import hashlib
import itertools
import sys
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

from audit_jax.data.results import Row
from audit_jax.report import latex, records, templating
from audit_jax.report.audit import template_context as audit
from audit_jax.report.audit.finished_audit import Audit
from audit_jax.report.coupling import content as coupling
from audit_jax.report.loading import load
from audit_jax.storage import files, ledgers

PAGE = "report.html"
EXPORTS = ("figures/", "tables/")


def write(runs: Sequence[Path], folder: Path, differences: Callable[[Any], Sequence[Row]] = lambda _: ()) -> None:
    """Puts the run folders `runs` on one page in `folder`. The same results give the same bytes.

    `differences` is given the loaded audits, and returns the paired differences between them.
    """
    loaded: Any = load(runs)
    kind = audit if isinstance(loaded[0], Audit) else coupling
    shown = audit.of(loaded, differences(loaded)) if kind is audit else coupling.of(loaded)
    parts, source = shown["parts"], shown["words"].source
    contents = {"tables/rows.csv": records.every_row(loaded).encode()}
    for sources, exported in ((loaded, shown["shared"]), *(([part["run"]], part["tables"]) for part in parts)):
        for table in exported.values():
            contents[f"tables/{table.name}.csv"] = table.csv().encode()
            contents[f"tables/{table.name}.tex"] = latex.of(table, source(sources)).encode()
    figures = (*shown["drawn"].values(), *(figure for part in parts for figure in part["figures"].values()))
    contents |= {f"figures/{figure.name}.pdf": figure.drawing.pdf for figure in figures}
    contents[PAGE] = templating.render(kind.TEMPLATE, **shown, several=len(loaded) > 1, first=loaded[0]).encode()
    with ledgers.opened(folder) as ledger:
        contents = _beside_others(contents, ledger)
        ledger.expect({name: hashlib.sha256(content).hexdigest() for name, content in contents.items()})
        for name, content in contents.items():  # The page comes last, since it links to the rest.
            with files.replacing(folder / name) as path:
                path.write_bytes(content)
        # Left there, an earlier page's exports would pass for these runs' numbers.
        ledger.discard([name for name in ledger.names() if name.startswith(EXPORTS) and name not in contents])


def _beside_others(contents: dict[str, bytes], ledger: ledgers.Ledger) -> dict[str, bytes]:
    """Adds a number to the name of each export that would otherwise replace a user's file."""
    renamed = {}
    for name in contents:
        if name != PAGE and ledger.clash(name) and files.read(ledger.home / name) != contents[name]:
            stem, _, suffix = name.rpartition(".")
            renamed[name] = next(new for n in itertools.count(2) if not ledger.clash(new := f"{stem}-{n}.{suffix}"))
            print(f"{ledger.home / name} is not this run's, so it stays. Wrote {renamed[name]}.", file=sys.stderr)
            contents[PAGE] = contents[PAGE].replace(f'href="{name}"'.encode(), f'href="{renamed[name]}"'.encode())
    return {renamed.get(name, name): content for name, content in contents.items()}
