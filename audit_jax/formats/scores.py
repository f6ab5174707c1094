"""Score files: one line per trace, matched by id, with one number per step for each method."""

import functools
import json
import math
import os
from collections.abc import Mapping, Sequence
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
_OWN_FIELDS = ("id", "scores", CHECK)
_PROMPTS, _STEPS = ("prompt", "problem", "question"), ("steps", "completions")


def read_scores(path: str | os.PathLike[str], traces: Sequence[Trace]) -> dict[str, list[np.ndarray | None]]:
    """For each method, every trace's float64 scores in the order of `traces`. Only a training trace may have None.

    The scores on a line with `"fitted_on": true` know that their scorer was fitted on that trace's problem.

    Raises:
        InputError: with the file, line and cause of the first fault.
    """
    places, texts = _places(traces), _Texts(traces)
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
        texts.require_own(record, place, origin)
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
            own = _checked(values, traces[place], f"{origin}: trace {id!r:.60}, method {method!r}")
            scores[method][place] = own if own is None or source is None else known.known(own, source)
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
    """Writes what `read_scores` reads back exactly. `extra` gives more fields per line. The write is not atomic.

    Each line gets a check of its trace's text, and `"fitted_on": true` if its scores know that of themselves.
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
            own = _checked(values, trace, f"{trace.name(place)}, method {method!r}")
            named[method] = None if own is None else own.tolist()
        for field in extra[place].keys() & _OWN_FIELDS:
            raise InputError(f"{trace.name(place)}: an extra field is called {field!r}. Rename it.")
        line = {"id": id, "scores": named, **extra[place], CHECK: _check_of(trace)}
        if any(known.source_of(per_trace[place]).has_seen(trace) for per_trace in scores.values()):
            line["fitted_on"] = True
        lines.append(json.dumps(line, default=lambda array: array.tolist()))
    write_lines(path, lines)


class _Texts:
    """Tells a line that was made for another text than its id now names, as when records without ids have moved."""

    def __init__(self, traces: Sequence[Trace]) -> None:
        self._traces = traces

    def require_own(self, record: Record, place: int, origin: str) -> None:
        trace = self._traces[place]
        if record.get(CHECK) is not None and record[CHECK] != _check_of(trace):
            raise self._mismatch(CHECK, place, origin)
        # A line may hold the text in a form of its own, such as templated. Only another trace's text is a mismatch.
        for field in _PROMPTS:
            if isinstance(prompt := record.get(field), str) and prompt != trace.prompt and prompt in self._prompts:
                raise self._mismatch(field, place, origin)
        for field in _STEPS:
            if isinstance(steps := record.get(field), list) and steps != trace.steps and repr(steps) in self._steps:
                raise self._mismatch(field, place, origin)

    @functools.cached_property
    def _prompts(self) -> set[str]:
        return {trace.prompt for trace in self._traces}

    @functools.cached_property
    def _steps(self) -> set[str]:
        return {repr(trace.steps) for trace in self._traces}

    def _mismatch(self, field: str, place: int, origin: str) -> InputError:
        return InputError(
            f"{origin}: by its {field!r}, this line was made for another text than the one with its id "
            f"({self._traces[place].name(place)}). Records have been moved, added or changed since. "
            "Give the traces as they were scored, or score them again."
        )


def _check_of(trace: Trace) -> str:
    return known.keys_of([trace])[0].hex()


def _source(record: Record, trace: Trace, origin: str) -> known.Source | None:
    if (fitted := record.get("fitted_on")) not in (None, False, True):
        raise InputError(f"{origin}: 'fitted_on' is {fitted!r:.40}. Use true or false.")
    return known.Source(fitted_on={trace.problem}) if fitted else None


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
