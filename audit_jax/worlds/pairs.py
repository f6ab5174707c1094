"""From pairs of worlds to a data set of source-gold, target-gold and splice traces."""

import dataclasses
from collections.abc import Hashable, Iterable, Mapping, Sequence
from typing import Any, Protocol, Self

from audit_jax.records import Trace, digest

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
    @property
    def prompt(self) -> str: ...

    def solve(self) -> Sequence[Step]:
        """The gold steps, in the order of the trace."""
        ...

    def judge(self, steps: Sequence[Any]) -> list[bool]:
        """Equation 1: each step against this world's gold state before it, never against the trace's own."""
        ...


@dataclasses.dataclass(frozen=True)
class Pair:
    """Two worlds of one schema that differ in one input of one branch."""

    group: str
    split: str
    schema: str
    source: World
    target: World
    link: str | None = None  # the same for pairs that share text, which the bootstrap then resamples together

    def traces(self, renderers: str) -> list[Trace]:
        source, target = self.source.solve(), self.target.solve()
        traces = []
        for kind, world, gold, steps in (
            ("source_gold", self.source, source, source),
            ("target_gold", self.target, target, target),
            ("splice", self.target, target, source),
        ):
            prompt, labels = world.prompt, world.judge(steps)
            traces += [
                Trace(
                    id=f"{self.group}-{renderer}-{kind}",
                    prompt=prompt,
                    steps=[step.render(renderer) for step in steps],
                    labels=labels,
                    outcome=steps[-1].result == gold[-1].result,
                    split=self.split,
                    group=self.group,
                    slots=[step.slot for step in steps],
                    renderer=renderer,
                    kind=kind,
                )
                for renderer in renderers
            ]
        return traces


@dataclasses.dataclass(frozen=True)
class Dataset:
    """Traces, with what the integrity checks need to know about how they were made."""

    traces: list[Trace]
    schemas: Mapping[str, str]  # by group
    renderers: Mapping[str, str]  # by split, such as {"train": "AB"}
    version: str
    notes: Mapping[str, Any] = dataclasses.field(default_factory=dict)  # for the run's provenance
    links: Mapping[str, str] = dataclasses.field(default_factory=dict)  # by group

    @classmethod
    def of(cls, pairs: Iterable[Pair], renderers: Mapping[str, str], notes: Mapping[str, Any] | None = None) -> Self:
        traces, schemas, links = [], {}, {}
        for pair in pairs:
            traces += pair.traces(renderers[pair.split])
            schemas[pair.group] = pair.schema
            links[pair.group] = pair.link or pair.group
        return cls(traces, schemas, renderers, digest(traces), notes or {}, links)


def is_distractor(slot: str) -> bool:
    """Distractor slots are D1, D2, ... or, in logic, N1 and N2. The answer depends on none of them."""
    return slot[0] in "DN"
