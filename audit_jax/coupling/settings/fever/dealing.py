"""Deals FEVER's records into balanced splits, in which the evidence alone can't tell NOT ENOUGH INFO.

A split is first filled with SUPPORTS and REFUTES records only. A random third of them then *lend* their evidence: each
gives up its statement to a NOT ENOUGH INFO statement. The lot never looks at the evidence, so neither its words, its
length nor how often it recurs says which examples those are.
"""

import collections
import dataclasses
from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

import numpy as np

from audit_jax.coupling.setting import Example
from audit_jax.coupling.settings.fever.nearest import borrowers
from audit_jax.coupling.settings.fever.record import LABELS, NOT_ENOUGH_INFO, REFUTES, SUPPORTS, Record, connected
from audit_jax.errors import InputError


class _Place(NamedTuple):
    record: Record
    split: str
    group: int
    lends: bool


def deal(records: Sequence[Record], sizes: Mapping[str, int], seed: int) -> list[Example]:
    """`records` must have distinct statements."""
    rng = np.random.default_rng([seed, 0])
    verifiable = [record for record in records if record.label != NOT_ENOUGH_INFO]
    taken = {key for record in verifiable for key in record.keys}
    bare = [record for record in records if record.label == NOT_ENOUGH_INFO and record.key not in taken]
    places = list(_places(verifiable, sizes, rng))
    places = [places[index] for index in rng.permutation(len(places))]  # early lenders have more choice
    lenders = [place.record for place in places if place.lends]
    if len(places) < sum(sizes.values()) or len(bare) < len(lenders):
        counts = collections.Counter(record.label for record in (*verifiable, *bare))
        raise InputError(
            f"data.examples is {tuple(sizes.values())}, but there are too few short, distinct records: "
            f"{', '.join(f'{counts[label]:,} {label}' for label in LABELS)}. It takes about "
            f"{-(-sum(sizes.values()) // 2):,} of each of the first two and {sum(sizes.values()) // 3:,} of the last, "
            "and more where records share evidence. Lower data.examples, or add files."
        )
    chosen = borrowers(lenders, [bare[index] for index in rng.permutation(len(bare))])
    examples = []
    for record, split, group, lends in places:
        own = dataclasses.replace(next(chosen), sentences=record.sentences) if lends else record
        examples.append(own.example(split, f"fever {group}"))
    return sorted(examples, key=lambda example: list(sizes).index(str(example.split)))


def _places(records: Sequence[Record], sizes: Mapping[str, int], rng: np.random.Generator) -> Iterator[_Place]:
    """A group serves one split, and what that split does not need of it goes unused."""
    members = collections.defaultdict(list)
    groups = connected([record.keys for record in records])
    for index in rng.permutation(len(records)):
        members[groups[index]].append(records[index])
    free = rng.permutation(sorted(members)).tolist()
    for split, size in list(sizes.items())[::-1]:  # test first, since the last gets what the others passed over
        lots, passed = _lots(size, rng), []
        for group in free:
            if not (wanted := [record for record in members[group] if lots[record.label]]):
                passed.append(group)
            yield from (_Place(own, split, group, lots[own.label].pop()) for own in wanted if lots[own.label])
        free = passed


def _lots(size: int, rng: np.random.Generator) -> dict[str, list[bool]]:
    """For each record of either label that a split needs, whether it lends."""
    supports, refutes, lent = (size + 2) // 3, (size + 1) // 3, size // 3
    counts = {SUPPORTS: (supports, lent // 2), REFUTES: (refutes, lent - lent // 2)}
    return {label: rng.permutation(np.repeat([False, True], own)).tolist() for label, own in counts.items()}
