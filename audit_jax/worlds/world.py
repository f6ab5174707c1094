"""What a world is: a prompt, its gold steps, an executor that judges any steps, and the faults that it can plant."""

import functools
import random
from collections.abc import Collection, Hashable, Mapping, Sequence
from typing import Any, NamedTuple, Protocol

ANSWER = "Ans"


class Step(Protocol):
    """A structured step record, r_t in the paper."""

    @property
    def slot(self) -> str: ...

    @property
    def result(self) -> Hashable:
        """What the step concludes. The last step's result is the trace's answer."""

    def render(self, renderer: str) -> str: ...


class World(Protocol):
    @functools.cached_property
    def prompt(self) -> str: ...

    @property
    def faults(self) -> Sequence[str]:
        """The edits that `edited` knows."""
        ...

    @property
    def biased(self) -> Mapping[str, int]:
        """The faults whose wrong steps can't be drawn as right ones are, each with the fewest twins for a group."""
        ...

    def solve(self) -> Sequence[Step]:
        """The gold steps, in the order of the trace."""
        ...

    def judge(self, steps: Sequence[Any]) -> list[bool]:
        """Equation 1: each step against this world's gold state before it, never against the trace's own.

        The steps may stop early.
        """
        ...

    def edited(self, edit: str, at: int, rng: random.Random) -> "Fault | None":
        """One try at planting a fault in the step `at`. A fault that has one possible place ignores `at`."""
        ...

    def with_unused_fact(self, taken: Collection[str], rng: random.Random) -> "World | None":
        """The fact uses none of the numbers `taken`, so that it can't make a made-up premise look given."""
        ...


class Fault(NamedTuple):
    world: World  # both sides stand under its prompt
    right: Sequence[Step]
    wrong: Sequence[Step]  # the same before `at`; it may stop there, or go on as the fault leads it
    at: int
    outcome: bool
