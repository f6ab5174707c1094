"""All that a run imports. Importing it starts no device and no thread, so the process can still be forked."""

import importlib
import sys

sys.modules.setdefault("torch", None)
for name in ("audit_jax.experiments.validity", "audit_jax.main", "orbax.checkpoint", "matplotlib.figure"):
    importlib.import_module(name)
_ = importlib.import_module("transformers").AutoTokenizer
