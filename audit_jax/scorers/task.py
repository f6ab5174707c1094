"""What a kind of probe is given to learn from."""

import dataclasses
from collections.abc import Iterator, Sequence

import jax
import numpy as np
from jaxtyping import Bool, Float, Int

from audit_jax.scorers.design import States, slices
from audit_jax.scorers.losses import Targets


@dataclasses.dataclass(frozen=True)
class Task:
    """The training examples of one fit, each of which is a step with a label, and the settings of the fit.

    Attributes:
        all_states: the states of every step, held-out ones too. Read the examples with `blocks` or `states`.
        is_example: true at the rows of `all_states` that are examples.
        labels: 1 or 0 for each example.
        flips: the index among the examples of each flip's valid step, and of its invalid one. It is empty unless the
            kind ranks flips.
        strengths: the L2 strengths to train with.
        flip_weight: the weight of the loss on flips, where that of the loss on steps is 1.
        seed: for whatever is random in the training.
    """

    all_states: States
    is_example: Bool[np.ndarray, " steps"]
    labels: Int[np.ndarray, " examples"]
    flips: Int[np.ndarray, "flips 2"]
    strengths: Sequence[float]
    flip_weight: float
    seed: int

    def blocks(self) -> Iterator[Float[np.ndarray, "rows width"]]:
        """Yields the examples' states in order, a few thousand at a time, so that they need not fit in memory."""
        return slices(self.all_states, self.is_example)

    def states(self) -> Float[np.ndarray, "examples width"]:
        """Returns all the examples' states as one float32 array."""
        return np.concatenate(list(self.blocks()))


def targets_of(tasks: Sequence[Task], size: int) -> tuple[Targets, Int[np.ndarray, "flips 2"]]:
    """Returns the targets and the flips of tasks with the same examples, which are padded to `size`.

    The targets have a leading axis of columns: one for each task and strength.
    """
    columns = [task for task in tasks for _ in task.strengths]
    count, flips = len(tasks[0].labels), max((task.flips for task in tasks), key=len)
    labels, weights = np.zeros((2, len(columns), size), np.float32)
    labels[:, :count], weights[:, :count] = [task.labels for task in columns], 1 / count
    shares = np.array([task.flip_weight / len(flips) if len(task.flips) else 0 for task in columns], np.float32)
    return Targets(*jax.device_put((labels, weights, np.repeat(shares[:, None], len(flips), axis=1)))), flips
