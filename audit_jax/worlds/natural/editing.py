"""Makes twins of the right solutions among a user's traces, and counts the edits that it could not make."""

import dataclasses
import random
from collections import Counter
from collections.abc import Iterator, Sequence
from typing import Any

from audit_jax.data.pool import require_consistent
from audit_jax.data.trace import Trace
from audit_jax.errors import InputError
from audit_jax.formats import as_traces
from audit_jax.worlds.drafts import ASSURANCES, Draft, Twins
from audit_jax.worlds.natural import numbers, questions

_MOST_CALCULATIONS = 3  # that are corrupted in one solution, each in a twin of its own


def make_edits(traces: Any, seed: int = 0) -> list[Trace]:
    """Plants faults in right solutions: those that have every step labelled valid, and no wrong outcome.

    Args:
        traces: a list of traces, or anything that `read_traces` takes, such as a DataFrame or a Hugging Face data set.
        seed: the same seed gives the same twins.

    Returns:
        The traces, and then their twins. A twin has another problem's question, one wrong calculation, a wrong final
        answer, or assured wording. A trace with no id gets its place in the list as its id.

    Example:
        >>> solution = Trace("Add 12 and 5.", ["12 + 5 = 17", "The answer is 17."], labels=[1, 1])
        >>> [twin.steps for twin in make_edits([solution]) if twin.edit == "inference"]
        [['12 + 5 = 16']]
    """
    return edit_traces(as_traces(traces), seed)[0]


def edit_traces(traces: Sequence[Trace], seed: int) -> tuple[list[Trace], dict[str, dict[str, int]]]:
    """Returns what `make_edits` does and, for each edit, how many solutions got it and why the others did not."""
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
        solutions = [trace for trace in right if trace.split == split]
        editor = _SolutionEditor(solutions, random.Random(f"edits {split} {seed}"), counts)
        twins += [twin for trace in solutions for twin in editor.twins(trace)]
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
    return [*named, *twins], {name: dict(count.most_common()) for name, count in counts.items()}


class _SolutionEditor:
    """Makes the twins of one split's right solutions, with questions and wrong numbers from that split alone."""

    def __init__(self, traces: Sequence[Trace], rng: random.Random, counts: dict[str, Counter[str]]) -> None:
        self._rng, self._counts, self._questions = rng, counts, questions.Questions(traces)
        self._calculations = {trace.id: list(numbers.calculations(trace)) for trace in traces}
        self._answers = {trace.id: numbers.answer(trace) for trace in traces}
        self._results = numbers.WrongValues(spot for spots in self._calculations.values() for spot in spots)
        self._finals = numbers.WrongValues(filter(None, self._answers.values()))
        self._ended = 0  # how many more miscalculated pairs have ended at the edit than have gone on

    def twins(self, trace: Trace) -> list[Trace]:
        made, pairs = Twins(trace, str(trace.id)), []
        for edit, drafts, why_not in (
            ("question", self._swapped(trace), "no first step that only its own question allows"),
            ("inference", self._miscalculated(trace), "no plain calculation with a new result"),
            ("answer", self._misanswered(trace), "no numeric final answer that the steps reach"),
        ):
            added = [(made.add_fault(edit, draft, prompt), draft.at) for draft, prompt in drafts]
            self._counts[edit]["edited" if added else why_not] += 1
            pairs += added
        if pairs:
            pair, at = self._rng.choice(pairs)
            made.add_confident(pair, at, self._rng.choice(ASSURANCES))
        self._counts["confident"]["edited" if pairs else "no fault to add it to"] += 1
        return made.traces

    def _swapped(self, trace: Trace) -> Iterator[tuple[Draft, str | None]]:
        """Puts the solution under another question. It is kept whole, so the audit can see if any step is flagged."""
        if lender := self._questions.lender(trace, self._rng):
            answer, other = self._answers[trace.id], self._answers[lender.id]
            outcome = 0 if answer and other and answer.value != other.value else None
            yield Draft(trace.prompt, trace.steps, trace.steps, 0, outcome), lender.prompt

    def _miscalculated(self, trace: Trace) -> Iterator[tuple[Draft, str | None]]:
        spots = self._calculations[trace.id]
        for spot in sorted(self._rng.sample(spots, min(len(spots), _MOST_CALCULATIONS))):
            tries = (numbers.miscalculated(trace, spot, value) for value in self._results.draw(spot.value, self._rng))
            if draft := next(filter(None, tries), None):
                goes_on = self._ended > 0 and draft.can_go_on
                self._ended += -1 if goes_on else 1
                yield draft.cut(goes_on), None

    def _misanswered(self, trace: Trace) -> Iterator[tuple[Draft, str | None]]:
        if (spot := self._answers[trace.id]) and (wrong := self._finals.draw(spot.value, self._rng)):
            yield numbers.misanswered(trace, spot, wrong[0]), None
