"""Reads and writes users' traces and scores. Nothing here imports JAX."""

from audit_jax.formats.containers import read_records
from audit_jax.formats.mapping import MAPPABLE
from audit_jax.formats.scores import read_scores, write_scores
from audit_jax.formats.traces import FORMATS, as_traces, read_traces, write_traces

__all__ = [
    "FORMATS",
    "MAPPABLE",
    "as_traces",
    "read_records",
    "read_scores",
    "read_traces",
    "write_scores",
    "write_traces",
]
