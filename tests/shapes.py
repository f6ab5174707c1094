"""Checks jaxtyping's shapes and dtypes whenever a test calls the package. pyproject.toml switches it on."""

import typing

import beartype
import jaxtyping


def check(function):
    """Only arrays are checked. A wrong value of any other kind must reach the product's own error message."""
    function.__annotations__ = {name: hint for name, hint in function.__annotations__.items() if _has_array(hint)}
    return beartype.beartype(function) if function.__annotations__ else function


def _has_array(hint):
    is_array = isinstance(hint, type) and issubclass(hint, jaxtyping.AbstractArray)
    return is_array or any(map(_has_array, typing.get_args(hint)))
