"""Makes the twins of a world. The executor labels each, and any label but the intended one is an error."""

import itertools
import random
from collections.abc import Iterator, Sequence

from audit_jax.data.trace import Trace
from audit_jax.errors import InputError
from audit_jax.metrics.cues import TOKEN
from audit_jax.worlds import drafts
from audit_jax.worlds.balance import Balance
from audit_jax.worlds.drafts import Draft, Twins
from audit_jax.worlds.world import Fault, World

PER_FAULT = 3  # twins of each fault in a group
MOST_TRAINING_GROUPS = 500  # only controls learn from twins, and more would add little but size
_CANDIDATES, _TRIES = 8, 24  # for each fault in a group. With too few found, the tries go on to eight times as many


class Editor:
    """For the groups of one split, in order."""

    def __init__(self, rng: random.Random) -> None:
        self._rng, self._balances = rng, dict[str, Balance]()

    def twins(self, worlds: Sequence[World], golds: Sequence[Trace]) -> list[Trace]:
        """`golds` is the first world's right trace in each renderer. Every renderer gets the same edits.

        Twins of one world share most of their text, so the others are used only if the first gives too few.
        Only the test split needs harmless edits: two pairs of a group get assured wording, and one an unused fact.
        """
        chosen = [(edit, *one) for edit in worlds[0].faults for one in self._choose(worlds, edit, golds[0])]
        sampled = self._rng.sample(range(len(chosen)), min(len(chosen), 3) if golds[0].split == "test" else 0)
        assured = {index: drafts.assurance(self._rng) for index in sampled[:2]}
        padded = {index: self._padded(*chosen[index], golds[0]) for index in sampled[2:]}
        traces = []
        for gold in golds:
            made = Twins(gold, f"{gold.group}-{gold.renderer}")
            for index, (edit, fault, goes_on) in enumerate(chosen):
                pair = made.add_fault(edit, _draft(fault, gold).cut(goes_on))
                if pair[0].steps[fault.at] == pair[1].steps[fault.at]:
                    raise InputError(
                        _example(f"The edit {edit} does not show in renderer {gold.renderer}", fault, gold)
                    )
                if index in assured:
                    made.add_confident(pair, fault.at, assured[index])
                if prompt := padded.get(index):
                    made.add_irrelevant(pair, prompt)
            traces += made.traces
        return traces

    def _choose(self, worlds: Sequence[World], edit: str, gold: Trace) -> Iterator[tuple[Fault, bool]]:
        found: dict[tuple[int, str], tuple[Fault, Draft]] = {}
        places = itertools.cycle(self._rng.sample(range(len(gold.steps)), len(gold.steps)))
        for tries in range(8 * _TRIES):
            if len(found) >= (_CANDIDATES if tries < _TRIES else PER_FAULT):
                break
            world, at = worlds[0] if tries < 4 * _TRIES else self._rng.choice(worlds), next(places)
            fault = world.edited(edit, at % len(world.solve()), self._rng)
            if fault and (key := (fault.at, fault.wrong[fault.at].render(str(gold.renderer)))) not in found:
                found[key] = fault, _draft(fault, gold)
        faults = list(found.values())
        balance = self._balances.setdefault(edit, Balance(worlds[0].biased.get(edit)))
        for index, goes_on in balance.choose([draft for _, draft in faults], PER_FAULT):
            _require_labels(edit, faults[index][0], gold)
            yield faults[index][0], goes_on

    def _padded(self, edit: str, fault: Fault, goes_on: bool, gold: Trace) -> str | None:
        draft = _draft(fault, gold)
        taken = set(TOKEN.findall(" ".join([draft.prompt, *draft.right, *draft.wrong])))
        if (world := fault.world.with_unused_fact(taken, self._rng)) is None:
            return None
        _require_labels(f"{edit}, with the unused fact of irrelevant,", fault._replace(world=world), gold)
        return world.prompt


def _draft(fault: Fault, gold: Trace) -> Draft:
    end = fault.at + 2
    right, wrong = ([step.render(str(gold.renderer)) for step in side[:end]] for side in (fault.right, fault.wrong))
    return Draft(fault.world.prompt, right, wrong, fault.at, int(fault.outcome), [s.slot for s in fault.right[:end]])


def _require_labels(edit: str, fault: Fault, gold: Trace) -> None:
    right, wrong = fault.world.judge(fault.right[: fault.at + 2]), fault.world.judge(fault.wrong[: fault.at + 1])
    if not all(right) or not all(wrong[:-1]):
        raise InputError(_example(f"The edit {edit} has an invalid step besides the edited one", fault, gold))
    if wrong[-1]:
        raise InputError(_example(f"The edit {edit} leaves its step valid", fault, gold))


def _example(problem: str, fault: Fault, gold: Trace) -> str:
    draft = _draft(fault, gold)
    return (
        f"{problem}. In group {gold.group}, under the prompt {draft.prompt!r:.600}, step {fault.at + 1} was "
        f"{draft.right[fault.at]!r:.200} and became {draft.wrong[fault.at]!r:.200}."
    )
