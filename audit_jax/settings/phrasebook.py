"""Writes labels as short sentences, and reads prose back into labels, strictly."""

import random
from collections import defaultdict
from collections.abc import Mapping, Sequence

from audit_jax.settings.interface import Claim, Label, words_of

Statements = Mapping[Label, Sequence[str]]
"""Maps each value of one claim to the sentences that state it, without their full stops."""


class Phrasebook:
    """Writes an explanation as an opener that states nothing, then one sentence for each claim, in any order."""

    def __init__(self, openers: Sequence[str], statements: Mapping[str, Statements]) -> None:
        self.openers, self.statements = openers, statements
        self._meanings: dict[str, tuple[str, Label]] = {}
        self._topics: dict[str, set[str]] = {}
        for claim, by_value in statements.items():
            for value, sentences in by_value.items():
                for sentence in sentences:
                    if self._meanings.setdefault(_plain(sentence), (claim, value)) != (claim, value):
                        raise ValueError(f"{sentence!r} has two meanings.")
                    for word in words_of(sentence):
                        self._topics.setdefault(word, set()).add(claim)
        self._topics |= {word: set() for opener in openers for word in words_of(opener)}

    @property
    def claims(self) -> tuple[Claim, ...]:
        """The categorical claims whose values this phrasebook can state."""
        return tuple(Claim(name, tuple(values)) for name, values in self.statements.items())

    def write(self, labels: Mapping[str, Label], rng: random.Random) -> str:
        sentences = [rng.choice(by_value[labels[claim]]) for claim, by_value in self.statements.items()]
        rng.shuffle(sentences)
        return ". ".join([rng.choice(self.openers), *sentences]) + "."

    def read(self, prose: str) -> dict[str, Label]:
        """Returns the claims that a whole sentence states, and that no other sentence contradicts or garbles."""
        *finished, cut_off = prose.split(".")
        stated: dict[str, set[Label]] = defaultdict(set)
        doubted = self._touched(cut_off)
        for sentence in finished:
            if meaning := self._meanings.get(_plain(sentence)):
                stated[meaning[0]].add(meaning[1])
            else:
                doubted |= self._touched(sentence)
        return {claim: values.pop() for claim, values in stated.items() if len(values) == 1 and claim not in doubted}

    def _touched(self, sentence: str) -> set[str]:
        """Finds the claims that an unreadable sentence is about or, if no word settles that, may be about."""
        known = [self._topics.get(word) for word in words_of(sentence)]
        if settled := {claim for topics in known if topics and len(topics) == 1 for claim in topics}:
            return settled
        return {claim for topics in known for claim in (self.statements if topics is None else topics)}


def _plain(sentence: str) -> str:
    return " ".join(sentence.lower().split())
