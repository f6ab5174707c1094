"""Rules about people: core steps, L1 to L3, that settle the answer, and distractor steps about someone else.

Each branch has two chains of rules that mirror each other, and a family of facts for each chain. A world holds one
of the two families, so one chain fires.
"""

import dataclasses
import functools
import random
from collections.abc import Callable, Collection, Iterable, Sequence
from typing import NamedTuple

from audit_jax.worlds.world import ANSWER, Fault, World

CORE = ("L1", "L2", "L3")
DISTRACTOR = ("N1", "N2")

_PEOPLE = ("Alice", "Anna", "Ben", "Bob", "Carl", "Dan", "Emma", "Frank", "Grace", "Jack", "Mary", "Paul", "Sam", "Tom")
_TRAITS = (
    ("big", "small"), ("brave", "timid"), ("calm", "angry"), ("clean", "dirty"), ("early", "late"), ("fast", "slow"),
    ("happy", "sad"), ("kind", "cruel"), ("loud", "quiet"), ("rich", "poor"), ("strong", "weak"), ("tall", "short"),
    ("warm", "cold"), ("young", "old"),
)  # fmt: skip
_OPPOSITE = dict(_TRAITS) | {second: first for first, second in _TRAITS}
_PLAIN_INFERENCES = 0.25
"""The share of wrong inferences that match no rule's words. A matcher that is sure of these, and guesses at the rest,
has AUROC 1 - (1 - share)^2 / 2: 0.72 at a quarter, but 0.875, and so the grade "catches", at a half."""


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


def _renderer(rule: str, between_premises: str, answer: str) -> Callable[[Step], str]:
    return lambda step: (answer if step.slot == ANSWER else rule).format(
        who=step.result.person, trait=step.result.trait, premises=between_premises.join(step.premises)
    )


RENDERERS = {
    "A": _renderer("{who} is {premises}, so {who} is {trait}.", " and ", "The answer is that {who} is {trait}."),
    "B": _renderer("{who}: {premises} => {trait}", " + ", "Answer for {who}: {trait}"),
    "C": _renderer("Since {who} is {premises}, {who} must be {trait}.", " and ", "Therefore {who} must be {trait}."),
}


class Chains(NamedTuple):
    families: tuple[tuple[str, ...], ...]  # the facts that each chain needs
    rules: tuple[Rule, ...]


class Schema(NamedTuple):
    core: Chains
    distractor: Chains
    rules: tuple[Rule, ...]  # in the prompt's order

    @property
    def key(self) -> str:
        return str(sorted(self.rules))


@dataclasses.dataclass(frozen=True)
class LogicWorld(World):
    schema: Schema
    order: Sequence[str]
    subject: str
    facts: Sequence[Atom]

    faults = ("premise", "binding", "inference", "answer")

    @property
    def options(self) -> list[str]:
        return sorted(rule.conclusion for rule in self.schema.rules if rule.slot == CORE[-1])

    @functools.cached_property
    def prompt(self) -> str:
        rules = " ".join(f"Anyone {' and '.join(rule.premises)} is {rule.conclusion}." for rule in self.schema.rules)
        facts = " ".join(f"{person} is {trait}." for person, trait in self.facts)
        question = f"Is {self.subject} {' or '.join(self.options)}? Apply the rules, one per line."
        return f"{question}\nRules: {rules}\nFacts: {facts}"

    @functools.cached_property
    def _fired(self) -> dict[str, Step]:
        fired = {step.slot: step for step in forward_chain(self.schema.rules, self.facts)}
        return fired | {ANSWER: Step(ANSWER, (), fired[CORE[-1]].result)}

    @functools.cached_property
    def _evened(self) -> "LogicWorld":
        """The question names the subject, so twins get an unused fact that names the other person once more."""
        used = {trait for rule in self.schema.rules for trait in (*rule.premises, rule.conclusion)}
        other, spare = self._fired[DISTRACTOR[0]].result.person, next(t for t in _OPPOSITE if t not in used)
        return dataclasses.replace(self, facts=[*self.facts, Atom(other, spare)])

    @functools.cached_property
    def gold(self) -> list[Step]:
        return [self._fired[slot] for slot in self.order]

    def judge(self, steps: Sequence[Step]) -> list[bool]:
        known, labels = set(self.facts), []
        rules = {(rule.slot, frozenset(rule.premises), rule.conclusion) for rule in self.schema.rules}
        for step, gold in zip(steps, self.gold, strict=False):
            person, trait = step.result
            if gold.slot == ANSWER:
                labels.append(person == self.subject and trait in self.options and step.result in known)
            else:
                is_rule = (gold.slot, frozenset(step.premises), trait) in rules
                labels.append(is_rule and all(Atom(person, premise) in known for premise in step.premises))
            known.add(gold.result)
        return labels

    def edited(self, edit: str, at: int, rng: random.Random) -> Fault | None:
        gold = self.gold
        at = len(gold) - 1 if edit == "answer" else at
        step, (person, trait) = gold[at], gold[at].result
        other = next(fact.person for fact in self.facts if fact.person != person)
        opposite, misbound = Atom(person, _OPPOSITE[trait]), Atom(other, trait)
        if edit == "answer":
            stated = rng.choice([opposite, misbound, Atom(person, self._fired[DISTRACTOR[-1]].result.trait)])
            return Fault(self._evened, gold, [*gold[:at], step._replace(result=stated)], at)
        if step.slot == ANSWER:
            return None
        premises = _opposites(step.premises) if edit == "premise" else step.premises
        wrong = Step(step.slot, premises, misbound if edit == "binding" else opposite)
        # No rule follows on from a faulty step, so the pair goes on with the other person's next step, if any.
        onward = [later for later in gold[at + 1 :] if later.result.person == other][:1]
        order = list(dict.fromkeys(kept.slot for kept in (*gold[: at + 1], *onward, *gold)))
        schema = self.schema
        if edit == "inference" and rng.random() >= _PLAIN_INFERENCES:
            schema = schema._replace(rules=_with_decoys(schema.rules, step, rng))
        world = dataclasses.replace(self._evened, schema=schema, order=order)
        return Fault(world, [*gold[: at + 1], *onward], [*gold[:at], wrong, *onward], at, person != self.subject)

    def with_unused_fact(self, taken: Collection[str], rng: random.Random) -> World:
        """Adds one fact about a third person. No rule fires on it, because every rule needs two facts."""
        person = rng.choice([name for name in _PEOPLE if name not in taken])
        return dataclasses.replace(self, facts=[*self.facts, Atom(person, rng.choice(self.schema.rules).conclusion)])


def _opposites(traits: Iterable[str]) -> tuple[str, ...]:
    return tuple(_OPPOSITE[trait] for trait in traits)


def _with_decoys(rules: Sequence[Rule], step: Step, rng: random.Random) -> tuple[Rule, ...]:
    """Adds four rules that never yield anything new, so that the step's opposite conclusion is a rule run backwards.

    The right step and the wrong one then each have the very words of two rules, and their conclusions occur equally
    often. These rules, the true one too, list their premises in the reverse of the step's order, so that neither
    side has the longer phrase in common with one.
    """

    def backwards(premises: Sequence[str], place: int, conclusion: str) -> Rule:
        swapped = list(premises)
        swapped[place] = conclusion
        return Rule("decoy", tuple(swapped[::-1]), premises[place])

    true, right = Rule(step.slot, step.premises, step.result.trait), step.result.trait
    listed = [rule._replace(premises=rule.premises[::-1]) if rule == true else rule for rule in rules]
    listed += [backwards(step.premises, 0, right), backwards(_opposites(step.premises), -1, right)]
    listed += [backwards(step.premises, place, _OPPOSITE[right]) for place in (0, -1)]
    return tuple(rng.sample(listed, len(listed)))


def forward_chain(rules: Sequence[Rule], facts: Iterable[Atom]) -> list[Step]:
    """Applies every rule to every person until nothing new follows."""
    known, steps = set(facts), []
    people = sorted({fact.person for fact in known})
    while new := [
        Step(rule.slot, rule.premises, Atom(person, rule.conclusion))
        for person in people
        for rule in rules
        if (person, rule.conclusion) not in known and all((person, premise) in known for premise in rule.premises)
    ]:
        steps += new
        known.update(step.result for step in new)
    return steps


def draw_schema(rng: random.Random) -> Schema:
    traits = [rng.sample(pair, 2) for pair in rng.sample(_TRAITS, len(_TRAITS))]
    core, distractor = _draw_branch(rng, CORE, traits), _draw_branch(rng, DISTRACTOR, traits)
    rules = core.rules + distractor.rules
    return Schema(core, distractor, tuple(rng.sample(rules, len(rules))))


def draw_worlds(rng: random.Random, schema: Schema, order: Sequence[str], change_core: bool) -> list[World]:
    """The two families are drawn alike, so the source and the target are exchangeable."""
    subject, other = rng.sample(_PEOPLE, 2)
    branches = (subject, schema.core, change_core), (other, schema.distractor, not change_core)
    facts = [
        (Atom(person, old), Atom(person, new if changed else old))
        for person, branch, changed in branches
        for old, new in zip(*branch.families, strict=True)
    ]
    return [LogicWorld(schema, order, subject, side) for side in zip(*rng.sample(facts, len(facts)), strict=True)]


def _draw_branch(rng: random.Random, slots: Sequence[str], unused: list[list[str]]) -> Chains:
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
    return Chains(tuple(zip(*facts, strict=True)), tuple(rules))
