"""A setting from a user's Python file, which defines `claims`, `examples`, `verify` and perhaps `read`."""

import dataclasses
import itertools
from collections.abc import Callable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

from audit_jax import programs
from audit_jax.coupling.setting import Claim, Example, Label, Setting
from audit_jax.coupling.settings.own.claims import declared, labels_of
from audit_jax.coupling.settings.own.record import example_of
from audit_jax.errors import InputError
from audit_jax.formats import limits


def load(path: Path, seed: int) -> Setting:
    defined, sha256 = programs.run(path)
    _require_defined(defined, path)
    claims = declared(defined["claims"], path.name)
    examples = [_verified(example, defined["verify"], path) for example in _examples(defined["examples"], seed, path)]
    notes: dict[str, Any] = {"path": str(path), "sha256": sha256}
    if defined.get("read") is None:
        return Setting(claims, examples, notes=notes)
    reader = _Reader(defined["read"], {claim.name: claim for claim in claims}, path)
    reader.require_able_to_read(examples)
    return Setting(claims, examples, reader, notes)


@dataclasses.dataclass(frozen=True)
class _Reader:
    """The user's `read`, with what it returns checked."""

    read: Callable[[str], Any]
    claims: Mapping[str, Claim]
    path: Path

    def __call__(self, prose: str) -> dict[str, Label]:
        """Generated prose may state anything, so a value outside a claim's is wrong prose, and not an error."""
        stated = self._stated(prose, f"{self.path.name}, read({prose!r:.80})")
        return {name: label for name, label in stated.items() if self.claims[name].place(label) is not None}

    def require_able_to_read(self, examples: Sequence[Example]) -> None:
        """A reader that can't read the user's own explanations would make every model look unfaithful."""
        unread = set(self.claims)
        for example in examples:
            where = f"{example.origin}, read"
            for name, label in self._stated(example.explanation, where).items():
                self.claims[name].require(label, where)
                unread.discard(name)
        if unread:
            raise InputError(
                f"{self.path.name}: read finds {min(unread)!r} in none of the explanations, so no prose could be "
                "faithful. Correct it, or remove it."
            )

    def _stated(self, prose: str, where: str) -> dict[str, Label]:
        with programs.blamed(where, self.path):
            returned = self.read(prose)
        stated = labels_of(returned, where)
        if unknown := stated.keys() - self.claims.keys():
            raise InputError(f"{where}: {min(unknown)!r:.40} is not a claim. Return only {list(self.claims)}.")
        return stated


def _require_defined(defined: Mapping[str, Any], path: Path) -> None:
    for name in ("claims", "examples", "verify"):
        if defined.get(name) is None:
            raise InputError(f"{path.name} does not define {name}. It needs claims, examples(seed) and verify(input).")
    for name in ("examples", "verify", "read"):
        if defined.get(name) is not None and not callable(defined[name]):
            raise InputError(f"{path.name}: {name} is {defined[name]!r:.40}. It must be a function.")


def _examples(examples: Callable[[int], Any], seed: int, path: Path) -> Iterator[Example]:
    with programs.blamed(f"{path.name}, examples({seed})", path):
        records = iter(examples(seed))
    for count in itertools.count(1):
        origin = f"{path.name}, example {count}"
        with programs.blamed(origin, path):
            following = list(itertools.islice(records, 1))
        if not following:
            if count == 1:
                raise InputError(f"{path.name}: examples({seed}) gave no examples. Return or yield some.")
            return
        limits.require_record_count(count, origin)
        [record] = following
        if not isinstance(record, Mapping) or not all(isinstance(field, str) for field in record):
            raise InputError(f'{origin} is {record!r:.40}. It must be a dict with "input" and "explanation".')
        yield example_of(record, origin)


def _verified(example: Example, verify: Callable[[str], Any], path: Path) -> Example:
    if example.claims:
        raise InputError(f'{example.origin} has "claims", but labels come from verify. Remove them.')
    where = f"{example.origin}, verify({example.input!r:.60})"
    with programs.blamed(where, path):
        returned = verify(example.input)
    return dataclasses.replace(example, claims=labels_of(returned, where))
