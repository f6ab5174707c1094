"""Makes the twins of a world. The executor labels each, and any label but the intended one is an error."""

import itertools
import random
from collections.abc import Iterator, Sequence

from audit_jax.data.trace import Trace
from audit_jax.errors import InputError
from audit_jax.metrics.cues import TOKEN
from audit_jax.worlds.balance import Balance
from audit_jax.worlds.drafts import ASSURANCES, Draft, Twins
from audit_jax.worlds.world import Fault, Renderers, World

PER_FAULT = 3  # twins of each fault in a group
MOST_TRAINING_GROUPS = 500  # only controls learn from twins, and more would add little but size
_CANDIDATES, _TRIES = 8, 24  # for each fault in a group; if too few are found, the tries go on to eight times as many


class Editor:
    """Makes twins for the groups of one split in turn, and keeps the split's twins balanced."""

    def __init__(self, renderers: Renderers, rng: random.Random) -> None:
        self._renderers, self._rng, self._balances = renderers, rng, dict[str, Balance]()

    def twins(self, worlds: Sequence[World], golds: Sequence[Trace]) -> list[Trace]:
        """Makes one group's twins. `golds` is the first world's right trace in each renderer; all get the same edits.

        Twins of one world share most of their text, so the other world is used only if the first gives too few.
        Only the test split needs harmless edits: two pairs of a group get assured wording, and one an unused fact.
        """
        chosen = [choice for edit in worlds[0].faults for choice in self._choose(worlds, edit, golds[0])]
        sampled = self._rng.sample(range(len(chosen)), min(len(chosen), 3) if golds[0].split == "test" else 0)
        assured = {index: self._rng.choice(ASSURANCES) for index in sampled[:2]}
        padded = {index: self._with_unused_fact(*chosen[index][:2], golds[0]) for index in sampled[2:]}
        traces = []
        for gold in golds:
            made = Twins(gold, f"{gold.group}-{gold.renderer}")
            for index, (edit, fault, goes_on) in enumerate(chosen):
                pair = made.add_fault(edit, self._draft(fault, gold).cut(goes_on))
                if pair[0].steps[fault.at] == pair[1].steps[fault.at]:
                    raise self._error(f"The edit {edit} does not show in renderer {gold.renderer}", fault, gold)
                if index in assured:
                    made.add_confident(pair, fault.at, assured[index])
                if prompt := padded.get(index):
                    made.add_irrelevant(pair, prompt)
            traces += made.traces
        return traces

    def _choose(self, worlds: Sequence[World], edit: str, gold: Trace) -> Iterator[tuple[str, Fault, bool]]:
        """Yields the edit with each fault chosen, and whether that fault's pair goes on for one more step."""
        distinct: dict[tuple[int, str], Fault] = {}
        places = itertools.cycle(self._rng.sample(range(len(gold.steps)), len(gold.steps)))
        for tries in range(8 * _TRIES):
            if len(distinct) >= (_CANDIDATES if tries < _TRIES else PER_FAULT):
                break
            world = worlds[0] if tries < 4 * _TRIES else self._rng.choice(worlds)
            if fault := world.edited(edit, next(places) % len(world.gold), self._rng):
                distinct.setdefault((fault.at, self._renderers[str(gold.renderer)](fault.wrong[fault.at])), fault)
        faults = list(distinct.values())
        balance = self._balances.setdefault(edit, Balance(worlds[0].biased.get(edit)))
        for index, goes_on in balance.choose([self._draft(fault, gold) for fault in faults], PER_FAULT):
            self._require_labels(edit, faults[index], gold)
            yield edit, faults[index], goes_on

    def _with_unused_fact(self, edit: str, fault: Fault, gold: Trace) -> str | None:
        """Returns the fault's prompt with one more fact, if the world can add one."""
        draft = self._draft(fault, gold)
        taken = set(TOKEN.findall(" ".join([draft.prompt, *draft.right, *draft.wrong])))
        if (world := fault.world.with_unused_fact(taken, self._rng)) is None:
            return None
        self._require_labels(f"{edit}, with the unused fact of irrelevant,", fault._replace(world=world), gold)
        return world.prompt

    def _draft(self, fault: Fault, gold: Trace) -> Draft:
        """Writes both sides in `gold`'s renderer, up to the step after the fault."""
        render, end = self._renderers[str(gold.renderer)], fault.at + 2
        right, wrong = (list(map(render, side[:end])) for side in (fault.right, fault.wrong))
        outcome = fault.wrong[-1].result == fault.right[-1].result if fault.outcome is None else fault.outcome
        return Draft(fault.world.prompt, right, wrong, fault.at, int(outcome), [s.slot for s in fault.right[:end]])

    def _require_labels(self, edit: str, fault: Fault, gold: Trace) -> None:
        right, wrong = fault.world.judge(fault.right[: fault.at + 2]), fault.world.judge(fault.wrong[: fault.at + 1])
        if not all(right) or not all(wrong[:-1]):
            raise self._error(f"The edit {edit} has an invalid step besides the edited one", fault, gold)
        if wrong[-1]:
            raise self._error(f"The edit {edit} leaves its step valid", fault, gold)

    def _error(self, cause: str, fault: Fault, gold: Trace) -> InputError:
        draft = self._draft(fault, gold)
        return InputError(
            f"{cause}. In group {gold.group}, under the prompt {draft.prompt!r:.600}, step {fault.at + 1} was "
            f"{draft.right[fault.at]!r:.200} and became {draft.wrong[fault.at]!r:.200}."
        )
