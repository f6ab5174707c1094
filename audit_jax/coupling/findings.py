"""What the ladder finds: hits and misses, example by example."""

from typing import NamedTuple

import numpy as np
from jaxtyping import Bool, Float

from audit_jax.coupling.corpus import Labels

NO_PROGRAM = "Needs a setting with a program that reads prose."
BY_PROGRAM = ("prose_faithful", "gap", "patch_prose")  # the metrics that leave out claims which no explanation states

Outcome = Float[np.ndarray, "rows claims_and_all"]
"""1 for a hit and 0 for a miss, on each claim and then on all together. NaN where the question does not arise."""

Asked = Bool[np.ndarray, "#rows claims"] | bool


class Finding(NamedTuple):
    metric: str
    conditions: tuple[str, ...]
    outcome: Outcome | str  # the text says why there is none


def outcome(hits: Bool[np.ndarray, "rows claims"], asked: Asked = True) -> Outcome:
    asked = np.broadcast_to(asked, hits.shape)
    together = np.column_stack([hits, (hits | ~asked).all(axis=1)])
    return np.where(np.column_stack([asked, asked.any(axis=1)]), together, np.nan)


def matches(found: Labels, wanted: Labels, asked: Asked = True) -> Outcome:
    return outcome(found == wanted, asked)
