"""What every format asks of a record's fields."""

import difflib
import functools
import re
from typing import Any, TypeVar

from audit_jax.errors import InputError

Record = dict[str, Any]
T = TypeVar("T")

_KINDS = {str: "text", list: "a list", dict: "an object"}
_LABELS = ("label", "labels", "steplabels", "ratings", "stepratings")
_OUTCOMES = ("outcome", "correct", "iscorrect", "answercorrect", "finalanswercorrect")
_SYNONYMS = {"labels": _LABELS, "label": _LABELS, "outcome": _OUTCOMES, "final_answer_correct": _OUTCOMES}
# Ordinary extra fields, such as "idx" and "rendered", lie within a letter of these.
_CASE_ONLY = ("id", "kind", "renderer", "edit", "original")


class Unusable(Exception):
    """A record that is sound for its data set but holds no trace. The reader leaves it out, with a warning."""


def typed(value: Any, kind: type[T], what: str, origin: str) -> T:
    if not isinstance(value, kind):
        raise InputError(f"{origin}: {what} is {value!r:.40}. It must be {_KINDS[kind]}.")
    return value


def whole(value: Any) -> int | None:
    """The value if it is a whole number. Data frames turn a column of them into floats once it has a null."""
    return int(value) if type(value) is int or (type(value) is float and value.is_integer()) else None


def require_no_near_miss(record: Record, known: tuple[str, ...], origin: str) -> None:
    """Refuses an extra field that looks meant as a known one which the record lacks: ignoring it would lose data."""
    for key, field in _near_misses(tuple(record), known):
        if record[key] is not None and record.get(field) is None:
            raise InputError(
                f"{origin}: there is {key!r:.40} but no {field!r}. "
                f"Rename it to {field!r}, or to something unlike it if it is to be ignored."
            )


@functools.lru_cache(maxsize=256)
def _near_misses(keys: tuple[str, ...], known: tuple[str, ...]) -> list[tuple[str, str]]:
    return [(key, field) for key in keys if key not in known for field in known if _resembles(key, field)]


@functools.lru_cache(maxsize=4096)
def _resembles(key: str, field: str) -> bool:
    letters = re.sub(r"[\W_]", "", key.lower())
    if field in _CASE_ONLY:
        return letters == field
    return letters in _SYNONYMS.get(field, ()) or bool(difflib.get_close_matches(letters, [field], cutoff=0.8))
