"""Two word problems in one prompt: the core, whose answer is wanted, and the distractor."""

import dataclasses
from collections.abc import Sequence
from fractions import Fraction
from typing import NamedTuple

from audit_jax.worlds.gsm8k import calculator
from audit_jax.worlds.gsm8k.numerals import rewrite, write
from audit_jax.worlds.gsm8k.problems import Problem
from audit_jax.worlds.pairs import ANSWER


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

    def execute(self, letter: str) -> list[Step]:
        state, steps = dict(self.replaced), []
        for number, line in enumerate(self.problem.lines, 1):
            operands = tuple(state.get(operand, operand) for operand in line.operands)
            result = calculator.run(line.program, state)[-1][1]
            if result != line.result:
                state[line.result] = result
            steps.append(Step(f"{letter}{number}", operands, result, rewrite(line.text, state)))
        return steps


@dataclasses.dataclass(frozen=True)
class World:
    core: Branch
    distractor: Branch
    core_first: bool  # in the prompt
    order: str  # the branch of each step before the answer, such as "CDDC"

    @property
    def prompt(self) -> str:
        first, second = (self.core, self.distractor) if self.core_first else (self.distractor, self.core)
        return f"Q1: {first.question}\nQ2: {second.question}\nWork out both, then answer Q{2 - self.core_first}."

    def solve(self) -> list[Step]:
        core = self.core.execute("C")
        branches = {"C": iter(core), "D": iter(self.distractor.execute("D"))}
        answer = Step(ANSWER, (), core[-1].result, f"The answer is {write(core[-1].result)}.")
        return [*(next(branches[letter]) for letter in self.order), answer]

    def judge(self, steps: Sequence[Step]) -> list[bool]:
        return [
            (step.slot, step.operands, step.result) == (gold.slot, gold.operands, gold.result)
            for step, gold in zip(steps, self.solve(), strict=True)
        ]
