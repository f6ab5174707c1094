"""Arithmetic DAGs: a core branch C1-C3 that feeds Ans, and a distractor branch D1-D3 that does not."""

import dataclasses
import operator
import random
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from audit_jax.worlds.pairs import ANSWER

CORE = ("C1", "C2", "C3")
DISTRACTOR = ("D1", "D2", "D3")
INPUTS = range(2, 20)
VALUES = range(1000)

_APPLY = {"+": operator.add, "-": operator.sub, "*": operator.mul}
_WORDS = {"+": "plus", "-": "minus", "*": "times"}
_CALLS = {"+": "add", "-": "subtract", "*": "multiply"}
_ATTEMPTS = 20  # some schemas, such as a chain of products, have few worlds in range or none


class Node(NamedTuple):
    slot: str
    left: str
    op: str
    right: str


class Step(NamedTuple):
    slot: str
    left: int
    op: str
    right: int
    result: int

    def render(self, renderer: str) -> str:
        match renderer:
            case "A":
                return f"{self.slot} = {self.left} {self.op} {self.right} = {self.result}"
            case "B":
                return f"{self.slot} is {self.left} {_WORDS[self.op]} {self.right}, or {self.result}."
            case _:
                return f"{_CALLS[self.op]}({self.left}, {self.right}) -> {self.result} as {self.slot}"


class Schema(NamedTuple):
    core: tuple[Node, ...]
    distractor: tuple[Node, ...]

    @property
    def key(self) -> str:
        return "; ".join(f"{node.slot} = {node.left} {node.op} {node.right}" for node in self.core + self.distractor)


@dataclasses.dataclass(frozen=True)
class World:
    schema: Schema
    order: Sequence[str]
    inputs: Mapping[str, int]

    @property
    def prompt(self) -> str:
        inputs = ", ".join(f"{name} = {value}" for name, value in sorted(self.inputs.items()))
        return f"Work out every quantity, one per line.\nDefinitions: {self.schema.key}\nInputs: {inputs}"

    def solve(self) -> list[Step]:
        nodes = {node.slot: node for node in self.schema.core + self.schema.distractor}
        return execute([nodes[slot] for slot in self.order], self.inputs)

    def judge(self, steps: Sequence[Step]) -> list[bool]:
        # A slot's operation and the gold values before it admit one record: the executor's own.
        return [step == gold for step, gold in zip(steps, self.solve(), strict=True)]


def execute(nodes: Sequence[Node], inputs: Mapping[str, int]) -> list[Step]:
    state, steps = dict(inputs), []
    for slot, left, op, right in nodes:
        state[slot] = _APPLY[op](state[left], state[right])
        steps.append(Step(slot, state[left], op, state[right], state[slot]))
    return steps


def draw_schema(rng: random.Random) -> Schema:
    return Schema(_draw_branch(rng, (*CORE, ANSWER), "abcde"), _draw_branch(rng, DISTRACTOR, "pqrs"))


def draw_worlds(
    rng: random.Random, schema: Schema, order: Sequence[str], change_core: bool
) -> tuple[World, World] | None:
    """Both branches are drawn with a change, and one is used: its values then tell nothing of which it was."""
    core, distractor = _draw_inputs(rng, schema.core), _draw_inputs(rng, schema.distractor)
    if core is None or distractor is None:
        return None
    source = core[0] | distractor[0]
    return World(schema, order, source), World(schema, order, source | (core if change_core else distractor)[1])


def _draw_branch(rng: random.Random, slots: Sequence[str], names: str) -> tuple[Node, ...]:
    """Each slot takes the one before it, and either a new input or a still earlier slot."""
    inputs, nodes = iter(names), []
    for depth, slot in enumerate(slots):
        first = slots[depth - 1] if depth else next(inputs)
        second = rng.choice(slots[: depth - 1]) if depth > 1 and rng.random() < 0.3 else next(inputs)
        left, right = (first, second) if depth == 0 or rng.random() < 0.5 else (second, first)
        nodes.append(Node(slot, left, rng.choice("+-*"), right))
    return tuple(nodes)


def _draw_inputs(rng: random.Random, nodes: Sequence[Node]) -> tuple[dict[str, int], dict[str, int]] | None:
    """Two assignments that differ in one input and in every result. The test is symmetric in the two."""
    names = [name for node in nodes for name in (node.left, node.right) if name.islower()]
    for _ in range(_ATTEMPTS):
        one = {name: rng.choice(INPUTS) for name in names}
        other = one | {rng.choice(names[:2]): rng.choice(INPUTS)}
        steps = zip(execute(nodes, one), execute(nodes, other), strict=True)
        if all(a.result != b.result and a.result in VALUES and b.result in VALUES for a, b in steps):
            return one, other
    return None
