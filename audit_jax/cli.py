"""What every command shares: --help, --version, and one message with status 2 for a user's mistake."""

import os
import signal
import sys
import warnings
from collections.abc import Callable
from importlib.machinery import ModuleSpec, PathFinder
from types import ModuleType
from typing import Any, NoReturn

from absl import app, flags, logging

from audit_jax import __version__
from audit_jax.errors import InputError
from audit_jax.runtime import stopping
from audit_jax.storage import files

_HELP = {"--help", "--helpshort", "-h", "-?"}

Parser = Callable[[list[str]], list[str]]
Sections = dict[str, dict[str, str]]  # by heading, each entry's description


class _WithoutTorch(PathFinder):
    """Finds every module but torch. Where torch is installed, transformers imports it, which takes seconds.

    There is no simpler way to prevent that. transformers 5 has no USE_TORCH switch, and asks only `find_spec`. A None
    in sys.modules would hide torch too, but SciPy 1.18 takes any entry there for the module.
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


def _help(command: ModuleType, sections: Sections) -> str:
    """absl's own help lists no flags of a command that is started through its entry point, as `audit-jax` is."""
    defined = (flags.FLAGS[value.name] for value in vars(command).values() if isinstance(value, flags.FlagHolder))
    options = {f"--{flag.name}": flag.help + (f" By default {flag.default}." * bool(flag.default)) for flag in defined}
    options |= {"--help": "Print this help.", "--version": "Print the version."}
    lines = [(command.__doc__ or "").strip()]
    for heading, entries in ({"Options": options} | sections).items():
        width = min(max(map(len, entries)), 36)
        lines += ["", f"{heading}:", *(f"  {name:<{width}}  {description}" for name, description in entries.items())]
    return "\n".join(lines)


def run(main: Callable[[list[str]], None], parse: Parser = _parse, sections: Callable[[], Sections] = dict) -> NoReturn:
    """Runs `main` on the arguments that `parse` leaves, and exits. `sections` are listed last by --help."""

    def parse_or_answer(argv: list[str]) -> list[str]:
        asked = {"--version", *_HELP} & set(argv)
        argv[:] = [argument for argument in argv if argument not in asked]  # in place: config_flags reads sys.argv
        rest = parse(argv)
        if asked:
            command = sys.modules[main.__module__]
            print(f"audit_jax {__version__}" if "--version" in asked else _help(command, sections()))
            sys.exit(0)
        return rest

    hide_torch()
    os.environ.setdefault("TRANSFORMERS_VERBOSITY", "error")
    logging.set_verbosity(logging.WARNING)
    warnings.formatwarning = lambda message, *_args, **_kwargs: f"Warning: {message}\n"
    try:
        stopping.listen()
        app.run(main, flags_parser=parse_or_answer)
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
