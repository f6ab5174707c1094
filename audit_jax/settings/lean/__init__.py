"""Small theorems with right and wrong proofs, and claims about them that come from Lean."""

from audit_jax.settings.lean.checker import label
from audit_jax.settings.lean.examples import make

__all__ = ["label", "make"]
