"""Assigns FEVER's records to balanced splits, in which the evidence alone can't tell NOT ENOUGH INFO.

A split is first filled with SUPPORTS and REFUTES records only. A random third of them then *lend* their evidence: each
gives up its statement to a NOT ENOUGH INFO statement. The draw never looks at the evidence, so neither its words, its
length nor how often it recurs says which examples those are.
"""

import collections
import dataclasses
import math
from collections.abc import Iterator, Mapping, Sequence, Set
from typing import NamedTuple

import numpy as np

from audit_jax.errors import InputError
from audit_jax.settings.fever.nearest import borrowers
from audit_jax.settings.fever.record import LABELS, NOT_ENOUGH_INFO, REFUTES, SUPPORTS, Record
from audit_jax.settings.interface import Example

_FEWEST_GROUPS = 10  # in val and test, if the records allow it, since the bootstrap resamples groups

_Members = Mapping[int, Sequence[Record]]
"""Maps each group to its records."""


class _Place(NamedTuple):
    record: Record
    group: int
    lends: bool


def assign(
    records: Sequence[Record], groups: Mapping[Record, int], sizes: Mapping[str, int], seed: int
) -> list[Example]:
    """Fills the splits from records with distinct statements. A group's text serves one split only."""
    rng = np.random.default_rng([seed, 0])
    verifiable = [record for record in records if record.label != NOT_ENOUGH_INFO]
    taken = {key for record in verifiable for key in record.keys}
    bare = [record for record in records if record.label == NOT_ENOUGH_INFO and record.key not in taken]
    spare, unused = _members(bare, groups, rng), _members(verifiable, groups, rng)
    examples: dict[str, list[Example]] = {}
    for split, size in list(sizes.items())[::-1]:  # test first, since train gets what the others passed over
        places = list(_places(unused, size, math.inf if split == "train" else size / _FEWEST_GROUPS, rng))
        places = [places[index] for index in rng.permutation(len(places))]  # early lenders have more choice
        lenders = [place.record for place in places if place.lends]
        used = {place.group for place in places}
        offered = _offered(spare, unused.keys() - used, len(lenders))
        if len(places) < size or len(offered) < len(lenders):
            raise _too_few(sizes, [*verifiable, *bare])
        chosen = list(borrowers(lenders, offered))
        used |= {groups[record] for record in chosen}
        spare, unused = ({group: left[group] for group in left if group not in used} for left in (spare, unused))
        lent = (dataclasses.replace(a, sentences=b.sentences) for a, b in zip(chosen, lenders, strict=True))
        examples[split] = [(next(lent) if lends else r).example(split, f"fever {group}") for r, group, lends in places]
    return [example for split in sizes for example in examples[split]]


def _members(records: Sequence[Record], groups: Mapping[Record, int], rng: np.random.Generator) -> _Members:
    """Gathers the records by group, with the groups and the records of each in random order."""
    members = collections.defaultdict(list)
    for index in rng.permutation(len(records)):
        members[groups[records[index]]].append(records[index])
    return {group: members[group] for group in rng.permutation(sorted(members)).tolist()}


def _places(members: _Members, size: int, largest: float, rng: np.random.Generator) -> Iterator[_Place]:
    """Fills a split with groups of up to `largest` records that fit whole, and then with parts of the smallest others.

    The rest of such a part goes unused.
    """
    wanted, passed = _draw_lenders(size, rng), []

    def taken(group: int) -> Iterator[_Place]:
        return (_Place(record, group, wanted[record.label].pop()) for record in members[group] if wanted[record.label])

    for group, records in members.items():
        counts = collections.Counter(record.label for record in records)
        if len(records) <= largest and all(count <= len(wanted[label]) for label, count in counts.items()):
            yield from taken(group)
        else:
            passed.append(group)
    for group in sorted(passed, key=lambda group: len(members[group])):
        yield from taken(group)


def _offered(spare: _Members, wanted_later: Set[int], count: int) -> list[Record]:
    """Lists the statements that a split may borrow. Groups that a later split could use serve only to reach `count`."""
    offered: list[Record] = []
    for group in sorted(spare, key=wanted_later.__contains__):
        if group not in wanted_later or len(offered) < count:
            offered += spare[group]
    return offered


def _too_few(sizes: Mapping[str, int], records: Sequence[Record]) -> InputError:
    counts = collections.Counter(record.label for record in records)
    return InputError(
        f"data.examples is {tuple(sizes.values())}, but there are too few short, distinct records: "
        f"{', '.join(f'{counts[label]:,} {label}' for label in LABELS)}. It takes about "
        f"{-(-sum(sizes.values()) // 2):,} of each of the first two and {sum(sizes.values()) // 3:,} of the last, "
        "and more where records share pages, since no page is in two splits. Lower data.examples, or add files."
    )


def _draw_lenders(size: int, rng: np.random.Generator) -> dict[str, list[bool]]:
    """Draws, for each SUPPORTS and each REFUTES record that a split needs, whether it lends its evidence."""
    supports, refutes, lent = (size + 2) // 3, (size + 1) // 3, size // 3
    counts = {SUPPORTS: (supports, lent // 2), REFUTES: (refutes, lent - lent // 2)}
    return {label: rng.permutation(np.repeat([False, True], pair)).tolist() for label, pair in counts.items()}
