"""Fitted scorers on disk: their arrays in an orbax checkpoint, and a description that is written last."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np

from audit_jax import files
from audit_jax.errors import InputError
from audit_jax.scorers.linear import Scorer

_DESCRIPTION, _ARRAYS = "scorers.json", "arrays"


def save(folder: Path, scorers: Mapping[str, Scorer], about: Mapping[str, Any]) -> None:
    """`about` is whatever else a user of the scorers must know, such as the model that they were fitted on."""
    import orbax.checkpoint as ocp

    (folder / _DESCRIPTION).unlink(missing_ok=True)
    arrays = {method: np.append(scorer.weights, scorer.bias) for method, scorer in scorers.items()}
    with ocp.StandardCheckpointer() as checkpointer:
        checkpointer.save((folder / _ARRAYS).absolute(), arrays, force=True)
    l2 = {method: scorer.l2 for method, scorer in scorers.items()}
    width = len(next(iter(scorers.values())).weights)
    files.write_json(folder / _DESCRIPTION, {"l2": l2, "width": width, "key": _key(arrays), "about": about})


def load(folder: Path) -> tuple[dict[str, Scorer], dict[str, Any]]:
    """Restores to NumPy, so the devices that the scorers were fitted on play no part."""
    import orbax.checkpoint as ocp

    description = files.read_json(folder / _DESCRIPTION)
    target = {method: np.zeros(description["width"] + 1) for method in description["l2"]}
    damaged = InputError(f"{folder} is damaged or incomplete. Copy it again, or run the config that made it again.")
    try:
        with ocp.StandardCheckpointer() as checkpointer:
            arrays = checkpointer.restore((folder / _ARRAYS).absolute(), target)
    except Exception as error:  # orbax passes on whatever its readers raise
        raise damaged from error
    if _key(arrays) != description["key"]:
        raise damaged
    scorers = {m: Scorer(m, arrays[m][:-1], float(arrays[m][-1]), l2) for m, l2 in description["l2"].items()}
    return scorers, description["about"]


def _key(arrays: Mapping[str, np.ndarray]) -> str:
    return files.key_of({method: array.tolist() for method, array in arrays.items()})
