"""Verifier-coupled reasoning on programs, with a planted gap and both remedies.

python -m audit_jax.main --config=configs/coupling_code.py

Five variants take under three minutes on two cores.
"""

from ml_collections import ConfigDict

from audit_jax import config


def get_config() -> ConfigDict:
    return config.coupling("code", mismatch=0.8, epochs=5, remedies=("text_bottleneck", "verified_rationales"))
