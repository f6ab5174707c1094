"""Checks the sizes of a generated setting's splits."""

from collections.abc import Sequence

from audit_jax.errors import InputError
from audit_jax.settings.interface import SPLITS


def split_sizes(examples: Sequence[int], limit: int) -> dict[str, int]:
    """Returns `data.examples` by the name of the split, unless they are more than the generator can supply."""
    if min(examples) < 1 or sum(examples) > limit:
        raise InputError(f"data.examples is {examples}. Give each split one or more, and at most {limit:,} in all.")
    return dict(zip(SPLITS[:3], examples, strict=True))
