"""The protocol for a kind of probe, and the table of kinds by name. docs/extending/probe.md adds one.

Each module in this folder lists its kinds in `KINDS`, and needs no entry anywhere else. A kind in a user's file is
added by `register`.
"""

import functools
import importlib
import inspect
import linecache
import pkgutil
import uuid
from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING, Any, Literal, Protocol

import numpy as np
from jaxtyping import Float

from audit_jax.errors import InputError
from audit_jax.storage import files

if TYPE_CHECKING:  # the page reads the kinds' descriptions, and must not wait for JAX
    from audit_jax.scorers.task import Task

Params = Any
"""All that a fitted probe has learnt: arrays in a dict with text keys, which may hold further dicts and lists."""

Target = Literal["validity", "outcome", "final_outcome", "shuffled_validity"]


class Kind(Protocol):
    """A kind of probe: how it is trained, and how it turns a step's state into a logit. Subclass it for the defaults.

    Attributes:
        name: what `fit(..., method=...)`, configs and results call the kind.
        description: a sentence for the page.
        target: what the probe is taught. "validity" is each step's label, "outcome" is the trace's outcome at every
            step, and "final_outcome" is that outcome at last steps alone.
        ranks_flips: whether the probe is also taught to score the valid step of each flip above the invalid one.
    """

    name: str
    description: str
    target: Target = "validity"
    ranks_flips: bool = False

    def fit(self, task: "Task") -> Sequence[Params]:
        """Trains one probe for each of `task.strengths`, in order. The caller chooses among them on validation."""
        ...

    def logits(self, params: Params, states: Float[np.ndarray, "steps width"]) -> Float[Any, " steps"]:
        """Returns each step's logit, which is larger for a valid step and depends on that step's state alone."""
        ...


_registered: dict[str, Kind] = {}
_source_keys: dict[str, str] = {}


def register(kind: Kind) -> None:
    """Adds a kind of probe for this process, in place of any that was registered under its name before.

    Args:
        kind: an instance of a class that meets `Kind`.

    Example:
        >>> from audit_jax.scorers.kinds.linear import Linear
        >>> register(Linear("ranked_outcome", "Trained on outcomes, and to rank each flip.", "outcome", True))
        >>> named("ranked_outcome").target
        'outcome'
    """
    from audit_jax.metrics.controls import CONTROLS

    parts = (*Kind.__annotations__, "fit", "logits")
    if isinstance(kind, type) or not all(hasattr(kind, part) for part in parts):
        raise InputError(f"{kind!r:.60} is no kind of probe. Give an instance with {', '.join(parts)}.")
    if kind.name in _built_in() or kind.name in CONTROLS or not str(kind.name).isidentifier():
        raise InputError(f"A kind can't be named {kind.name!r:.40}. Use a Python name that no scorer or control has.")
    paths = (inspect.stack(0)[1].filename, *(inspect.getfile(inspect.unwrap(f)) for f in (kind.fit, kind.logits)))
    linecache.checkcache()
    # Code whose text can't be found, as under `python -c`, is never taken to be the same as before.
    texts = [linecache.getlines(path) or uuid.uuid4().hex for path in paths]
    _registered[kind.name], _source_keys[kind.name] = kind, files.key_of([texts, repr(vars(kind))])


def named(name: str) -> Kind:
    """Looks a kind up among ours and those that are registered."""
    if name not in (table := _built_in() | _registered):
        raise InputError(
            f"The method is {name!r:.40}. Use one of {', '.join(table)}; or first add your kind of probe with "
            "audit_jax.scorers.kinds.register."
        )
    return table[name]


def source_keys(names: Iterable[str]) -> dict[str, str]:
    """Returns a key of the code and the attributes of each registered kind among `names`, for a run's identity."""
    return {f"kind {name}": _source_keys[name] for name in names if name in _source_keys}


@functools.cache
def _built_in() -> dict[str, Kind]:
    modules = (importlib.import_module(f"{__name__}.{module.name}") for module in pkgutil.iter_modules(__path__))
    return {kind.name: kind for module in modules for kind in module.KINDS}
