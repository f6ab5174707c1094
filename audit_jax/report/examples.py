"""A few flips and traces for the page. They are drawn at random, and the scores play no part in the draw."""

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


def _worst(auditor: Auditor, scores: Mapping[str, Float[np.ndarray, " steps"]]) -> dict[str, Any]:
    """`cells` and `samples` refer to `steps`, which holds each step's text and context once."""
    profile, pool = auditor.profile, auditor.pool
    scored = {method: profile.scored(values, auditor.threshold) for method, values in scores.items()}
    if copied := auditor.scored_control(COPY_CHECK):
        scored[COPY_CHECK] = copied
    parts = [part for part, role in profile.tested if not role and (edit_of(part) or part == REAL_ERRORS)]
    cells = {method: {part: _cell(profile, part, own) for part in parts} for method, own in scored.items()}
    firsts = {twin.edit: twin for twin in reversed(pool.twins) if pool.is_test[twin.trace]}
    samples = {}
    for edit, twin in firsts.items():
        own, original = pool.traces[twin.trace].steps, pool.traces[twin.original].steps
        changed = (at for at, (one, other) in enumerate(zip(own, original, strict=False)) if one != other)
        at = next(changed, 0) if twin.fault is None else twin.fault
        samples[edit] = {"step": int(pool.offsets[twin.trace] + at), "other": int(pool.offsets[twin.original] + at)}
    shown = [one for own in cells.values() for cell in own.values() for kind in cell.values() for one in kind]
    steps = {one[key] for one in (*shown, *samples.values()) for key in ("step", "other") if key in one}
    return {"cells": cells, "samples": samples, "steps": {str(step): _step(pool, step) for step in sorted(steps)}}


def _cell(profile: Profile, part: str, scored: Scored) -> dict[str, list[dict[str, Any]]]:
    """An example's `other` is the same step before a harmless edit, or else the other side of its pair."""
    contrast, span, pool = profile.tested[part, ""], profile.spans[part, ""], profile.pool
    before = profile.spans.get((part, BEFORE))
    values, thresholds, size = scored.values[span], scored.thresholds[span], len(contrast.step)

    def worst(wrong: np.ndarray, sign: int) -> list[dict[str, Any]]:
        items = np.flatnonzero(wrong)
        items = items[np.argsort(sign * values[items], kind="stable")]
        firsts = np.unique(pool.group[pool.trace[contrast.step[items]]], return_index=True)[1]
        return [example(item) for item in items[np.sort(firsts)[:_IN_A_CELL]]]

    def example(item: int) -> dict[str, Any]:
        own = {"step": int(contrast.step[item]), "score": float(values[item]), "threshold": float(thresholds[item])}
        if before is not None and contrast.step[item] != profile.step[before.start + item]:
            other = before.start + item
        elif contrast.paired:
            other = span.start + (item + size // 2) % size
        else:
            return own
        return own | {"other": int(profile.step[other]), "other_score": float(scored.values[other])}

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
