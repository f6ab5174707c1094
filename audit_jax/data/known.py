"""Arrays that know where they came from, so that states and scores can't be used with the wrong traces.

They are NumPy arrays in every other way. Arithmetic and copies keep the knowledge, and indexing drops it.
"""

import dataclasses
import hashlib
import json
from collections.abc import Mapping, Sequence, Set
from typing import Any

import numpy as np

from audit_jax.data.trace import Trace
from audit_jax.errors import InputError


@dataclasses.dataclass(frozen=True)
class Source:
    """What is known of an array that has one row for each step.

    Attributes:
        traces: a key for the text of each trace that the rows belong to, in order.
        features: for states, the model, the text layout, the layers and the pooling that made them.
        fitted_on: for scores, the problems (see `Trace.problem`) that their scorer was fitted or tuned on.
        held_out: for scores, true at each step whose scorer was fitted without that step's problem after all.
    """

    traces: Sequence[bytes] | None = None
    features: Mapping[str, Any] | None = None
    fitted_on: Set[str] = frozenset()
    held_out: np.ndarray | None = None

    def has_seen(self, trace: Trace, start: int = 0) -> bool:
        """Whether the trace's scores, which begin at the row `start`, come from a scorer fitted on its problem."""
        if not self.fitted_on or trace.problem not in self.fitted_on:
            return False
        return self.held_out is None or not self.held_out[start : start + len(trace.steps)].all()

    def require_traces(self, traces: Sequence[Trace], what: str, first: int = 0) -> None:
        """Refuses traces other than the array's own. `first` is the index of the first of them, for the message."""
        if self.traces is None or (given := keys_of(traces)) == list(self.traces):
            return
        at = next((at for at, key in enumerate(self.traces[: len(given)]) if key != given[at]), None)
        if at is None:
            raise InputError(f"The {what} were made from {len(self.traces):,} traces, and {len(given):,} are given.")
        raise InputError(
            f"{traces[at].name(first + at)} is not the trace that the {what} in its place were made from. "
            "Give the same traces in the same order."
        )


class Known(np.ndarray):
    """An array with a `Source`."""

    source = Source()

    def __array_finalize__(self, parent: Any) -> None:
        if isinstance(parent, Known) and parent.shape == self.shape:
            self.source = parent.source

    def __array_wrap__(self, array: np.ndarray, context: Any = None, return_scalar: bool = False) -> Any:
        plain = np.asarray(array)
        return known(plain, self.source) if plain.shape == self.shape else plain[()] if return_scalar else plain

    def __getitem__(self, index: Any) -> Any:
        return np.asarray(self)[index]

    def __repr__(self) -> str:
        return repr(np.asarray(self))


def known(array: np.ndarray, source: Source) -> Known:
    view = array.view(Known)
    view.source = source
    return view


def source_of(array: object) -> Source:
    return array.source if isinstance(array, Known) else Known.source


def keys_of(traces: Sequence[Trace]) -> list[bytes]:
    """Hashes each trace's text. Its labels and split are left out, so they may change after its states are made."""
    return [hashlib.sha256(json.dumps([trace.context, trace.steps]).encode()).digest()[:16] for trace in traces]
