"""Audits step scores made anywhere.

python -m audit_jax.main --config=configs/external.py --config.data.path=FILE --config.scores=FILE

Loads no model, and takes seconds.
"""

from ml_collections import ConfigDict

from audit_jax import config


def get_config() -> ConfigDict:
    return config.external()
