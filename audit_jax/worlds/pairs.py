"""Turns pairs of worlds into a data set. Built-in worlds, GSM8K and users' worlds all come through here."""

import dataclasses
import hashlib
import itertools
import random
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple

from audit_jax.data.trace import SPLITS, Trace, digest
from audit_jax.errors import InputError
from audit_jax.worlds.editing import MOST_TRAINING_GROUPS, Editor
from audit_jax.worlds.world import Renderers, World

MOST_TRIES = 500  # draws for one pair, after which a world is taken to have no more


class Pair(NamedTuple):
    """Two worlds of one schema that differ in one input of one branch."""

    group: str
    split: str
    schema: str
    source: World
    target: World
    resampling_unit: str | None = None  # the same for pairs that share text, which the bootstrap keeps together

    def traces(self, renderers: Renderers) -> Iterator[Trace]:
        """Yields each world's right trace, and then the splice: the source's steps under the target's prompt."""
        for kind, world, steps in (
            ("source_gold", self.source, self.source.gold),
            ("target_gold", self.target, self.target.gold),
            ("splice", self.target, self.source.gold),
        ):
            labels = world.judge(steps)
            for name, render in renderers.items():
                yield Trace(
                    id=f"{self.group}-{name}-{kind}",
                    prompt=world.prompt,
                    steps=[render(step) for step in steps],
                    labels=labels,
                    outcome=steps[-1].result == world.gold[-1].result,
                    split=self.split,
                    group=self.group,
                    slots=[step.slot for step in steps],
                    renderer=name,
                    kind=kind,
                    resampling_unit=self.resampling_unit,
                )


@dataclasses.dataclass(frozen=True)
class Dataset:
    """Generated traces, with what the integrity checks need to know about how they were made."""

    traces: list[Trace] = dataclasses.field(repr=False)
    schemas: Mapping[str, str] = dataclasses.field(repr=False)  # by group
    renderers: Mapping[str, str]  # by split, as a config writes them, such as {"train": "AB"}
    cells: set[tuple[str, str]]  # each split with the name of each of its renderers
    distractor_slots: Collection[str]
    version: str  # the digest of the traces
    notes: dict[str, Any] = dataclasses.field(default_factory=dict)  # for the run's provenance


def make_dataset(
    draw: Callable[[str], Iterable[Pair]],
    counts: Sequence[int],
    known: Renderers,
    renderers: Sequence[str],
    seed: int,
    edits: bool,
    distractor_slots: Collection[str] = (),
) -> Dataset:
    """Writes the first `counts` pairs that `draw` gives for each split, in the `known` renderers that are asked for.

    Twins follow all the other traces, which are the same with or without `edits`.
    """
    names = [_names(written, known) for written in renderers] or [list(known)] * len(SPLITS)
    if len(names) != len(SPLITS) or not all(0 < len(listed) == len(known.keys() & listed) for listed in names):
        raise InputError(
            f"config.data.renderers is {renderers!r}. It must be the renderers for train, val and test, from among "
            f"{', '.join(known)}. Join those of one split with +, as in {','.join(['+'.join(known)] * len(SPLITS))}."
        )
    traces, twins, schemas, cells = [], [], {}, set()
    for split, count, listed in zip(SPLITS, counts, names, strict=True):
        chosen = {name: known[name] for name in listed}
        editor = Editor(chosen, random.Random(f"edits {split} {seed}"))
        cells.update((split, name) for name in chosen)
        for index, pair in enumerate(itertools.islice(draw(split), count)):
            traces += (written := list(pair.traces(chosen)))
            schemas[pair.group] = pair.schema
            if edits and (split != "train" or index < MOST_TRAINING_GROUPS):
                twins += editor.twins((pair.source, pair.target), written[: len(chosen)])
    traces += twins
    by_split = dict[str, str](zip(SPLITS, renderers or map("+".join, names), strict=True))
    return Dataset(traces, schemas, by_split, cells, distractor_slots, digest(traces))


def split_of(key: str) -> str:
    return SPLITS[int.from_bytes(hashlib.sha256(key.encode()).digest()[:8]) % len(SPLITS)]


def _names(written: str, known: Renderers) -> list[str]:
    """Reads "prose" as one renderer, and "prose+sums" and "AB" as two."""
    return [written] if written in known else written.split("+") if "+" in written else list(written)
