"""The sizes of a generated setting's splits."""

from typing import Any

from audit_jax.errors import InputError
from audit_jax.settings.interface import SPLITS


def split_sizes(examples: Any, limit: int) -> dict[str, int]:
    """Checks `data.examples` against the most that a generator can supply."""
    if not isinstance(examples, tuple | list) or len(examples) != 3 or any(type(size) is not int for size in examples):
        raise InputError(f"data.examples is {examples!r:.60}. Give three whole numbers: train, val and test.")
    if min(examples) < 1 or sum(examples) > limit:
        raise InputError(f"data.examples is {examples}. Give each split one or more, and at most {limit:,} in all.")
    return dict(zip(SPLITS[:3], examples, strict=True))
