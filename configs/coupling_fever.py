"""Verifier-coupled reasoning on FEVER's statements and their evidence.

python -m audit_jax.main --config=configs/coupling_fever.py --config.data.path=FOLDER

Three variants take about three minutes on two cores.
"""

from ml_collections import ConfigDict

from audit_jax import config


def get_config() -> ConfigDict:
    return config.coupling("fever", mismatch=0.0, epochs=3)
