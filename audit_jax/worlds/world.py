"""What a world is: a prompt, its right steps, an executor that judges any steps, and the faults that it can plant."""

import functools
import random
from collections.abc import Callable, Collection, Hashable, Mapping, Sequence
from types import MappingProxyType
from typing import Any, NamedTuple, Protocol

ANSWER = "Ans"  # the slot of the step that gives the answer
Renderers = Mapping[str, Callable[[Any], str]]  # by the name of a wording, the function that writes a step in it


class Step(Protocol):
    """One step as a record, before a renderer writes it as text. The paper calls it r_t."""

    @property
    def slot(self) -> str: ...  # the step's role, such as "C1"

    @property
    def result(self) -> Hashable: ...  # what the step concludes; the last step's result is the trace's answer


class World(Protocol):
    """One problem with its executor. A subclass may leave out `biased` and `with_unused_fact`.

    Attributes:
        faults: the names of the faults that `edited` can plant.
        biased: the faults whose wrong steps can't be drawn as right ones are, each with the fewest twins for a group.
    """

    faults: Sequence[str]
    biased: Mapping[str, int] = MappingProxyType({})

    @functools.cached_property
    def prompt(self) -> str: ...

    @functools.cached_property
    def gold(self) -> Sequence[Step]: ...  # the right steps, in order

    def judge(self, steps: Sequence[Any]) -> list[bool]:
        """Says of each step whether it is valid after this world's right steps (Equation 1). Steps may stop early."""
        ...

    def edited(self, edit: str, at: int, rng: random.Random) -> "Fault | None":
        """Tries once to plant the fault `edit` in the step `at`. A fault that has one possible place ignores `at`."""
        ...

    def with_unused_fact(self, taken: Collection[str], rng: random.Random) -> "World | None":
        """Adds a needless fact to the prompt. It avoids the tokens `taken`, so no made-up premise looks given."""
        return None


class Fault(NamedTuple):
    """A right trace, and a wrong one that first differs from it in the step `at`. Both stand under `world`'s prompt."""

    world: World
    right: Sequence[Step]
    wrong: Sequence[Step]  # it may stop at the fault, or go on as the fault leads it
    at: int
    outcome: bool | None = None  # whether the answer stays right; by default, whether the last results are equal
