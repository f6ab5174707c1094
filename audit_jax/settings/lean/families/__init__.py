"""Families of theorems with their usual proofs. Nothing here is a label.

A family is its binders, then its cases, each `hypotheses : goal := proof`. The cases are near twins, so that one's
proof is a plausible wrong proof of another. Single capitals are drawn anew for each theorem: H, G and I name
hypotheses, K and M are different numerals, and the rest name variables.
"""

from audit_jax.settings.lean.families import containers, logic, numbers

FAMILIES = {**numbers.FAMILIES, **logic.FAMILIES, **containers.FAMILIES}
