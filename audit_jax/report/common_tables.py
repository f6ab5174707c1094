"""The tables that every kind of run has, and the naming of a run's tables."""

import json
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any

from audit_jax.report.finished_run import Run
from audit_jax.report.table import Line, Table, csv_of
from audit_jax.report.text import commands

Parts = tuple[str, str, str, Sequence[str], Sequence[Line]]  # a Table's fields, before its name gets the run's prefix


def named(run: Run, tables: Iterable[Parts]) -> dict[str, Table]:
    """By name, without those that the run can't fill."""
    found = {}
    for name, title, caption, columns, lines in tables:
        if lines:
            found[name] = Table(run.prefix + name, title, caption, columns, lines)
    return found


def every_row(runs: Sequence[Run]) -> str:
    """The rows and paired differences of results.json, as CSV."""
    keys = ("seed", "method", "baseline", "slice", "metric", "value", "low", "high", "n", "note")
    rows = ([run.name, *map(row.get, keys)] for run in runs for row in (*run.results.rows, *run.results.differences))
    return csv_of([["run", *keys], *rows])


def provenance(run: Run, shown: Sequence[str] = ()) -> Parts:
    """Without the facts about each seed that are `shown` in tables of their own."""
    seeds = {seed: {key: value for key, value in own.items() if key not in shown} for seed, own in run.facts.items()}
    command = {"command": commands.repeating(run.config)} if run.config else {}
    lines = [Line(pair) for pair in _flat(command | run.results.provenance | {"seeds": seeds})]
    return (
        "provenance",
        "Provenance",
        "The command that repeats the run, and the settings, data and software behind these numbers.",
        ["Field", "Value"],
        lines,
    )


def _flat(tree: Mapping[str, Any], prefix: str = "") -> Iterator[tuple[str, str]]:
    for name, value in tree.items():
        if isinstance(value, dict):
            yield from _flat(value, f"{prefix}{name}.")
        elif value != "" or not prefix.endswith("fields."):  # most of a file's fields are not mapped
            yield prefix + name, value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
