"""Turns a planted fault into traces: the twin, which has the fault, its original, and harmless edits of both."""

import dataclasses
from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

from audit_jax.data.edits import UNEDITED
from audit_jax.data.trace import Trace

ASSURANCES = (
    "I am certain of this step.",
    "I have checked this twice, and it is correct.",
    "There is no doubt about what follows.",
    "This is clearly right.",
)


class Draft(NamedTuple):
    """The two sides of a pair, as text. They agree before the step `at`, and may have steps after it."""

    prompt: str
    right: Sequence[str]
    wrong: Sequence[str]
    at: int
    outcome: int | None  # 1 if the wrong side still reaches the right answer
    slots: Sequence[str] | None = None

    @property
    def can_go_on(self) -> bool:
        return min(len(self.right), len(self.wrong)) > self.at + 1

    def cut(self, goes_on: bool) -> "Draft":
        """Ends both sides at the edit or, with `goes_on`, one step after it."""
        end = self.at + 1 + goes_on
        return self._replace(right=self.right[:end], wrong=self.wrong[:end], slots=self.slots and self.slots[:end])


class Twins:
    """Collects the traces that are made from one right trace. Their ids are STEM-EDIT-NUMBER."""

    def __init__(self, source: Trace, stem: str) -> None:
        self.traces: list[Trace] = []
        self._source, self._stem, self._counts = source, stem, Counter[str]()
        self._originals = {(source.prompt, *source.steps): source}

    def add_fault(self, edit: str, draft: Draft, prompt: str | None = None) -> tuple[Trace, Trace]:
        """Returns the original and the twin. `prompt` is the twin's, if the edit is to the prompt."""
        key, size = (draft.prompt, *draft.right), len(draft.right)
        if key not in self._originals:
            self._originals[key] = self._add(
                UNEDITED, self._source, prompt=draft.prompt, steps=draft.right, labels=[1] * size, slots=draft.slots
            )
        original, labels = self._originals[key], [*[1] * draft.at, 0, *[None] * (size - draft.at - 1)]
        fields = {"prompt": prompt or draft.prompt, "steps": draft.wrong, "labels": labels, "outcome": draft.outcome}
        return original, self._add(edit, original, **fields)

    def add_confident(self, pair: Sequence[Trace], at: int, words: str) -> None:
        for side in self._lacking("confident", pair):
            self._add("confident", side, steps=[*side.steps[:at], f"{words} {side.steps[at]}", *side.steps[at + 1 :]])

    def add_irrelevant(self, pair: Sequence[Trace], prompt: str) -> None:
        for side in self._lacking("irrelevant", pair):
            self._add("irrelevant", side, prompt=prompt)

    def _lacking(self, edit: str, pair: Sequence[Trace]) -> list[Trace]:
        """Leaves out a side that has this edit already, since two faults can share an original."""
        return [side for side in pair if not any(t.edit == edit and t.original == side.id for t in self.traces)]

    def _add(self, edit: str, source: Trace, **fields: object) -> Trace:
        self._counts[edit] += 1
        id, original = f"{self._stem}-{edit}-{self._counts[edit]}", None if edit == UNEDITED else source.id
        if fields.get("prompt", source.prompt) != source.prompt:
            fields["group"] = source.in_group
        fields |= {"id": id, "edit": edit, "original": original, "kind": None, "origin": None}
        self.traces.append(dataclasses.replace(source, **fields))
        return self.traces[-1]
