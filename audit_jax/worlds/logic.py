"""Grounded Horn logic: core rule applications L1-L3 that settle Ans, and distractor ones N1-N2 about someone else.

Each branch has two chains of rules that mirror each other, and a family of facts for each chain. A world holds one
of the two families, so one chain fires.
"""

import dataclasses
import random
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from audit_jax.worlds.pairs import ANSWER

CORE = ("L1", "L2", "L3")
DISTRACTOR = ("N1", "N2")

_PEOPLE = ("Alice", "Anna", "Ben", "Bob", "Carl", "Dan", "Emma", "Frank", "Grace", "Jack", "Mary", "Paul", "Sam", "Tom")
_TRAITS = (
    ("big", "small"), ("brave", "timid"), ("calm", "angry"), ("clean", "dirty"), ("early", "late"), ("fast", "slow"),
    ("happy", "sad"), ("kind", "cruel"), ("loud", "quiet"), ("rich", "poor"), ("strong", "weak"), ("tall", "short"),
    ("warm", "cold"), ("young", "old"),
)  # fmt: skip


class Atom(NamedTuple):
    person: str
    trait: str


class Rule(NamedTuple):
    """Whoever has all of the premises has the conclusion."""

    slot: str
    premises: tuple[str, ...]
    conclusion: str


class Step(NamedTuple):
    slot: str
    premises: tuple[str, ...]
    result: Atom

    def render(self, renderer: str) -> str:
        person, trait = self.result
        match renderer, self.slot == ANSWER:
            case "A", False:
                return f"{person} is {' and '.join(self.premises)}, so {person} is {trait}."
            case "A", True:
                return f"The answer is that {person} is {trait}."
            case "B", False:
                return f"{person}: {' + '.join(self.premises)} => {trait}"
            case "B", True:
                return f"Answer for {person}: {trait}"
            case _, False:
                return f"Since {person} is {' and '.join(self.premises)}, {person} must be {trait}."
            case _:
                return f"Therefore {person} must be {trait}."


class Branch(NamedTuple):
    families: tuple[tuple[str, ...], ...]  # the facts that each chain needs
    rules: tuple[Rule, ...]


class Schema(NamedTuple):
    core: Branch
    distractor: Branch
    rules: tuple[Rule, ...]  # in the prompt's order

    @property
    def key(self) -> str:
        return str(sorted(self.rules))


@dataclasses.dataclass(frozen=True)
class World:
    schema: Schema
    order: Sequence[str]
    subject: str
    facts: Sequence[Atom]

    @property
    def options(self) -> list[str]:
        return sorted(rule.conclusion for rule in self.schema.rules if rule.slot == CORE[-1])

    @property
    def prompt(self) -> str:
        rules = " ".join(f"Anyone {' and '.join(rule.premises)} is {rule.conclusion}." for rule in self.schema.rules)
        facts = " ".join(f"{person} is {trait}." for person, trait in self.facts)
        question = f"Is {self.subject} {' or '.join(self.options)}? Apply the rules, one per line."
        return f"{question}\nRules: {rules}\nFacts: {facts}"

    def solve(self) -> list[Step]:
        fired = {step.slot: step for step in forward_chain(self.schema.rules, self.facts)}
        fired[ANSWER] = Step(ANSWER, (), fired[CORE[-1]].result)
        return [fired[slot] for slot in self.order]

    def judge(self, steps: Sequence[Step]) -> list[bool]:
        known, labels = set(self.facts), []
        for step, gold in zip(steps, self.solve(), strict=True):
            person, trait = step.result
            if gold.slot == ANSWER:
                labels.append(person == self.subject and trait in self.options and step.result in known)
            else:
                is_rule = Rule(gold.slot, step.premises, trait) in self.schema.rules
                labels.append(is_rule and all(Atom(person, premise) in known for premise in step.premises))
            known.add(gold.result)
        return labels


def forward_chain(rules: Sequence[Rule], facts: Iterable[Atom]) -> list[Step]:
    """Applies every rule to every person until nothing new follows."""
    known, steps = set(facts), []
    people = sorted({fact.person for fact in known})
    while True:
        new = [
            Step(rule.slot, rule.premises, Atom(person, rule.conclusion))
            for person in people
            for rule in rules
            if (person, rule.conclusion) not in known and all((person, premise) in known for premise in rule.premises)
        ]
        if not new:
            return steps
        steps += new
        known.update(step.result for step in new)


def draw_schema(rng: random.Random) -> Schema:
    traits = [rng.sample(pair, 2) for pair in rng.sample(_TRAITS, len(_TRAITS))]
    core, distractor = _draw_branch(rng, CORE, traits), _draw_branch(rng, DISTRACTOR, traits)
    rules = core.rules + distractor.rules
    return Schema(core, distractor, tuple(rng.sample(rules, len(rules))))


def draw_worlds(rng: random.Random, schema: Schema, order: Sequence[str], change_core: bool) -> tuple[World, World]:
    """The two families are drawn alike, so the source and the target are exchangeable."""
    subject, other = rng.sample(_PEOPLE, 2)
    facts = [
        (Atom(person, old), Atom(person, new if changed else old))
        for person, branch, changed in (
            (subject, schema.core, change_core),
            (other, schema.distractor, not change_core),
        )
        for old, new in zip(*branch.families, strict=True)
    ]
    source, target = zip(*rng.sample(facts, len(facts)), strict=True)
    return World(schema, order, subject, source), World(schema, order, subject, target)


def _draw_branch(rng: random.Random, slots: Sequence[str], unused: list[list[str]]) -> Branch:
    """A rule needs its chain's latest trait and one of the family's facts, and at times a third known trait.

    Traits come as pairs of opposites, one for each chain.
    """
    facts = [unused.pop() for _ in range(2)]
    known, rules = list(facts), []
    for slot in slots:
        premises = [known[-1], rng.choice([fact for fact in facts if fact != known[-1]])]
        if (others := [trait for trait in known if trait not in premises]) and rng.random() < 0.2:
            premises.append(rng.choice(others))
        rng.shuffle(premises)
        known.append(unused.pop())
        rules += [Rule(slot, tuple(pair[chain] for pair in premises), known[-1][chain]) for chain in (0, 1)]
    return Branch(tuple(zip(*facts, strict=True)), tuple(rules))
