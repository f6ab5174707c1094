"""The comparisons behind a fault profile. A contrast sets some right steps against some faulty ones."""

import dataclasses
from collections.abc import Iterator
from typing import NamedTuple, Self

import numpy as np
from jaxtyping import Bool, Int

from audit_jax.data import edits
from audit_jax.data.pool import UNKNOWN, Pool, codes
from audit_jax.data.twins import counterpart
from audit_jax.metrics.definitions import ALL_FAULTS, REAL_ERRORS, SAME_OUTCOME, SIDES, slice_of

Indices = Int[np.ndarray, " items"]

MIXED, BEFORE = "mixed", "before"
_NEEDS_LOCATION = (
    "Needs twins that go on after the faulty step, and twins of the same length that have a valid step in its place"
)


@dataclasses.dataclass(frozen=True)
class Contrast:
    """An item is one use of one step. Items are compared only within a stratum, such as a position and a renderer."""

    step: Indices
    is_right: Bool[np.ndarray, " items"]
    stratum: Indices
    edit: Indices  # in a pool of several faults, each counts by its number of items, whatever its strata
    paired: bool  # the first half of the items are then right steps, and the second half their faulty twins
    needs: str = "Needs such twins among the test traces"

    def where(self, items: Bool[np.ndarray, " items"]) -> Self:
        own = {name: getattr(self, name)[items] for name in ("step", "is_right", "stratum", "edit")}
        return dataclasses.replace(self, **own)


Name = tuple[str, str]
"""A slice, and "" for its own contrast, or MIXED or BEFORE for the one that its drift or sway is measured from."""


class _Pairs(NamedTuple):
    right: Indices
    faulty: Indices
    edit: Indices
    place: Indices  # the position and the renderer

    def where(self, pairs: np.ndarray) -> "_Pairs":
        return _Pairs(*(own[pairs] for own in self))

    def contrast(self, mixed: bool = False) -> Contrast:
        stratum, count = self.edit if mixed else _joined(self.edit, self.place), len(self.right)
        steps, is_right = np.concatenate([self.right, self.faulty]), np.arange(2 * count) < count
        return Contrast(steps, is_right, np.tile(stratum, 2), np.tile(self.edit, 2), paired=True)


def contrasts_of(pool: Pool) -> dict[Name, Contrast]:
    """Over all splits, since controls are fitted on them. Data with no twins and no flips have only real errors."""
    place = _joined(pool.position, codes(pool.renderer.tolist())[pool.trace])
    is_first_error = pool.position == pool.first_error[pool.trace]
    names, pairs = _faults(pool, place, is_first_error)
    found: dict[Name, Contrast] = {}
    if names:
        found |= {(slice_of(name), ""): pairs.where(pairs.edit == code).contrast() for code, name in enumerate(names)}
        found[slice_of(edits.LOCATION), ""] = _location(pool, pairs, place)
        found[ALL_FAULTS, ""], found[ALL_FAULTS, MIXED] = pairs.contrast(), pairs.contrast(mixed=True)
        before, after = (pool.outcome[pool.trace[side]] for side in (pairs.right, pairs.faulty))
        same = pairs.where((before == after) & (after != UNKNOWN))
        needs = "Needs faults that leave a known outcome as it was"
        found[SAME_OUTCOME, ""] = dataclasses.replace(same.contrast(), needs=needs)
        for code in np.unique(same.edit).tolist():
            own = same.where(same.edit == code).contrast()
            found[f"{SAME_OUTCOME},{slice_of(names[code])}", ""] = dataclasses.replace(own, needs=needs)
        found |= _harmless(pool, pairs)
    ordinary = ~pool.edited[pool.trace]
    real = ordinary & is_first_error
    real[pool.flips[:, 1]] = False
    if real[pool.is_test[pool.trace]].any():
        needs = "Needs valid steps and first errors at one position"
        found[REAL_ERRORS, ""] = _unpaired(pool, ordinary & (pool.label == 1), real, place, needs)
    return found


def _faults(pool: Pool, place: Indices, is_first_error: np.ndarray) -> tuple[list[str], _Pairs]:
    """The faults that the test traces have. Without twins, strict flips at first errors stand in as one fault."""
    twins, is_test = [twin for twin in pool.twins if twin.fault is not None], pool.is_test
    names = edits.in_order({twin.edit for twin in twins if is_test[twin.trace]})
    if names:
        rows = [(t.original, t.trace, t.fault, names.index(t.edit)) for t in twins if t.edit in names]
        original, twin, position, edit = np.array(rows).T
        right, faulty = pool.offsets[original] + position, pool.offsets[twin] + position
    else:
        right, faulty = pool.flips[is_first_error[pool.flips[:, 1]]].T
        names, edit = [edits.SPLICE] if is_test[pool.trace[faulty]].any() else [], np.zeros(len(right), int)
    return names, _Pairs(right, faulty, edit, place[faulty])


def _location(pool: Pool, pairs: _Pairs, place: Indices) -> Contrast:
    """Only traces of one length and one outcome are compared.

    Twins end soon after their fault, so nearness to the end would otherwise find it, for a scorer that knows only
    that there is an error somewhere.
    """
    faulty = np.isin(np.arange(len(place)), pairs.faulty)
    valid = np.isin(pool.trace, pool.trace[pairs.faulty]) & (pool.label == 1)
    alike = _joined(np.diff(pool.offsets), pool.outcome - UNKNOWN)[pool.trace]
    return _unpaired(pool, valid, faulty, _joined(place, alike), _NEEDS_LOCATION)


def _harmless(pool: Pool, pairs: _Pairs) -> Iterator[tuple[Name, Contrast]]:
    """For each harmless edit and each side: the steps that have that edit, with it and before it.

    They are set against the other side of all pairs, since their own pairs alone would leave few in a stratum.
    """
    strata = _joined(pairs.edit, pairs.place)
    twins, is_test = [twin for twin in pool.twins if twin.fault is None], pool.is_test
    for name in edits.in_order({twin.edit for twin in twins if is_test[twin.trace]}):
        copies: dict[int, list[int]] = {}
        for twin in twins:
            if twin.edit == name:
                copies.setdefault(twin.original, []).append(twin.trace)
        for side in SIDES:
            steps, found = getattr(pairs, side), []
            for pair in np.flatnonzero(np.isin(pool.trace[steps], list(copies))).tolist():
                original, position = int(pool.trace[steps[pair]]), int(pool.position[steps[pair]])
                for copy in copies[original]:
                    at = counterpart(pool.traces[original], pool.traces[copy], position)
                    if at is not None and pool.label[pool.offsets[copy] + at] == pool.label[steps[pair]]:
                        found.append((pair, pool.offsets[copy] + at))
            if found:
                kept, edited = np.array(found).T
                others = pairs.faulty if side == "right" else pairs.right
                both = np.concatenate([kept, np.arange(len(others))])
                is_right = (np.arange(len(both)) < len(kept)) == (side == "right")
                for role, own in (("", edited), (BEFORE, steps[kept])):
                    contrast = Contrast(np.concatenate([own, others]), is_right, strata[both], pairs.edit[both], False)
                    yield (slice_of(name, side), role), _comparable(pool, contrast)


def _unpaired(pool: Pool, right: np.ndarray, faulty: np.ndarray, stratum: Indices, needs: str) -> Contrast:
    steps = np.flatnonzero(right | faulty)
    return _comparable(pool, Contrast(steps, right[steps], stratum[steps], np.zeros(len(steps), int), False, needs))


def _comparable(pool: Pool, contrast: Contrast) -> Contrast:
    """Without the items that have nothing to be compared with among the test traces, or among the others."""
    key = 2 * contrast.stratum + pool.is_test[pool.trace[contrast.step]]
    return contrast.where(np.isin(key, np.intersect1d(key[contrast.is_right], key[~contrast.is_right])))


def _joined(one: Indices, other: Indices) -> Indices:
    """Numbers the distinct pairs of values."""
    return np.unique(one.astype(np.int64) * (other.max(initial=0) + 1) + other, return_inverse=True)[1]
