"""What the audit's template is filled with."""

import difflib
import re
from collections.abc import Sequence
from typing import Any

from audit_jax.data import edits, grades
from audit_jax.data.results import Row
from audit_jax.metrics import definitions
from audit_jax.metrics.controls import CONTROLS
from audit_jax.report.audit import captions, detail_tables, figures, paper_tables, profile
from audit_jax.report.audit.finished_audit import Audit
from audit_jax.report.text import commands, findings

TEMPLATE = "audit.html"


def of(runs: Sequence[Audit], differences: Sequence[Row] = ()) -> dict[str, Any]:
    """`parts` has each run's own tables and figures, and `shared` and `drawn` those that hold all runs."""
    parts = [{"run": run, "tables": detail_tables.of(run), "figures": figures.of(run)} for run in runs]
    shared: dict[Any, Any] = dict(paper_tables.tables(runs))
    drawn = {}
    if runs[1:]:
        shared |= profile.across(runs, differences)
        if figure := profile.figure(runs, "across"):
            drawn["across"] = figure
    catalogue = {"edits": edits, "grades": grades, "metrics": definitions, "controls": CONTROLS}
    helpers = {"paper": paper_tables, "profile": profile, "words": captions, "findings": findings, "commands": commands}
    return {"parts": parts, "shared": shared, "drawn": drawn, "changes": _changes} | catalogue | helpers


def _changes(text: str, other: str) -> list[tuple[str, bool]]:
    """The text in pieces, each with whether the other text lacks it."""
    own, theirs = (re.findall(r"\w+\s*|\W\s*", one) for one in (text, other))
    if text == other:
        return [(text, False)]
    opcodes = difflib.SequenceMatcher(None, own, theirs, autojunk=False).get_opcodes()
    if sum(end - start for edit, start, end, _, _ in opcodes if edit != "equal") > max(len(own) / 4, 20):
        return [(text, True)]  # another text altogether, which shares some words by chance
    return [("".join(own[start:end]), edit != "equal") for edit, start, end, _, _ in opcodes if start < end]
