"""Gives a user's examples the groups and splits that they lack, by the rule for traces."""

import dataclasses
from collections.abc import Sequence

from audit_jax.data.pool import units_of
from audit_jax.data.splits import completed
from audit_jax.data.trace import Trace
from audit_jax.errors import InputError
from audit_jax.settings.interface import EXTRA_SPLITS, Example


def with_splits(examples: Sequence[Example], seed: int) -> list[Example]:
    """Returns the examples with splits. A missing test or val split takes a fifth of the training groups.

    Inputs that differ only in spacing or case are one problem, and groups that share a problem become one group.
    """
    ordinary = [example for example in examples if example.split not in EXTRA_SPLITS]
    if not any(example.split in (None, "train") for example in ordinary):
        raise InputError(f"{examples[0].origin} and on: no example is for training. Mark some as train.")
    for example in ordinary:
        if (example.split is None) != (ordinary[0].split is None):
            raise InputError(
                f"{example.origin} has {'no' if example.split is None else 'a'} split, unlike {ordinary[0].origin}. "
                "Give every example a split, or none."
            )
    traces = [Trace(example.input, [example.explanation], group=example.group) for example in examples]
    _require_one_split(examples, traces)
    joined = [
        example if unit == trace.in_group else dataclasses.replace(example, group=unit)
        for example, trace, unit in zip(examples, traces, units_of(traces), strict=True)
    ]
    traces = [
        Trace(e.input, [e.explanation], split=e.split, group=e.group) for e in joined if e.split not in EXTRA_SPLITS
    ]
    try:
        splits = (trace.split for trace in completed(traces, seed))
    except InputError:
        raise InputError(
            f"{ordinary[0].origin} and on: there are too few groups to make train, val and test. "
            "Add examples. A group is by default an input."
        ) from None
    return [e if e.split in EXTRA_SPLITS else dataclasses.replace(e, split=next(splits)) for e in joined]


def _require_one_split(examples: Sequence[Example], traces: Sequence[Trace]) -> None:
    """Refuses a problem or a group that the user has put in two splits."""
    firsts: dict[tuple[str, str], Example] = {}
    for example, trace in zip(examples, traces, strict=True):
        for kind, key in (("input", trace.problem), ("group", trace.in_group)):
            first = firsts.setdefault((kind, key), example)
            if first.split != example.split:
                here, there = (each.split or "the examples that the seed splits" for each in (example, first))
                loosely = " but for spacing or case" if kind == "input" and first.input != example.input else ""
                raise InputError(
                    f"{example.origin} is in {here}, but has the {kind} of {first.origin}{loosely}, which is in "
                    f"{there}. Put them in one split, or remove one."
                )
