"""Fits and audits the scorers on your own traces.

python -m audit_jax.main --config=configs/traces.py --config.data.path=FILE [--config.data.test_path=FILE]

Costs one forward pass over the traces.
"""

from ml_collections import ConfigDict

from audit_jax import config


def get_config() -> ConfigDict:
    return config.traces()
