"""From pairs of worlds to a data set of source-gold, target-gold and splice traces, and their twins."""

import dataclasses
import random
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, Self

from audit_jax.data.trace import SPLITS, Trace, digest
from audit_jax.worlds.editing import MOST_TRAINING_GROUPS, Editor
from audit_jax.worlds.world import World


@dataclasses.dataclass(frozen=True)
class Pair:
    """Two worlds of one schema that differ in one input of one branch."""

    group: str
    split: str
    schema: str
    source: World
    target: World
    link: str | None = None  # the same for pairs that share text, which the bootstrap then resamples together

    def traces(self, renderers: Sequence[str]) -> list[Trace]:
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
                    resampling_unit=self.link,
                )
                for renderer in renderers
            ]
        return traces


@dataclasses.dataclass(frozen=True)
class Dataset:
    """Traces, with what the integrity checks need to know about how they were made."""

    traces: list[Trace]
    schemas: Mapping[str, str]  # by group
    renderers: Mapping[str, Sequence[str]]  # by split, such as {"train": "AB"}
    version: str
    notes: Mapping[str, Any] = dataclasses.field(default_factory=dict)  # for the run's provenance

    @classmethod
    def of(
        cls,
        pairs: Iterable[Pair],
        renderers: Mapping[str, Sequence[str]],
        notes: Mapping[str, Any] | None = None,
        edit_seed: int | None = None,
    ) -> Self:
        """With `edit_seed`, twins of each source follow all the other traces, which are the same either way."""
        traces, twins, schemas, counts = [], [], {}, Counter[str]()
        editors = {split: Editor(random.Random(f"edits {split} {edit_seed}")) for split in SPLITS}
        for pair in pairs:
            traces += (own := pair.traces(renderers[pair.split]))
            schemas[pair.group] = pair.schema
            counts[pair.split] += 1
            if edit_seed is not None and (pair.split != "train" or counts["train"] <= MOST_TRAINING_GROUPS):
                twins += editors[pair.split].twins((pair.source, pair.target), own[: len(renderers[pair.split])])
        traces += twins
        return cls(traces, schemas, renderers, digest(traces), notes or {})


def is_distractor(slot: str) -> bool:
    """Distractor slots are D1, D2, ... or, in logic, N1 and N2. The answer depends on none of them."""
    return slot[0] in "DN"
