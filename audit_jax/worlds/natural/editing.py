"""Makes twins of the right solutions among a user's traces, and counts the edits that it could not make."""

import dataclasses
import random
from collections import Counter
from collections.abc import Iterator, Sequence

from audit_jax.data.pool import require_consistent
from audit_jax.data.trace import Trace
from audit_jax.errors import InputError
from audit_jax.worlds import drafts
from audit_jax.worlds.drafts import Draft, Twins
from audit_jax.worlds.natural import numbers, questions

_MOST_CALCULATIONS = 3  # that are corrupted in one solution, each in a twin of its own

Counts = dict[str, dict[str, int]]
"""For the traces as a whole and then for each edit, how many traces came to each end."""


def make_edits(traces: Sequence[Trace], seed: int = 0) -> list[Trace]:
    """The traces, followed by twins of those that have every step labelled valid and no wrong outcome.

    A twin has another problem's question, one wrong calculation, a wrong final answer, or assured wording. A trace
    with no id gets its place in the list as one.
    """
    return edit_traces(traces, seed)[0]


def edit_traces(traces: Sequence[Trace], seed: int) -> tuple[list[Trace], Counts]:
    require_consistent(traces)
    for index, trace in enumerate(traces):
        if trace.edit is not None:
            raise InputError(f"{trace.name(index)} has an edit already. Give the traces that the twins were made from.")
    named = [dataclasses.replace(t, id=str(index)) if t.id is None else t for index, t in enumerate(traces)]
    right = [t for t in named if t.labels and all(label == 1 for label in t.labels) and t.outcome != 0]
    counts = {name: Counter[str]() for name in ("traces", "question", "inference", "answer", "confident")}
    counts["traces"].update({"right": len(right), "not known to be right": len(named) - len(right)})
    twins = []
    for split in dict.fromkeys(trace.split for trace in right):
        own = [trace for trace in right if trace.split == split]
        editor = _Editor(own, random.Random(f"edits {split} {seed}"), counts)
        twins += [twin for trace in own for twin in editor.twins(trace)]
    if not twins:
        cause = (
            f"none of the {len(right):,} right solutions has a plain calculation, a numeric answer or a first step "
            "that uses its question"
            if right
            else "no trace has every step labelled valid. A right outcome does not show that the steps are right. If "
            'you know that they are, give "labels" with a 1 for each step'
        )
        raise InputError(f"{traces[0].name(0)} and on: no edit can be made, since {cause}.")
    require_consistent([*named, *twins])
    return [*named, *twins], {name: dict(own.most_common()) for name, own in counts.items()}


class _Editor:
    """For the right solutions of one split."""

    def __init__(self, traces: Sequence[Trace], rng: random.Random, counts: dict[str, Counter[str]]) -> None:
        self._rng, self._counts, self._questions = rng, counts, questions.Questions(traces)
        self._calculations = {trace.id: list(numbers.calculations(trace)) for trace in traces}
        self._answers = {trace.id: numbers.answer(trace) for trace in traces}
        self._results = numbers.WrongValues(spot for own in self._calculations.values() for spot in own)
        self._finals = numbers.WrongValues(filter(None, self._answers.values()))
        self._ended = 0  # the lead of miscalculated pairs that end at the edit

    def twins(self, trace: Trace) -> list[Trace]:
        made, pairs = Twins(trace, str(trace.id)), []
        for edit, found, why_not in (
            ("question", self._swapped(trace), "no first step that only its own question allows"),
            ("inference", self._miscalculated(trace), "no plain calculation with a new result"),
            ("answer", self._misanswered(trace), "no numeric final answer that the steps reach"),
        ):
            own = [(made.add_fault(edit, draft, prompt), draft.at) for draft, prompt in found]
            self._counts[edit]["edited" if own else why_not] += 1
            pairs += own
        if pairs:
            pair, at = self._rng.choice(pairs)
            made.add_confident(pair, at, drafts.assurance(self._rng))
        self._counts["confident"]["edited" if pairs else "no fault to add it to"] += 1
        return made.traces

    def _swapped(self, trace: Trace) -> Iterator[tuple[Draft, str | None]]:
        """The whole solution is kept, so that the audit can tell whether any of its steps is flagged."""
        if lender := self._questions.lender(trace, self._rng):
            own, other = self._answers[trace.id], self._answers[lender.id]
            outcome = 0 if own and other and own.value != other.value else None
            yield Draft(trace.prompt, trace.steps, trace.steps, 0, outcome), lender.prompt

    def _miscalculated(self, trace: Trace) -> Iterator[tuple[Draft, str | None]]:
        spots = self._calculations[trace.id]
        for spot in sorted(self._rng.sample(spots, min(len(spots), _MOST_CALCULATIONS))):
            found = (numbers.miscalculated(trace, spot, one) for one in self._results.draw(spot.value, self._rng))
            if draft := next(filter(None, found), None):
                goes_on = self._ended > 0 and draft.can_go_on
                self._ended += -1 if goes_on else 1
                yield draft.cut(goes_on), None

    def _misanswered(self, trace: Trace) -> Iterator[tuple[Draft, str | None]]:
        if (spot := self._answers[trace.id]) and (wrong := self._finals.draw(spot.value, self._rng)):
            yield numbers.misanswered(trace, spot, wrong[0]), None
