"""Checksums of a finished seed's files, so that a rerun can skip the seed and damage is never published."""

import hashlib
from collections.abc import Sequence
from pathlib import Path

from audit_jax import files

NAME = "checksums.json"
_PUBLISHED = ("identity.json", "results.json", "examples.json")
_SEALED = (*_PUBLISHED, "scores.jsonl", "scorers")


def write(seed: Path, recipe: str) -> None:
    """`recipe` is a key for all that made the files."""
    files.write_json(seed / NAME, {"recipe": recipe, "sha256": _checksums(seed, _SEALED)})


def holds(seed: Path, recipe: str) -> bool:
    """Whether the seed was finished by this recipe, and every file is as it was then."""
    try:
        return files.read_json(seed / NAME) == {"recipe": recipe, "sha256": _checksums(seed, _SEALED)}
    except files.Damaged:
        return False


def require_unbroken(seed: Path, *others: str) -> None:
    """Checks the files that go into the run's results and page, and any others. A seed is sealed just after."""
    if (seed / NAME).exists():
        stored, found = files.read_json(seed / NAME).get("sha256", {}), _checksums(seed, (*_PUBLISHED, *others))
        for name in (*_PUBLISHED, *others):
            if stored.get(name) != found.get(name):
                raise files.Damaged(f"{seed / name} is damaged. Run that seed again: its states are kept.")


def _checksums(seed: Path, names: Sequence[str]) -> dict[str, str]:
    found = (path for name in names for path in files.under(seed / name))
    return {"/".join(path.parts[len(seed.parts) :]): hashlib.sha256(path.read_bytes()).hexdigest() for path in found}
