"""The built-in worlds. Each file here is one, and its name is a value of `data.domain`.

docs/extending/world.md shows how to add a file.
"""

import importlib
import pkgutil
import random
from collections.abc import Sequence
from typing import Any, Protocol, cast

from audit_jax.errors import InputError
from audit_jax.worlds.world import Renderers, World


class Domain(Protocol):
    """What the file of a built-in world defines.

    Attributes:
        CORE: the slots of the steps that the answer depends on, in order.
        DISTRACTOR: the slots of the steps that the answer does not depend on, in order.
    """

    __name__: str
    CORE: Sequence[str]
    DISTRACTOR: Sequence[str]
    RENDERERS: Renderers

    def draw_schema(self, rng: random.Random) -> Any:
        """Draws a problem without its inputs. A hash of the schema's `key`, a string, decides its split."""

    def draw_worlds(self, rng: random.Random, schema: Any, order: Sequence[str], change_core: bool) -> Sequence[World]:
        """Draws two worlds that differ in one input of one branch, or none if this schema does not allow it."""
        ...


def named(name: str) -> Domain:
    names = sorted(module.name for module in pkgutil.iter_modules(__path__))
    if name not in names:
        raise InputError(f"config.data.domain is {name!r}. It must be one of {', '.join(names)}.")
    return cast(Domain, importlib.import_module(f"{__name__}.{name}"))
