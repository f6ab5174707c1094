"""The standardised feature matrix, in blocks. Those that fit stay on the device, and the rest are read each pass."""

import concurrent.futures
import itertools
from collections.abc import Iterator
from typing import Protocol, runtime_checkable

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Bool, Float

from audit_jax.errors import InputError
from audit_jax.runtime import devices
from audit_jax.runtime.products import product

BLOCK = 4096
_COVARIANCE_ROWS = 32768  # the covariance only speeds up the fit, so a sample of the blocks serves


@runtime_checkable
class States(Protocol):
    """A [steps, width] array in memory or in a store."""

    @property
    def shape(self) -> tuple[int, ...]: ...

    def __getitem__(self, steps: slice, /) -> np.ndarray: ...


def slices(states: States, wanted: Bool[np.ndarray, " steps"]) -> Iterator[Float[np.ndarray, "rows width"]]:
    """Yields the wanted rows as float32, a block at a time. Blocks that hold none are not read."""

    def read(start: int) -> np.ndarray:
        here, rows = wanted[start : start + BLOCK], np.asarray(states[start : start + BLOCK], np.float32)
        rows = rows if here.all() else rows[here]
        if not (finite := np.isfinite(rows).all(axis=1)).all():
            raise InputError(f"Row {start + np.flatnonzero(here)[finite.argmin()]} of the states is not finite.")
        return rows

    starts = (start for start in range(0, len(wanted), BLOCK) if wanted[start : start + BLOCK].any())
    with concurrent.futures.ThreadPoolExecutor(2) as readers:
        for rows in devices.one_ahead(readers.submit(read, start) for start in starts):
            yield rows.result()


class Design:
    """The wanted rows of `states`, standardised. Rows of zeros pad it to `size`, a whole number of blocks."""

    def __init__(self, states: States, wanted: Bool[np.ndarray, " steps"]) -> None:
        self._states = states
        self.count, self.width = int(wanted.sum()), states.shape[1]
        blocks = -(-self.count // BLOCK)
        self._block = -(-self.count // blocks)
        self.size = blocks * self._block
        self.mean, self.scale = _moments(slices(states, wanted))
        kept = min(blocks, devices.free_memory() // 2 // (4 * self._block * self.width))
        self._streamed = wanted & (np.cumsum(wanted) > kept * self._block)
        self._streams = kept < blocks
        self._resident = [jnp.array(block).block_until_ready() for block in self._read(wanted & ~self._streamed)]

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
        """Waits for a result if blocks are streamed, since the next block overwrites the one that it is made from."""
        return result.block_until_ready() if self._streams else result

    def _blocks(self) -> Iterator[Array | np.ndarray]:
        return itertools.chain(self._resident, self._read(self._streamed) if self._streams else ())

    def _read(self, wanted: Bool[np.ndarray, " steps"]) -> Iterator[Float[np.ndarray, "block width"]]:
        """Yields standardised blocks in one buffer, since fresh memory would cost more than a block's product does."""
        mean, scale = self.mean.astype(np.float32), self.scale.astype(np.float32)
        held, filled = _aligned(self._block, self.width), 0
        for rows in slices(self._states, wanted):
            for part in np.split(rows, range(self._block - filled, len(rows), self._block)):
                place, filled = held[filled : filled + len(part)], filled + len(part)
                np.divide(np.subtract(part, mean, out=place), scale, out=place)
                if filled == self._block:
                    yield held
                    filled = 0
        if filled:
            held[filled:] = 0
            yield held


def _aligned(rows: int, width: int) -> Float[np.ndarray, "rows width"]:
    """JAX on a CPU reads an array in place if it starts at a multiple of 64 bytes, and copies it otherwise."""
    room = np.empty(rows * width + 16, np.float32)
    return room[-room.ctypes.data % 64 // 4 :][: rows * width].reshape(rows, width)


def _moments(blocks: Iterator[np.ndarray]) -> tuple[np.ndarray, np.ndarray]:
    """Returns each column's mean and standard deviation, or 1 for a deviation of 0. Sums are about the first row."""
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
def _times(block: Array, weights: Array) -> Array:
    return product("rw,wc->rc", block, weights)


@jax.jit
def _add_transposed_times(total: Array, block: Array, residuals: Array, index: int) -> Array:
    in_block = jax.lax.dynamic_slice_in_dim(residuals, index * len(block), len(block))
    return total + product("cr,rw->cw", in_block.T, block)
