"""The tables that record any kind of run: its provenance, and every row of its results."""

import json
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from audit_jax.report.finished_run import Run
from audit_jax.report.table import Line, Parts, csv_of
from audit_jax.report.text import commands


def every_row(runs: Sequence[Run]) -> str:
    """Returns the rows and paired differences of results.json as CSV."""
    keys = ("seed", "method", "baseline", "slice", "metric", "value", "low", "high", "n", "note")
    rows = ([run.name, *map(row.get, keys)] for run in runs for row in (*run.results.rows, *run.results.differences))
    return csv_of([["run", *keys], *rows])


def provenance(run: Run, shown: Sequence[str] = ()) -> Parts:
    """Tabulates the provenance. It leaves out the facts about each seed that are `shown` in other tables."""
    seeds = {seed: {key: facts[key] for key in facts if key not in shown} for seed, facts in run.facts.items()}
    command = {"command": commands.repeating(run.config)} if run.config else {}
    lines = [Line(pair) for pair in _flat(command | run.results.provenance | {"seeds": seeds})]
    caption = "The command that repeats the run, and the settings, data and software behind these numbers."
    return "provenance", "Provenance", caption, ["Field", "Value"], lines


def _flat(tree: Mapping[str, Any], prefix: str = "") -> Iterator[tuple[str, str]]:
    for name, value in tree.items():
        if isinstance(value, dict):
            yield from _flat(value, f"{prefix}{name}.")
        elif value != "" or not prefix.endswith("fields."):  # Most of a file's fields are not mapped.
            yield prefix + name, value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
