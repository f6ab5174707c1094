"""The Lean setting: small theorems with right and wrong proofs, which Lean labels."""

import collections
import itertools
import random
from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

from audit_jax.config.coupling_fields import LeanConfig, LeanData
from audit_jax.errors import InputError
from audit_jax.settings.interface import Example, Setting, checked
from audit_jax.settings.lean import checker, theorems
from audit_jax.settings.lean.families import FAMILIES
from audit_jax.settings.lean.faults import PROVED
from audit_jax.settings.lean.prose import BOOK
from audit_jax.settings.sizes import split_sizes

MAX_EXAMPLES = 10_000
TEST_FAMILIES, VAL_FAMILIES = 10, 7
_ROUNDS = 8
_DRAWS = 1_000


class Slot(NamedTuple):
    """The place of one example, to be filled by a theorem to which Lean gives this verdict."""

    split: str
    family: str
    proved: bool


Stock = dict[Slot, list[tuple[str, str]]]
"""Maps each kind of slot to the theorems that could fill it, each with its fault."""


def make(data: LeanData, seed: int, lean: LeanConfig) -> Setting:
    """Has Lean label drawn theorems until each family's share of each split is filled, half with proved ones."""
    sizes = split_sizes(data.examples, MAX_EXAMPLES)
    sizes["familiar"] = (sizes["test"] + 1) // 2
    rng, version = random.Random(f"lean {seed}"), checker.version(lean)
    order, apart = rng.sample(list(FAMILIES), len(FAMILIES)), TEST_FAMILIES + VAL_FAMILIES
    families = {"train": order[apart:], "val": order[TEST_FAMILIES:apart], "test": order[:TEST_FAMILIES]}
    families["train"] = families["familiar"] = families["train"][: sizes["train"]]
    slots = [slot for split, size in sizes.items() for slot in _slots(split, families[split], size, rng)]
    stock, asked, unlabelled = _stock(collections.Counter(slots), lean, rng)
    used = {split: sorted({slot.family for slot in slots if slot.split == split}) for split in sizes}
    notes = {"lean": version, "families": used, "checked": asked, "unlabelled": unlabelled}
    return checked(Setting(BOOK.claims, list(_fill(slots, stock, rng)), BOOK.read, notes))


def _slots(split: str, families: Sequence[str], size: int, rng: random.Random) -> list[Slot]:
    """Plans one split. The families get equal shares, and so do the two verdicts in each, give or take one example."""
    turns = (divmod(index, len(families)) for index in range(size))
    return rng.sample([Slot(split, families[turn], (cycle + turn) % 2 == 0) for cycle, turn in turns], size)


def _stock(wanted: Mapping[Slot, int], lean: LeanConfig, rng: random.Random) -> tuple[Stock, int, int]:
    """Returns enough labelled theorems for the slots, how many Lean was asked about, and how many got no label."""
    stock: Stock = collections.defaultdict(list)
    seen, homes, unlabelled = set(), {}, 0
    for attempt in itertools.count(1):
        lacking: dict[tuple[str, str], int] = {}
        for slot, count in wanted.items():
            if (missing := count - len(stock[slot])) > 0:
                lacking[slot[:2]] = max(missing, lacking.get(slot[:2], 0))
        if not lacking:
            break
        if attempt > _ROUNDS:
            raise InputError(
                f"Lean did not both accept and reject enough theorems of the family {next(iter(lacking))[1]!r}. "
                "Check lean.program, or lower data.examples."
            )
        # Starting Lean costs as much as hundreds of theorems, so later rounds draw many spares.
        drawn = {
            _fresh(split, family, seen, homes, rng): (split, family)
            for (split, family), missing in lacking.items()
            for _ in range(2 * missing + 4 if attempt == 1 else 4 * missing + 12)
        }
        faults = checker.label_cached(list(drawn), lean)
        for (theorem, place), fault in zip(drawn.items(), faults, strict=True):
            if fault and fault in BOOK.statements["fault"]:
                stock[Slot(*place, fault == PROVED)].append((theorem, fault))
            else:
                unlabelled += 1
        if unlabelled > 2 + len(seen) / 10:
            raise InputError(
                f"Lean's answers gave no label to {unlabelled:,} of {len(seen):,} theorems. "
                "Its messages may differ from those of Lean 4.33, which `make verifiers` installs."
            )
    return stock, len(seen), unlabelled


def _fresh(split: str, family: str, seen: set[str], homes: dict[str, str], rng: random.Random) -> str:
    """Draws a theorem that was not drawn before, and whose statement no other split has."""
    for _ in range(_DRAWS):
        theorem = theorems.draw(family, rng)
        if theorem not in seen and homes.setdefault(theorems.statement(theorem), split) == split:
            seen.add(theorem)
            return theorem
    raise InputError(f"The family {family!r} has run out of distinct theorems. Lower data.examples.")


def _fill(slots: Sequence[Slot], stock: Stock, rng: random.Random) -> Iterator[Example]:
    """Puts a theorem in each slot. Training takes faults that it lacks first, so that even a small set shows each."""
    met = set()
    for index, slot in enumerate(slots):
        unmet = (place for place, (_, fault) in enumerate(stock[slot]) if slot.split == "train" and fault not in met)
        theorem, fault = stock[slot].pop(next(unmet, 0))
        met.add(fault)
        claims = {"proved": fault == PROVED, "fault": fault}
        group = theorems.statement(theorem) if slot.split == "familiar" else slot.family
        yield Example(theorem, BOOK.write(claims, rng), claims, slot.split, group, f"Example {index} ({slot.family})")
