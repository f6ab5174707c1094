"""The run folder. It holds one result at a time; what a changed config, data set or model displaces is kept."""

import contextlib
import functools
import glob
import itertools
import os
import sys
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from pathlib import Path

from audit_jax.errors import InputError
from audit_jax.storage import checksums, files, identities, ledgers, locks
from audit_jax.storage.identities import Identity
from audit_jax.storage.ledgers import Ledger

_FINISHED = ("results.json", checksums.NAME)  # these move first: a seed that is partly moved must not pass for finished
_SUBFOLDERS = ("states", "twin_states", "scorers", "fits", "models")
TRAINING_OUTLIVES = frozenset({"measurement", "consistency", "remedy"})
"""The parts of an identity whose change leaves a coupling run its examples, and some or all of its models."""

Dependence = Callable[[set[str], str], bool]
"""Given the parts of an identity that changed and the name of a seed's file, tells whether it must be made again."""


class RunFolder:
    def __init__(self, path: Path, inputs: Iterable[str] = ()) -> None:
        """`inputs` are the files, folders and globs that the run reads. They are never moved or replaced."""
        self.path = path
        given = [os.path.expanduser(name) for name in inputs]
        local = (match for name in given if "://" not in name for match in (name, *glob.glob(name, recursive=True)))
        self._inputs = {*given, *map(os.path.realpath, local)}

    def seed(self, seed: int) -> Path:
        return self.path / f"seed{seed}"

    def seeds(self) -> list[Path]:
        found = (path for path in files.children(self.path) if path.name[:4] == "seed" and path.name[4:].isdecimal())
        return sorted((path for path in found if files.in_bucket(path) or path.is_dir()), key=number_of)

    def reads(self, path: Path) -> bool:
        """Whether the file is an input, by itself or as one of the records in a folder."""
        full = str(path) if files.in_bucket(path) else os.path.realpath(path)
        return full in self._inputs or (path.suffix == ".jsonl" and os.path.dirname(full) in self._inputs)

    def identity(self, folder: Path) -> dict[str, str]:
        """Returns the identity of the run's folder or of a seed's. It is empty if it is absent or damaged."""
        try:
            return identities.stored(self.path, folder)
        except files.Damaged:
            return {}

    def changes(self, folder: Path, identity: Identity) -> set[str]:
        return identities.changes(self.path, folder, identity)

    def require_free(self, names: Sequence[str], seeds: Sequence[int], seed_names: Sequence[str]) -> None:
        """Refuses, before any work, a file that is not the run's where the run will write one of these names.

        A name that ends in a slash is a folder's. An export that is an input is let through: it may need no change.
        """

        def check() -> None:
            for home, wanted in ((self.path, names), *((self.seed(seed), seed_names) for seed in seeds)):
                for path in (home, *(home / name for name in wanted if name.endswith("/"))):
                    if not files.in_bucket(path) and path.is_file():
                        raise ledgers.refusal(path, "is a file where a folder is needed")
                due = (n for n in wanted if not (n.endswith("/") or (n in ledgers.EXPORTS and self.reads(home / n))))
                Ledger(home, self.reads).require_free(due)

        try:
            check()
        except InputError:
            if not files.exists(self.path / identities.NAME):
                raise
            with locks.held(self.path, wait=True):  # another job may have been moving the file
                check()

    @contextlib.contextmanager
    def working_on(self, seed: int) -> Iterator[Path]:
        """Keeps other jobs off this seed, and clears away what a killed one left."""
        folder = self.seed(seed)
        with locks.held(folder, wait=False) as taken:
            if not taken:
                raise InputError(f"Another job is working on {folder}. Wait for it, or use another seed or --workdir.")
            for within in (".", *(f"{name}/**" for name in _SUBFOLDERS)):
                files.remove_leftovers(folder, within)
            with ledgers.opened(folder, self.reads):
                yield folder

    @contextlib.contextmanager
    def shared(self) -> Iterator[None]:
        """Holds the lock on the files that all seeds share. Write them only within this block."""
        with locks.held(self.path, wait=True):
            for within in (".", "figures", "tables"):
                files.remove_leftovers(self.path, within)
            with ledgers.opened(self.path, self.reads):
                yield

    def claim(
        self,
        run: Identity,
        seed: int | None = None,
        data: Identity | None = None,
        outdated: Collection[Path] = (),
        depends: Dependence | None = None,
    ) -> None:
        """Moves to previous/ whatever belongs to another result. States and fits stay: they are found by content.

        Args:
            run: the parts of the identity that all seeds share.
            seed: the seed that this job is working on.
            data: the parts that only that seed has.
            outdated: other seeds whose stored data are not what the inputs now give.
            depends: for a coupling run, the files to move if only parts in TRAINING_OUTLIVES have changed.
        """
        claimed = None if seed is None else self.seed(seed)
        wanted = {self.path: run} | ({claimed: {**run, **(data or {})}} if claimed else {})
        with self.shared():
            places = (self.path / "previous" / str(number) for number in itertools.count(1))
            previous, seeds = next(place for place in places if not files.exists(place)), self.seeds()
            current = [folder for folder in seeds if folder not in outdated]
            identities.migrate(self.path, current, run.get("source"))
            stale, moved = self.changes(self.path, run), False
            for folder in seeds:
                if folder != claimed and not self.identity(folder):  # not begun, or damaged: its job sees to that
                    continue
                changed = self.changes(folder, wanted.get(folder, run)) | ({"data"} if folder in outdated else set())
                if changed:
                    with contextlib.nullcontext(True) if folder == claimed else locks.held(folder, wait=False) as taken:
                        if taken and self._displace(folder, previous / folder.name, changed, run, depends):
                            stale, moved = stale | changed, True
            if stale and (self._displace(self.path, previous, stale, run, None) or moved):
                cause = "identity.json is damaged" if stale >= run.keys() else f"changed: {', '.join(sorted(stale))}"
                print(f"Moved the earlier results to {previous} ({cause}).", file=sys.stderr)
            for folder, identity in wanted.items():
                known = self.identity(folder)
                if folder == self.path or known | dict(identity) != known:
                    files.write_json(folder / identities.NAME, known | dict(identity))

    def finished(self, run: Identity) -> list[Path]:
        """Lists the seeds, of any job, that have results of this run. A damaged one is an error."""
        found = []
        for folder in self.seeds():
            if "results.json" in Ledger(folder).names() and files.exists(folder / "results.json"):
                files.read_json(folder / identities.NAME)  # without it, the results could be any run's
                if not self.changes(folder, run):
                    checksums.require_unbroken(folder)
                    found.append(folder)
        return found

    def _displace(self, folder: Path, to: Path, changed: set[str], run: Identity, depends: Dependence | None) -> bool:
        """Moves a folder's stale files. Its identity goes last, so a job killed before then finds the rest stale."""
        known = self.identity(folder)
        partly = depends if "remedy" in known and changed <= TRAINING_OUTLIVES else None
        with ledgers.opened(folder, self.reads) as ledger:
            moves = functools.partial(partly, changed) if partly else _is_result
            moved = ledger.displace(to, moves, _FINISHED, identities.NAME)
            if partly:
                if moved:
                    files.copy(folder / identities.NAME, to / identities.NAME)
                files.write_json(folder / identities.NAME, known | dict(run))
        return moved


def number_of(seed: Path) -> int:
    return int(seed.name.removeprefix("seed"))


def _is_result(name: str) -> bool:
    """Fits are found by content and origins.json describes the states, so they stay, as the states do."""
    return name not in (identities.MIGRATED, "origins.json") and not name.startswith("fits/")
