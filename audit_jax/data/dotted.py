"""Nested settings by dotted name, such as "data.path"."""

from collections.abc import Iterator, Mapping
from typing import Any


def fields(tree: Mapping[str, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    """Yields the dotted name and the value of each leaf of a nested dict."""
    for name, value in tree.items():
        yield from fields(value, f"{prefix}{name}.") if isinstance(value, dict) else [(prefix + name, value)]
