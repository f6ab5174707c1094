"""Gives users' traces the splits that they lack. A group always stays whole."""

import dataclasses
from collections.abc import Sequence

import numpy as np

from audit_jax.errors import InputError
from audit_jax.pool import folds_of, require_consistent
from audit_jax.records import Trace

FOLDS = 5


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
    require_consistent(joined)
    return joined


def completed(traces: Sequence[Trace], seed: int) -> list[Trace]:
    """Each of test and val that is missing takes a fifth of the training groups."""
    missing = [split for split in ("test", "val") if all(trace.split != split for trace in traces)]
    train = [trace for trace in traces if trace.split in (None, "train")]
    folds = folds_of(train, FOLDS, seed)
    if len(np.unique(folds)) <= len(missing):
        raise InputError(
            f"{traces[0].name(0)} and on: {len(np.unique(folds))} groups for training are too few to make train, val "
            "and test. A group is by default a prompt."
        )
    dealt = (missing[fold] if fold < len(missing) else "train" for fold in folds)
    return [dataclasses.replace(t, split=next(dealt)) if t.split in (None, "train") else t for t in traces]


def rotations(traces: Sequence[Trace], count: int, seed: int) -> list[tuple[np.ndarray, np.ndarray, np.ndarray]]:
    """For cross-fitting, masks of train, val and test traces. Each fold is test once, with the next one as val."""
    if traces[0].split is not None:
        raise InputError(f"{traces[0].name(0)} has a split, but data.folds is for one file without splits.")
    folds = folds_of(traces, count, seed)
    if len(np.unique(folds)) < count:
        raise InputError(f"{traces[0].name(0)} and on: {len(np.unique(folds))} groups can't fill {count} folds.")
    return [(ahead > 1, ahead == 1, ahead == 0) for ahead in ((folds - fold) % count for fold in range(count))]
