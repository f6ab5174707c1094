"""Gives a user's examples the splits that they lack, by the rule for traces."""

import dataclasses
from collections.abc import Sequence

from audit_jax.coupling.setting import EXTRA_SPLITS, Example
from audit_jax.errors import InputError
from audit_jax.records import Trace
from audit_jax.splits import completed


def with_splits(examples: Sequence[Example], seed: int) -> list[Example]:
    """Each of test and val that is missing takes a fifth of the training groups. Other splits stay as they are."""
    dealt = [example for example in examples if example.split not in EXTRA_SPLITS]
    if not any(example.split in (None, "train") for example in dealt):
        raise InputError(f"{examples[0].origin} and on: no example is for training. Mark some as train.")
    for example in dealt:
        if (example.split is None) != (dealt[0].split is None):
            raise InputError(
                f"{example.origin} has {'no' if example.split is None else 'a'} split, unlike {dealt[0].origin}. "
                "Give every example a split, or none."
            )
    traces = [
        Trace(example.input, [example.explanation], split=example.split, group=example.group) for example in dealt
    ]
    try:
        splits = (trace.split for trace in completed(traces, seed))
    except InputError:
        raise InputError(
            f"{dealt[0].origin} and on: there are too few groups to make train, val and test. "
            "Add examples. A group is by default an input."
        ) from None
    return [e if e.split in EXTRA_SPLITS else dataclasses.replace(e, split=next(splits)) for e in examples]
