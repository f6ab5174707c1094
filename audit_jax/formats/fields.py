"""Holds the checks on a record's fields that the formats share."""

import difflib
import functools
import re
from collections.abc import Iterable
from typing import Any, NamedTuple, TypeVar

from audit_jax.errors import InputError

Record = dict[str, Any]
T = TypeVar("T")

_KINDS = {str: "text", list: "a list", dict: "an object"}
# These patterns match other names for a field, in lower case and without separators.
_SYNONYMS = {
    "labels": "(step|process|hard|soft|gold|human)?labels?|(step)?ratings|firsterror|(first|earliest)?"
    "(error|mistake|wrong|incorrect|invalid)(steps?(idx|index|indices)?|idx|index|indices|positions?|locations?)",
    "outcome": "(is|answer|finalanswer)?correct",
    "split": "(data|dataset)split|splitname",
    "system": "sys(tem)?(prompt|message|msg|instruction|content|text)s?|systems?|sytem|sysem|systme|sistem",
    "history": "(chat|conversation|dialog|dialogue|message)?history",
}
# Ordinary extra fields, such as "idx", "rendered", "stem" and "story", lie within a letter or two of these.
_NO_MISSPELLINGS = ("id", "kind", "renderer", "edit", "original", "system", "history", "subset")


class Part(NamedTuple):
    """One file or table of a read."""

    name: str  # how messages refer to the part
    records: Iterable[tuple[str, Any]]  # each record after its origin, such as "traces.jsonl, line 41"
    split: str | None = None  # the split of the records that name none


class Unusable(Exception):
    """A record that is sound for its data set but holds no trace. The reader leaves it out, with a warning."""


def typed(value: Any, kind: type[T], what: str, origin: str) -> T:
    """Returns the value if it is of this kind, and refuses it otherwise. `what` names the value in the message."""
    if not isinstance(value, kind):
        raise InputError(f"{origin}: {what} is {value!r:.40}. It must be {_KINDS[kind]}.")
    return value


def whole(value: Any) -> int | None:
    """Returns a whole number as an int, or else None. A data frame makes floats of whole numbers beside a null."""
    return int(value) if type(value) is int or (type(value) is float and value.is_integer()) else None


def require_distinct(columns: list[str], origin: str) -> None:
    if len(set(columns)) < len(columns):
        raise InputError(f"{origin}: the column {max(columns, key=columns.count)!r:.40} is given twice. Keep one.")


def require_steps(steps: Any) -> None:
    """Refuses a record with no steps or a blank one. Dropping only that step would shift labels and scores."""
    if isinstance(steps, list | tuple):
        if not steps:
            raise Unusable("there are no steps")
        for step in steps:
            if isinstance(step, str) and (not step or step.isspace()):
                raise Unusable("a step is empty")


def require_no_near_miss(record: Record, known: tuple[str, ...], origin: str) -> None:
    """Refuses an extra field that looks meant as a known one which the record lacks: ignoring it would lose data."""
    for key in record:
        for field in () if key in known else resembled(key, known):
            if record[key] is not None and record.get(field) is None:
                raise InputError(
                    f"{origin}: there is {key!r:.40} but no {field!r}. "
                    f"Rename it to {field!r}, or to something unlike it if it is to be ignored."
                )


@functools.lru_cache(maxsize=4096)
def resembled(key: str, fields: tuple[str, ...]) -> list[str]:
    """Lists the fields for which `key` is another name or a misspelling."""
    letters = re.sub(r"[\W_]", "", key.lower())
    return [
        field
        for field in fields
        if re.fullmatch(_SYNONYMS.get(field, field), letters)
        or (field not in _NO_MISSPELLINGS and difflib.get_close_matches(letters, [field], cutoff=0.8))
    ]
