"""Trace files: any format in, the native one out."""

import os
import warnings
from collections import defaultdict
from collections.abc import Iterable, Mapping

from audit_jax.errors import InputError
from audit_jax.formats import limits, math_shepherd, native, prm800k, processbench, trl
from audit_jax.formats.containers import read_records, write_lines
from audit_jax.formats.fields import Record, Unusable, require_no_near_miss
from audit_jax.pool import require_consistent
from audit_jax.records import Trace

_READERS = {
    "native": native,
    "processbench": processbench,
    "prm800k": prm800k,
    "trl": trl,
    "math_shepherd": math_shepherd,
}
FORMATS = tuple(_READERS)


def read_traces(
    path: str | os.PathLike[str], format: str | None = "", fields: Mapping[str, str] | None = None
) -> list[Trace]:
    """The traces of a file, in order. A record without an id takes its place in the file, counted from 0.

    Args:
        path: JSON Lines, a JSON array or Parquet, on disk or at `hf://datasets/OWNER/NAME/FILE`.
        format: one of FORMATS. By default it is told from the first record's fields.
        fields: for any of MAPPABLE, the file's column that holds it. An empty name leaves a field unmapped.

    Raises:
        InputError: with the file, line and cause of the first fault.
    """
    if format and format not in FORMATS:
        raise InputError(f"The format is {format!r:.40}. Use one of {', '.join(FORMATS)}.")
    traces: list[Trace] = []
    left_out: dict[str, list[str]] = defaultdict(list)
    steps = 0
    for index, (origin, record) in enumerate(read_records(path)):
        record |= {ours: record.pop(theirs) for ours, theirs in (fields or {}).items() if theirs in record}
        format = format or _detect(record, origin)
        _require_fields(record, format, origin)
        id = index if record.get("id") is None else record["id"]
        try:
            for trace in _READERS[format].convert(record, id, origin):
                steps += len(trace.steps)
                limits.require_step_count(steps, origin)
                traces.append(trace)
        except Unusable as cause:
            left_out[str(cause)].append(origin)
    for cause, origins in left_out.items():
        if not traces:
            raise InputError(f"{origins[0]}: {cause}, and no other record gives a trace.")
        warnings.warn(f"{origins[0]}: {cause}. Records left out for that reason: {len(origins):,}.", stacklevel=2)
    require_consistent(traces)
    return traces


def write_traces(path: str | os.PathLike[str], traces: Iterable[Trace]) -> None:
    """Writes native JSON Lines. The write is not atomic."""
    write_lines(path, (trace.to_json() for trace in traces))


def _detect(record: Record, origin: str) -> str:
    for format, reader in _READERS.items():
        if all(field in record for field in reader.REQUIRED):
            return format
    needs = "; ".join(f"{' and '.join(reader.REQUIRED)} ({format})" for format, reader in _READERS.items())
    raise InputError(f"{origin}: the fields {list(record)!r:.200} fit no format. Give one of: {needs}.")


def _require_fields(record: Record, format: str, origin: str) -> None:
    reader = _READERS[format]
    for field in reader.REQUIRED:
        if field not in record:
            raise InputError(
                f"{origin}: there is no {field!r}. A {format} record needs {' and '.join(reader.REQUIRED)}."
            )
    require_no_near_miss(record, ("id", *reader.REQUIRED, *reader.OPTIONAL), origin)
