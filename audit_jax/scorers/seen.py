"""Recognises the rows that a scorer was fitted on, so that it can answer for them with held-out scores."""

import functools
from collections.abc import Callable

import numpy as np
from jaxtyping import Bool, Float, UInt64

from audit_jax.scorers.design import States, slices

Scores = Float[np.ndarray, " steps"]
Fingerprints = UInt64[np.ndarray, " steps"]


def fingerprints_of(states: States) -> Fingerprints:
    """Hashes the bits of each row. Whole numbers add up alike on every machine, so the hashes can be stored."""
    factors = np.random.PCG64(0).random_raw(states.shape[1]) | np.uint64(1)
    blocks = slices(states, np.ones(states.shape[0], bool))
    return np.concatenate([np.einsum("rw,w->r", rows.view(np.uint32), factors) for rows in blocks])


class SeenRows:
    """The rows that a scorer without splits was fitted on. Their held-out scores are made when first needed."""

    def __init__(self, fingerprints: Fingerprints, cross_fit: Callable[[], Scores | None]) -> None:
        self.fingerprints, self._cross_fit = fingerprints, cross_fit
        self._order = np.argsort(fingerprints, kind="stable")

    @functools.cached_property
    def held_out(self) -> Scores | None:
        """Each row's score from a scorer that never saw its problem. If it is None, an audit refuses these rows."""
        scores = self._cross_fit()
        del self._cross_fit  # it holds the states
        return scores

    def find(self, states: States) -> tuple[Bool[np.ndarray, " steps"], Float[np.ndarray, " seen"]]:
        """Returns which rows of `states` have a held-out score, and those scores."""
        given = fingerprints_of(states)
        if np.array_equal(given, self.fingerprints):  # rows with equal states may be in different folds
            rows = np.arange(len(given))
        else:
            rows = self._order[np.searchsorted(self.fingerprints[self._order], given).clip(max=len(self._order) - 1)]
        is_seen = self.fingerprints[rows] == given
        if not is_seen.any() or self.held_out is None:
            return np.zeros_like(is_seen), np.empty(0)
        return is_seen, self.held_out[rows[is_seen]]
