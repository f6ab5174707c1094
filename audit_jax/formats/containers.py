"""Records out of JSON Lines, a JSON array or Parquet, from a file or the hub; and lines back to a file."""

import os
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

from audit_jax.errors import InputError
from audit_jax.formats import hub, json_text, limits, parquet


def read_records(path: str | os.PathLike[str]) -> Iterator[tuple[str, dict[str, Any]]]:
    """Each record with its origin, such as "traces.jsonl, line 41" or "traces.parquet, row 41".

    Args:
        path: a file, or `hf://datasets/OWNER/NAME/FILE`, where FILE may be a glob. The content tells the container.

    Raises:
        InputError: during iteration, if a file can't be read, is malformed, is past a limit or holds no records.
    """
    address = os.fspath(path)
    if not address:
        raise InputError("The path is empty. Give the path of a file.")
    local = Path(os.path.expanduser(address))
    count = 0
    for name, file in hub.download(address) if address.startswith(hub.SCHEME) else [(local.name, local)]:
        before = count
        for origin, record in _read_file(file, name):
            count += 1
            limits.require_record_count(count, origin)
            if not isinstance(record, dict):
                raise InputError(f"{origin}: the record is {record!r:.40}. Each must be an object with named fields.")
            yield origin, record
        if count == before:
            raise InputError(f"{name} is empty: it holds no records. Give at least one.")


def write_lines(path: str | os.PathLike[str], lines: Iterable[str]) -> None:
    try:
        with open(os.path.expanduser(path), "w", encoding="utf-8", newline="\n") as file:
            file.writelines(line + "\n" for line in lines)
    except OSError as error:
        raise InputError(f"{os.fspath(path)} can't be written: {error.strerror or error}.") from None


def _read_file(path: Path, name: str) -> Iterator[tuple[str, Any]]:
    try:
        with path.open("rb") as file:
            limits.require_file_size(os.fstat(file.fileno()).st_size, name)
            container = parquet if file.peek().startswith(parquet.MAGIC) else json_text
            yield from container.read(file, name)
    except FileNotFoundError:
        raise InputError(f"{path} does not exist. Check the path.") from None
    except IsADirectoryError:
        raise InputError(f"{path} is a folder. Give one file in it.") from None
    except OSError as error:
        raise InputError(f"{path} can't be read: {error.strerror or error}.") from None
