"""Chooses the traces for which the page shows the exact text that the model was given."""

from collections.abc import Sequence
from typing import Any

from audit_jax.data.trace import Trace
from audit_jax.model.loading import Model

_SAMPLES, _SAMPLE_CHARACTERS = 4, 4000


def samples(model: Model, traces: Sequence[Trace]) -> list[dict[str, Any]]:
    """Returns the text of one trace for each kind of opening, such as with a system prompt and without."""
    kinds: dict[object, tuple[int, Trace]] = {}
    for trace in traces:
        opening = model.layout.opening(trace)
        kind = opening.shape
        size = max(sum(len(text) for _, text in opening.turns) + sum(map(len, trace.steps)), _SAMPLE_CHARACTERS)
        if kind not in kinds or size < kinds[kind][0]:  # the first that is short enough, or else the shortest
            kinds[kind] = size, trace
    return [
        {"id": trace.id, "pieces": [text for text, _ in model.tokenizer.pieces(trace)]}
        for _, trace in list(kinds.values())[:_SAMPLES]
    ]
