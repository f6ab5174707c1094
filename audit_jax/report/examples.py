"""A few flips and traces for the page. They are drawn at random, and the scores play no part in the draw."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from jaxtyping import Float, Int

from audit_jax.data.pool import UNKNOWN, Pool
from audit_jax.report.table import clipped

COUNT, MAX_WORDINGS = 3, 32
MAX_PROMPT, MAX_STEP, MAX_STEPS = 2000, 500, 20


def choose(pool: Pool, scores: Mapping[str, Float[np.ndarray, " steps"]]) -> dict[str, Any]:
    """From the test traces, or from all if there are no splits. The result is small, and JSON can hold it."""
    test = pool.is_test & ~pool.edited if (pool.is_test & ~pool.edited).any() else pool.is_test
    ordered = {method: np.sort(values[test[pool.trace]]) for method, values in scores.items()}
    first_error = pool.first_error

    def step(index: int) -> dict[str, Any]:
        position, label = int(pool.position[index]), int(pool.label[index])
        return {
            "number": position + 1,
            "text": clipped(pool.traces[pool.trace[index]].steps[position], MAX_STEP),
            "label": None if label == UNKNOWN else label,
            "scores": [float(values[index]) for values in scores.values()],
            "shades": [_shade(values[index], ordered[method]) for method, values in scores.items()],
        }

    def trace(index: int, steps: range) -> dict[str, Any]:
        own = pool.traces[index]
        facts = {"id": own.id and clipped(own.id, MAX_STEP), "outcome": own.outcome, "length": len(own.steps)}
        return facts | {"prompt": clipped(own.prompt, MAX_PROMPT), "steps": [step(one) for one in steps]}

    def around_first_error(index: int) -> range:
        start, end = pool.offsets[index : index + 2]
        start = max(start, min(start + first_error[index] - MAX_STEPS // 2, end - MAX_STEPS))
        return range(start, min(start + MAX_STEPS, end))

    flips = pool.flips[test[pool.trace[pool.flips[:, 0]]]]
    flips = flips[_draw(pool.outcome[pool.trace[flips[:, 1]]])]
    traces = np.flatnonzero(test)
    firsts = {str(pool.renderer[index]): index for index in traces[::-1] if pool.renderer[index]}
    wordings = sorted(firsts.items())[:MAX_WORDINGS]
    traces = traces[_draw((2 * pool.outcome + (first_error < np.diff(pool.offsets)))[traces])]
    return {
        "methods": list(scores),
        "flips": [[trace(int(pool.trace[i]), range(i, i + 1)) for i in flip] for flip in flips.tolist()],
        "traces": [trace(index, around_first_error(index)) for index in traces],
        "renderers": {clipped(name, MAX_STEP): trace(index, around_first_error(index)) for name, index in wordings},
    }


def _draw(kinds: Int[np.ndarray, " items"]) -> Int[np.ndarray, " drawn"]:
    """One item of each kind, then any others up to COUNT."""
    order = np.random.default_rng(0).permutation(len(kinds))
    firsts = order[np.unique(kinds[order], return_index=True)[1]]
    return np.array(list(dict.fromkeys([*firsts, *order[:COUNT]]))[: max(COUNT, len(firsts))], int)


def _shade(score: float, ordered: Float[np.ndarray, " steps"]) -> float:
    """From 0 to 1: a probability itself, and any other score's rank among the test steps."""
    if ordered[0] < 0 or ordered[-1] > 1:
        score = float(ordered.searchsorted(score, "left") + ordered.searchsorted(score, "right")) / (2 * len(ordered))
    return round(float(score), 3)
