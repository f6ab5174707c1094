"""Verifier-coupled reasoning on theorems that Lean labels, tested on unseen families.

make verifiers
python -m audit_jax.main --config=configs/coupling_lean.py

Three variants take under two minutes on two cores, labelling included.
"""

from ml_collections import ConfigDict

from audit_jax import config


def get_config() -> ConfigDict:
    return config.coupling("lean", mismatch=0.0, epochs=5)
