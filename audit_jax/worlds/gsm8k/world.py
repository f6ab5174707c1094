"""Two word problems in one prompt: the core, whose answer is wanted, and the distractor."""

import dataclasses
import functools
import random
from collections.abc import Collection, Sequence
from fractions import Fraction
from types import MappingProxyType
from typing import NamedTuple

from audit_jax.worlds.gsm8k import calculator, faults
from audit_jax.worlds.gsm8k.faults import Step
from audit_jax.worlds.gsm8k.numerals import numerals, rewrite, write
from audit_jax.worlds.gsm8k.problems import Problem, is_label_or_ratio
from audit_jax.worlds.world import ANSWER, Fault, Renderers, World

RENDERERS: Renderers = {"A": lambda step: step.text}  # the authors' wording is the only one
_UNUSED_FACTS = ("A nearby street has {} lamps.", "The town library has {} shelves.", "A distant hill has {} pines.")


class Branch(NamedTuple):
    """A problem, as published or with one number of its question replaced."""

    problem: Problem
    replaced: dict[Fraction, Fraction]

    @property
    def question(self) -> str:
        return rewrite(self.problem.question, self.replaced)

    def states(self, start: int = 0) -> list[dict[Fraction, Fraction]]:
        """Returns, after each line from `start` on, the values that differ from the published ones."""
        state, states = self.replaced, []
        for line in self.problem.lines[start:]:
            result = calculator.run(line.program, state)[-1][1]
            states.append(state := state if result == line.result else state | {line.result: result})
        return states

    def execute(self, letter: str, start: int = 0) -> list[Step]:
        """Returns the steps from the line `start` on. A slot is the branch's letter and the line's number."""
        lines = enumerate(zip(self.problem.lines[start:], self.states(start), strict=True), start + 1)
        return [faults.step_of(line, state, f"{letter}{number}") for number, (line, state) in lines]


def _answer(value: Fraction) -> Step:
    return Step((), value, f"The answer is {write(value)}.", ANSWER)


@dataclasses.dataclass(frozen=True)
class WordProblems(World):
    core: Branch
    distractor: Branch
    core_first: bool  # in the prompt
    order: str  # the branch of each step before the answer, such as "CDDC"
    others: tuple[Branch, Branch] | None = None  # the core and the distractor with other numbers, drawn as these were
    aside: str = ""  # an unused fact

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
        """For each branch, its states and those of its other version."""
        versions = zip("CD", (self.core, self.distractor), self.others or (self.core, self.distractor), strict=True)
        return {letter: [branch.states(), other.states()] for letter, branch, other in versions}

    @functools.cached_property
    def _stated(self) -> dict[Fraction, bool]:
        """The numbers of both questions, each with whether it is a plain quantity."""
        stated = numerals(f"{self.core.question}\n{self.distractor.question}")
        return {numeral.value: not is_label_or_ratio(numeral) and numeral.value > 1 for numeral in stated}

    @functools.cached_property
    def gold(self) -> list[Step]:
        return self._interleaved(self._steps)

    def judge(self, steps: Sequence[Step]) -> list[bool]:
        # The text is left out, since it may mention a changed number in passing.
        return [step._replace(text=gold.text) == gold for step, gold in zip(steps, self.gold, strict=False)]

    def edited(self, edit: str, at: int, rng: random.Random) -> Fault | None:
        gold = self.gold
        if edit == "answer":
            letter = rng.choice("CD")  # the wrong answer is that of either problem, in either version
            published = (self.core if letter == "C" else self.distractor).problem.lines[-1].result
            stated = _answer(rng.choice(self._states[letter])[-1].get(published, published))
            return None if stated == gold[-1] else Fault(self, gold, [*gold[:-1], stated], len(gold) - 1)
        if at == len(self.order):
            return None
        letter, number = self.order[at], self.order[:at].count(self.order[at])
        problem = (self.core if letter == "C" else self.distractor).problem
        line, (state, other) = problem.lines[number], (states[number] for states in self._states[letter])
        given = self._stated | {step.result: True for step in gold[:at]}
        wrong = faults.planted(edit, line, state, other, given, rng)
        if wrong is None or not faults.can_go_on(problem.lines[number + 1 :], state | {line.result: wrong.result}):
            return None
        later = Branch(problem, state | {line.result: wrong.result}).execute(letter, number + 1)
        branch = [*self._steps[letter][:number], wrong._replace(slot=gold[at].slot), *later]
        return Fault(self, gold, self._interleaved(self._steps | {letter: branch}), at)

    def with_unused_fact(self, taken: Collection[str], rng: random.Random) -> World:
        number = rng.choice([number for number in range(11, 200) if str(number) not in taken])
        return dataclasses.replace(self, aside=f"{rng.choice(_UNUSED_FACTS).format(number)}\n")

    def _interleaved(self, steps: dict[str, list[Step]]) -> list[Step]:
        branches = {letter: iter(branch) for letter, branch in steps.items()}
        return [*(next(branches[letter]) for letter in self.order), _answer(steps["C"][-1].result)]
