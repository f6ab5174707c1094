"""Verifier-coupled reasoning on Go positions that KataGo labels, from SGF files or self-play.

python -m audit_jax.main --config=configs/coupling_go.py --config.data.path=FOLDER

It needs `make verifiers`. Three variants take about two minutes on two cores, or five with self-play. KataGo's
verdicts are cached, so only the first run waits for them.
"""

from ml_collections import ConfigDict

from audit_jax import config


def get_config() -> ConfigDict:
    return config.coupling("go", mismatch=0.0, epochs=5)
