"""For each cell of the fault profile, the steps that the scorer got most wrong; and one sample of each edit."""

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

import numpy as np
from jaxtyping import Float

from audit_jax.data.pool import Pool
from audit_jax.metrics.contrasts import BEFORE
from audit_jax.metrics.controls import COPY_CHECK
from audit_jax.metrics.definitions import REAL_ERRORS, edit_of
from audit_jax.report.examples import MAX_PROMPT, MAX_STEP
from audit_jax.report.table import clipped

if TYPE_CHECKING:
    from audit_jax.metrics.auditor import Auditor
    from audit_jax.metrics.fault_profile import Profile, Scored

COUNT = 2  # misses, and false alarms, in a cell. Each is from a group of its own
_EARLIER_STEPS = 6


def choose(auditor: "Auditor", scores: Mapping[str, Float[np.ndarray, " steps"]]) -> dict[str, Any]:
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


def _cell(profile: "Profile", part: str, scored: "Scored") -> dict[str, list[dict[str, Any]]]:
    """An example's `other` is the same step before a harmless edit, or else the other side of its pair."""
    contrast, span, pool = profile.tested[part, ""], profile.spans[part, ""], profile.pool
    before = profile.spans.get((part, BEFORE))
    values, thresholds, size = scored.values[span], scored.thresholds[span], len(contrast.step)

    def worst(wrong: np.ndarray, sign: int) -> list[dict[str, Any]]:
        items = np.flatnonzero(wrong)
        items = items[np.argsort(sign * values[items], kind="stable")]
        firsts = np.unique(pool.group[pool.trace[contrast.step[items]]], return_index=True)[1]
        return [example(item) for item in items[np.sort(firsts)[:COUNT]]]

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
