"""Tells which faults a verifier of reasoning steps catches, and whether a model's explanations are faithful."""

import importlib
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from audit_jax.data.trace import Trace as Trace
    from audit_jax.errors import InputError as InputError
    from audit_jax.experiments.given_scores import audit as audit
    from audit_jax.formats import read_traces as read_traces
    from audit_jax.model.loading import load_model as load_model
    from audit_jax.report.results import Results as Results
    from audit_jax.scorers.given_states import fit as fit
    from audit_jax.scorers.scorer import Scorer as Scorer
    from audit_jax.scorers.scorer import load_scorer as load_scorer
    from audit_jax.scorers.splitting import split_traces as split_traces
    from audit_jax.states.pooled import step_states as step_states
    from audit_jax.verifiers.interface import Verifier as Verifier
    from audit_jax.verifiers.probe import load_verifier as load_verifier
    from audit_jax.worlds.natural import make_edits as make_edits

__version__ = "0.1.0"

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
__all__ = list(_HOMES)  # pyright: ignore[reportUnsupportedDunderAll]


def __getattr__(name: str) -> Any:
    """Imports each name on first use, so that a script that only reads traces does not wait for JAX."""
    if name not in _HOMES:
        raise AttributeError(f"module 'audit_jax' has no attribute {name!r}")
    return getattr(importlib.import_module(f"audit_jax.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
