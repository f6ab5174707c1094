"""Users' numbers as NumPy arrays, whichever library holds them. PyTorch is never imported."""

from typing import Any

import numpy as np


def to_numpy(values: Any, dtype: type[np.floating]) -> np.ndarray:
    """Takes arrays, tensors of any precision on any device, and lists of them. Raises TypeError or ValueError."""
    return np.asarray(_without_tensors(values), dtype)


def _without_tensors(values: Any) -> Any:
    if hasattr(values, "detach"):
        values = values.detach().cpu()
        return (values if values.element_size() >= 4 else values.float()).numpy()  # NumPy has no bfloat16
    if isinstance(values, list | tuple) and not all(type(value) is float for value in values):
        return [_without_tensors(value) for value in values]
    return values
