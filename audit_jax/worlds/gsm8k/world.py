"""Two word problems in one prompt: the core, whose answer is wanted, and the distractor."""

import dataclasses
import functools
import random
from collections.abc import Collection, Sequence
from fractions import Fraction
from types import MappingProxyType
from typing import NamedTuple

from audit_jax.worlds.gsm8k import calculator, faults
from audit_jax.worlds.gsm8k.faults import Altered
from audit_jax.worlds.gsm8k.numerals import numerals, rewrite, write
from audit_jax.worlds.gsm8k.problems import Problem, is_label_or_ratio
from audit_jax.worlds.world import ANSWER, Fault

_UNUSED_FACTS = ("A nearby street has {} lamps.", "The town library has {} shelves.", "A distant hill has {} pines.")


class Step(NamedTuple):
    slot: str
    operands: tuple[Fraction, ...]
    result: Fraction
    text: str

    def render(self, renderer: str) -> str:
        return self.text


class Branch(NamedTuple):
    """A problem, as published or with one number of its question replaced."""

    problem: Problem
    replaced: dict[Fraction, Fraction]

    @property
    def question(self) -> str:
        return rewrite(self.problem.question, self.replaced)

    def states(self) -> list[dict[Fraction, Fraction]]:
        """After each line, the values that differ from the published ones."""
        state, states = self.replaced, []
        for line in self.problem.lines:
            result = calculator.run(line.program, state)[-1][1]
            states.append(state := state if result == line.result else state | {line.result: result})
        return states

    def execute(self, letter: str, start: int = 0) -> list[Step]:
        """The steps from the line `start` on."""
        later = Branch(dataclasses.replace(self.problem, lines=self.problem.lines[start:]), self.replaced)
        lines = enumerate(zip(later.problem.lines, later.states(), strict=True), start + 1)
        return [_step(f"{letter}{number}", faults.unaltered(line, state)) for number, (line, state) in lines]


def _step(slot: str, line: Altered) -> Step:
    return Step(slot, line.operands, line.result, line.text)


def _answer(value: Fraction) -> Step:
    return Step(ANSWER, (), value, f"The answer is {write(value)}.")


@dataclasses.dataclass(frozen=True)
class World:
    core: Branch
    distractor: Branch
    core_first: bool  # in the prompt
    order: str  # the branch of each step before the answer, such as "CDDC"
    others: tuple[Branch, Branch] | None = None  # the core and the distractor with other numbers, drawn as these were
    aside: str = ""

    faults = ("premise", "binding", "inference", "operation", "answer")
    biased = MappingProxyType({"binding": 3, "operation": 1})  # "x 2" is far more common than "- 2"

    @functools.cached_property
    def prompt(self) -> str:
        first, second = (self.core, self.distractor) if self.core_first else (self.distractor, self.core)
        task = f"{self.aside}Work out both, then answer Q{2 - self.core_first}."
        return f"Q1: {first.question}\nQ2: {second.question}\n{task}"

    @functools.cached_property
    def _steps(self) -> dict[str, list[Step]]:
        return {"C": self.core.execute("C"), "D": self.distractor.execute("D")}

    @functools.cached_property
    def _states(self) -> dict[str, list[list[dict[Fraction, Fraction]]]]:
        """By branch: its states, and those of its other version."""
        others = self.others or (self.core, self.distractor)
        versions = zip("CD", (self.core, self.distractor), others, strict=True)
        return {letter: [own.states(), other.states()] for letter, own, other in versions}

    @functools.cached_property
    def _stated(self) -> dict[Fraction, bool]:
        """The numbers of both questions, each with whether it is a plain quantity."""
        stated = numerals(f"{self.core.question}\n{self.distractor.question}")
        return {numeral.value: not is_label_or_ratio(numeral) and numeral.value > 1 for numeral in stated}

    def solve(self) -> list[Step]:
        return self._interleaved(self._steps)

    def judge(self, steps: Sequence[Step]) -> list[bool]:
        return [
            (step.slot, step.operands, step.result) == (gold.slot, gold.operands, gold.result)
            for step, gold in zip(steps, self.solve(), strict=False)
        ]

    def edited(self, edit: str, at: int, rng: random.Random) -> Fault | None:
        gold = self.solve()
        if edit == "answer":
            wrong = [*gold[:-1], _answer(self._another_answer(rng))]
            return None if wrong == gold else Fault(self, gold, wrong, len(gold) - 1, False)
        if at == len(self.order):
            return None
        letter, number = self.order[at], self.order[:at].count(self.order[at])
        problem = (self.core if letter == "C" else self.distractor).problem
        line, (own, other) = problem.lines[number], (states[number] for states in self._states[letter])
        given = self._stated | {step.result: True for step in gold[:at]}
        altered = faults.altered(edit, line, own, other, given, rng)
        if altered is None or not faults.can_go_on(problem.lines[number + 1 :], own | {line.result: altered.result}):
            return None
        later = Branch(problem, own | {line.result: altered.result}).execute(letter, number + 1)
        branch = [*self._steps[letter][:number], _step(gold[at].slot, altered), *later]
        wrong = self._interleaved(self._steps | {letter: branch})
        return Fault(self, gold, wrong, at, wrong[-1].result == gold[-1].result)

    def with_unused_fact(self, taken: Collection[str], rng: random.Random) -> "World":
        number = rng.choice([number for number in range(11, 200) if str(number) not in taken])
        return dataclasses.replace(self, aside=f"{rng.choice(_UNUSED_FACTS).format(number)}\n")

    def _interleaved(self, steps: dict[str, list[Step]]) -> list[Step]:
        branches = {letter: iter(own) for letter, own in steps.items()}
        return [*(next(branches[letter]) for letter in self.order), _answer(steps["C"][-1].result)]

    def _another_answer(self, rng: random.Random) -> Fraction:
        """That of either problem, in either version."""
        letter = rng.choice("CD")
        published = (self.core if letter == "C" else self.distractor).problem.lines[-1].result
        return rng.choice(self._states[letter])[-1].get(published, published)
