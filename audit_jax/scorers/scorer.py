"""A fitted probe, which turns the states of steps into scores."""

import dataclasses
import os
from collections.abc import Sequence, Set
from pathlib import Path
from typing import Any

import numpy as np
from jaxtyping import Bool, Float
from scipy.special import expit

from audit_jax.data.known import Source, known, source_of
from audit_jax.errors import InputError
from audit_jax.scorers import kinds, saving
from audit_jax.scorers.arrays import Features, as_states, require_same_features
from audit_jax.scorers.design import States, slices
from audit_jax.scorers.seen import SeenRows
from audit_jax.storage import checkpoints, files

_SURE = 20.0


@dataclasses.dataclass(frozen=True, eq=False)
class Scorer:
    """A probe that `fit` has fitted. Call it on states to get their scores.

    Attributes:
        kind: the kind of probe.
        params: the arrays that it has learnt.
        l2: the L2 strength that it was fitted with.
        width: the number of columns of its states.
        features: the model, text layout, layers and pooling that made those states, if they are known.
        fitted_on: keys of the problems that it was fitted or tuned on.
        seen: if it was fitted without splits, the rows that it was fitted on, with their held-out scores.
    """

    kind: kinds.Kind
    params: kinds.Params
    l2: float
    width: int
    features: Features = None
    fitted_on: Set[str] = frozenset()
    seen: SeenRows | None = None

    @property
    def method(self) -> str:
        return self.kind.name

    @property
    def weights(self) -> Float[np.ndarray, " width"]:
        """A linear scorer's logits are `states @ weights + bias`."""
        return self.params["weights"]

    @property
    def bias(self) -> float:
        return float(self.params["bias"])

    def __call__(self, states: Any) -> Float[np.ndarray, " steps"]:
        """Scores steps.

        Args:
            states: a [steps, width] array or tensor, or a list with one for each trace.

        Returns:
            Each step's probability of being valid or, from an outcome scorer, of its trace ending well.
        """
        source = source_of(states := as_states(states))
        require_same_features(self.features, source.features, "The scorer was fitted on states", "these")
        scores, is_held_out = probabilities([self], states, np.ones(states.shape[0], bool))[0], None
        if self.seen:
            is_held_out, held_out = self.seen.find(states)
            scores[is_held_out] = held_out
        return known(scores, Source(source.traces, fitted_on=self.fitted_on, held_out=is_held_out))

    def save(self, path: str | os.PathLike[str]) -> None:
        """Saves the scorer for `load_scorer`, with its features and with what it was fitted on.

        Args:
            path: a folder, on disk or in a bucket. It must be new or empty, or hold a scorer, which is replaced.
        """
        if files.under(folder := files.path_of(path)) and not _holds_scorer(folder):
            raise InputError(f"{folder} is taken by something other than a saved scorer. Choose a new folder.")
        about, seen = {"features": self.features, "problems": sorted(self.fitted_on)}, {}
        if self.seen and self.seen.held_out is not None:
            seen = {"fingerprints": self.seen.fingerprints, "held_out": self.seen.held_out}
        saving.save(folder, [self], about, seen)

    def __repr__(self) -> str:
        return (
            f"Scorer({self.method!r}, l2={self.l2:g}, width={self.width}, fitted on {len(self.fitted_on):,} problems)"
        )


def load_scorer(path: str | os.PathLike[str]) -> Scorer:
    """Opens a scorer that `Scorer.save` wrote. A kind of probe that you added must be registered first.

    Args:
        path: the folder that was given to `save`.

    Returns:
        A scorer that gives the same scores as the saved one, and refuses the same states.

    Example:
        >>> from audit_jax import fit, read_traces
        >>> traces = read_traces(samples / "traces.jsonl")
        >>> states = np.random.default_rng(0).normal(size=(120, 8))
        >>> fit(traces, states, l2=0.1).save("probe")
        >>> load_scorer("probe")
        Scorer('local_validity', l2=0.1, width=8, fitted on 40 problems)
    """
    if not _holds_scorer(folder := files.path_of(path)):
        raise InputError(f"{folder} holds no scorer that `save` wrote. For a run's, use load_verifier(RUN).scorer.")
    scorers, about, rows = saving.load(folder)
    [(method, parts)] = scorers.items()
    seen = SeenRows(rows["fingerprints"], lambda: rows["held_out"]) if rows else None
    return Scorer(kinds.named(method), *parts, about["features"], frozenset(about["problems"]), seen)


def _holds_scorer(folder: Path) -> bool:
    return checkpoints.exists(folder) and "features" in checkpoints.about(folder).get("fitted", {})


def logits(
    scorers: Sequence[Scorer], states: States, wanted: Bool[np.ndarray, " steps"]
) -> Float[np.ndarray, "scorers wanted"]:
    """Applies scorers to the wanted rows, in one pass over the states."""
    if scorers[0].width != states.shape[1]:
        raise InputError(f"The states are {states.shape[1]} wide, but the scorer was fitted on {scorers[0].width}.")
    result, start = np.empty((len(scorers), wanted.sum())), 0
    for rows in (rows.astype(np.float64) for rows in slices(states, wanted)):
        for scorer, place in zip(scorers, result[:, start : (start := start + len(rows))], strict=True):
            values = np.asarray(scorer.kind.logits(scorer.params, rows))
            if values.shape != place.shape or not np.isfinite(values).all():
                raise InputError(f"{scorer.method}: `logits` must return one finite number for each row of states.")
            place[:] = values
    return result


def probabilities(
    scorers: Sequence[Scorer], states: States, wanted: Bool[np.ndarray, " steps"]
) -> Float[np.ndarray, "scorers wanted"]:
    """Returns the sigmoid of `logits`, kept short of 0 and 1 so that confident scores stay in order."""
    # Past a logit of 37 even float64 rounds to 1. Slowing the logits past 20 moves no probability by as much as 3e-9.
    excess = np.maximum(np.abs(values := logits(scorers, states, wanted)) - _SURE, 0)
    return expit(values + np.sign(values) * (np.log1p(excess) - excess))
