"""Applies a fitted scorer to new traces, and writes scores.jsonl.

python -m audit_jax.main --config=configs/score.py --config.verifier=RUN_FOLDER --config.data.path=FILE

Costs one forward pass over the traces.
"""

from ml_collections import ConfigDict

from audit_jax import config


def get_config() -> ConfigDict:
    return config.score()
