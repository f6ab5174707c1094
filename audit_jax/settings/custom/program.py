"""Runs a user's Python file, which defines `claims`, `examples`, `verify` and perhaps `read`, to make a setting."""

import dataclasses
import itertools
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

from audit_jax.errors import InputError
from audit_jax.formats import limits
from audit_jax.runtime.user_programs import Program
from audit_jax.settings.custom.claims import declared, labels_of
from audit_jax.settings.custom.record import example_of
from audit_jax.settings.interface import Claim, Example, Label, Setting, require_labels


def load(path: Path, seed: int) -> Setting:
    program = Program(path)
    _require_defined(program.defined, path)
    claims = declared(program.defined["claims"], path.name)
    examples = [_verified(example, claims, program) for example in _examples(program, seed)]
    reader = None
    if program.defined.get("read") is not None:
        reader = _Reader(program, {claim.name: claim for claim in claims})
        reader.require_agreement(examples)
    return Setting(claims, examples, reader, {"path": str(path), "sha256": program.sha256})


@dataclasses.dataclass(frozen=True)
class _Reader:
    """Calls the user's `read`, and checks what it returns."""

    program: Program
    claims: Mapping[str, Claim]

    def __call__(self, prose: str) -> dict[str, Label]:
        """Reads generated prose. It may state anything, so an impossible value is dropped, and is no error."""
        stated = self._stated(prose, f"{self.program.path.name}, read({prose!r:.80})")
        return {name: label for name, label in stated.items() if self.claims[name].place(label) is not None}

    def require_agreement(self, examples: Sequence[Example]) -> None:
        """Refuses a `read` that misreads the user's explanations, as it would misjudge true prose."""
        unread = set(self.claims)
        for example in examples:
            where = f"{example.origin}, read"
            for name, label in self._stated(example.explanation, where).items():
                claim, verified = self.claims[name], example.claims[name]
                claim.require(label, where)
                if int(claim.place(label) or 0) != int(claim.place(verified) or 0):
                    raise InputError(
                        f"{example.origin}: read({example.explanation!r:.200}) gives {label!r:.40} for {name!r}, but "
                        f"verify({example.input!r:.200}) gives {verified!r:.40}"
                        f"{', which is in another tenth of its range' if claim.bounds else ''}. Correct read, verify "
                        "or the explanation. To train on false explanations, set data.mismatch."
                    )
                unread.discard(name)
        if unread:
            raise InputError(
                f"{self.program.path.name}: read finds {min(unread)!r} in none of the explanations, so no prose "
                "could be faithful. Correct it, or remove it."
            )

    def _stated(self, prose: str, where: str) -> dict[str, Label]:
        with self.program.blamed(where):
            returned = self.program.defined["read"](prose)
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


def _examples(program: Program, seed: int) -> Iterator[Example]:
    path = program.path
    with program.blamed(f"{path.name}, examples({seed})"):
        records = iter(program.defined["examples"](seed))
    for count in itertools.count(1):
        origin = f"{path.name}, example {count}"
        with program.blamed(origin):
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


def _verified(example: Example, claims: Sequence[Claim], program: Program) -> Example:
    if example.claims:
        raise InputError(f'{example.origin} has "claims", but labels come from verify. Remove them.')
    where = f"{example.origin}, verify({example.input!r:.60})"
    with program.blamed(where):
        returned = program.defined["verify"](example.input)
    labels = labels_of(returned, where)
    require_labels(claims, labels, example.origin)
    return dataclasses.replace(example, claims=labels)
