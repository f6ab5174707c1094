"""What every command shares: a user's mistake is one message and status 2."""

import os
import signal
import sys
import warnings
from collections.abc import Callable
from importlib.machinery import ModuleSpec, PathFinder
from typing import Any, NoReturn

from absl import app, flags, logging

from audit_jax.errors import InputError
from audit_jax.runtime import stopping
from audit_jax.storage import files


class _WithoutTorch(PathFinder):
    """transformers imports torch wherever it is installed, which takes seconds. Nothing here needs it.

    A None in sys.modules would hide it too, but SciPy 1.18 takes any entry there for the module.
    """

    @classmethod
    def find_spec(cls, fullname: str, path: Any = None, target: Any = None) -> ModuleSpec | None:
        return None if fullname == "torch" else super().find_spec(fullname, path, target)


def hide_torch() -> None:
    sys.meta_path[:] = [_WithoutTorch if finder is PathFinder else finder for finder in sys.meta_path]


def _parse(argv: list[str]) -> list[str]:
    try:
        return flags.FLAGS(argv)
    except flags.Error as error:
        raise InputError(f"Bad option: {error}") from None


def run(main: Callable[[list[str]], None], parse: Callable[[list[str]], list[str]] = _parse) -> NoReturn:
    """Runs `main` on the arguments that `parse` leaves, and exits."""
    hide_torch()
    os.environ.setdefault("TRANSFORMERS_VERBOSITY", "error")
    logging.set_verbosity(logging.WARNING)
    warnings.formatwarning = lambda message, *_args, **_kwargs: f"Warning: {message}\n"
    try:
        stopping.listen()
        app.run(main, flags_parser=parse)
    except BaseException as error:
        if number := stopping.answer():  # a library may have turned the stop into another exception
            cause = "Interrupted" if number == signal.SIGINT else "Stopped by SIGTERM"
            print(f"{cause}. Run the same command to continue.", file=sys.stderr, flush=True)
            sys.stdout.flush()
            os._exit(128 + number)  # all is saved by now, and Python would wait for work that is queued on the devices
        if isinstance(error, InputError) or files.is_storage_error(error):
            print(f"Error: {error}", file=sys.stderr)
            sys.exit(2)
        raise
