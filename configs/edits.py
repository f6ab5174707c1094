"""Makes twins of your right solutions, each with one planted fault, for an audit to grade.

python -m audit_jax.main --config=configs/edits.py --config.data.path=FILE

Loads no model, and takes seconds.
"""

from ml_collections import ConfigDict

from audit_jax import config


def get_config() -> ConfigDict:
    return config.edits()
