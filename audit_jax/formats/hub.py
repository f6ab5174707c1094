"""Fetches the files of a data set from the Hugging Face hub. Only the named files are fetched, and none is run."""

import glob
import re
from pathlib import Path
from typing import Any

from audit_jax.errors import InputError

SCHEME = "hf://"
_ADDRESS = re.compile(r"hf://datasets/[^/]+/[^/]+/[^/]")


def download(address: str, data_file: re.Pattern[str]) -> list[tuple[str, Path]]:
    """Returns the name in the data set and the local path of each file at the address, in order of name.

    The hub's library resolves globs and revisions. A folder stands for the files in it whose names match `data_file`.
    """
    import huggingface_hub

    if not _ADDRESS.match(address):
        raise _no_file_named(address)
    try:
        # The listing is always fresh, because a cache that holds only some shards must not pass for the whole.
        hub: Any = huggingface_hub.HfFileSystem(skip_instance_cache=True)
        place = hub.resolve_path(address)
        names = _matches(hub, place, address, data_file)
        paths = [
            huggingface_hub.hf_hub_download(place.repo_id, name, repo_type="dataset", revision=place.revision)
            for name in names
        ]
    except InputError:
        raise
    except Exception as error:  # The hub's client raises its HTTP library's errors, which share no base with its own.
        raise InputError(
            f"{address} could not be fetched: {' '.join(str(error).split()):.300} "
            "Check the name, the connection and your login, or download the file and give its path."
        ) from error
    return [(name, Path(path)) for name, path in zip(names, paths, strict=True)]


def _matches(hub: Any, place: Any, address: str, data_file: re.Pattern[str]) -> list[str]:
    if not place.path_in_repo:
        raise _no_file_named(address)
    top = place.unresolve().removesuffix(place.path_in_repo)
    entries = hub.glob(address, detail=True)
    files = [file for file, entry in entries.items() if entry["type"] == "file"]
    if entries and not files and not glob.has_magic(place.path_in_repo):
        files = [file for file in hub.find(address) if data_file.search(file)]
    if not files:
        held = ", ".join(entry.removeprefix(top) for entry in hub.ls(top, detail=False))
        raise InputError(f"{address} matches no file. Only ** crosses folders. The data set's top holds: {held:.300}")
    return sorted(file.removeprefix(top) for file in files)


def _no_file_named(address: str) -> InputError:
    return InputError(f"{address} names no file. Write hf://datasets/OWNER/NAME/FILE, where FILE may hold a *.")
