"""Carries on a run folder of audit_jax 0.1.0 in the text layout of its stored states."""

import contextlib
from collections.abc import Iterable, Sequence

from audit_jax.data.text_layout import FIRST_LAYOUT, Layout
from audit_jax.data.trace import Trace
from audit_jax.errors import InputError
from audit_jax.model.loading import Model
from audit_jax.states.features import Feature
from audit_jax.states.store import manifests_of
from audit_jax.states.tokens import Tokens
from audit_jax.storage import origins
from audit_jax.storage.run_folder import RunFolder


def resumed_model(
    folder: RunFolder, model: Model, seeds: Iterable[Sequence[Trace]], feature: Feature, chunk_steps: int
) -> Model:
    """Switches the model to the first text layout if some seed's traces have stored states only in that layout."""
    stored = {path.name for path in folder.path.glob("seed*/states/*")}
    layouts = {key: layout for seed in folder.seeds() for key, layout in origins.read(seed).get("states", {}).items()}
    unlisted = {key for key in stored if layouts.get(key, FIRST_LAYOUT.to_dict())["version"] == 1}
    if not unlisted or model.layout != Layout():
        return model
    first = model.with_layout(FIRST_LAYOUT)

    def key(model: Model, traces: Sequence[Trace]) -> str | None:
        with contextlib.suppress(InputError):  # traces that a layout refuses have no states in it
            return next(iter(manifests_of(model, Tokens.of(model, traces), [feature], chunk_steps)))

    if not any(key(first, traces) in unlisted and key(model, traces) not in stored for traces in seeds):
        return model
    origins.announce(folder.path, "that text layout")
    return first
