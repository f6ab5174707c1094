"""The paper's four scorers, and their control. All are logistic regressions, and differ in what they are taught."""

import dataclasses
from typing import TYPE_CHECKING

import numpy as np
from jaxtyping import Float

from audit_jax.scorers.kinds import Kind, Params, Target

if TYPE_CHECKING:
    from audit_jax.scorers.task import Task


@dataclasses.dataclass
class Linear(Kind):
    """Its params are "weights" and "bias". They apply to raw states, since the standardisation is folded in."""

    name: str
    description: str
    target: Target = "validity"
    ranks_flips: bool = False

    def fit(self, task: "Task") -> list[Params]:
        from audit_jax.scorers.solver import fit_together

        return fit_together([task])

    def logits(self, params: Params, states: Float[np.ndarray, "steps width"]) -> Float[np.ndarray, " steps"]:
        # einsum, unlike BLAS, sums every row in the same order, so equal states tie exactly.
        return np.einsum("sw,w->s", states, params["weights"]) + params["bias"]


PAPER = (
    Linear("trace_outcome", "A linear model, trained on last steps to predict the outcome.", "final_outcome"),
    Linear("prefix_outcome", "A linear model, trained on every step to predict the outcome.", "outcome"),
    Linear("local_validity", "A linear model, trained on every step to predict its validity."),
    Linear("flip_rank", "A linear model, trained on validity and to rank each flip.", ranks_flips=True),
)
CONTROL = Linear("shuffled_labels", "A linear model, trained on shuffled labels.", "shuffled_validity")
KINDS = (*PAPER, CONTROL)
