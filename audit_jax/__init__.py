"""Tells which faults a verifier of reasoning steps catches, and whether a model's explanations are faithful."""

import importlib
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from audit_jax.data.trace import Trace
    from audit_jax.errors import InputError
    from audit_jax.experiments.given_scores import audit
    from audit_jax.formats import read_traces
    from audit_jax.model.loading import load_model
    from audit_jax.report.results import Results
    from audit_jax.scorers.given_states import fit
    from audit_jax.scorers.scorer import Scorer, load_scorer
    from audit_jax.scorers.splitting import split_traces
    from audit_jax.states.pooled import step_states
    from audit_jax.verifiers.interface import Verifier
    from audit_jax.verifiers.probe import load_verifier
    from audit_jax.worlds.natural import make_edits

__version__ = "0.1.0"
__all__ = [
    "InputError",
    "Results",
    "Scorer",
    "Trace",
    "Verifier",
    "audit",
    "fit",
    "load_model",
    "load_scorer",
    "load_verifier",
    "make_edits",
    "read_traces",
    "split_traces",
    "step_states",
]

_HOMES = {
    "InputError": "errors",
    "Results": "report.results",
    "Scorer": "scorers.scorer",
    "Trace": "data.trace",
    "Verifier": "verifiers.interface",
    "audit": "experiments.given_scores",
    "fit": "scorers.given_states",
    "load_model": "model.loading",
    "load_scorer": "scorers.scorer",
    "load_verifier": "verifiers.probe",
    "make_edits": "worlds.natural",
    "read_traces": "formats",
    "split_traces": "scorers.splitting",
    "step_states": "states.pooled",
}


def __getattr__(name: str) -> Any:
    """Each name is imported on first use, so a script that only reads traces does not wait for JAX."""
    if name not in _HOMES:
        raise AttributeError(f"module 'audit_jax' has no attribute {name!r}")
    return getattr(importlib.import_module(f"audit_jax.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
