"""The standardised feature matrix, as blocks that stay on the device or, if too large, are read again each pass."""

import itertools
from collections.abc import Iterator
from typing import Protocol

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, ArrayLike, Bool, Float

from audit_jax import devices
from audit_jax.errors import InputError
from audit_jax.model.attention import product

BLOCK = 4096
_COVARIANCE_ROWS = 32768  # the covariance only speeds up the fit, so a sample of the blocks serves


class States(Protocol):
    """A [steps, width] array in memory or in a store."""

    @property
    def shape(self) -> tuple[int, ...]: ...

    def __getitem__(self, steps: slice, /) -> np.ndarray: ...


def slices(states: States, wanted: Bool[np.ndarray, " steps"]) -> Iterator[Float[np.ndarray, "rows width"]]:
    """The wanted rows as float32, in order. Blocks that hold none are not read."""
    for start in range(0, len(wanted), BLOCK):
        if (here := wanted[start : start + BLOCK]).any():
            rows = np.asarray(states[start : start + BLOCK], np.float32)
            rows = rows if here.all() else rows[here]
            if not (finite := np.isfinite(rows).all(axis=1)).all():
                raise InputError(f"Row {start + np.flatnonzero(here)[finite.argmin()]} of the states is not finite.")
            yield rows


class Design:
    """The wanted rows of `states`, standardised. Rows of zeros pad it to `size`, a whole number of blocks."""

    def __init__(self, states: States, wanted: Bool[np.ndarray, " steps"]) -> None:
        self._states, self._wanted = states, wanted
        self.count, self.width = int(wanted.sum()), states.shape[1]
        blocks = -(-self.count // BLOCK)
        self._block = -(-self.count // blocks)
        self.size = blocks * self._block
        self.mean, self.scale = _moments(slices(states, wanted))
        fits = 4 * self.size * self.width < devices.free_memory() // 2
        self._resident = list(self._read()) if fits else None

    def times(self, weights: Float[Array, "width columns"]) -> Float[Array, "size columns"]:
        return jnp.concatenate([self._settled(_times(block, weights)) for block in self._blocks()])

    def transposed_times(self, residuals: Float[Array, "size columns"]) -> Float[Array, "width columns"]:
        total = jnp.zeros((residuals.shape[1], self.width), jnp.float32)
        for index, block in enumerate(self._blocks()):
            total = self._settled(_add_transposed_times(total, block, residuals, index))
        return total.T

    def covariance(self) -> Float[Array, "width width"]:
        stride = max(self.size // max(_COVARIANCE_ROWS, 8 * self.width), 1)
        total, rows = jnp.zeros((self.width, self.width), jnp.float32), 0
        for index, block in enumerate(self._blocks()):
            if index % stride == 0:
                total, rows = self._settled(_add_transposed_times(total, block, block, 0)), rows + len(block)
        return total / rows

    def _settled(self, result: Array) -> Array:
        """When streaming, blocks must not pile up behind a device that is slower than the disk."""
        return result if self._resident else result.block_until_ready()

    def _blocks(self) -> Iterator[Array]:
        return iter(self._resident) if self._resident else self._read()

    def _read(self) -> Iterator[Array]:
        """Rows are gathered in one buffer, which is free again once its block is ready."""
        mean, scale = self.mean.astype(np.float32), self.scale.astype(np.float32)
        held, filled = np.empty((self._block, self.width), np.float32), 0
        for rows in slices(self._states, self._wanted):
            for part in np.split(rows, range(self._block - filled, len(rows), self._block)):
                held[filled : filled + len(part)], filled = part, filled + len(part)
                if filled == self._block:
                    yield _standardised(held, mean, scale, filled).block_until_ready()
                    filled = 0
        if filled:
            yield _standardised(held, mean, scale, filled)


def _moments(blocks: Iterator[np.ndarray]) -> tuple[np.ndarray, np.ndarray]:
    """Each column's mean and standard deviation; 1 in place of a deviation of 0. Sums are taken about the first row."""
    first = next(blocks)
    origin, count, sums, squares = first[0], 0, np.zeros(()), np.zeros(())
    for rows in itertools.chain([first], blocks):
        shifted = rows - origin
        count += len(rows)
        sums = sums + shifted.sum(axis=0, dtype=np.float64)
        squares = squares + np.einsum("rw,rw->w", shifted, shifted, dtype=np.float64)
    deviation = np.sqrt(np.maximum(squares / count - (sums / count) ** 2, 0))
    return origin + sums / count, np.where(deviation > 0, deviation, 1)


@jax.jit
def _standardised(block: ArrayLike, mean: ArrayLike, scale: ArrayLike, rows: int) -> Array:
    block = jnp.asarray(block)
    return jnp.where(jnp.arange(len(block))[:, None] < rows, (block - mean) / scale, 0)


@jax.jit
def _times(block: Array, weights: Array) -> Array:
    return product("rw,wc->rc", block, weights)


@jax.jit
def _add_transposed_times(total: Array, block: Array, residuals: Array, index: int) -> Array:
    own = jax.lax.dynamic_slice_in_dim(residuals, index * len(block), len(block))
    return total + product("cr,rw->cw", own.T, block)
