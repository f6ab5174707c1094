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
    """Gathers each run's tables and figures in `parts`, and those that hold all runs in `shared` and `drawn`."""
    parts = [{"run": run, "tables": detail_tables.of(run), "figures": figures.of(run)} for run in runs]
    shared = paper_tables.tables(runs) | (profile.across(runs, differences) if runs[1:] else {})
    drawn = {"across": figure} if runs[1:] and (figure := profile.figure(runs, "across")) else {}
    catalogue = {"edits": edits, "grades": grades, "metrics": definitions, "controls": CONTROLS, "changes": _changes}
    helpers = {"paper": paper_tables, "profile": profile, "words": captions, "findings": findings, "commands": commands}
    return {"parts": parts, "shared": shared, "drawn": drawn} | catalogue | helpers


def _changes(text: str, other: str) -> list[tuple[str, bool]]:
    """Splits the text into pieces, and tells for each piece whether the other text lacks it."""
    if text == other:
        return [(text, False)]
    words, other_words = (re.findall(r"\w+\s*|\W\s*", side) for side in (text, other))
    opcodes = difflib.SequenceMatcher(None, words, other_words, autojunk=False).get_opcodes()
    if sum(end - start for edit, start, end, _, _ in opcodes if edit != "equal") > max(len(words) / 4, 20):
        return [(text, True)]  # The texts are unrelated, and share some words only by chance.
    return [("".join(words[start:end]), edit != "equal") for edit, start, end, _, _ in opcodes if start < end]
