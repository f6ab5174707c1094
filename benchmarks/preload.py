"""All that a run imports. Importing it starts no device and no thread, so the process can still be forked."""

import importlib

from audit_jax import cli

cli.hide_torch()
for name in ("audit_jax.experiments.validity", "audit_jax.main", "orbax.checkpoint", "matplotlib.figure"):
    importlib.import_module(name)
_ = importlib.import_module("transformers").AutoTokenizer
