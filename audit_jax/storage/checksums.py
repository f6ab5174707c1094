"""Checksums of a finished seed's files, so that a rerun can skip the seed and damage is never published."""

from collections.abc import Sequence
from pathlib import Path

from audit_jax.storage import files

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


def sealed(seed: Path) -> dict[str, str] | None:
    """The checksum of each file by its name, or None if the seed has no sound seal."""
    seal = files.sound_json(seed / NAME) or {}
    return seal["sha256"] if seal.keys() == {"recipe", "sha256"} else None


def require_unbroken(seed: Path, *others: str) -> None:
    """Checks the files that go into the run's results and page, and any others. A seed is sealed just after."""
    if files.exists(seed / NAME):
        stored, found = files.read_json(seed / NAME).get("sha256", {}), _checksums(seed, (*_PUBLISHED, *others))
        for name in (*_PUBLISHED, *others):
            if stored.get(name) != found.get(name):
                raise files.Damaged(f"{seed / name} is damaged. Run that seed again: its states are kept.")


def _checksums(seed: Path, names: Sequence[str]) -> dict[str | None, str | None]:
    found = (path for name in names for path in files.under(seed / name))
    return {files.name_in(seed, path): files.checksum(path) for path in found}
