"""Checks one record from a user's file or program, and makes an example of it."""

from collections.abc import Mapping
from typing import Any

from audit_jax.errors import InputError
from audit_jax.formats.fields import require_no_near_miss, typed, whole
from audit_jax.settings.custom.claims import labels_of
from audit_jax.settings.interface import SPLITS, Example

FIELDS = ("input", "explanation", "claims", "split", "group")


def example_of(record: Mapping[str, Any], origin: str) -> Example:
    """Makes the example. A null field counts as missing, and an unknown one is ignored unless it seems misspelt."""
    require_no_near_miss(dict(record), FIELDS, origin)
    claims, split, group = (record.get(field) for field in FIELDS[2:])
    if split is not None and split not in SPLITS:
        raise InputError(f"{origin}: the split is {split!r:.40}. Use one of {', '.join(SPLITS)}.")
    if (number := whole(group)) is not None:
        group = str(number)
    return Example(
        input=_text(record.get("input"), "the input", origin),
        explanation=_text(record.get("explanation"), "the explanation", origin),
        claims={} if claims is None else labels_of(claims, origin),
        split=split,
        group=None if group is None else _text(group, "the group", origin),
        origin=origin,
    )


def _text(value: Any, what: str, origin: str) -> str:
    if value is None or not typed(value, str, what, origin).strip():
        raise InputError(f"{origin}: {what} is {'missing' if value is None else 'empty'}. Fill it in.")
    try:
        value.encode()
    except UnicodeEncodeError:
        raise InputError(
            f"{origin}: {what} holds half of a surrogate pair, which is no character. Remove it."
        ) from None
    return value
