"""Checksums of a finished seed's files, so that a rerun can skip the seed and damage is never published."""

from collections.abc import Sequence
from pathlib import Path

from audit_jax.storage import files

NAME = "checksums.json"
_PUBLISHED = ("identity.json", "results.json", "examples.json")
_COVERED = (*_PUBLISHED, "scores.jsonl", "scorers")


def write(seed: Path, recipe: str) -> None:
    """Marks the seed as finished. `recipe` is a key for all that made its files."""
    files.write_json(seed / NAME, {"recipe": recipe, "sha256": _checksums(seed, _COVERED)})


def holds(seed: Path, recipe: str) -> bool:
    """Whether the seed was finished by this recipe, and every file is as it was then."""
    stored = files.sound_json(seed / NAME)
    return stored is not None and stored == {"recipe": recipe, "sha256": _checksums(seed, _COVERED)}


def recorded(seed: Path) -> dict[str, str] | None:
    """Returns each file's recorded checksum by its name, or None if the record is absent or damaged."""
    stored = files.sound_json(seed / NAME) or {}
    return stored["sha256"] if stored.keys() == {"recipe", "sha256"} else None


def require_unbroken(seed: Path, *others: str) -> None:
    """Checks the files that go into the run's results and page, and `others`, if their checksums are written yet."""
    if files.exists(seed / NAME):
        stored, present = files.read_json(seed / NAME).get("sha256", {}), _checksums(seed, (*_PUBLISHED, *others))
        for name in (*_PUBLISHED, *others):
            if stored.get(name) != present.get(name):
                raise files.Damaged(f"{seed / name} is damaged. Run that seed again: its states are kept.")


def _checksums(seed: Path, names: Sequence[str]) -> dict[str | None, str | None]:
    return {files.name_in(seed, path): files.checksum(path) for name in names for path in files.under(seed / name)}
