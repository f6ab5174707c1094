"""Keys for the content of a coupling setting's input files, so that seeds of different data are never joined."""

import hashlib
import json
from pathlib import Path
from typing import Any

from audit_jax.formats import read_records
from audit_jax.settings.fever import sources as fever
from audit_jax.settings.interface import Setting
from audit_jax.storage import files


def of_setting(data: Any, setting: Setting) -> list[Any]:
    """`setting` is any one seed's, and `data` is the config's section that made it."""
    match data.setting:
        case "own" if is_program(data):
            return [setting.notes["sha256"]]
        case "own":
            lines = (json.dumps(record, sort_keys=True, default=str) for _, record in read_records(data.path))
            return [hashlib.sha256("\n".join(lines).encode()).hexdigest()]
        case "fever":
            found = fever.gold_files(data.path), fever.symmetric_files(data.path, data.symmetric_path)
            return [list(map(files.checksum, own.values())) for own in found]
        case "go":
            return [setting.notes["network_sha256"], *map(files.checksum, _records(data.path))]
    return []


def is_program(data: Any) -> bool:
    return data.setting == "own" and data.path.endswith(".py")


def _records(address: str) -> list[Path]:
    if not address:
        return []
    found = files.under(path := files.path_of(address))
    return [file for file in found if file == path or (file.suffix.lower() == ".sgf" and file.name[0] != ".")]
