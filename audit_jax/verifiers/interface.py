"""The protocol for anything that scores steps, such as a fitted probe, a reward model or a judge."""

from collections.abc import Sequence, Set
from typing import Any, Protocol, runtime_checkable

import numpy as np
import numpy.typing as npt
from jaxtyping import Float

from audit_jax.data.known import Source, keys_of, known
from audit_jax.data.trace import Trace
from audit_jax.errors import InputError
from audit_jax.formats import as_traces


@runtime_checkable
class Verifier(Protocol):
    """Scores the steps of traces. A subclass gives `step_scores` and `identity`, and inherits the rest.

    Attributes:
        threshold: a step that is scored below it is flagged.
        fitted_on: keys of the problems (`Trace.problem`) that the verifier is known to have been fitted or tuned on.
            An audit refuses to test it on those.

    Example:
        >>> class Brevity(Verifier):
        ...     def step_scores(self, traces, row_tokens):
        ...         return [1 / len(step.split()) for trace in traces for step in trace.steps]
        ...     def identity(self):
        ...         return "brevity"
        >>> [scores] = Brevity().score([Trace("What is 2 + 2?", ["Add.", "That makes about 4."])])
        >>> scores, Brevity().first_flagged(scores)
        (array([1. , 0.25]), 1)
    """

    threshold: float = 0.5
    fitted_on: Set[str] = frozenset()

    def step_scores(self, traces: Sequence[Trace], row_tokens: int) -> Float[np.ndarray, " steps"] | Sequence[float]:
        """Returns one score for each step of the traces, in order, which is larger for a valid step."""
        raise NotImplementedError

    def identity(self) -> Any:
        """Returns, in a form that JSON can hold, all that the scores and the threshold depend on but the traces."""
        raise NotImplementedError

    def score(self, traces: Sequence[Trace] | Any, row_tokens: int = 0) -> list[Float[np.ndarray, " _"]]:
        """Scores traces.

        Args:
            traces: a list of traces, or anything that `read_traces` takes, such as a DataFrame.
            row_tokens: how many tokens a model runs at once, a multiple of 64. By default the device's memory decides.

        Returns:
            For each trace, an array with each step's score. A probe's score is the probability that the step is valid.
        """
        scores = np.asarray(self.step_scores(traces := as_traces(traces), row_tokens))
        offsets = np.cumsum([0, *(len(trace.steps) for trace in traces)])
        if scores.shape != (offsets[-1],):
            raise InputError(f"{self!r:.60} gave scores of shape {scores.shape} for {offsets[-1]:,} steps.")
        each = zip(np.split(scores, offsets[1:]), keys_of(traces), strict=False)
        return [known(values, Source([key], fitted_on=self.fitted_on)) for values, key in each]

    def first_flagged(self, scores: npt.ArrayLike) -> int | None:
        """Returns the index, from 0, of the first of a trace's scores that is below the threshold; or else None."""
        flagged = np.flatnonzero(np.asarray(scores) < self.threshold)
        return int(flagged[0]) if len(flagged) else None
