"""The pool: traces as flat arrays, with the flips among their steps.

A flip is two steps with the same text under different prompts, of which one is valid and the other is not.
"""

import dataclasses
import functools
import hashlib
import itertools
from collections import defaultdict
from collections.abc import Hashable, Iterable, Sequence
from typing import Self

import numpy as np
from jaxtyping import Bool, Int

from audit_jax.data.alternatives import solutions_of
from audit_jax.data.edits import UNEDITED
from audit_jax.data.trace import Trace
from audit_jax.data.twins import Twin, twins_of
from audit_jax.errors import InputError

UNKNOWN = -1
MAX_FLIPS = 10_000_000


@dataclasses.dataclass(frozen=True)
class Pool:
    """Traces and their steps, in order. Labels and outcomes are 1, 0 or UNKNOWN. A missing split or renderer is ""."""

    traces: Sequence[Trace]
    offsets: Int[np.ndarray, " traces_and_one"]  # the index of each trace's first step, and then the number of steps
    group: Int[np.ndarray, " traces"]
    outcome: Int[np.ndarray, " traces"]
    split: np.ndarray
    renderer: np.ndarray
    edited: Bool[np.ndarray, " traces"]  # twins, and the traces that exist only as their originals
    trace: Int[np.ndarray, " steps"]  # the index of the trace that a step belongs to
    position: Int[np.ndarray, " steps"]
    slot: Int[np.ndarray, " steps"]
    label: Int[np.ndarray, " steps"]
    flips: Int[np.ndarray, "flips 2"]  # the valid step, then the invalid one. Edited traces have none

    @classmethod
    def of(cls, traces: Sequence[Trace]) -> Self:
        require_consistent(traces)
        lengths = np.array([len(trace.steps) for trace in traces])
        offsets = np.concatenate([[0], np.cumsum(lengths)])
        owner = np.repeat(np.arange(len(traces)), lengths)
        labels = (label for trace in traces for label in trace.labels or [None] * len(trace.steps))
        label = np.array([UNKNOWN if label is None else label for label in labels], np.int8)
        slot = codes(slot for trace in traces for slot in trace.slots or map(str, range(len(trace.steps))))
        group = codes(trace.in_group for trace in traces)
        edited = np.array([trace.edit is not None for trace in traces])
        return cls(
            traces=traces,
            offsets=offsets,
            group=group,
            outcome=np.array([UNKNOWN if trace.outcome is None else trace.outcome for trace in traces], np.int8),
            split=np.array([trace.split or "" for trace in traces]),
            renderer=np.array([trace.renderer or "" for trace in traces], object),
            edited=edited,
            trace=owner,
            position=np.arange(len(owner)) - offsets[owner],
            slot=slot,
            label=label,
            flips=_flips(traces, owner, group, slot, np.where(edited[owner], UNKNOWN, label)),
        )

    def __repr__(self) -> str:
        return f"Pool({len(self.traces):,} traces, {len(self.trace):,} steps, {len(self.flips):,} flips)"

    @property
    def texts(self) -> list[str]:
        return [step for trace in self.traces for step in trace.steps]

    @property
    def is_last(self) -> Bool[np.ndarray, " steps"]:
        return np.arange(1, len(self.trace) + 1) == self.offsets[self.trace + 1]

    @functools.cached_property
    def label_with_shared(self) -> Int[np.ndarray, " steps"]:
        """The labels for judging whole traces: steps that a PRM800K alternative repeats get their solution's."""
        label, offsets = self.label.copy(), self.offsets.tolist()
        for alternative, solution in solutions_of(self.traces).items():
            start, end = offsets[alternative], offsets[alternative + 1] - 1
            label[start:end] = self.label[offsets[solution] :][: end - start]
        return label

    @property
    def first_error(self) -> Int[np.ndarray, " traces"]:
        """The position of each trace's first step labelled invalid, or its length if there is none."""
        lengths = np.diff(self.offsets)
        errors = np.where(self.label_with_shared == 0, self.position, lengths[self.trace])
        return np.minimum.reduceat(errors, self.offsets[:-1])

    @functools.cached_property
    def twins(self) -> list[Twin]:
        return twins_of(self.traces)

    @functools.cached_property
    def ordinary(self) -> Self:
        """The traces with no edit, which alone count in the paper's metrics and in fitting its scorers."""
        return self.select(~self.edited) if self.edited.any() else self

    @property
    def is_test(self) -> Bool[np.ndarray, " traces"]:
        """Whether each trace is measured. Without splits, all are."""
        return np.isin(self.split, ("test", ""))

    def steps_in(self, *splits: str) -> Bool[np.ndarray, " steps"]:
        return np.isin(self.split, splits)[self.trace]

    def select(self, traces: Bool[np.ndarray, " traces"]) -> Self:
        """Returns the pool of some traces, numbered afresh. They must include both steps of a flip, or neither."""
        steps, lengths = traces[self.trace], np.diff(self.offsets)[traces]
        return type(self)(
            traces=list(itertools.compress(self.traces, traces)),
            offsets=np.concatenate([[0], np.cumsum(lengths)]),
            group=codes(self.group[traces].tolist()),
            outcome=self.outcome[traces],
            split=self.split[traces],
            renderer=self.renderer[traces],
            edited=self.edited[traces],
            trace=np.repeat(np.arange(len(lengths)), lengths),
            position=self.position[steps],
            slot=self.slot[steps],
            label=self.label[steps],
            flips=(np.cumsum(steps) - 1)[self.flips[steps[self.flips[:, 0]]]],
        )

    def up_to_first_error(self) -> Self:
        """Returns the same pool with every label after a trace's first error unknown."""
        label = np.where(self.position > self.first_error[self.trace], UNKNOWN, self.label).astype(np.int8)
        return dataclasses.replace(self, label=label, flips=self.flips[(label[self.flips] != UNKNOWN).all(axis=1)])

    def by_trace(self, values: np.ndarray) -> list[np.ndarray]:
        return np.split(values, self.offsets[1:-1])


def units_of(traces: Sequence[Trace]) -> list[str]:
    """Names each trace's unit: its group, with every group that shares a problem or a `resampling_unit` with it.

    A unit has the least of its groups' names. A twin's problem joins nothing, since it may have borrowed its prompt.
    """
    joined: dict[str, str] = {}
    first_groups: dict[tuple[str, str | None], str] = {}

    def unit(group: str) -> str:
        while (parent := joined.get(group, group)) != group:
            joined[group] = group = joined.get(parent, parent)
        return group

    for trace in traces:
        problem = trace.problem if trace.edit in (None, UNEDITED) else None
        for shared in (("problem", problem), ("named", trace.resampling_unit)):
            if shared[1] is not None:
                least, other = sorted([unit(trace.in_group), unit(first_groups.setdefault(shared, trace.in_group))])
                joined[other] = least
    return [unit(trace.in_group) for trace in traces]


def folds_of(traces: Sequence[Trace], count: int, seed: int = 0) -> Int[np.ndarray, " traces"]:
    """Puts whole units into folds of near-equal size. The order of the traces plays no part."""
    names = units_of(traces)
    order = np.argsort([hashlib.sha256(f"{seed} {name}".encode()).hexdigest() for name in dict.fromkeys(names)])
    return (np.argsort(order) % count)[codes(names)]


def codes(values: Iterable[Hashable]) -> Int[np.ndarray, " values"]:
    """Numbers the distinct values in order of first appearance."""
    seen: dict[Hashable, int] = {}
    return np.array([seen.setdefault(value, len(seen)) for value in values], np.int32)


def require_consistent(traces: Sequence[Trace]) -> None:
    """Refuses an empty list, a repeated id, a group in two splits, splits on only some traces, and a stray twin."""
    if not isinstance(traces, Sequence) or not traces or not all(isinstance(trace, Trace) for trace in traces):
        raise InputError("Give a list of at least one Trace.")
    twins_of(traces)
    ids: dict[str, int] = {}
    groups: dict[str, int] = {}

    def place(index: int) -> str:
        return traces[index].origin or f"index {index}"

    for index, trace in enumerate(traces):
        if trace.id is not None and ids.setdefault(trace.id, index) != index:
            raise InputError(f"{trace.name(index)} repeats the id at {place(ids[trace.id])}. Ids must be unique.")
        if (trace.split is None) != (traces[0].split is None):
            raise InputError(
                f"{trace.name(index)} has {'no' if trace.split is None else 'a'} split, unlike the trace at "
                f"{place(0)}. Give every trace a split, or none."
            )
        first = groups.setdefault(trace.in_group, index)
        if traces[first].split != trace.split:
            raise InputError(
                f"{trace.name(index)} is in {trace.split}, but its group {trace.in_group!r:.60} is in "
                f"{traces[first].split} at {place(first)}. Keep each group in one split."
            )


def _flips(
    traces: Sequence[Trace], owner: np.ndarray, group: np.ndarray, slot: np.ndarray, label: np.ndarray
) -> Int[np.ndarray, "flips 2"]:
    """Finds the pairs of steps with the same group, renderer, slot and text, other prompts and opposite labels."""
    texts = (step for trace in traces for step in trace.steps)
    groups = group.tolist()
    sides: tuple[dict[Hashable, dict[Hashable, list[int]]], ...] = (defaultdict(dict), defaultdict(dict))
    steps = list(enumerate(zip(owner.tolist(), slot.tolist(), label.tolist(), texts, strict=True)))
    for wanted in (0, 1):
        for step, (index, place, value, text) in steps:
            if value == wanted:
                key = (groups[index], traces[index].renderer, place, text)
                if wanted == 0 or key in sides[0]:
                    sides[wanted][key].setdefault(traces[index].context, []).append(step)
    flips: list[tuple[int, int]] = []
    for key, by_prompt in sides[1].items():
        for prompt, valid in by_prompt.items():
            invalid = [step for other, twins in sides[0][key].items() if other != prompt for step in twins]
            if len(flips) + len(valid) * len(invalid) > MAX_FLIPS:
                index = int(owner[valid[0]])
                raise InputError(f"{traces[index].name(index)}: more than {MAX_FLIPS:,} flips. Use smaller groups.")
            flips += [(step, twin) for step in valid for twin in invalid]
    return np.array(flips, np.int32).reshape(-1, 2)
