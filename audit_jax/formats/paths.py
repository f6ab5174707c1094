"""Finds the files that a path stands for: one file, a folder or a glob, on disk or on the Hugging Face hub."""

import glob
import os
import re
from pathlib import Path

from audit_jax.errors import InputError
from audit_jax.formats import hub

_DATA_FILE = re.compile(r"(^|/)[^./][^/]*\.(jsonl?|ndjson|parquet|csv|tsv)(\.gz)?$", re.IGNORECASE)
_ENDINGS = ".jsonl, .ndjson, .json, .parquet, .csv or .tsv, with or without .gz"

File = tuple[str, Path]  # the name that messages use, and where the bytes are


def files_of(path: str | os.PathLike[str]) -> list[File]:
    """Lists one or more files, in order of name. A folder stands for the data files in it, at any depth."""
    address = os.fspath(path)
    if not address:
        raise InputError("The path is empty. Give the path of a file.")
    if address.startswith(hub.SCHEME):
        return hub.download(address, _DATA_FILE)
    return _on_disk(os.path.expanduser(address))


def _on_disk(path: str) -> list[File]:
    if os.path.isdir(path):
        root, matches = path, glob.glob(os.path.join(glob.escape(path), "**"), recursive=True)
        matches = [file for file in matches if _DATA_FILE.search(file) and not os.path.isdir(file)]
        if not matches:
            raise InputError(f"{path} is a folder with no data file. Their names end in {_ENDINGS}.")
    elif os.path.lexists(path) or not glob.has_magic(path):
        return [(Path(path).name, Path(path))]
    else:
        root = os.path.dirname(re.split(r"[*?\[]", path)[0]) or "."
        matches = [file for file in glob.glob(path, recursive=True) if not os.path.isdir(file)]
        if not matches:
            raise InputError(f"{path} matches no file. Check the path.")
    return sorted({(os.path.relpath(file, root), Path(file)) for file in matches})
