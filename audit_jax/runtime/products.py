"""Matrix products that accumulate in float32, in the form that is fastest on this machine."""

import functools
import re
from pathlib import Path
from typing import Any

import jax
import jax.numpy as jnp
from jaxtyping import Array

_CPU_INFO = Path("/proc/cpuinfo")


def product(subscripts: str, a: Array, b: Array) -> Array:
    """An einsum that accumulates in float32, and never drops float32 inputs to TF32 or bfloat16."""
    a, b = _operand(a), _operand(b)
    return jnp.einsum(subscripts, a, b, precision=precision_of(a.dtype), preferred_element_type=jnp.float32)


def dot_general(a: Array, b: Array, *arguments: Any, **options: Any) -> Array:
    """`jax.lax.dot_general` for the decoder's linear layers."""
    return jax.lax.dot_general(_operand(a), _operand(b), *arguments, **options)


def precision_of(dtype: jax.typing.DTypeLike) -> jax.lax.Precision | None:
    return jax.lax.Precision.HIGHEST if jnp.dtype(dtype) == jnp.float32 else None


@functools.cache
def widens() -> bool:
    """Whether this is a CPU with no bfloat16 instructions, where float32 kernels are the faster.

    Linux names them avx512_bf16 and amx_bf16, or bf16 on Arm. Other systems do not say, and keep XLA's choice.
    """
    return jax.default_backend() == "cpu" and _CPU_INFO.exists() and not re.search(r"bf16\b", _CPU_INFO.read_text())


def _operand(x: Array) -> Array:
    """Widening leaves the arithmetic as it is: the product of two bfloat16 values is exact in float32.

    Without the barrier, XLA cancels this cast against the rounding of the attention weights just before it.
    """
    return jax.lax.optimization_barrier(x).astype(jnp.float32) if x.dtype == jnp.bfloat16 and widens() else x
