"""Cross-fitting: each round fits scorers on some traces and scores others. Traces with splits have just one round."""

from collections.abc import Callable, Mapping, Sequence

import numpy as np
from jaxtyping import Float

from audit_jax.data.pool import Pool
from audit_jax.data.splits import Round, TraceMask
from audit_jax.scorers.design import States
from audit_jax.scorers.scorer import Scorer, probabilities

Scorers = Mapping[str, Scorer]
Scores = dict[str, Float[np.ndarray, " steps"]]
Parts = Sequence[tuple[TraceMask, States]]
"""A pool's states in one or more arrays, each after the traces that its rows belong to. A trace may be in none."""


def cross_fit(
    pool: Pool, parts: Parts, rounds: Sequence[Round], fit: Callable[[int], Scorers]
) -> tuple[list[Scorers], Scores]:
    """Calls `fit` with the index of each round. Returns those scorers, and each step's scores from its own round."""
    fitted = [fit(index) for index in range(len(rounds))]
    return fitted, scores_of(pool, parts, [(round.scored, fitted[index]) for index, round in enumerate(rounds)])


def scores_of(pool: Pool, parts: Parts, assigned: Sequence[tuple[TraceMask, Scorers]]) -> Scores:
    """Scores each set of traces with the scorers that are assigned to it. All other steps get 0."""
    methods = list(assigned[0][1])
    scores = np.zeros((len(methods), len(pool.trace)))
    for traces, scorers in assigned:
        for part, states in parts:
            wanted = traces[pool.trace][part[pool.trace]]
            scores[:, (traces & part)[pool.trace]] = probabilities(list(scorers.values()), states, wanted)
    return dict(zip(methods, scores, strict=True))


def token_probabilities(pool: Pool, parts: Parts) -> Float[np.ndarray, " steps"]:
    """Returns the scores of the control log_prob, given parts whose one column is a step's mean log-probability."""
    scores = np.zeros(len(pool.trace))
    for part, logs in parts:
        scores[part[pool.trace]] = np.exp(logs[:][:, 0].astype(np.float64))
    return scores
