"""Runs a user's Python file, and turns an error in it into a message that names the line."""

import contextlib
import hashlib
import sys
import traceback
import types
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from audit_jax.errors import InputError

_MODULE = "audit_jax_users_file"


def run(path: Path) -> tuple[dict[str, Any], str]:
    """What the file defines, and its SHA-256."""
    try:
        source = path.read_bytes()
    except OSError as error:
        raise InputError(f"{path} can't be read: {error.strerror or error}. Check the path.") from None
    # A dataclass in the file looks its module up by name.
    module = sys.modules[_MODULE] = types.ModuleType(_MODULE)
    module.__file__ = str(path)
    with blamed(path.name, path):
        exec(compile(source, str(path), "exec"), vars(module))
    return vars(module), hashlib.sha256(source).hexdigest()


@contextlib.contextmanager
def blamed(where: str, path: Path) -> Iterator[None]:
    """Turns an error in the user's code into a message, with the last line of their file that it passed through."""
    try:
        yield
    except (Exception, SystemExit) as error:
        lines = [frame.lineno for frame in traceback.extract_tb(error.__traceback__) if frame.filename == str(path)]
        at = f" at line {lines[-1]}" if lines else ""
        raise InputError(f"{where}: {type(error).__name__}{at}: {error}. Correct {path}.") from error
