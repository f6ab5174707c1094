"""Finds the files of FEVER and Symmetric FEVER. Their names decide, so that a damaged file is never passed over."""

import glob
import os
import warnings
from pathlib import Path

from audit_jax.errors import InputError

_SYMMETRIC = "fever_symmetric*.jsonl"


def gold_files(path: str) -> dict[str, Path]:
    """Finds the CSV files in the folder, and those below it with "fever" in their path, by relative name."""
    folder = _existing(path, "data.path")
    if not folder.is_dir():
        raise InputError(f"data.path is {folder}, which is a file. Give the folder that holds FEVER's CSV files.")
    every = _under(folder, "*.[cC][sS][vV]")
    if not (
        by_name := {name: file for name, file in every.items() if file.parent == folder or "fever" in name.lower()}
    ):
        raise InputError(
            f"{folder} has no CSV files, itself or in a folder with 'fever' in its name. "
            "Set data.path to the folder that holds FEVER's CSV files."
        )
    return by_name


def symmetric_files(path: str, symmetric_path: str) -> dict[str, Path]:
    if symmetric_path:
        given = _existing(symmetric_path, "data.symmetric_path")
        if not (by_name := _under(given, _SYMMETRIC) if given.is_dir() else {given.name: given}):
            raise InputError(f"{given} has no {_SYMMETRIC}. Set data.symmetric_path to their folder, or to one file.")
        return by_name
    folder = _existing(path, "data.path")
    beside = folder.parent / "fever_symmetric"
    if not (by_name := _under(folder, _SYMMETRIC) or _under(beside, _SYMMETRIC)):
        warnings.warn(
            f"There is no {_SYMMETRIC} under {folder} or {beside}, so there are no strict flips. "
            "Set data.symmetric_path to Symmetric FEVER's folder.",
            stacklevel=1,
        )
    return by_name


def _existing(path: str, field: str) -> Path:
    if not path:
        raise InputError(f"{field} is {path!r}. Give a folder, as in --config.{field}=FOLDER.")
    if not os.path.exists(full := os.path.abspath(os.path.expanduser(path))):
        raise InputError(f"{field} is {path}, which does not exist. Check the path.")
    return Path(full)


def _under(folder: Path, pattern: str) -> dict[str, Path]:
    """Finds files with `glob`, which unlike pathlib follows links and skips hidden files such as macOS's `._` files."""
    return {name: folder / name for name in sorted(glob.glob(f"**/{pattern}", root_dir=folder, recursive=True))}
