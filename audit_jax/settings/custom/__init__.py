"""A user's own setting: a file of labelled examples, or a Python file with a verifier."""

import dataclasses
import os
from pathlib import Path
from typing import Any

from audit_jax.errors import InputError
from audit_jax.settings.custom import labelled, program
from audit_jax.settings.custom.splitting import with_splits
from audit_jax.settings.interface import Setting, require_sound


def make(data: Any, seed: int) -> Setting:
    if not isinstance(data.path, str | os.PathLike) or not (path := os.fspath(data.path)):
        raise InputError(f"data.path is {data.path!r}. Give a JSON Lines file of examples, or a Python file.")
    unsplit = program.load(Path(os.path.expanduser(path)), seed) if path.endswith(".py") else labelled.load(path)
    setting = dataclasses.replace(unsplit, examples=with_splits(unsplit.examples, seed))
    require_sound(setting)
    return setting
