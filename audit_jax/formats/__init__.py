"""Users' files in, traces and scores out. Plain Python: nothing here imports JAX."""

from audit_jax.formats.containers import read_records

__all__ = ["read_records"]
