"""Reads and writes score files, which have one line per trace, with one number per step for each method."""

import functools
import json
import math
import os
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np

from audit_jax.data import known
from audit_jax.data.trace import Trace
from audit_jax.errors import InputError
from audit_jax.formats.containers import read_records, write_lines
from audit_jax.formats.csv_text import Row
from audit_jax.formats.fields import Record, whole

UNNAMED = "external"
CHECK = "text_check"
_RESERVED_FIELDS = ("id", "scores", CHECK)
_PROMPTS, _STEPS = ("prompt", "problem", "question"), ("steps", "completions")


def read_scores(path: str | os.PathLike[str], traces: Sequence[Trace]) -> dict[str, list[np.ndarray | None]]:
    """Reads a file of step scores, and matches its lines to the traces by id.

    Args:
        path: a file, folder or glob, as for `read_traces`. Each record has an "id" and "scores": one number per step,
            or such a list for each named method. `"fitted_on": true` says that the scorer saw the trace's problem.
        traces: the traces that were scored. Only those in the training split may go without scores.

    Returns:
        For each method, a float64 array or None for each trace, in order. Unnamed scores are called "external".

    Raises:
        InputError: with the file, line and cause of the first fault.

    Examples:
        >>> from audit_jax import read_traces
        >>> list(read_scores(samples / "scores.jsonl", read_traces(samples / "traces.jsonl")))
        ['external']
    """
    places = _places(traces)
    texts = functools.cache(lambda: {trace.prompt for trace in traces} | {repr(trace.steps) for trace in traces})
    seen: dict[str, str] = {}
    scores: dict[str, list[np.ndarray | None]] = {}
    first = ""
    for origin, record in read_records(path):
        if isinstance(record, Row):
            record = record.values_but(("id", CHECK, *_PROMPTS))
        id = _id(record, origin)
        if id not in places:
            raise InputError(
                f"{origin}: no trace has the id {id!r:.60}. The traces' ids start {list(places)[:3]}. "
                "A record that was left out of the traces must have no line."
            )
        if id in seen:
            raise InputError(f"{origin}: the id {id!r:.60} repeats {seen[id]}. Give one line per trace.")
        seen[id] = origin
        place = places[id]
        if field := _field_of_other_text(record, traces[place], texts):
            raise InputError(
                f"{origin}: by its {field!r}, this line was made for another text than the one with its id "
                f"({traces[place].name(place)}). Records have been moved, added or changed since. "
                "Give the traces as they were scored, or score them again."
            )
        source = _source(record, traces[place], origin)
        if record["scores"] is None and traces[place].split == "train":
            continue
        named = _named(record["scores"], origin)
        if not scores:
            scores = {method: [None for _ in traces] for method in named}
            first = origin
        if named.keys() != scores.keys():
            raise InputError(
                f"{origin}: the methods are {list(named)!r:.200}, but {first} has {list(scores)!r:.200}. "
                "Give the same methods on every line."
            )
        for method, values in named.items():
            array = _checked(values, traces[place], f"{origin}: trace {id!r:.60}, method {method!r}")
            scores[method][place] = array if array is None or source is None else known.known(array, source)
    missing = [place for id, place in places.items() if id not in seen and traces[place].split != "train"]
    if missing:
        raise InputError(
            f"{traces[missing[0]].name(missing[0])} has no line in {os.fspath(path)} ({len(missing):,} missing in "
            "all). Score every trace outside the training split."
        )
    if not scores:
        raise InputError(f"{os.fspath(path)}: every line's scores are null. Score at least one trace.")
    return scores


def write_scores(
    path: str | os.PathLike[str],
    traces: Sequence[Trace],
    scores: Mapping[str, Sequence[np.ndarray | None]],
    extra: Sequence[Mapping[str, Any]] | None = None,
) -> None:
    """Writes scores as JSON Lines that `read_scores` reads back exactly. The write is not atomic.

    Each line gets a hash of its trace's text, and `"fitted_on": true` if one of our scorers was fitted on its problem.

    Args:
        path: the file to write. One that exists is replaced.
        traces: the traces that were scored.
        scores: for each method's name, one array of step scores per trace. A training trace may have None.
        extra: for each trace, more fields to write on its line.

    Examples:
        >>> traces = [Trace("What is 9 + 2?", ["9 + 2 = 11.", "So it is 12."])]
        >>> write_scores("scores.jsonl", traces, {"judge": [np.array([0.9, 0.2])]})
        >>> read_scores("scores.jsonl", traces)
        {'judge': [array([0.9, 0.2])]}
    """
    if not scores:
        raise InputError("There are no scores to write. Give at least one method.")
    extra = [{}] * len(traces) if extra is None else extra
    for what, entries in [*scores.items(), ("extra", extra)]:
        if len(entries) != len(traces):
            raise InputError(f"{len(traces)} traces but {len(entries)} entries in {what!r}. Give one per trace.")
    lines = []
    for id, place in _places(traces).items():
        trace, named = traces[place], {}
        for method, per_trace in scores.items():
            values = None if per_trace[place] is None else np.asarray(per_trace[place], np.float64).tolist()
            array = _checked(values, trace, f"{trace.name(place)}, method {method!r}")
            named[method] = None if array is None else array.tolist()
        for field in extra[place].keys() & _RESERVED_FIELDS:
            raise InputError(f"{trace.name(place)}: an extra field is called {field!r}. Rename it.")
        line = {"id": id, "scores": named, **extra[place], CHECK: _check_of(trace)}
        if any(known.source_of(per_trace[place]).has_seen(trace) for per_trace in scores.values()):
            line["fitted_on"] = True
        lines.append(json.dumps(line, default=lambda array: array.tolist()))
    write_lines(path, lines)


def _field_of_other_text(record: Record, trace: Trace, texts: Callable[[], set[str]]) -> str | None:
    """Finds a field which shows that a line was made for another trace, as when records without ids have moved.

    `texts` gives every trace's prompt and the repr of its steps. Text that is no trace's, such as a templated prompt,
    shows nothing.
    """
    if record.get(CHECK) is not None and record[CHECK] != _check_of(trace):
        return CHECK
    for field in _PROMPTS:
        if isinstance(prompt := record.get(field), str) and prompt != trace.prompt and prompt in texts():
            return field
    for field in _STEPS:
        if isinstance(steps := record.get(field), list) and steps != trace.steps and repr(steps) in texts():
            return field
    return None


def _check_of(trace: Trace) -> str:
    return known.keys_of([trace])[0].hex()


def _source(record: Record, trace: Trace, origin: str) -> known.Source | None:
    if (fitted := record.get("fitted_on")) not in (None, False, True):
        raise InputError(f"{origin}: 'fitted_on' is {fitted!r:.40}. Use true or false.")
    return known.Source(fitted_on={trace.problem}) if fitted else None


def _places(traces: Sequence[Trace]) -> dict[str, int]:
    """Maps each id to its trace's index. A trace without an id goes by its index, as it would once written and read."""
    places: dict[str, int] = {}
    for place, trace in enumerate(traces):
        if places.setdefault(str(place) if trace.id is None else trace.id, place) != place:
            raise InputError(f"{trace.name(place)} repeats an id. Scores are matched by id, so ids must be unique.")
    return places


def _id(record: Record, origin: str) -> str:
    for field in ("id", "scores"):
        if field not in record:
            raise InputError(f"{origin}: there is no {field!r}, only {list(record)!r:.200}. Give 'id' and 'scores'.")
    if (id := record["id"] if isinstance(record["id"], str) else whole(record["id"])) is None:
        raise InputError(f"{origin}: the id is {record['id']!r:.40}. It must be text or an integer.")
    return str(id)


def _named(scores: Any, origin: str) -> Record:
    if not isinstance(scores, dict):
        return {UNNAMED: scores}
    if not scores or not all(isinstance(name, str) and name.strip() and name.isprintable() for name in scores):
        raise InputError(f"{origin}: the methods are {list(scores)!r:.200}. Give at least one, each with a plain name.")
    return scores


def _checked(values: Any, trace: Trace, where: str) -> np.ndarray | None:
    if values is None and trace.split == "train":
        return None
    if not isinstance(values, list):
        raise InputError(f"{where}: the scores are {values!r:.40}. Give a list with one number per step.")
    if values and isinstance(values[0], list):
        values = _only_column(values, len(trace.steps), where)
    if len(values) != len(trace.steps):
        raise InputError(f"{where}: {len(trace.steps)} steps but {len(values)} scores. Give one score per step.")
    for number, value in enumerate(values, 1):
        if not (math.isfinite(value) if type(value) is float else type(value) is int and abs(value) < 1e308):
            raise InputError(f"{where}: the score of step {number} is {value!r:.40}. It must be a finite number.")
    return np.array(values, np.float64)


def _only_column(rows: list[Any], steps: int, where: str) -> list[Any]:
    if len(rows) == steps and len(rows[0]) > 1:
        raise InputError(
            f"{where}: each step has {len(rows[0])} scores. Choose one column, the one in which larger means more "
            "valid: of a softmax over (invalid, valid), that is scores[:, 1]."
        )
    return [row[0] if isinstance(row, list) and len(row) == 1 else row for row in rows]
