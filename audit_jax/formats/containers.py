"""Reads records from JSON Lines, a JSON array, Parquet or CSV, with or without gzip, and writes lines to a file."""

import codecs
import gzip
import os
import re
import zlib
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

from audit_jax.errors import InputError
from audit_jax.formats import csv_text, json_text, limits, parquet
from audit_jax.formats.fields import Part, Record
from audit_jax.formats.paths import files_of

_GZIP_MAGIC = b"\x1f\x8b"
_CSV_NAME = re.compile(r"\.[ct]sv(\.gz)?$", re.IGNORECASE)


def read_records(path: str | os.PathLike[str]) -> Iterator[tuple[str, dict[str, Any]]]:
    """Yields each record of the files at `path` after its origin, such as "traces.jsonl, line 41"."""
    for _, origin, record in records_in(parts_of(path)):
        yield origin, record


def parts_of(path: str | os.PathLike[str]) -> list[Part]:
    """Makes one part of each file that the path stands for. A file is opened when its records are first asked for."""
    return [Part(name, read_file(file, name)) for name, file in files_of(path)]


def records_in(parts: Iterable[Part]) -> Iterator[tuple[Part, str, Record]]:
    """Yields each record after its part and its origin, and refuses an empty part or a record without named fields."""
    count = 0
    for part in parts:
        before = count
        for origin, record in part.records:
            count += 1
            limits.require_record_count(count, origin)
            if not isinstance(record, dict):
                raise InputError(f"{origin}: the record is {record!r:.40}. Each must be an object with named fields.")
            yield part, origin, record
        if count == before:
            raise InputError(f"{part.name} is empty: it holds no records. Give at least one.")


def write_lines(path: str | os.PathLike[str], lines: Iterable[str]) -> None:
    try:
        with open(os.path.expanduser(path), "w", encoding="utf-8", newline="\n") as file:
            file.writelines(line + "\n" for line in lines)
    except OSError as error:
        raise InputError(f"{os.fspath(path)} can't be written: {error.strerror or error}.") from None


def read_file(path: Path, name: str) -> Iterator[tuple[str, Any]]:
    """Yields a file's records after their origins. The content tells the kind of file, but CSV needs its name too."""
    try:
        with path.open("rb") as stored:
            limits.require_file_size(os.fstat(stored.fileno()).st_size, name)
            file: Any = gzip.GzipFile(fileobj=stored) if stored.peek().startswith(_GZIP_MAGIC) else stored
            start = file.peek(64).removeprefix(codecs.BOM_UTF8).lstrip()
            if start.startswith(parquet.MAGIC):
                yield from parquet.read(file, name)
            elif _CSV_NAME.search(name) and not start.startswith((b"{", b"[")):
                yield from csv_text.read(file, name)
            else:
                yield from json_text.read(file, name)
    except FileNotFoundError:
        raise InputError(f"{path} does not exist. Check the path.") from None
    except (EOFError, zlib.error, gzip.BadGzipFile) as error:
        raise InputError(f"{name}: the gzip file is cut off or damaged ({error!s:.200}). Copy it again.") from None
    except OSError as error:
        raise InputError(f"{path} can't be read: {error.strerror or error}.") from None
