"""The run folder. It holds one result at a time; what a changed config, data set or model displaces is kept."""

import contextlib
import itertools
from collections.abc import Iterator, Mapping
from pathlib import Path

from audit_jax import files, locks, seals
from audit_jax.errors import InputError

IDENTITY = "identity.json"
_RUN_FILES = ("config.json", "results.json", "report.html", "figures", "tables", "scores.jsonl")
_SEED_FILES = (
    *("results.json", seals.NAME),  # first: a seed that is partly moved must not pass for finished
    *("traces.jsonl", "scores.jsonl", "scorers", "fits", "examples.json", "edits.json", "links.json"),
    *("examples.jsonl", "curves.json", "samples.json", "models"),
)

Identity = Mapping[str, str]
"""Content keys of what a result depends on. One that is not known yet, such as the model's, is left out."""


class RunFolder:
    def __init__(self, path: Path) -> None:
        self.path = path
        if not (path / IDENTITY).exists() and (found := [name for name in _RUN_FILES if (path / name).exists()]):
            raise InputError(f"{path} holds {found[0]}, but is not a run folder. Choose another --workdir.")

    def seed(self, seed: int) -> Path:
        return self.path / f"seed{seed}"

    def seeds(self) -> list[Path]:
        inside = self.path.iterdir() if self.path.is_dir() else ()
        found = (path for path in inside if path.name.startswith("seed") and path.name[4:].isdecimal())
        return sorted(found, key=lambda path: int(path.name[4:]))

    @contextlib.contextmanager
    def working_on(self, seed: int) -> Iterator[Path]:
        """Keeps other jobs off this seed, and clears away what a killed one left."""
        folder = self.seed(seed)
        with locks.held(folder, wait=False) as taken:
            if not taken:
                raise InputError(f"Another job is working on {folder}. Wait for it, or use another seed or --workdir.")
            files.remove_leftovers(folder)
            yield folder

    @contextlib.contextmanager
    def shared(self) -> Iterator[None]:
        """The lock on the files that all seeds share. Write them only while holding it."""
        with locks.held(self.path, wait=True):
            for within in (".", "figures", "tables"):
                files.remove_leftovers(self.path, within)
            yield

    def claim(self, run: Identity, seed: int | None = None, data: Identity | None = None) -> None:
        """Moves to previous/ whatever belongs to another result. States stay: they are found by content."""
        own = None if seed is None else self.seed(seed)
        identities = {self.path: run} | ({own: {**run, **(data or {})}} if own else {})
        with self.shared():
            stale = [folder for folder, identity in identities.items() if not _agrees(folder, identity, False)]
            previous = next(p for n in itertools.count(1) if not (p := self.path / "previous" / str(n)).exists())
            for folder in self.seeds():
                if folder in stale:
                    _move(folder, _SEED_FILES, previous / folder.name)
                elif not _agrees(folder, run, True):
                    with locks.held(folder, wait=False) as taken:
                        if taken:
                            _move(folder, _SEED_FILES, previous / folder.name)
            if stale:
                _move(self.path, _RUN_FILES, previous)
            for folder, identity in identities.items():
                files.write_json(folder / IDENTITY, _identity(folder) | dict(identity))

    def finished(self, run: Identity) -> list[Path]:
        """The seeds, of this job or another, that have results of this run. A damaged one is an error."""
        found = [folder for folder in self.seeds() if (folder / "results.json").exists() and _agrees(folder, run, True)]
        for folder in found:
            files.read_json(folder / IDENTITY)  # without it, the results could be any run's
            seals.require_unbroken(folder)
        return found


def _identity(folder: Path) -> dict[str, str]:
    return files.read_json(folder / IDENTITY) if (folder / IDENTITY).exists() else {}


def _agrees(folder: Path, identity: Identity, if_damaged: bool) -> bool:
    try:
        stored = _identity(folder)
    except files.Damaged:
        return if_damaged
    return all(stored.get(name, key) == key for name, key in identity.items())


def _move(folder: Path, names: tuple[str, ...], to: Path) -> None:
    for name in (*names, IDENTITY):  # the identity last: a job killed before it finds the rest still stale
        if (folder / name).exists():
            files.move(folder / name, to / name)
