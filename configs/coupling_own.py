"""Verifier-coupled reasoning on your own examples, from a JSON Lines or Python file.

python -m audit_jax.main --config=configs/coupling_own.py --config.data.path=FILE

The time grows with the number of examples and the length of the longest.
"""

from ml_collections import ConfigDict

from audit_jax import config


def get_config() -> ConfigDict:
    return config.coupling("own", mismatch=0.0, epochs=10)
