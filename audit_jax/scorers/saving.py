"""Fitted scorers as an orbax checkpoint: for each method, its weights and then its bias."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np

from audit_jax.scorers.linear import Scorer
from audit_jax.storage import checkpoints


def save(folder: Path, scorers: Mapping[str, Scorer], about: Mapping[str, Any]) -> None:
    """`about` is whatever else a user of the scorers must know, such as the model that they were fitted on."""
    tree = {method: np.append(scorer.weights, scorer.bias) for method, scorer in scorers.items()}
    l2 = {method: scorer.l2 for method, scorer in scorers.items()}
    checkpoints.save(folder, tree, {"l2": l2, "width": len(next(iter(scorers.values())).weights), "fitted": about})


def load(folder: Path) -> tuple[dict[str, Scorer], dict[str, Any]]:
    """Restores to NumPy, so the devices that the scorers were fitted on play no part."""
    about = checkpoints.about(folder)
    tree = checkpoints.load(folder, {method: np.zeros(about["width"] + 1) for method in about["l2"]})
    return {m: Scorer(m, tree[m][:-1], float(tree[m][-1]), l2) for m, l2 in about["l2"].items()}, about["fitted"]
