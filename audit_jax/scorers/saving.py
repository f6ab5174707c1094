"""Fitted scorers in a folder: their arrays in a checkpoint, and the rest in its JSON. No code is stored."""

import json
from collections.abc import Collection, Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

import jax
import numpy as np

from audit_jax.errors import InputError
from audit_jax.scorers.kinds import Params
from audit_jax.storage import checkpoints

if TYPE_CHECKING:
    from audit_jax.scorers.scorer import Scorer

VERSION = 2


class Stored(NamedTuple):
    """All of a scorer but its kind, which is looked up by name when the scorer is wanted."""

    params: Params
    l2: float
    width: int


def save(folder: Path, scorers: Collection["Scorer"], fitted: Mapping[str, Any], seen: Params = None) -> None:
    """Saves scorers of one width.

    Args:
        fitted: whatever else a user of the scorers must know, such as the model that they were fitted on.
        seen: arrays about the rows that they were fitted on.
    """
    tree = {"params": {scorer.method: scorer.params for scorer in scorers}, "seen": seen}
    shapes = jax.tree.map(lambda array: json.dumps([array.shape, array.dtype.name]), tree)
    if json.loads(json.dumps(shapes, default=str)) != shapes:
        raise InputError(f"{folder}: to be saved, a probe's params must be arrays in lists and dicts with text keys.")
    l2, [width] = {scorer.method: scorer.l2 for scorer in scorers}, {scorer.width for scorer in scorers}
    checkpoints.save(folder, tree, {"version": VERSION, "shapes": shapes, "l2": l2, "width": width, "fitted": fitted})


def load(folder: Path) -> tuple[dict[str, Stored], dict[str, Any], Params]:
    """Returns what `save` was given, as NumPy arrays, so the devices that the scorers were fitted on play no part."""
    about = checkpoints.about(folder)
    if "version" not in about:  # audit_jax 0.1.0 had only linear scorers, each stored as its weights and then its bias
        rows = checkpoints.load(folder, {method: np.zeros(about["width"] + 1) for method in about["l2"]})
        tree = {"params": {method: {"weights": row[:-1], "bias": row[-1]} for method, row in rows.items()}}
    elif about["version"] == VERSION:
        tree = checkpoints.load(folder, jax.tree.map(lambda shape: np.zeros(*json.loads(shape)), about["shapes"]))
    else:
        raise InputError(f"{folder} has scorers of version {about['version']}. Upgrade audit_jax to open them.")
    scorers = {method: Stored(tree["params"][method], l2, about["width"]) for method, l2 in about["l2"].items()}
    return scorers, about["fitted"], tree.get("seen")
