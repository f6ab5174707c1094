"""Reads or infers a user's claims, and checks the labels that are given for them."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from audit_jax.errors import InputError
from audit_jax.settings.custom.spelling import require_no_misspelling
from audit_jax.settings.interface import Claim, Example, Label, is_label

MAX_INFERRED_VALUES = 100
_KINDS = {str: "text", bool: "true or false", int: "a number", float: "a number"}


def declared(declaration: Any, origin: str) -> list[Claim]:
    """Reads claims from a mapping of each name to its list of values, or to {"bounds": [low, high]}."""
    if not isinstance(declaration, Mapping) or not declaration:
        raise InputError(
            f"{origin}: the claims are declared as {declaration!r:.60}. "
            'Map each name to a list of values, or to {"bounds": [low, high]}.'
        )
    claims = []
    for name, entry in declaration.items():
        match entry:
            case {"bounds": [low, high], **others} if not others:
                claims.append(_claim(origin, name, bounds=(_plain(low), _plain(high))))
            case [*values]:
                claims.append(_claim(origin, name, values=tuple(map(_plain, values))))
            case _:
                raise InputError(
                    f"{origin}: {name!r} is declared as {entry!r:.60}. "
                    'Give a list of values, or {"bounds": [low, high]}.'
                )
    return claims


def inferred(examples: Sequence[Example]) -> list[Claim]:
    """Infers the claims that the first example names. A claim is scalar if any of its labels is a float."""
    first, claims = examples[0], []
    for name, first_label in first.claims.items():
        labels: list[Any] = []
        for example in examples:
            if name not in example.claims:
                raise InputError(f"{example.origin}: there is no label for {name!r}. Label every claim.")
            labels.append(label := example.claims[name])
            if _KINDS[type(label)] != _KINDS[type(first_label)]:
                raise InputError(
                    f"{example.origin}: {name!r} is {label!r:.40}, but it is {_KINDS[type(first_label)]} at "
                    f"{first.origin}. Give a claim labels of one type."
                )
        values, where = tuple(sorted(set(labels))), f"{first.origin} and on"
        if len(values) == 1:
            raise InputError(
                f"{where}: {name!r} is always {first_label!r:.40}, so there is nothing to learn. Remove it."
            )
        if any(isinstance(label, float) for label in labels):
            claims.append(_claim(where, name, bounds=(float(values[0]), float(values[-1]))))
        elif len(values) <= MAX_INFERRED_VALUES:
            if isinstance(first_label, str):
                require_no_misspelling(name, labels, [example.origin for example in examples])
            claims.append(_claim(where, name, values=values))
        else:
            raise InputError(
                f"{where}: {name!r} has {len(values)} values. Declare them, or its bounds if it is scalar."
            )
    return claims


def labels_of(given: Any, origin: str) -> dict[str, Label]:
    """Checks a mapping of claims' names to labels, and turns NumPy's scalars into Python's."""
    if not isinstance(given, Mapping):
        raise InputError(f"{origin}: the labels are {given!r:.40}. Map each claim's name to its label.")
    labels = {name: _plain(label) for name, label in given.items()}
    for name, label in labels.items():
        if not isinstance(name, str) or not is_label(label):
            raise InputError(
                f"{origin}: {name!r:.40} is labelled {label!r:.40}. "
                "Map a claim's name to text, true, false or a finite number."
            )
    return labels


def _plain(value: Any) -> Any:
    return value.item() if isinstance(value, np.generic) else value


def _claim(origin: str, name: Any, **fields: Any) -> Claim:
    try:
        return Claim(name, **fields)
    except InputError as error:
        raise InputError(f"{origin}: {error}") from None
