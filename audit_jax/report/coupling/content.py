"""What the coupling template is filled with."""

from collections.abc import Sequence
from typing import Any

from audit_jax.report.coupling import figures, overview, paper, tables, verdict_words, words
from audit_jax.report.coupling.finished_study import SOURCES, Coupling

TEMPLATE = "coupling.html"


def of(runs: Sequence[Coupling]) -> dict[str, Any]:
    """`parts` has the tables and figures of each run. `shared` has the tables, and `drawn` the figures, of all runs."""
    parts = [{"run": run, "tables": tables.of(run), "figures": figures.of(run)} for run in runs]
    helpers = {"paper": paper, "verdict_words": verdict_words, "words": words, "sources": SOURCES}
    shared = overview.tables(runs) | paper.tables(runs)
    return {"parts": parts, "shared": shared, "drawn": overview.figures(runs)} | helpers
