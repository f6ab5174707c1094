"""Gives users' traces the splits that they lack, and keeps each test problem out of the other splits."""

import dataclasses
import itertools
import warnings
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from jaxtyping import Bool

from audit_jax.data.pool import Pool, codes, folds_of, units_of
from audit_jax.data.trace import Trace
from audit_jax.errors import InputError

FOLDS = 5
_WHAT_A_GROUP_IS = "A group is by default a prompt, and groups that share a prompt count as one."

TraceMask = Bool[np.ndarray, " traces"]


class Round(NamedTuple):
    """The traces that one fit trains on, chooses the L2 strength on, and then scores."""

    train: TraceMask
    val: TraceMask
    scored: TraceMask

    def ordinary_steps(self, pool: Pool) -> tuple[Bool[np.ndarray, " steps"], Bool[np.ndarray, " steps"]]:
        """Returns the steps of `pool.ordinary` to train on, and those to validate on."""
        return self.train[~pool.edited][pool.ordinary.trace], self.val[~pool.edited][pool.ordinary.trace]


class Overlap(NamedTuple):
    """The traces that are left out of one side because the test split shares their problems with the other splits."""

    left_out_of: str  # "training" or "the test"
    is_left_out: TraceMask
    problems: int

    @property
    def facts(self) -> dict[str, Any]:
        """What the provenance of results records. It is empty if no trace is left out."""
        counts = {"problems": self.problems, "traces": int(self.is_left_out.sum()), "left_out_of": self.left_out_of}
        return {"overlap": counts} if self.is_left_out.any() else {}


def overlap(traces: Sequence[Trace], left_out_of: str) -> Overlap:
    """Finds the units that have both test traces and others, and announces which traces are left out.

    A unit is a group, with all groups that share a problem with it. Where we fit the scorer, its traces leave
    "training". Where the scorer may have been fitted already, they leave "the test".
    """
    is_test = np.array([trace.split == "test" for trace in traces])
    side = is_test if left_out_of == "the test" else ~is_test
    if not is_test.any() or is_test.all():
        return Overlap(left_out_of, np.zeros(len(traces), bool), 0)
    units = codes(units_of(traces))
    shared = np.isin(units, np.intersect1d(units[is_test], units[~is_test]))
    left_out = shared & side
    leaving, staying = ({trace.problem for trace in itertools.compress(traces, shared & m)} for m in (side, ~side))
    if left_out.any():
        where = f"{traces[first := int(left_out.argmax())].name(first)} and on"
        if left_out[side].all():
            raise InputError(
                f"{where}: every trace for {left_out_of} shares its problem or its group with the other side. "
                "Prompts that differ only in spacing or case are one problem. Give test problems that are new."
            )
        warnings.warn(
            f"{where}: the test traces share {len(leaving & staying):,} problems with the others, so "
            f"{left_out.sum():,} traces are left out of {left_out_of}.",
            stacklevel=3,
        )
    return Overlap(left_out_of, left_out, len(leaving & staying))


def held_out_of_training(traces: Sequence[Trace]) -> tuple[list[Trace], dict[str, Any]]:
    """Drops the train and val traces that overlap the test split. Returns the rest, and facts about the overlap."""
    shared = overlap(traces, "training")
    return list(itertools.compress(traces, ~shared.is_left_out)), shared.facts


def held_out_of_test(traces: Sequence[Trace]) -> tuple[Pool, dict[str, Any]]:
    """Returns a pool that does not measure the test traces that overlap other splits, and the facts about those.

    The traces themselves keep their splits, so the integrity checks still report the leak.
    """
    pool, shared = Pool.of(traces), overlap(traces, "the test")
    return dataclasses.replace(pool, split=np.where(shared.is_left_out, "train", pool.split)), shared.facts


def with_test(traces: Sequence[Trace], test: Sequence[Trace]) -> list[Trace]:
    """Joins a file of training traces and a file of test traces."""
    for file, allowed, role in ((traces, ("train", "val"), "data.path"), (test, ("test",), "data.test_path")):
        for index, trace in enumerate(file):
            if trace.split not in (None, *allowed):
                raise InputError(f"{trace.name(index)} is marked {trace.split}, but is in {role}. Move it.")
    # Each file may number its traces from the same start.
    prefix = "test-" if {trace.id for trace in traces} & {trace.id for trace in test} else ""
    joined = [dataclasses.replace(trace, split=trace.split or "train") for trace in traces]
    for trace in test:
        original = trace.original and f"{prefix}{trace.original}"
        joined.append(dataclasses.replace(trace, split="test", id=f"{prefix}{trace.id}", original=original))
    return joined


def completed(traces: Sequence[Trace], seed: int, val: float = 1 / FOLDS, test: float = 1 / FOLDS) -> list[Trace]:
    """Gives each of test and val that is missing its share of the groups that are in train or in no split."""
    present = {trace.split for trace in traces}
    shares = {split: share for split, share in (("test", test), ("val", val)) if share and split not in present}
    train = [trace for trace in traces if trace.split in (None, "train")]
    ranks = folds_of(train, len(traces), seed)  # with so many folds, each unit has one to itself
    # The units are laid out fold after fold, so that a share of a fifth is one of the folds of `rotations`.
    fold_size = -(-(units := len(np.unique(ranks))) // FOLDS)
    ends = np.rint(np.cumsum(list(shares.values())) * FOLDS * fold_size)
    parts = np.searchsorted(ends, ranks % FOLDS * fold_size + ranks // FOLDS, side="right")
    if len(np.unique(parts)) <= len(shares):
        raise InputError(
            f"{traces[0].name(0)} and on: {units} groups for training are too few to make train, val and test. "
            f"{_WHAT_A_GROUP_IS}"
        )
    names = ([*shares, "train"][part] for part in parts)
    return [dataclasses.replace(t, split=next(names)) if t.split in (None, "train") else t for t in traces]


def rotations(traces: Sequence[Trace], count: int, seed: int) -> list[Round]:
    """Returns the rounds of a cross-fit. Each fold is scored once, with the next fold as val and the rest as train."""
    if traces[0].split is not None:
        raise InputError(f"{traces[0].name(0)} has a split, but data.folds is for one file without splits.")
    folds = folds_of(traces, count, seed)
    if len(np.unique(folds)) < count:
        raise InputError(
            f"{traces[0].name(0)} and on: {len(np.unique(folds))} groups can't fill {count} folds. {_WHAT_A_GROUP_IS}"
        )
    return [Round(ahead > 1, ahead == 1, ahead == 0) for ahead in ((folds - fold) % count for fold in range(count))]
