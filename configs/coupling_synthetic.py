"""Verifier-coupled reasoning on a toy task: a hidden state that noisy readings reveal.

python -m audit_jax.main --config=configs/coupling_synthetic.py

Three variants take under a minute on two cores.
"""

from ml_collections import ConfigDict

from audit_jax import config


def get_config() -> ConfigDict:
    return config.coupling("synthetic", mismatch=0.0, epochs=4)
