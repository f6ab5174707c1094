"""Builds the comparisons behind a fault profile. A contrast sets some right steps against some faulty ones."""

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
_LOCATION = "twins that go on after the faulty step, and twins of the same length that have a valid step in its place"


class Contrast(NamedTuple):
    """An item is one use of one step. Items are compared only within a stratum, such as a position and a renderer."""

    step: Indices
    is_right: Bool[np.ndarray, " items"]
    stratum: Indices
    edit: Indices  # in a pool of several faults, each counts by its number of items, whatever its strata
    paired: bool  # the first half of the items are then right steps, and the second half their faulty twins
    needs: str = "such twins among the test traces"  # what the data must have for the contrast to be measured

    def where(self, items: Bool[np.ndarray, " items"]) -> Self:
        return self._replace(**{name: getattr(self, name)[items] for name in ("step", "is_right", "stratum", "edit")})


Name = tuple[str, str]
"""A contrast's slice and role. The role is "" for the slice's main contrast, MIXED for the same items with positions
and renderers mixed, and BEFORE for the same items before a harmless edit."""


class _Pairs(NamedTuple):
    """Each pair is a right step of an original, and the faulty step that stands in its place in a twin."""

    right: Indices
    faulty: Indices
    edit: Indices
    place: Indices  # the position and the renderer

    def where(self, pairs: np.ndarray) -> "_Pairs":
        return _Pairs(*(column[pairs] for column in self))

    def contrast(self, mixed: bool = False) -> Contrast:
        stratum, count = self.edit if mixed else _joined(self.edit, self.place), len(self.right)
        steps, is_right = np.concatenate([self.right, self.faulty]), np.arange(2 * count) < count
        return Contrast(steps, is_right, np.tile(stratum, 2), np.tile(self.edit, 2), paired=True)


def contrasts_of(pool: Pool) -> dict[Name, Contrast]:
    """The contrasts span all splits, since controls are fitted on them. Real errors need no twins or flips."""
    place = _joined(pool.position, codes(pool.renderer.tolist())[pool.trace])
    is_first_error = pool.position == pool.first_error[pool.trace]
    names, pairs = _faults(pool, place, is_first_error)
    contrasts: dict[Name, Contrast] = {}
    if names:
        for code, name in enumerate(names):
            contrasts[slice_of(name), ""] = pairs.where(pairs.edit == code).contrast()
        contrasts[slice_of(edits.LOCATION), ""] = _location(pool, pairs, place)
        contrasts[ALL_FAULTS, ""], contrasts[ALL_FAULTS, MIXED] = pairs.contrast(), pairs.contrast(mixed=True)
        before, after = (pool.outcome[pool.trace[side]] for side in (pairs.right, pairs.faulty))
        same = pairs.where((before == after) & (after != UNKNOWN))
        alone = {f"{SAME_OUTCOME},{slice_of(names[c])}": same.where(same.edit == c) for c in np.unique(same.edit)}
        for part, kept in ({SAME_OUTCOME: same} | alone).items():
            contrasts[part, ""] = kept.contrast()._replace(needs="faults that leave a known outcome as it was")
        contrasts |= _harmless(pool, pairs)
    ordinary = ~pool.edited[pool.trace]
    real = ordinary & is_first_error
    real[pool.flips[:, 1]] = False
    if real[pool.is_test[pool.trace]].any():
        needs = "valid steps and first errors at one position"
        contrasts[REAL_ERRORS, ""] = _unpaired(pool, ordinary & (pool.label == 1), real, place, needs)
    return contrasts


def _faults(pool: Pool, place: Indices, is_first_error: np.ndarray) -> tuple[list[str], _Pairs]:
    """Names the test traces' faults, and pairs their steps. Without twins, flips at first errors are the one fault."""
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
    """Sets twins' faulty steps against twins' valid steps, only within traces of one length and one outcome.

    Twins end soon after their fault, so nearness to the end would otherwise find it, for a scorer that knows only
    that there is an error somewhere.
    """
    faulty = np.isin(np.arange(len(place)), pairs.faulty)
    valid = np.isin(pool.trace, pool.trace[pairs.faulty]) & (pool.label == 1)
    alike = _joined(np.diff(pool.offsets), pool.outcome - UNKNOWN)[pool.trace]
    return _unpaired(pool, valid, faulty, _joined(place, alike), _LOCATION)


def _harmless(pool: Pool, pairs: _Pairs) -> Iterator[tuple[Name, Contrast]]:
    """Yields two contrasts for each harmless edit and side: that side's steps with the edit, and the same without it.

    Both set those steps against the other side of all pairs, since their partners alone would leave few in a stratum.
    """
    strata = _joined(pairs.edit, pairs.place)
    twins, is_test = [twin for twin in pool.twins if twin.fault is None], pool.is_test
    for name in edits.in_order({twin.edit for twin in twins if is_test[twin.trace]}):
        copies: dict[int, list[int]] = {}
        for twin in twins:
            if twin.edit == name:
                copies.setdefault(twin.original, []).append(twin.trace)
        for side in SIDES:
            steps, matches = getattr(pairs, side), []
            for pair in np.flatnonzero(np.isin(pool.trace[steps], list(copies))).tolist():
                original, position = int(pool.trace[steps[pair]]), int(pool.position[steps[pair]])
                for copy in copies[original]:
                    at = counterpart(pool.traces[original], pool.traces[copy], position)
                    if at is not None and pool.label[pool.offsets[copy] + at] == pool.label[steps[pair]]:
                        matches.append((pair, pool.offsets[copy] + at))
            if matches:
                kept, edited = np.array(matches).T
                others = pairs.faulty if side == "right" else pairs.right
                both = np.concatenate([kept, np.arange(len(others))])
                is_right = (np.arange(len(both)) < len(kept)) == (side == "right")
                for role, items in (("", np.append(edited, others)), (BEFORE, np.append(steps[kept], others))):
                    contrast = Contrast(items, is_right, strata[both], pairs.edit[both], paired=False)
                    yield (slice_of(name, side), role), _comparable(pool, contrast)


def _unpaired(pool: Pool, right: np.ndarray, faulty: np.ndarray, stratum: Indices, needs: str) -> Contrast:
    steps = np.flatnonzero(right | faulty)
    return _comparable(pool, Contrast(steps, right[steps], stratum[steps], np.zeros(len(steps), int), False, needs))


def _comparable(pool: Pool, contrast: Contrast) -> Contrast:
    """Drops the items whose stratum lacks the other side. Test items and all others are looked at apart."""
    key = 2 * contrast.stratum + pool.is_test[pool.trace[contrast.step]]
    return contrast.where(np.isin(key, np.intersect1d(key[contrast.is_right], key[~contrast.is_right])))


def _joined(first: Indices, second: Indices) -> Indices:
    """Numbers the distinct pairs of values."""
    return np.unique(first.astype(np.int64) * (second.max(initial=0) + 1) + second, return_inverse=True)[1]
