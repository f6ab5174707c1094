"""Math-Shepherd: in `input` each step ends in a tag, and `label` is the same text with + or - for each tag."""

import re

from audit_jax.errors import InputError
from audit_jax.formats.fields import Record, Unusable, typed
from audit_jax.records import Trace

REQUIRED = ("input", "label")
OPTIONAL = ()

TAG = "ки"
_SIGNS = {"+": 1, "-": 0}
_FIRST_STEP = re.compile(r"[Ss]tep 1:")


def convert(record: Record, id: str, origin: str) -> list[Trace]:
    text, signed = (typed(record[key], str, repr(key), origin).rstrip() for key in REQUIRED)
    pieces, labels = _align(text, signed, origin)
    # A few published problems carry a tag of their own. Its sign belongs to no step.
    first, start = _first_step(pieces)
    prompt = "".join(pieces[:first]) + pieces[first][:start]
    steps = [piece.strip() for piece in [pieces[first][start:], *pieces[first + 1 :]]]
    return [Trace(prompt.strip(), steps, id=id, labels=labels[first:], kind="math_shepherd", origin=origin)]


def _align(text: str, signed: str, origin: str) -> tuple[list[str], list[int | None]]:
    """The text before each tag, and its label. Signs are found by position, as steps hold + and - of their own."""
    *tagged, rest = text.split(TAG)
    if not tagged:
        raise InputError(f"{origin}: 'input' has no step tag. End each step with {TAG}.")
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
        if (label := _SIGNS.get(signed[position : position + 1])) is None:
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
    """The piece in which the solution starts, and where in it."""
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
