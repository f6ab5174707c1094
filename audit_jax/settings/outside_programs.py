"""Finds the programs of Lean and KataGo, and caches their verdicts.

The cache is made of JSON files. A cache library such as diskcache or joblib stores pickles by default, which are unsafe
to read from a shared folder.
"""

import contextlib
import shutil
import warnings
from collections.abc import Callable, Generator, Sequence
from pathlib import Path
from typing import Any

from tqdm import tqdm

from audit_jax.errors import InputError
from audit_jax.storage import files

INSTALLED = Path(__file__).resolve().parents[2] / ".verifiers"  # by `make verifiers`, in a checkout
_SAVE_EVERY = 256

Ask = Callable[[Sequence[str]], Generator[tuple[str, Any], None, None]]
"""Yields each question with its verdict, in any order. A verdict is anything that JSON can hold, except null."""


def program(name: str, package: str, given: str) -> str:
    """Returns the program at the path `given`, or else the one from `make verifiers`, or else the one on the PATH."""
    for candidate in (Path(given).expanduser(),) if given else (INSTALLED / "bin" / name, name):
        if path := shutil.which(candidate):
            return str(Path(path).absolute())
    raise InputError(
        f"{given or name} is not a program on this machine. Run `make verifiers` in a checkout, or install {package} "
        f"from conda-forge and give its path as --config.{name}.program=PATH."
    )


def verdicts(name: str, version: Any, questions: Sequence[str], ask: Ask) -> list[Any]:
    """Returns each question's verdict, or None where `ask` gave none. Only what the cache lacks is asked, once.

    `version` holds everything else that a verdict depends on. Verdicts are kept even if `ask` then fails.
    """
    folder, known = files.cache() / name / files.key_of(version), {}
    for path in sorted(folder.glob("[0-9a-f]*.json")):
        batch = (files.sound_json(path) or {}).get("verdicts")
        known |= batch if isinstance(batch, dict) and files.key_of(batch) == path.stem else {}
    keys, fresh = {question: files.key_of(question) for question in questions}, {}
    if missing := [question for question, key in keys.items() if key not in known]:
        with contextlib.ExitStack() as cleanup:
            cleanup.callback(_save, folder, fresh)
            answers = cleanup.enter_context(contextlib.closing(ask(missing)))
            for question, verdict in tqdm(answers, name, len(missing), unit="label", delay=2, mininterval=1):
                known[keys[question]] = fresh[keys[question]] = verdict
                if len(fresh) >= _SAVE_EVERY:
                    _save(folder, fresh)
    return [known.get(keys[question]) for question in questions]


def _save(folder: Path, fresh: dict[str, Any]) -> None:
    """Stores a batch under its content's hash, so that jobs which share the cache need no lock, and damage shows."""
    try:
        if fresh:
            files.write_json(folder / f"{files.key_of(fresh)}.json", {"verdicts": fresh})
    except InputError:
        warnings.warn(f"Verdicts can't be cached in {folder}. Set XDG_CACHE_HOME to a writable folder.", stacklevel=1)
    fresh.clear()
