"""A trace: a prompt, the steps that answer it, and whatever is known about them."""

import dataclasses
import functools
import hashlib
import json
import reprlib
import unicodedata
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from audit_jax.errors import InputError

SPLITS = ("train", "val", "test")
_ROLES = ("system", "user", "assistant", "tool")
_SPLIT_NAMES = {"validation": "val", "valid": "val", "dev": "val"} | {name: name for name in SPLITS}
_SHORT = reprlib.Repr()
_SHORT.maxstring, _SHORT.maxlist = 60, 4


@dataclasses.dataclass(frozen=True)
class Trace:
    """One solution to one prompt. Only `prompt` and `steps` are required.

    Attributes:
        prompt: the user's turn. A list of chat messages that ends with that turn may be given in its place, and is
            taken apart into `system`, `history` and `prompt`.
        steps: the text of each step of the solution.
        id: a name that no other trace has.
        labels: per step, 1 for valid, 0 for invalid, None for unknown.
        outcome: 1 if the final answer is right, 0 if it is wrong.
        split: "train", "val" or "test".
        group: the unit that splits and the bootstrap keep whole. By default the prompt.
        slots: per step, its place in the schema. By default its position.
        renderer: the name of the wording that the trace is in. Each is measured as a slice too.
        kind: a free description, such as "clean" or "splice".
        edit: the one way in which this trace, a twin, differs from its original; or "none" for a trace that exists
            only to be an original. A trace with an edit counts in the fault profile, and in nothing else.
        original: the id of the trace that a twin was made from.
        system: the system prompt that the steps were written under.
        history: the chat messages between the system prompt and the prompt, each with a "role" and a "content".
        subset: the part of a benchmark that the trace is from, such as "gsm8k". Each is measured as a slice too.
        resampling_unit: the same name on groups that share text, which folds and the bootstrap then keep together.
        origin: where the trace was read, such as "traces.jsonl, line 41". Used in messages only.

    Example:
        >>> Trace("What is 2 + 2?", ["Add them.", "That makes 5."], labels=[True, False], outcome=0)
        Trace(prompt='What is 2 + 2?', steps=['Add them.', 'That makes 5.'], labels=[1, 0], outcome=0)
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
    origin: str | None = dataclasses.field(default=None, compare=False)
    system: str | None = None
    history: Sequence[Mapping[str, str]] | None = None
    subset: str | None = None
    resampling_unit: str | None = None

    def __post_init__(self) -> None:
        try:
            vars(self).update(self._checked())
        except InputError as error:
            where = self.origin or (self.id is not None and f"trace {self.id!r}")
            raise InputError(f"{where}: {error}" if where else str(error)) from None

    def __repr__(self) -> str:
        """Shows the fields that are known, with long texts and lists cut short."""
        shown = ((name, value) for name, value in vars(self).items() if value is not None and name != "origin")
        return f"Trace({', '.join(f'{name}={_SHORT.repr(value)}' for name, value in shown)})"

    def _checked(self) -> dict[str, Any]:
        conversation = _conversation(self.prompt, self.system, self.history)
        steps = _list(self.steps, "steps")
        if not steps:
            raise InputError("there are no steps. Give at least one.")
        for number, step in enumerate(steps, 1):
            _text(step, f"step {number}")
        fields: dict[str, Any] = conversation | {"steps": steps, "outcome": _bit(self.outcome, "the outcome")}
        if self.original is not None and self.edit is None:
            raise InputError("there is an 'original' but no 'edit'. Name a twin's edit, or rename the field.")
        for field in ("id", "group", "renderer", "kind", "edit", "original", "subset", "resampling_unit"):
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
            fields["split"] = split_named(self.split)
            if fields["split"] is None:
                raise InputError(f"the split is {self.split!r:.40}. Use train, val or test.")
        return fields

    @property
    def in_group(self) -> str:
        """The name of the trace's group: `group` or, without one, the text of what is asked."""
        return self._asked if self.group is None else self.group

    @property
    def context(self) -> tuple[str | None, tuple[tuple[str, str], ...], str]:
        """All that comes before the steps: the system prompt, each earlier turn's role and content, and the prompt."""
        return self.system, tuple((turn["role"], turn["content"]) for turn in self.history or ()), self.prompt

    @property
    def problem(self) -> str:
        """A key for what is asked. Spacing, case, the system prompt and the group play no part."""
        return _problem(self._asked)

    @property
    def _asked(self) -> str:
        return "\n".join([*(turn["content"] for turn in self.history), self.prompt]) if self.history else self.prompt

    def name(self, index: int) -> str:
        """Returns how a message refers to this trace, given its place in its list."""
        name = f"trace {self.id!r}" if self.id is not None else f"the trace at index {index}"
        return f"{self.origin}: {name}" if self.origin else name

    def to_json(self) -> str:
        """Returns the trace as one line of the native format, without the fields that are unknown."""
        fields = {"id": self.id} | vars(self) | {"origin": None}
        return json.dumps({key: value for key, value in fields.items() if value is not None})


def digest(traces: Iterable[Trace]) -> str:
    """Returns the version of a data set: the SHA-256 of its traces in the native format."""
    sha = hashlib.sha256()
    for trace in traces:
        sha.update(trace.to_json().encode() + b"\n")
    return sha.hexdigest()


def read_stored(path: Path) -> list[Trace]:
    """Reads the traces that a run wrote, on a disk or in a bucket, without the limits and repairs of users' files."""
    with path.open("rb") as lines:
        try:
            return [Trace(**json.loads(line)) for line in lines]
        except (TypeError, ValueError) as error:
            raise InputError(f"{path} is not as its run wrote it ({error}).") from None


def split_named(name: object) -> str | None:
    """Returns the split that a name such as "Validation" stands for, or None if it names none."""
    return _SPLIT_NAMES.get(str(name).lower())


@functools.lru_cache(maxsize=4096)
def _problem(text: str) -> str:
    letters = "".join(unicodedata.normalize("NFC", text).casefold().split())
    return hashlib.sha256(letters.encode()).hexdigest()[:16]


def _conversation(prompt: Any, system: Any, history: Any) -> dict[str, Any]:
    """Checks the fields `system`, `history` and `prompt`, and takes apart a prompt that is a list of messages."""
    if isinstance(prompt, list | tuple | np.ndarray):
        turns = _messages(prompt, "the prompt")
        if not turns or turns[-1]["role"] != "user":
            raise InputError("the prompt's messages must end with the user's turn. Give the answer to it as the steps.")
        if history is not None or (system and turns[0]["role"] == "system" and turns[0]["content"] != system):
            raise InputError("the prompt's messages come with another system prompt or history. Give only one.")
        if turns[0]["role"] == "system":
            system = turns.pop(0)["content"]
        prompt, history = turns.pop()["content"], turns
    _text(prompt, "the prompt")
    if system is not None and system != "":
        _text(system, "the system prompt")
    history = None if history is None else _messages(history, "the history")
    return {"prompt": prompt, "system": system or None, "history": history or None}


def _messages(value: Any, what: str) -> list[dict[str, str]]:
    is_list = isinstance(value, list | tuple | np.ndarray)
    if not is_list or not all(isinstance(turn, Mapping) and {"role", "content"} <= turn.keys() for turn in value):
        raise InputError(f"{what} is {value!r:.40}. Give a list of chat messages, each with a 'role' and a 'content'.")
    turns = []
    for number, turn in enumerate(value, 1):
        role, content = turn["role"], turn["content"]
        if isinstance(content, list) and all(isinstance(part, Mapping) and "text" in part for part in content):
            content = "".join(str(part["text"]) for part in content)
        if role not in _ROLES:
            raise InputError(f"message {number} of {what} has the role {role!r:.40}. Use one of {', '.join(_ROLES)}.")
        if turn.get("tool_calls"):
            raise InputError(f"message {number} of {what} has tool calls. Write them into its content, as text.")
        if content != "" or role != "system":
            _text(content, f"message {number} of {what}")
        turns.append({"role": role, "content": content})
    return turns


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
