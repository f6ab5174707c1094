"""Which files in a folder are the run's own, so that no other is ever overwritten, moved or deleted.

A run folder, each of its seeds and the output of `compare` have a ledger: the checksum of each file that was written
there. A checksum is entered before its file appears, so a kill at any moment leaves no file unaccounted for.
States and checkpoints need no entries. They have folders of their own, and checksums inside.
"""

import contextlib
import itertools
import re
import sys
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from pathlib import Path

from audit_jax.errors import InputError
from audit_jax.storage import checksums, files, unrecorded

NAME, KEPT = ".written.json", "kept"
EXPORTS = ("traces.jsonl", "examples.jsonl")
"""The files that users edit. An edited one belongs to the user, whereas any other changed file counts as damaged."""

_UNLISTED = re.compile(rf"(seed\d+|previous|{KEPT}|states|twin_states)(/.*)?|.*/arrays\.json|{re.escape(NAME)}")
_CHECKPOINT = re.compile(r"(scorers|fits/[^/]+|models/[^/]+/[^/]+/checkpoint)/(arrays\.json|[0-9a-f]{12}[^/]*/.+)")
_SOUND = "sound"  # stands for the checksum of checksums.json, whose bytes differ between runs with equal results

IsInput = Callable[[Path], bool]


class Ledger:
    """The files that a run wrote in the folder `home`. Hold the folder's lock while changing anything through it."""

    def __init__(self, home: Path, is_input: IsInput = lambda _: False) -> None:
        self.home, self._is_input = home, is_input
        stored = files.sound_json(home / NAME) or {}
        self._stored = stored if stored.keys() == {"written", "pending"} else None
        self._pending: dict[str, str] = {}
        self._written: dict[str, str] = dict(stored["written"]) if self._stored else unrecorded.written(home)
        if self._stored:
            self._written |= {name: new for name, new in stored["pending"].items() if self._checksum(name) == new}
        elif checksums.recorded(home) is not None:
            self._written[checksums.NAME] = _SOUND

    def covers(self, path: Path) -> bool:
        return bool(name := files.name_in(self.home, path)) and not _UNLISTED.fullmatch(name)

    def names(self) -> list[str]:
        return list(self._written)

    def clash(self, name: str) -> str | None:
        """Returns why the run may not write a file of this name, or None if it may."""
        path = self.home / name
        if not files.exists(path):
            return None
        if self._is_input(path):
            return "is an input of this run"
        if name not in self._written:
            return "was not written by this run"
        if name in EXPORTS and self._written[name] not in (unrecorded.UNKNOWN, self._checksum(name)):
            return "has been edited since this run wrote it"
        return None

    def require_free(self, names: Iterable[str]) -> None:
        for name in names:
            if cause := self.clash(name):
                raise refusal(self.home / name, cause)

    def expect(self, due: Mapping[str, str]) -> None:
        """Enters files that are about to be written, with their checksums, and moves aside edited earlier ones."""
        present = {name: self._checksum(name) for name in due}
        different = [name for name in due if present[name] != due[name]]
        self.require_free(different)
        self._keep([name for name in different if present[name] not in (None, self._written.get(name))])
        self._pending |= due
        self.save()

    def put(self, path: Path, partial: Path) -> None:
        name = files.name_in(self.home, path) or ""
        checksum = _SOUND if name == checksums.NAME else files.checksum(partial) or ""
        if self._pending.get(name) != checksum:
            self.expect({name: checksum})
        if not self._is_input(path) or not files.exists(path):  # an input that is there has this content already
            files.put(path, partial)
        self._written[name] = self._pending.pop(name)

    def remove(self, path: Path) -> None:
        self.discard(self._owned(files.name_in(self.home, path) or ""))

    def discard(self, names: Collection[str]) -> None:
        """Deletes the named files that are as the run wrote them, and moves the changed ones to kept/."""
        self.save()
        free = [name for name in names if name not in self._written or not self.clash(name)]
        self._keep([n for n in free if n in self._written and self._checksum(n) not in (None, self._written[n])])
        for name in free:
            files.delete(self.home / name)
            self._written.pop(name, None)
        self._prune(free)

    def displace(self, to: Path, moves: Callable[[str], bool], first: Iterable[str], last: str) -> bool:
        """Moves the run's files that `moves` accepts, from `first` to `last`, and returns whether there were any."""
        owned = dict.fromkeys((*self._written, *self._owned("scorers"), *self._owned("models")))
        ordered = dict.fromkeys(name for name in (*first, *owned) if name in owned and name != last)
        names = [name for name in (*ordered, *owned.keys() & {last}) if moves(name) and files.exists(self.home / name)]
        staying = {name for name in names if name in self._written and self.clash(name)}
        if not (going := [name for name in names if name not in staying]):
            return False
        self.save()
        for name in staying:  # so that the displaced run is whole
            files.copy(self.home / name, to / name)
        for name in self._whole_folders(going):
            files.move(self.home / name, to / name)
        self._prune(going)
        self._written = {name: sha for name, sha in self._written.items() if name in staying or not moves(name)}
        return True

    def save(self) -> None:
        document = {"written": dict(sorted(self._written.items())), "pending": dict(self._pending)}
        if document != self._stored and (self._stored or any(document.values())):
            if not self._stored and files.exists(self.home / NAME):
                self._keep([NAME])
            files.write_json(self.home / NAME, document)
            self._stored = document

    def _owned(self, name: str) -> list[str]:
        """Lists the run's files that have this name or lie under it."""
        inside = (files.name_in(self.home, path) or "" for path in files.under(self.home / name))
        return [name for name in inside if name in self._written or _CHECKPOINT.fullmatch(name)]

    def _whole_folders(self, names: list[str]) -> list[str]:
        """Replaces files by their folder where it holds no others, since a disk moves a folder atomically."""
        tops = dict.fromkeys(name.partition("/")[0] for name in names if "/" in name)
        whole = {top for top in tops if {files.name_in(self.home, p) for p in files.under(self.home / top)} <= {*names}}
        return list(dict.fromkeys(top if (top := name.partition("/")[0]) in whole else name for name in names))

    def _prune(self, gone: list[str]) -> None:
        """Deletes the folders that held nothing but these files. A bucket has no folders."""
        parents = {parent for name in gone for parent in Path(name).parents[:-1]}
        for parent in () if files.in_bucket(self.home) else sorted(parents, reverse=True):
            with contextlib.suppress(OSError):
                (self.home / parent).rmdir()

    def _keep(self, names: list[str]) -> None:
        if not names:
            return
        places = (self.home / KEPT / str(number) for number in itertools.count(1))
        to = next(place for place in places if not any(files.exists(place / name) for name in names))
        unknown = all(self._written.get(name) == unrecorded.UNKNOWN for name in names)
        cause = "an earlier version left no record to check against" if unknown else "changed since it was written"
        more = f" and {len(names) - 1} more" if names[1:] else ""
        print(f"Moving {self.home / names[0]}{more} to {to}: {cause}.", file=sys.stderr)
        for name in names:
            files.move(self.home / name, to / name)

    def _checksum(self, name: str) -> str | None:
        is_sound = name == checksums.NAME and checksums.recorded(self.home) is not None
        return _SOUND if is_sound else files.checksum(self.home / name)


@contextlib.contextmanager
def opened(home: Path, is_input: IsInput = lambda _: False) -> Iterator[Ledger]:
    """Within the block, `files.replacing` and `files.remove` go through the folder's ledger. Blocks may nest."""
    for keeper in files.keepers:
        if isinstance(keeper, Ledger) and keeper.home == home:
            yield keeper
            return
    files.keepers.append(ledger := Ledger(home, is_input))
    try:
        yield ledger
        ledger.save()
    finally:
        files.keepers.remove(ledger)


def refusal(path: Path, cause: str) -> InputError:
    return InputError(
        f"{path} {cause}, and the run would write over it. Move it, or choose another folder to write to."
    )
