"""The paper's logic mini-pilot (Table 1), on Qwen3-4B-Instruct-2507.

python -m audit_jax.main --config=configs/logic_mini.py

117,000 steps with twins, and 1.2 GB of states; the model takes 8 GB. On a CPU, add
--config.model.name=HuggingFaceTB/SmolLM2-135M-Instruct.
"""

from ml_collections import ConfigDict

from audit_jax import config


def get_config() -> ConfigDict:
    return config.validity("logic", pairs=(200, 50, 50), renderers=("AB", "ABC", "ABC"), seeds=(0, 1, 2))
