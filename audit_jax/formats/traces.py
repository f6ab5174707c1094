"""Reads traces in any format, and writes them in the native one."""

import itertools
import os
import warnings
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np

from audit_jax.data.pool import require_consistent
from audit_jax.data.trace import Trace
from audit_jax.errors import InputError
from audit_jax.formats import containers, limits, mapping, math_shepherd, prm800k, step_lists, tables
from audit_jax.formats.fields import Record, Unusable
from audit_jax.formats.split_names import Splits

_FORMATS = {
    "native": step_lists.NATIVE,
    "processbench": step_lists.PROCESSBENCH,
    "prm800k": prm800k.FORMAT,
    "trl": step_lists.TRL,
    "math_shepherd": math_shepherd.FORMAT,
}
FORMATS = tuple(_FORMATS)


def read_traces(path: Any, format: str | None = "", fields: Mapping[str, str] | None = None) -> list[Trace]:
    """Reads traces from files or from a table in memory.

    Args:
        path: the path of a JSON Lines, JSON array, Parquet or CSV file, with or without gzip, or of a folder or glob of
            such files, on disk or under `hf://datasets/OWNER/NAME/`. In place of a path, give a pandas DataFrame, a
            Hugging Face Dataset or a list of dicts, in which NaN is read as null; or a DatasetDict, whose keys are
            read as splits.
        format: "native", "processbench", "prm800k", "trl" or "math_shepherd". By default the first record's fields
            decide.
        fields: the column that holds each of our fields, as in `{"prompt": "question"}`. An empty name leaves a field
            unmapped, and "-" reads the records without that field.

    Returns:
        The traces, in the order of the records. A record without an id gets its place, counted from 0.

    Raises:
        InputError: with the file, the line or row, and the cause of the first fault.

    Examples:
        >>> rows = [{"question": "What is 9 + 2?", "steps": ["9 + 2 = 12."], "labels": [False]}]
        >>> [trace] = read_traces(rows, fields={"prompt": "question"})
        >>> trace.id, trace.prompt, trace.labels
        ('0', 'What is 9 + 2?', [0])
        >>> read_traces(samples / "traces.jsonl")[0].origin
        'traces.jsonl, line 1'
    """
    if format and format not in FORMATS:
        raise InputError(f"The format is {format!r:.40}. Use one of {', '.join(FORMATS)}.")
    mapped, is_path = mapping.checked(fields), isinstance(path, str | os.PathLike)
    parts = containers.parts_of(path) if is_path else tables.parts_of(path)
    records = containers.records_in(parts)
    _, origin, record = first = next(records)
    name = format or _detect(record, mapped, origin)
    reader = step_lists.MAPPED if mapped and name == "native" else _FORMATS[name]
    columns = mapping.Columns(name, reader, mapped)
    takes_splits = mapped.get("split") != mapping.ABSENT
    splits = Splits([part.name for part in parts if is_path and takes_splits])
    traces: list[Trace] = []
    left_out: dict[str, list[str]] = defaultdict(list)
    steps = 0
    for index, (part, origin, record) in enumerate(itertools.chain([first], records)):
        try:
            taken, record = columns.take(record, origin)
            taken.setdefault("id", index)
            if takes_splits and part.split is not None:
                taken.setdefault("split", part.split)
            splits.settle(taken, part.name, origin)
            for trace in reader.convert(taken, record, origin):
                steps += len(trace.steps)
                limits.require_step_count(steps, origin)
                traces.append(trace)
        except Unusable as cause:
            left_out[str(cause)].append(origin)
        except InputError as error:
            raise InputError(f"{error} The {'file' if is_path else 'table'} was read as the {name} format.") from None
    columns.require_all_seen(os.fspath(path) if is_path else f"the {type(path).__name__}")
    for cause, origins in left_out.items():
        if not traces:
            raise InputError(f"{origins[0]}: {cause}, and no other record gives a trace.")
        warnings.warn(f"{origins[0]}: {cause}. Records left out for that reason: {len(origins):,}.", stacklevel=2)
    require_consistent(traces)
    return traces


def as_traces(given: Any) -> Sequence[Trace]:
    """Returns a sequence of traces as it is, and reads anything else with `read_traces`."""
    if isinstance(given, Sequence | np.ndarray) and not isinstance(given, str):
        traces: Any = given
        if len(traces) == 0 or isinstance(traces[0], Trace):
            return traces
    return read_traces(given)


def write_traces(path: str | os.PathLike[str], traces: Iterable[Trace]) -> None:
    """Writes traces as JSON Lines in the native format. The write is not atomic.

    Args:
        path: the file to write. One that exists is replaced.
        traces: the traces, which get one line each.

    Examples:
        >>> write_traces("converted.jsonl", read_traces(samples / "processbench.json"))
    """
    containers.write_lines(path, (trace.to_json() for trace in traces))


def _detect(record: Record, mapped: Mapping[str, str], origin: str) -> str:
    for name, format in _FORMATS.items():
        has_steps = "steps" not in mapped or "steps" in format.required
        if has_steps and all(column in record for column in format.needs(mapped)):
            return name
    needs = "; ".join(f"{' and '.join(format.needs(mapped))} ({name})" for name, format in _FORMATS.items())
    raise InputError(
        f"{origin}: the fields {list(record)!r:.200} fit no format. Give one of: {needs}. Or name your columns, as in "
        "--config.data.fields.prompt=question or, in Python, fields={'prompt': 'question'}."
    )
