"""The audit on a world of your own, which one Python file defines.

python -m audit_jax.main --config=configs/world.py --config.data.path=examples/own_world.py

Costs about as much as a mini-pilot's seed. Add --until=data to export the traces for a verifier made elsewhere.
"""

from ml_collections import ConfigDict

from audit_jax import config


def get_config() -> ConfigDict:
    return config.world()
