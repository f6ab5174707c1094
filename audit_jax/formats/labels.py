"""Converts the ways in which files label their steps to 1 for valid, 0 for invalid and None for unknown."""

from typing import Any

from audit_jax.errors import InputError
from audit_jax.formats.fields import Unusable, typed, whole

SIGNS = {"+": 1, "-": 0}


def of_signs(labels: Any) -> Any:
    """Turns a list's + and - into 1 and 0. Anything else is left for Trace to take or refuse."""
    if isinstance(labels, list) and ("+" in labels or "-" in labels):
        return [SIGNS.get(label, label) if isinstance(label, str) else label for label in labels]
    return labels


def of_first_error(value: Any, steps: int, origin: str) -> list[int | None]:
    """Labels the steps from the index of the first wrong one. The steps after it were not judged."""
    first = whole(value)
    if first is None or not -1 <= first < steps:
        raise InputError(
            f"{origin}: the label is {value!r:.40}, with {steps} steps. "
            f"Give the first wrong step, from 0 to {steps - 1}, or -1 if there is none."
        )
    return [1] * steps if first == -1 else [*[1] * first, 0, *[None] * (steps - first - 1)]


def of_errors_from_1(value: Any, steps: int, origin: str) -> list[int | None]:
    """Labels the steps from a list of the wrong ones, counted from 1. Every other step is valid."""
    numbers = {whole(number) or 0 for number in typed(value, list, "the list of wrong steps", origin)}
    if min(numbers, default=1) < 1:
        raise InputError(f"{origin}: the wrong steps are {value!r:.40}. Give whole numbers, counted from 1.")
    if max(numbers, default=1) > steps:
        raise Unusable("a wrong step is listed past the last step")
    return [int(number not in numbers) for number in range(1, steps + 1)]


def looks_like_labels(value: Any, steps: Any) -> bool:
    """Tells whether the value has one truth value, bit or sign for each step."""
    return (
        isinstance(value, list)
        and isinstance(steps, list)
        and len(value) == len(steps) > 0
        and all(type(entry) in (bool, int, str) and entry in (1, 0, -1, *SIGNS) for entry in value)
    )
