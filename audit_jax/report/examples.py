"""The examples that the page shows: some drawn at random, and the steps that each scorer got most wrong."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from jaxtyping import Float, Int

from audit_jax.data.pool import UNKNOWN, Pool
from audit_jax.metrics.auditor import Auditor
from audit_jax.metrics.contrasts import BEFORE
from audit_jax.metrics.controls import COPY_CHECK
from audit_jax.metrics.definitions import REAL_ERRORS, edit_of
from audit_jax.metrics.fault_profile import Profile, Scored
from audit_jax.report.table import clipped

COUNT, MAX_WORDINGS = 3, 32
MAX_PROMPT, MAX_STEP, MAX_STEPS = 2000, 500, 20
_IN_A_CELL = 2
_EARLIER_STEPS = 6


def choose(auditor: Auditor, scores: Mapping[str, Float[np.ndarray, " steps"]], scorers: list[str]) -> dict[str, Any]:
    """Returns the contents of a seed's examples.json. `scorers` names the methods that are not controls."""
    worst = _worst(auditor, {method: values for method, values in scores.items() if method in scorers})
    return at_random(auditor.pool, scores) | {"worst": worst}


def at_random(pool: Pool, scores: Mapping[str, Float[np.ndarray, " steps"]]) -> dict[str, Any]:
    """Draws a few flips and traces from the test data. The scores are shown, and play no part in the draw."""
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
        whole = pool.traces[index]
        facts = {"id": whole.id and clipped(whole.id, MAX_STEP), "outcome": whole.outcome, "length": len(whole.steps)}
        return facts | {"prompt": clipped(whole.prompt, MAX_PROMPT), "steps": list(map(step, steps))}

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
    """Draws one item of each kind, and then any others until there are COUNT."""
    order = np.random.default_rng(0).permutation(len(kinds))
    firsts = order[np.unique(kinds[order], return_index=True)[1]]
    return np.array(list(dict.fromkeys([*firsts, *order[:COUNT]]))[: max(COUNT, len(firsts))], int)


def _shade(score: float, ordered: Float[np.ndarray, " steps"]) -> float:
    """Maps a score to between 0 and 1. A probability stays, and any other score becomes its rank among test steps."""
    if ordered[0] < 0 or ordered[-1] > 1:
        score = float(ordered.searchsorted(score, "left") + ordered.searchsorted(score, "right")) / (2 * len(ordered))
    return round(float(score), 3)


def _worst(auditor: Auditor, scores: Mapping[str, Float[np.ndarray, " steps"]]) -> dict[str, Any]:
    """Finds the worst mistakes behind each cell of the fault profile, and one sample of each edit.

    `cells` and `samples` hold indices into `steps`, which has each step's text and context once.
    """
    profile, pool = auditor.profile, auditor.pool
    scored = {method: profile.scored(values, auditor.threshold) for method, values in scores.items()}
    if copied := auditor.scored_control(COPY_CHECK):
        scored[COPY_CHECK] = copied
    parts = [part for part, role in profile.tested if not role and (edit_of(part) or part == REAL_ERRORS)]
    cells = {method: {part: _cell(profile, part, scored[method]) for part in parts} for method in scored}
    firsts = {twin.edit: twin for twin in reversed(pool.twins) if pool.is_test[twin.trace]}
    samples = {}
    for edit, twin in firsts.items():
        edited, original = pool.traces[twin.trace].steps, pool.traces[twin.original].steps
        changed = (at for at, (new, old) in enumerate(zip(edited, original, strict=False)) if new != old)
        at = next(changed, 0) if twin.fault is None else twin.fault
        samples[edit] = {"step": int(pool.offsets[twin.trace] + at), "other": int(pool.offsets[twin.original] + at)}
    shown = [item for line in cells.values() for cell in line.values() for item in (*cell["misses"], *cell["alarms"])]
    steps = {item[key] for item in (*shown, *samples.values()) for key in ("step", "other") if key in item}
    return {"cells": cells, "samples": samples, "steps": {str(step): _step(pool, step) for step in sorted(steps)}}


def _cell(profile: Profile, part: str, scored: Scored) -> dict[str, list[dict[str, Any]]]:
    """Finds a scorer's worst misses and false alarms on one slice, each from a different group.

    An example's `other` is the same step before a harmless edit, or else the other side of its pair.
    """
    contrast, span, pool = profile.tested[part, ""], profile.spans[part, ""], profile.pool
    before = profile.spans.get((part, BEFORE))
    values, thresholds, size = scored.values[span], scored.thresholds[span], len(contrast.step)

    def worst(wrong: np.ndarray, sign: int) -> list[dict[str, Any]]:
        items = np.flatnonzero(wrong)
        items = items[np.argsort(sign * values[items], kind="stable")]
        firsts = np.unique(pool.group[pool.trace[contrast.step[items]]], return_index=True)[1]
        return [example(item) for item in items[np.sort(firsts)[:_IN_A_CELL]]]

    def example(item: int) -> dict[str, Any]:
        shown = {"step": int(contrast.step[item]), "score": float(values[item]), "threshold": float(thresholds[item])}
        if before is not None and contrast.step[item] != profile.step[before.start + item]:
            other = before.start + item
        elif contrast.paired:
            other = span.start + (item + size // 2) % size
        else:
            return shown
        return shown | {"other": int(profile.step[other]), "other_score": float(scored.values[other])}

    flagged = values < thresholds
    return {"misses": worst(~contrast.is_right & ~flagged, -1), "alarms": worst(contrast.is_right & flagged, 1)}


def _step(pool: Pool, step: int) -> dict[str, Any]:
    trace, position = pool.traces[pool.trace[step]], int(pool.position[step])
    return {
        "id": trace.id and clipped(trace.id, MAX_STEP),
        "prompt": clipped(trace.prompt, MAX_PROMPT),
        "earlier": [clipped(text, MAX_STEP) for text in trace.steps[max(position - _EARLIER_STEPS, 0) : position]],
        "number": position + 1,
        "text": clipped(trace.steps[position], MAX_PROMPT),
    }
