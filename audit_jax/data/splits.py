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


class Overlap(NamedTuple):
    """What the test split shared with the others, and was left out of one side."""

    left_out_of: str  # "training" or "the test"
    is_left_out: Bool[np.ndarray, " traces"]
    problems: int

    @property
    def facts(self) -> dict[str, Any]:
        """For the provenance of results."""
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
    own, other = ({trace.problem for trace in itertools.compress(traces, shared & one)} for one in (side, ~side))
    found = Overlap(left_out_of, shared & side, len(own & other))
    if found.is_left_out.any():
        first = int(found.is_left_out.argmax())
        where = f"{traces[first].name(first)} and on"
        if found.is_left_out[side].all():
            raise InputError(
                f"{where}: every trace for {left_out_of} shares its problem or its group with the other side. "
                "Prompts that differ only in spacing or case are one problem. Give test problems that are new."
            )
        warnings.warn(
            f"{where}: the test traces share {found.problems:,} problems with the others, so "
            f"{found.is_left_out.sum():,} traces are left out of {left_out_of}.",
            stacklevel=3,
        )
    return found


def held_out_of_training(traces: Sequence[Trace]) -> tuple[list[Trace], dict[str, Any]]:
    """Without the traces that overlap the test split, and the facts about those."""
    found = overlap(traces, "training")
    return list(itertools.compress(traces, ~found.is_left_out)), found.facts


def held_out_of_test(traces: Sequence[Trace]) -> tuple[Pool, dict[str, Any]]:
    """Returns a pool that does not measure the test traces that overlap other splits, and the facts about those.

    The traces themselves keep their splits, so the integrity checks still report the leak.
    """
    pool, shared = Pool.of(traces), overlap(traces, "the test")
    return dataclasses.replace(pool, split=np.where(shared.is_left_out, "train", pool.split)), shared.facts


def with_test(traces: Sequence[Trace], test: Sequence[Trace]) -> list[Trace]:
    """Joins a file of training traces and a file of test traces."""
    for own, allowed, role in ((traces, (None, "train", "val"), "data.path"), (test, (None, "test"), "data.test_path")):
        for index, trace in enumerate(own):
            if trace.split not in allowed:
                raise InputError(f"{trace.name(index)} is marked {trace.split}, but is in {role}. Move it.")
    # Each file may number its traces from the same start.
    prefix = "test-" if {trace.id for trace in traces} & {trace.id for trace in test} else ""
    joined = [dataclasses.replace(trace, split=trace.split or "train") for trace in traces]
    for trace in test:
        original = trace.original and f"{prefix}{trace.original}"
        joined.append(dataclasses.replace(trace, split="test", id=f"{prefix}{trace.id}", original=original))
    return joined


def completed(traces: Sequence[Trace], seed: int) -> list[Trace]:
    """Each of test and val that is missing takes a fifth of the training groups."""
    missing = [split for split in ("test", "val") if all(trace.split != split for trace in traces)]
    train = [trace for trace in traces if trace.split in (None, "train")]
    folds = folds_of(train, FOLDS, seed)
    if len(np.unique(folds)) <= len(missing):
        raise InputError(
            f"{traces[0].name(0)} and on: {len(np.unique(folds))} groups for training are too few to make train, val "
            f"and test. {_WHAT_A_GROUP_IS}"
        )
    dealt = (missing[fold] if fold < len(missing) else "train" for fold in folds)
    return [dataclasses.replace(t, split=next(dealt)) if t.split in (None, "train") else t for t in traces]


def rotations(traces: Sequence[Trace], count: int, seed: int) -> list[tuple[np.ndarray, np.ndarray, np.ndarray]]:
    """For cross-fitting, masks of train, val and test traces. Each fold is test once, with the next one as val."""
    if traces[0].split is not None:
        raise InputError(f"{traces[0].name(0)} has a split, but data.folds is for one file without splits.")
    folds = folds_of(traces, count, seed)
    if len(np.unique(folds)) < count:
        raise InputError(
            f"{traces[0].name(0)} and on: {len(np.unique(folds))} groups can't fill {count} folds. {_WHAT_A_GROUP_IS}"
        )
    return [(ahead > 1, ahead == 1, ahead == 0) for ahead in ((folds - fold) % count for fold in range(count))]
