"""The audit on counterfactual word problems, made from GSM8K's train.jsonl and test.jsonl.

python -m audit_jax.main --config=configs/gsm8k.py --config.data.path=FOLDER

About 3,000 pairs; --config.data.pairs takes fewer.
"""

from ml_collections import ConfigDict

from audit_jax import config


def get_config() -> ConfigDict:
    return config.gsm8k()
