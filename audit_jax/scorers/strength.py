"""Chooses one scorer's L2 strength on validation, so that rounding or slight noise seldom changes the choice.

The best of several strengths lies on a flat peak, where its neighbours nearly tie with it. So the choice is made off
the peak, on the strong side, where the validation figures fall steeply and depend least on noise in the states.
"""

import numpy as np
from jaxtyping import Float, Int

from audit_jax.metrics import kernels
from audit_jax.metrics.bootstrap import influences

_LEAST_AUROC_MARGIN = 0.002  # near 1, the standard error is less than one swapped pair of steps can do
_LOSS_MARGIN = 0.02


def choose_strength(
    strengths: Float[np.ndarray, " strengths"],
    logits: Float[np.ndarray, "strengths steps"],
    losses: Float[np.ndarray, " strengths"],
    labels: Int[np.ndarray, " steps"],
    unit: Int[np.ndarray, " steps"],
) -> int:
    """Returns the index of the strongest L2 that validation can't tell from the best.

    Its AUROC must be within one standard error of the best. Among those, its loss must be within 2% of the least, so
    that a small validation split does not let through a scorer that is too flat. AUROC comes first because loss alone
    would favour a flat scorer wherever a held-out renderer shifts the logits.

    Args:
        unit: numbers the independent parts of the validation data, over which the standard error is taken.
    """
    close = np.ones(len(strengths), bool)
    if len(np.unique(labels)) > 1:
        with kernels.exact():
            sides = labels == 1, labels == 0, unit, int(unit.max()) + 1
            tallies = np.array([kernels.auroc(kernels.ranked(row), *sides) for row in logits])
        aurocs, moves = influences(tallies)
        error = 2 * np.linalg.norm(moves[aurocs.argmax()])  # each pair of steps depends on two units
        close = aurocs >= aurocs.max() - max(error, _LEAST_AUROC_MARGIN)
    close &= losses <= (1 + _LOSS_MARGIN) * losses[close].min()
    return int(np.where(close, strengths, -np.inf).argmax())
