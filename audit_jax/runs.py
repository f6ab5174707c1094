"""The run folder. It holds one result at a time; what a changed config, data set or model displaces is kept."""

import contextlib
import itertools
from collections.abc import Iterator, Mapping
from pathlib import Path

import filelock

from audit_jax import files
from audit_jax.errors import InputError

_IDENTITY = "identity.json"
_RUN_FILES = ("config.json", "results.json", "report.html", "figures", "tables", "scores.jsonl")
_OUTPUTS = ("results.json", "traces.jsonl", "scores.jsonl", "scorers", "examples.json")
_SEED_FILES = (*_OUTPUTS, "examples.jsonl", "curves.json", "samples.json", "models")

Identity = Mapping[str, str]
"""Content keys of what a result depends on. One that is not known yet, such as the model's, is left out."""


class RunFolder:
    def __init__(self, path: Path) -> None:
        self.path = path
        if not (path / _IDENTITY).exists() and (found := [name for name in _RUN_FILES if (path / name).exists()]):
            raise InputError(f"{path} holds {found[0]}, but is not a run folder. Choose another --workdir.")

    def seed(self, seed: int) -> Path:
        return self.path / f"seed{seed}"

    def seeds(self) -> list[Path]:
        found = (path for path in self.path.glob("seed*") if path.name[4:].isdecimal())
        return sorted(found, key=lambda path: int(path.name[4:]))

    @contextlib.contextmanager
    def working_on(self, seed: int) -> Iterator[Path]:
        """Keeps other jobs off this seed. The lock is the operating system's, so it dies with the job."""
        folder = self.seed(seed)
        folder.mkdir(parents=True, exist_ok=True)
        with _if_free(folder) as free:
            if not free:
                raise InputError(f"Another job is working on {folder}. Wait for it, or use another seed or --workdir.")
            yield folder

    def shared(self) -> filelock.BaseFileLock:
        """The lock on the files that all seeds share."""
        return filelock.FileLock(self.path / ".lock")

    def claim(self, run: Identity, seed: int | None = None, data: Identity | None = None) -> None:
        """Moves to previous/ whatever belongs to another result. States stay: they are found by content."""
        own = None if seed is None else self.seed(seed)
        identities = {self.path: run} | ({own: {**run, **(data or {})}} if own else {})
        with self.shared():
            stale = [folder for folder, identity in identities.items() if not _agrees(folder, identity)]
            previous = next(p for n in itertools.count(1) if not (p := self.path / "previous" / str(n)).exists())
            for folder in self.seeds():
                if folder in stale:
                    _move(folder, _SEED_FILES, previous / folder.name)
                elif not _agrees(folder, run):
                    with _if_free(folder) as free:
                        if free:
                            _move(folder, _SEED_FILES, previous / folder.name)
            if stale:
                _move(self.path, _RUN_FILES, previous)
            for folder, identity in identities.items():
                files.write_json(folder / _IDENTITY, _identity(folder) | dict(identity))

    def finished(self, run: Identity) -> list[Path]:
        """The seeds, of this job or another, that have results of this run."""
        return [folder for folder in self.seeds() if (folder / "results.json").exists() and _agrees(folder, run)]


@contextlib.contextmanager
def _if_free(folder: Path) -> Iterator[bool]:
    with contextlib.ExitStack() as stack:
        try:
            stack.enter_context(filelock.FileLock(folder / ".lock", timeout=0))
        except filelock.Timeout:
            free = False
        else:
            free = True
        yield free


def _identity(folder: Path) -> dict[str, str]:
    return files.read_json(folder / _IDENTITY) if (folder / _IDENTITY).exists() else {}


def _agrees(folder: Path, identity: Identity) -> bool:
    stored = _identity(folder)
    return all(stored.get(name, key) == key for name, key in identity.items())


def _move(folder: Path, names: tuple[str, ...], to: Path) -> None:
    for name in (*names, _IDENTITY):  # the identity last: a job killed before it finds the rest still stale
        if (folder / name).exists():
            to.mkdir(parents=True, exist_ok=True)
            (folder / name).rename(to / name)
