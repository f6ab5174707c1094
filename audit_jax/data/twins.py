"""Pairs each twin with its original, and tells from their labels whether the edit is a fault or harmless."""

from collections.abc import Sequence
from typing import NamedTuple

from audit_jax.data.edits import EDITS, LOCATION, UNEDITED
from audit_jax.data.trace import Trace
from audit_jax.errors import InputError

MAX_EDITS = 32


class Twin(NamedTuple):
    trace: int  # its place in the list of traces
    original: int
    edit: str
    fault: int | None  # the position of the step that the edit made invalid. None if the edit is harmless


def twins_of(traces: Sequence[Trace]) -> list[Twin]:
    """Finds the twins among traces, and refuses one that can't be measured against its original."""
    places = {trace.id: index for index, trace in enumerate(traces) if trace.id is not None}
    twins, firsts = [], {}
    for index, trace in enumerate(traces):
        if trace.edit is None or trace.edit == UNEDITED:
            continue
        try:
            original = _original(trace, traces, places)
            twins.append(twin := Twin(index, original, trace.edit, _fault(trace, traces[original])))
            _require_like_its_kind(twin, firsts.setdefault(trace.edit, twin), traces)
            if len(firsts) > MAX_EDITS:
                raise InputError(f"brings the number of edits past {MAX_EDITS}. Give twins of one kind one name.")
        except InputError as error:
            raise InputError(f"{trace.name(index)} {error}") from None
    return twins


def counterpart(original: Trace, twin: Trace, position: int) -> int | None:
    """Finds a step of the original in a twin: at the same position or, if steps were added or dropped, by its text."""
    if len(twin.steps) == len(original.steps) or twin.steps[position:][:1] == original.steps[position:][:1]:
        return position
    return twin.steps.index(original.steps[position]) if original.steps[position] in twin.steps else None


def _original(twin: Trace, traces: Sequence[Trace], places: dict[str, int]) -> int:
    if twin.edit == LOCATION or not set(",=").isdisjoint(str(twin.edit)) or not str(twin.edit).isprintable():
        raise InputError(f"has the edit {twin.edit!r:.40}. Use a plain name with no comma or =, and not {LOCATION}.")
    if twin.original is None or twin.original == twin.id:
        raise InputError(
            f"has the edit {twin.edit!r:.40}, but no other trace as its original. Give that trace's id as 'original' "
            "or, if this is not a twin, rename the field 'edit'."
        )
    if twin.original not in places:
        raise InputError(f"has the original {twin.original!r:.60}, but no trace has that id. Keep the two together.")
    original = traces[index := places[twin.original]]
    for what, field in (("split", "split"), ("group", "in_group")):
        if (of_twin := getattr(twin, field)) != (of_original := getattr(original, field)):
            raise InputError(
                f"is in the {what} {of_twin!r:.60}, but its original ({original.name(index)}) is in "
                f"{of_original!r:.60}. Give a twin the {what} of its original."
            )
    return index


def _fault(twin: Trace, original: Trace) -> int | None:
    """Returns the position of the step that the edit made invalid, or None if it made none."""
    if twin.labels is None or all(label is None for label in twin.labels):
        raise InputError("is a twin with no labels. Label its steps, up to the edited one at least.")
    invalid = [position for position, label in enumerate(twin.labels) if label == 0]
    before = dict(enumerate(original.labels or ()))
    inherited = {counterpart(original, twin, position) for position, label in before.items() if label == 0}
    if inherited.issuperset(invalid):
        return None
    if before.get(invalid[0]) != 1:
        raise InputError(
            f"has a new invalid step, and its first invalid step is step {invalid[0] + 1}, which its original does "
            "not label valid. A fault is measured against a valid step in the same place."
        )
    return invalid[0]


def _require_like_its_kind(twin: Twin, first: Twin, traces: Sequence[Trace]) -> None:
    harmless = EDITS[twin.edit].harmless if twin.edit in EDITS else first.fault is None
    if harmless != (twin.fault is None):
        since = "" if twin.edit in EDITS else f" elsewhere ({traces[first.trace].name(first.trace)})"
        raise InputError(
            f"has {'a' if harmless else 'no'} new invalid step, but the edit {twin.edit!r:.40} is "
            f"{'harmless' if harmless else 'a fault'}{since}. Correct its labels, or give it another edit."
        )
