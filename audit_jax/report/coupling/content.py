"""What the coupling template is filled with."""

from collections.abc import Sequence
from typing import Any

from audit_jax.report.coupling import figures, paper, tables, verdict, words
from audit_jax.report.coupling.run import SOURCES, Coupling

TEMPLATE = "coupling.html"


def of(runs: Sequence[Coupling]) -> dict[str, Any]:
    """`parts` has each run's own tables and figures, and `shared` the tables that hold all runs."""
    parts = [{"run": run, "tables": tables.of(run), "figures": figures.of(run)} for run in runs]
    helpers = {"paper": paper, "verdict": verdict, "words": words, "sources": SOURCES}
    return {"parts": parts, "shared": paper.tables(runs)} | helpers
