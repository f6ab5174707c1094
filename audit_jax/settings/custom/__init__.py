"""Makes a setting from a user's file of labelled examples, or from a Python file with a verifier."""

import dataclasses
import os
from pathlib import Path

from audit_jax.config.coupling_fields import CustomData
from audit_jax.settings.custom import labelled, program
from audit_jax.settings.custom.splitting import with_splits
from audit_jax.settings.interface import Setting, checked


def make(data: CustomData, seed: int) -> Setting:
    path = data.path
    unsplit = program.load(Path(os.path.expanduser(path)), seed) if path.endswith(".py") else labelled.load(path)
    return checked(dataclasses.replace(unsplit, examples=with_splits(unsplit.examples, seed)))
