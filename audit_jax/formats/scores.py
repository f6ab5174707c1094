"""Score files: one line per trace, matched by id, with one number per step for each method."""

import json
import math
import os
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from audit_jax.errors import InputError
from audit_jax.formats.containers import read_records, write_lines
from audit_jax.formats.fields import Record
from audit_jax.records import Trace

UNNAMED = "external"


def read_scores(path: str | os.PathLike[str], traces: Sequence[Trace]) -> dict[str, list[np.ndarray | None]]:
    """For each method, every trace's float64 scores in the order of `traces`. Only a training trace may have None.

    Raises:
        InputError: with the file, line and cause of the first fault.
    """
    places = _places(traces)
    seen: dict[str, str] = {}
    scores: dict[str, list[np.ndarray | None]] = {}
    first = ""
    for origin, record in read_records(path):
        id = _id(record, origin)
        if id not in places:
            raise InputError(f"{origin}: no trace has the id {id!r:.60}. The traces' ids start {list(places)[:3]}.")
        if id in seen:
            raise InputError(f"{origin}: the id {id!r:.60} repeats {seen[id]}. Give one line per trace.")
        seen[id] = origin
        place = places[id]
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
            scores[method][place] = _checked(values, traces[place], f"{origin}: trace {id!r:.60}, method {method!r}")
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
    """Writes what `read_scores` reads back exactly. `extra` gives more fields per line. The write is not atomic."""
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
            named[method] = None if per_trace[place] is None else np.asarray(per_trace[place], np.float64).tolist()
            _checked(named[method], trace, f"{trace.name(place)}, method {method!r}")
        if extra[place].keys() & {"id", "scores"}:
            raise InputError(f"{trace.name(place)}: an extra field is called 'id' or 'scores'. Rename it.")
        lines.append(json.dumps({"id": id, "scores": named, **extra[place]}, default=lambda array: array.tolist()))
    write_lines(path, lines)


def _places(traces: Sequence[Trace]) -> dict[str, int]:
    """Each trace's place by its id. One without an id goes by its place, as it would once written and read."""
    places: dict[str, int] = {}
    for place, trace in enumerate(traces):
        if places.setdefault(str(place) if trace.id is None else trace.id, place) != place:
            raise InputError(f"{trace.name(place)} repeats an id. Scores are matched by id, so ids must be unique.")
    return places


def _id(record: Record, origin: str) -> str:
    for field in ("id", "scores"):
        if field not in record:
            raise InputError(f"{origin}: there is no {field!r}, only {list(record)!r:.200}. Give 'id' and 'scores'.")
    if type(record["id"]) not in (str, int):
        raise InputError(f"{origin}: the id is {record['id']!r:.40}. It must be text or an integer.")
    return str(record["id"])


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
    if len(values) != len(trace.steps):
        raise InputError(f"{where}: {len(trace.steps)} steps but {len(values)} scores. Give one score per step.")
    for number, value in enumerate(values, 1):
        if not (math.isfinite(value) if type(value) is float else type(value) is int and abs(value) < 1e308):
            raise InputError(f"{where}: the score of step {number} is {value!r:.40}. It must be a finite number.")
    return np.array(values, np.float64)
