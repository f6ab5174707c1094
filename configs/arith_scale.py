"""The paper's arithmetic scale run (Table 1), on Qwen3-4B-Instruct-2507.

python -m audit_jax.main --config=configs/arith_scale.py

541,000 steps with twins, and 5.5 GB of states; the model takes 8 GB. On a CPU, add
--config.model.name=HuggingFaceTB/SmolLM2-135M-Instruct.
"""

from ml_collections import ConfigDict

from audit_jax import config


def get_config() -> ConfigDict:
    return config.validity("arithmetic", pairs=(4800, 480, 480), renderers=("AB", "AB", "ABC"), seeds=(0,))
