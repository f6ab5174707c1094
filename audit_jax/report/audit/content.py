"""What the audit's template is filled with."""

import difflib
import re
from collections.abc import Sequence
from typing import Any

from audit_jax.report.audit import figures, paper, tables, words
from audit_jax.report.audit.run import Audit

TEMPLATE = "audit.html"


def of(runs: Sequence[Audit]) -> dict[str, Any]:
    """`parts` has each run's own tables and figures, and `shared` the tables that hold all runs."""
    parts = [{"run": run, "tables": tables.of(run), "figures": figures.of(run)} for run in runs]
    return {"parts": parts, "shared": paper.tables(runs), "paper": paper, "words": words, "changes": _changes}


def _changes(text: str, other: str) -> list[tuple[str, bool]]:
    """The text in pieces, each with whether the other text lacks it."""
    own, theirs = (re.findall(r"\w+\s*|\W\s*", one) for one in (text, other))
    edits = difflib.SequenceMatcher(None, own, theirs).get_opcodes()
    return [("".join(own[start:end]), edit != "equal") for edit, start, end, _, _ in edits if start < end]
