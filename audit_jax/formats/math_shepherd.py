"""Reads Math-Shepherd, whose `input` ends each step in a tag, and whose `label` has + or - in place of each tag.

Some copies give `label` as the list of those signs.
"""

import re
from typing import Any

from audit_jax.data.trace import Trace
from audit_jax.errors import InputError
from audit_jax.formats.fields import Record, Unusable, require_steps, typed
from audit_jax.formats.labels import SIGNS, of_signs
from audit_jax.formats.mapping import COMMON, Format

TAG = "ки"
_FIRST_STEP = re.compile(r"[Ss]tep 1:")


def _convert(fields: Record, record: Record, origin: str) -> list[Trace]:
    text, signs = typed(fields.pop("prompt", None), str, "'input'", origin).rstrip(), fields.pop("labels", None)
    if TAG not in text:
        raise InputError(f"{origin}: 'input' has no step tag. End each step with {TAG}.")
    if isinstance(signs, list):
        pieces, labels = _pair(text, signs, origin)
    else:
        pieces, labels = _align(text, typed(signs, str, "'label'", origin).rstrip(), origin)
    # A few published problems carry a tag of their own. Its sign belongs to no step.
    first, start = _first_step(pieces)
    prompt = "".join(pieces[:first]) + pieces[first][:start]
    steps = [piece.strip() for piece in [pieces[first][start:], *pieces[first + 1 :]]]
    require_steps(steps)
    return [Trace(prompt.strip(), steps, labels=labels[first:], kind="math_shepherd", origin=origin, **fields)]


FORMAT = Format({"prompt": "input", "labels": "label"}, ("prompt", "labels"), COMMON, _convert)


def _pair(text: str, signs: list[Any], origin: str) -> tuple[list[str], list[int | None]]:
    """Returns the text before each tag and the labels, given a list with one sign for each tag."""
    *pieces, rest = text.split(TAG)
    if len(signs) != len(pieces):
        raise InputError(f"{origin}: {len(pieces)} step tags but {len(signs)} labels. Give one label for each {TAG}.")
    return ([*pieces, rest], [*of_signs(signs), None]) if rest else (pieces, of_signs(signs))


def _align(text: str, signed: str, origin: str) -> tuple[list[str], list[int | None]]:
    """Returns the text before each tag and the labels. Signs are found by position, as steps contain + and - too."""
    *tagged, rest = text.split(TAG)
    pieces: list[str] = []
    labels: list[int | None] = []
    held = ""
    position = 0
    for piece in tagged:
        if not signed.startswith(piece, position):
            raise _mismatch(origin, len(labels))
        position += len(piece)
        if signed.startswith(TAG, position):  # Both fields have these letters, so they are part of a word.
            held += piece + TAG
            position += len(TAG)
            continue
        if (label := SIGNS.get(signed[position : position + 1])) is None:
            raise _mismatch(origin, len(labels))
        pieces.append(held + piece)
        labels.append(label)
        held = ""
        position += 1
    if signed[position:] != rest or not labels:
        raise _mismatch(origin, len(labels))
    if held or rest:
        return [*pieces, held + rest], [*labels, None]
    return pieces, labels


def _first_step(pieces: list[str]) -> tuple[int, int]:
    """Finds the piece in which the solution starts, and the position in that piece."""
    for index, piece in enumerate(pieces):
        marks = list(_FIRST_STEP.finditer(piece))
        if marks:
            return index, marks[-1].start()
    question, _, answer = pieces[0].partition("?")
    if answer.strip() and "?" not in answer:
        return 0, len(question) + 1
    raise Unusable("neither 'Step 1:' nor a single question mark shows where the problem ends")


def _mismatch(origin: str, tags: int) -> InputError:
    return InputError(
        f"{origin}: 'label' stops matching 'input' at step {tags + 1}. "
        f"It must be the same text, with + or - in place of each {TAG}."
    )
