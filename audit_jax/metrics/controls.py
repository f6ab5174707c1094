"""The table of controls. A control verifies nothing, and so shows what a metric gives away for free."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from scipy.sparse import csr_matrix

from audit_jax.data.pool import UNKNOWN, Pool
from audit_jax.errors import InputError
from audit_jax.metrics import cues, overlap
from audit_jax.metrics.cues import Features, StepIndices
from audit_jax.metrics.definitions import Scores, added_metrics

COPY_CHECK, NEVER_FLAG = "copy_check", "never_flag"


class Control(NamedTuple):
    """One entry of the table. With neither `features` nor `scores`, only a run that has the model supplies it."""

    sees: str
    features: Features | None = None  # the control is a ridge regression on these
    scores: Callable[[Pool], Scores] | None = None  # or it has these fixed scores, NaN for a trace that it can't score
    learns_outcomes: bool = False  # where there are no step labels, it is fitted on whole traces' outcomes
    needs: str = "valid and invalid steps to fit on"


def _outcomes(pool: Pool) -> Scores:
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
_STANDARD = frozenset(CONTROLS)


def add_control(name: str, sees: str, features: Callable[[Pool, StepIndices], Any]) -> None:
    """Adds a control that every later audit of this process fits, by ridge regression, and measures.

    Args:
        name: The control's name among the methods.
        sees: A sentence for the page, which says what the control is given.
        features: Takes a `Pool` and the indices of some of its steps. Returns a matrix, dense or sparse, with a row of
            finite numbers for each of those steps.

    Example:
        >>> add_control("last_only", "Sees only whether a step is last.", lambda pool, steps: pool.is_last[steps, None])
        >>> CONTROLS.pop("last_only").sees
        'Sees only whether a step is last.'
    """
    if name in _STANDARD:
        raise InputError(f"{name!r} is the name of a standard control. Give yours another name.")

    def checked(pool: Pool, steps: StepIndices) -> csr_matrix:
        rows = csr_matrix(features(pool, steps), dtype=float)
        if rows.get_shape()[0] != len(steps) or not np.isfinite(rows.data).all():
            raise InputError(f"The control {name} must give a row of finite numbers for each of {len(steps)} steps.")
        return rows

    CONTROLS[name] = Control(sees, checked)


def in_every_audit() -> list[str]:
    """Names the controls that need no model."""
    return [name for name, control in CONTROLS.items() if control.features or control.scores]


def has_additions() -> bool:
    """Whether a metric or a control was added. Their code can change unseen, so no finished audit is then reused."""
    return bool(added_metrics()) or CONTROLS.keys() != _STANDARD
