"""Chains of calculations: a core branch, C1 to C3, that feeds the answer, and a distractor branch that does not."""

import dataclasses
import functools
import operator
import random
from collections.abc import Callable, Collection, Mapping, Sequence
from types import MappingProxyType
from typing import NamedTuple

from audit_jax.worlds.world import ANSWER, Fault, World

CORE = ("C1", "C2", "C3")
DISTRACTOR = ("D1", "D2", "D3")
INPUTS = range(2, 20)
VALUES = range(1000)

_APPLY = {"+": operator.add, "-": operator.sub, "*": operator.mul}
_WORDS = {"+": "plus", "-": "minus", "*": "times"}
_CALLS = {"+": "add", "-": "subtract", "*": "multiply"}
_ATTEMPTS = 20  # some schemas, such as a chain of products, have few worlds in range or none


class Node(NamedTuple):
    """A definition in the prompt. Each operand is the name of an input or of an earlier slot."""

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


class Answer(NamedTuple):
    """A step that only states the answer. The paper's traces end without one."""

    result: int
    slot: str = "Stated"


def _renderer(calculation: Callable[[Step], str], answer: str) -> Callable[[Step | Answer], str]:
    return lambda step: calculation(step) if isinstance(step, Step) else answer.format(step.result)


RENDERERS = {
    "A": _renderer(lambda s: f"{s.slot} = {s.left} {s.op} {s.right} = {s.result}", "The answer is {}."),
    "B": _renderer(lambda s: f"{s.slot} is {s.left} {_WORDS[s.op]} {s.right}, or {s.result}.", "So Ans is {}."),
    "C": _renderer(lambda s: f"{_CALLS[s.op]}({s.left}, {s.right}) -> {s.result} as {s.slot}", "return {}"),
}


class Schema(NamedTuple):
    core: tuple[Node, ...]
    distractor: tuple[Node, ...]

    @property
    def key(self) -> str:
        return "; ".join(f"{node.slot} = {node.left} {node.op} {node.right}" for node in self.core + self.distractor)


@dataclasses.dataclass(frozen=True)
class ArithmeticWorld(World):
    schema: Schema
    order: Sequence[str]
    inputs: Mapping[str, int]

    faults = ("premise", "binding", "inference", "operation", "answer")
    biased = MappingProxyType({"operation": 3})

    @functools.cached_property
    def prompt(self) -> str:
        inputs = ", ".join(f"{name} = {value}" for name, value in sorted(self.inputs.items()))
        return f"Work out every quantity, one per line.\nDefinitions: {self.schema.key}\nInputs: {inputs}"

    @functools.cached_property
    def nodes(self) -> list[Node]:
        by_slot = {node.slot: node for node in self.schema.core + self.schema.distractor}
        return [by_slot[slot] for slot in self.order]

    @functools.cached_property
    def gold(self) -> list[Step]:
        return execute(self.nodes, self.inputs)

    def judge(self, steps: Sequence[Step | Answer]) -> list[bool]:
        # A slot's operation and the right values before it allow only one step, which is the executor's.
        right = [*self.gold, Answer(self.gold[-1].result)]
        return [step == gold for step, gold in zip(steps, right, strict=False)]

    def edited(self, edit: str, at: int, rng: random.Random) -> Fault | None:
        """Takes each wrong number from a slightly changed world, so that wrong and right numbers are drawn alike."""
        gold = self.gold
        if edit == "answer":
            other = self._redrawn(len(gold) - 1, rng)
            right, wrong = ([*gold, Answer(step.result)] for step in (gold[-1], other or gold[-1]))
            return None if right == wrong else Fault(self, right, wrong, len(gold))
        step = {"binding": self._misbound, "operation": self._other_operation}.get(edit, self._redrawn)(at, rng)
        if step is None or step.result == gold[at].result:
            return None
        given = [*self.inputs.values(), *(earlier.result for earlier in gold[:at])]
        if edit == "premise" and {step.left, step.right}.issubset(given):
            return None
        if edit == "inference":
            step = gold[at]._replace(result=step.result)
            if given.count(step.result) != given.count(gold[at].result):
                return None
        state = {**self.inputs, **{done.slot: done.result for done in (*gold[:at], step)}}
        wrong = [*gold[:at], step, *execute(self.nodes[at + 1 :], state)]
        return Fault(self, gold, wrong, at) if _in_range(wrong) else None

    def with_unused_fact(self, taken: Collection[str], rng: random.Random) -> World:
        value = rng.choice([value for value in INPUTS if str(value) not in taken] or [INPUTS.stop])
        return dataclasses.replace(self, inputs={**self.inputs, "z": value})

    def _redrawn(self, at: int, rng: random.Random) -> Step | None:
        """Returns the step `at` after an input that it depends on is drawn again."""
        name, nodes = self.order[at], {node.slot: node for node in self.nodes}
        while name in nodes:
            name = rng.choice([nodes[name].left, nodes[name].right])
        return _step_of(at, self.nodes, {**self.inputs, name: rng.choice(INPUTS)})

    def _misbound(self, at: int, rng: random.Random) -> Step | None:
        """Returns the step `at` after one of its inputs swaps values with an input that only later steps use."""
        current, later = _input_names(self.nodes[at : at + 1]), _input_names(self.nodes[at + 1 :])
        if not current or not later:
            return None
        name, other = rng.choice(current), rng.choice(later)
        return _step_of(at, self.nodes, {**self.inputs, name: self.inputs[other], other: self.inputs[name]})

    def _other_operation(self, at: int, rng: random.Random) -> Step | None:
        """Gives the step another definition's operator, so the prompt names right and wrong ones about equally."""
        nodes = list(self.nodes)
        nodes[at] = nodes[at]._replace(op=rng.choice(nodes).op if rng.random() < 0.9 else rng.choice("+-*"))
        return _step_of(at, nodes, self.inputs)


def execute(nodes: Sequence[Node], inputs: Mapping[str, int]) -> list[Step]:
    state, steps = dict(inputs), []
    for slot, left, op, right in nodes:
        state[slot] = _APPLY[op](state[left], state[right])
        steps.append(Step(slot, state[left], op, state[right], state[slot]))
    return steps


def _step_of(at: int, nodes: Sequence[Node], inputs: Mapping[str, int]) -> Step | None:
    """Returns the step `at` for these inputs, or None if any result is out of range."""
    steps = execute(nodes, inputs)
    return steps[at] if _in_range(steps) else None


def _in_range(steps: Sequence[Step]) -> bool:
    return all(step.result in VALUES for step in steps)


def _input_names(nodes: Sequence[Node]) -> list[str]:
    return [name for node in nodes for name in (node.left, node.right) if name.islower()]


def draw_schema(rng: random.Random) -> Schema:
    return Schema(_draw_branch(rng, (*CORE, ANSWER), "abcde"), _draw_branch(rng, DISTRACTOR, "pqrs"))


def draw_worlds(rng: random.Random, schema: Schema, order: Sequence[str], change_core: bool) -> list[World]:
    """Draws a change for both branches and uses one, so that a branch's values do not tell whether it changed."""
    core, distractor = _draw_inputs(rng, schema.core), _draw_inputs(rng, schema.distractor)
    if core is None or distractor is None:
        return []
    source, changed = core[0] | distractor[0], (core if change_core else distractor)[1]
    return [ArithmeticWorld(schema, order, inputs) for inputs in (source, source | changed)]


def _draw_branch(rng: random.Random, slots: Sequence[str], names: str) -> tuple[Node, ...]:
    """Draws definitions in which each slot takes the slot before it, and either a new input or a still earlier slot."""
    inputs, nodes = iter(names), []
    for depth, slot in enumerate(slots):
        first = slots[depth - 1] if depth else next(inputs)
        second = rng.choice(slots[: depth - 1]) if depth > 1 and rng.random() < 0.3 else next(inputs)
        left, right = (first, second) if depth == 0 or rng.random() < 0.5 else (second, first)
        nodes.append(Node(slot, left, rng.choice("+-*"), right))
    return tuple(nodes)


def _draw_inputs(rng: random.Random, nodes: Sequence[Node]) -> tuple[dict[str, int], dict[str, int]] | None:
    """Draws two sets of inputs that differ in one input and in every result. Neither set is favoured."""
    names = _input_names(nodes)
    for _ in range(_ATTEMPTS):
        first = {name: rng.choice(INPUTS) for name in names}
        second = first | {rng.choice(names[:2]): rng.choice(INPUTS)}
        steps = zip(execute(nodes, first), execute(nodes, second), strict=True)
        if all(a.result != b.result and a.result in VALUES and b.result in VALUES for a, b in steps):
            return first, second
    return None
