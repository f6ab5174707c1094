"""What the ladder finds: hits and misses, example by example."""

from typing import NamedTuple

import numpy as np
from jaxtyping import Bool, Float, Int

from audit_jax.coupling.corpus import Labels

NO_PROGRAM = "Needs a setting with a program that reads prose."
BY_PROGRAM = ("prose_faithful", "gap", "patch_prose")  # These metrics leave out claims that no explanation states.

Outcome = Float[np.ndarray, "rows claims_and_all"]
"""1 for a hit and 0 for a miss, on each claim and then on all together. NaN where the question does not arise."""

Asked = Bool[np.ndarray, "*#asked claims"] | bool


class Finding(NamedTuple):
    metric: str
    conditions: tuple[str, ...]
    outcome: Outcome | str  # A text says why there is no outcome.


def outcome(hits: Bool[np.ndarray, "rows claims"], asked: Asked = True) -> Outcome:
    """Scores each claim that is asked, and adds a column in which a hit needs all of them right."""
    asked = np.broadcast_to(asked, hits.shape)
    together = np.column_stack([hits, (hits | ~asked).all(axis=1)])
    return np.where(np.column_stack([asked, asked.any(axis=1)]), together, np.nan)


def matches(answers: Int[np.ndarray, "*_ claims"], wanted: Labels, asked: Asked = True) -> Outcome:
    return outcome(answers == wanted, asked)
