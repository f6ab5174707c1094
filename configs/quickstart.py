"""Start here: a small audit on logic problems, with SmolLM2-135M-Instruct.

python -m audit_jax.main --config=configs/quickstart.py

About two minutes on two cores, and a 270 MB download.
"""

from ml_collections import ConfigDict

from audit_jax import config


def get_config() -> ConfigDict:
    quickstart = config.validity("logic", pairs=(200, 50, 50), renderers=("AB", "ABC", "ABC"), seeds=(0,))
    quickstart.model.name = config.SMALL_MODEL
    return quickstart
