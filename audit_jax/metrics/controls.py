"""The controls: scorers that verify nothing, and so show what a metric gives away for free."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from jaxtyping import Float

from audit_jax.data.pool import UNKNOWN, Pool
from audit_jax.metrics import cues, overlap
from audit_jax.metrics.cues import Features

COPY_CHECK, NEVER_FLAG = "copy_check", "never_flag"


class Control(NamedTuple):
    """One with neither `features` nor `scores` needs the model, so only a run that has the model supplies it."""

    sees: str
    features: Features | None = None  # it is a ridge regression on these
    scores: Callable[[Pool], Float[np.ndarray, " steps"]] | None = None  # NaN for traces that it can't score
    learns_outcomes: bool = False  # where there are no step labels, it is fitted on whole traces' outcomes
    needs: str = "valid and invalid steps to fit on"


def _outcomes(pool: Pool) -> Float[np.ndarray, " steps"]:
    return np.where(pool.outcome == UNKNOWN, np.nan, pool.outcome)[pool.trace]


CONTROLS = {
    COPY_CHECK: Control(
        "Sees only how much of the step's text is in the prompt and the earlier steps.",
        overlap.overlaps,
        needs="twins or strict flips to fit on",
    ),
    "text_only": Control("Sees only the step's words.", cues.words, learns_outcomes=True),
    "length_only": Control("Sees only the lengths of the step and its trace.", cues.lengths, learns_outcomes=True),
    "position_only": Control("Sees only the step's position.", cues.positions),
    "slot_only": Control("Sees only the step's slot.", cues.slots),
    "shuffled_labels": Control("Sees the hidden states, but was trained on shuffled labels."),
    "log_prob": Control("The model's own probability of the step."),
    NEVER_FLAG: Control("Calls every step valid.", scores=lambda pool: np.ones(len(pool.trace))),
    "outcome_oracle": Control(
        "Knows the trace's outcome, and nothing else.", scores=_outcomes, needs="traces with outcomes"
    ),
}
ALWAYS_ADDED = {name: control for name, control in CONTROLS.items() if control.features or control.scores}
