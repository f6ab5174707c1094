"""A trace: a prompt, the steps that answer it, and whatever is known about them."""

import dataclasses
import hashlib
import json
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np

from audit_jax.errors import InputError

SPLITS = ("train", "val", "test")
_SPLIT_NAMES = {"validation": "val", "valid": "val", "dev": "val"} | {name: name for name in SPLITS}


@dataclasses.dataclass(frozen=True)
class Trace:
    """One solution to one prompt. Only `prompt` and `steps` are required.

    Attributes:
        labels: per step, 1 for valid, 0 for invalid, None for unknown.
        outcome: 1 if the final answer is right, 0 if it is wrong.
        split: "train", "val" or "test".
        group: the unit that splits and the bootstrap keep whole. By default the prompt.
        slots: per step, its place in the schema. By default its position.
        edit: the one way in which this trace, a twin, differs from its original; or "none" for a trace that exists
            only to be an original. A trace with an edit counts in the fault profile, and in nothing else.
        original: the id of the trace that a twin was made from.
        origin: where the trace was read, such as "traces.jsonl, line 41". Used in messages only.
    """

    prompt: str
    steps: Sequence[str]
    id: str | None = None
    labels: Sequence[int | None] | None = None
    outcome: int | None = None
    split: str | None = None
    group: str | None = None
    slots: Sequence[str] | None = None
    renderer: str | None = None
    kind: str | None = None
    edit: str | None = None
    original: str | None = None
    origin: str | None = dataclasses.field(default=None, compare=False, repr=False)

    def __post_init__(self) -> None:
        try:
            vars(self).update(self._checked())
        except InputError as error:
            where = self.origin or (self.id is not None and f"trace {self.id!r}")
            raise InputError(f"{where}: {error}" if where else str(error)) from None

    def _checked(self) -> dict[str, Any]:
        _text(self.prompt, "the prompt")
        steps = _list(self.steps, "steps")
        if not steps:
            raise InputError("there are no steps. Give at least one.")
        for number, step in enumerate(steps, 1):
            _text(step, f"step {number}")
        fields: dict[str, Any] = {"steps": steps, "outcome": _bit(self.outcome, "the outcome")}
        if self.original is not None and self.edit is None:
            raise InputError("there is an 'original' but no 'edit'. Name a twin's edit, or rename the field.")
        for field in ("id", "group", "renderer", "kind", "edit", "original"):
            if getattr(self, field) is not None:
                fields[field] = _name(getattr(self, field), field)
        if self.labels is not None:
            fields["labels"] = [_bit(label, "a label") for label in _list(self.labels, "labels")]
            if len(self.labels) != len(steps):
                raise InputError(
                    f"{len(steps)} steps but {len(self.labels)} labels. "
                    "Give one label per step, and null where it is unknown."
                )
        if self.slots is not None:
            fields["slots"] = [_name(slot, "a slot") for slot in _list(self.slots, "slots")]
            if len(self.slots) != len(steps):
                raise InputError(f"{len(steps)} steps but {len(self.slots)} slots. Give one slot per step, or none.")
        if self.split is not None:
            fields["split"] = _SPLIT_NAMES.get(str(self.split).lower())
            if fields["split"] is None:
                raise InputError(f"the split is {self.split!r:.40}. Use train, val or test.")
        return fields

    @property
    def in_group(self) -> str:
        return self.prompt if self.group is None else self.group

    def name(self, index: int) -> str:
        """How a message refers to this trace, given its place in its list."""
        name = f"trace {self.id!r}" if self.id is not None else f"the trace at index {index}"
        return f"{self.origin}: {name}" if self.origin else name

    def to_json(self) -> str:
        """The trace as one line of the native format, without the fields that are unknown."""
        fields = {"id": self.id} | vars(self) | {"origin": None}
        return json.dumps({key: value for key, value in fields.items() if value is not None})


def digest(traces: Iterable[Trace]) -> str:
    """The version of a data set: the SHA-256 of its traces in the native format."""
    sha = hashlib.sha256()
    for trace in traces:
        sha.update(trace.to_json().encode() + b"\n")
    return sha.hexdigest()


def _text(value: Any, what: str) -> None:
    if not isinstance(value, str):
        raise InputError(f"{what} is {value!r:.40}. It must be text.")
    if not value or value.isspace():
        raise InputError(f"{what} is empty. Fill it in or remove it.")
    if not value.isascii():
        try:
            value.encode()
        except UnicodeEncodeError:
            raise InputError(f"{what} holds half of a surrogate pair, which is not a character. Remove it.") from None


def _list(value: Any, what: str) -> list[Any]:
    if isinstance(value, str):
        raise InputError(f"{what} is one string. Give a list with one entry per step.")
    if not isinstance(value, list | tuple | np.ndarray):
        raise InputError(f"{what} is {value!r:.40}. Give a list with one entry per step.")
    return list(value)


def _bit(value: Any, what: str) -> int | None:
    if value is None:
        return None
    if isinstance(value, int | float | np.number | np.bool_) and value in (0, 1):
        return int(value == 1)
    raise InputError(f"{what} is {value!r:.40}. Use 1 or true, 0 or false, or null where it is unknown.")


def _name(value: Any, what: str) -> str:
    if isinstance(value, int | np.integer) and not isinstance(value, bool):
        return str(value)
    _text(value, what)
    return str(value)
