"""Trace files: any format in, the native one out."""

import itertools
import os
import warnings
from collections import defaultdict
from collections.abc import Iterable, Mapping

from audit_jax.data.pool import require_consistent
from audit_jax.data.trace import Trace
from audit_jax.errors import InputError
from audit_jax.formats import limits, mapping, math_shepherd, prm800k, step_lists
from audit_jax.formats.containers import records_in, write_lines
from audit_jax.formats.fields import Record, Unusable
from audit_jax.formats.paths import files_of
from audit_jax.formats.split_names import Splits

_FORMATS = {
    "native": step_lists.NATIVE,
    "processbench": step_lists.PROCESSBENCH,
    "prm800k": prm800k.FORMAT,
    "trl": step_lists.TRL,
    "math_shepherd": math_shepherd.FORMAT,
}
FORMATS = tuple(_FORMATS)


def read_traces(
    path: str | os.PathLike[str], format: str | None = "", fields: Mapping[str, str] | None = None
) -> list[Trace]:
    """The traces of a file, in order. A record without an id takes its place in the file, counted from 0.

    Args:
        path: JSON Lines, a JSON array, Parquet or CSV, with or without gzip; or a folder or glob of such files. It is
            on disk, or under `hf://datasets/OWNER/NAME/`.
        format: one of FORMATS. By default it is told from the first record's fields.
        fields: for any of MAPPABLE, the file's column that holds it, as in `{"prompt": "question"}`. An empty name
            leaves a field unmapped, and "-" reads the file without that field.

    Raises:
        InputError: with the file, line and cause of the first fault.
    """
    if format and format not in FORMATS:
        raise InputError(f"The format is {format!r:.40}. Use one of {', '.join(FORMATS)}.")
    mapped, files = mapping.checked(fields), files_of(path)
    records = records_in(files)
    _, origin, record = first = next(records)
    name = format or _detect(record, mapped, origin)
    reader = step_lists.MAPPED if mapped and name == "native" else _FORMATS[name]
    columns = mapping.Columns(name, reader, mapped)
    splits = Splits([] if mapped.get("split") == mapping.ABSENT else [file for file, _ in files])
    traces: list[Trace] = []
    left_out: dict[str, list[str]] = defaultdict(list)
    steps = 0
    for index, (file, origin, record) in enumerate(itertools.chain([first], records)):
        try:
            own, record = columns.take(record, origin)
            own.setdefault("id", index)
            splits.settle(own, file, origin)
            for trace in reader.convert(own, record, origin):
                steps += len(trace.steps)
                limits.require_step_count(steps, origin)
                traces.append(trace)
        except Unusable as cause:
            left_out[str(cause)].append(origin)
        except InputError as error:
            raise InputError(f"{error} The file was read as the {name} format.") from None
    columns.require_all_seen(os.fspath(path))
    for cause, origins in left_out.items():
        if not traces:
            raise InputError(f"{origins[0]}: {cause}, and no other record gives a trace.")
        warnings.warn(f"{origins[0]}: {cause}. Records left out for that reason: {len(origins):,}.", stacklevel=2)
    require_consistent(traces)
    return traces


def write_traces(path: str | os.PathLike[str], traces: Iterable[Trace]) -> None:
    """Writes native JSON Lines. The write is not atomic."""
    write_lines(path, (trace.to_json() for trace in traces))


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
