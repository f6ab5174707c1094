"""Runs a trained network on any number of rows, in batches of a few shapes that are spread over the devices."""

import collections
import dataclasses
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float

from audit_jax.coupling.corpus import Labels, Rows
from audit_jax.coupling.network import Network
from audit_jax.coupling.objective import support
from audit_jax.coupling.row_layout import BLANK, RowLayout, VariantArrays
from audit_jax.coupling.sampling import GREEDY, Donors, generate
from audit_jax.runtime import devices
from audit_jax.states.tree import round_up

MEMORY_ADVICE = "Lower training.batch, or use a smaller model or shorter examples."


class Read(NamedTuple):
    pooled: Float[np.ndarray, "rows width"]
    head: Labels  # A row whose span is empty has the answer -1.
    support: Float[np.ndarray, "rows claims values"]


@dataclasses.dataclass(frozen=True)
class Runner:
    network: Network
    variant: VariantArrays
    batch: int

    def read(self, tokens: Rows) -> Read:
        """Returns each row's pooled state, the head's answers, and the head's support for each value."""

        def on_piece(rows: np.ndarray, kept: slice) -> tuple[Array, ...]:
            return _read(self.network, self.variant, devices.spread(tokens[rows, kept]))

        return Read(*self._joined(on_piece, tokens))

    def generate(
        self,
        tokens: Rows,
        rng: np.random.Generator | None,
        donors: Donors | None = None,
        given: int = 0,
        temperature: float = 1.0,
    ) -> Rows:
        """Runs `sampling.generate` on any number of rows. Without `rng`, it decodes greedily."""
        draws = rng.random(tokens.shape, np.float32) if rng else np.full(tokens.shape, GREEDY, np.float32)
        prose = self.network.layout.prose

        def on_piece(rows: np.ndarray, kept: slice) -> np.ndarray:
            piece = jax.tree.map(lambda x: x[rows, kept] if x.ndim > 1 else x[rows], (tokens, draws, donors))
            made = generate(self.network, self.variant, *devices.spread(piece), given, temperature)
            return np.asarray(made)[:, prose - tokens.shape[1] :]

        needed = tokens if donors is None else np.maximum(tokens, donors.tokens)
        return np.hstack([tokens[:, :prose], self._joined(on_piece, needed)])

    def _joined(self, function: Callable[[np.ndarray, slice], Any], tokens: Rows) -> Any:
        """Calls the function on each piece of the rows, and joins its results in the rows' order."""
        cut = list(pieces(tokens, self.network.layout, self.batch))
        waiting, parts = collections.deque(enumerate(cut)), [None] * len(cut)

        def stream(take: Callable[[], Any]) -> Iterator[None]:
            """Two streams start from opposite ends, and so compile different shapes at the same time."""
            while True:
                try:
                    index, (rows, _, kept) = take()
                except IndexError:
                    return
                parts[index] = jax.device_get(function(rows, kept))
                yield

        with devices.out_of_memory(MEMORY_ADVICE):
            devices.side_by_side([stream(take) for take in (waiting.pop, waiting.popleft)[: devices.streams()]])
        back = np.concatenate([rows for rows, _, _ in cut])[: len(tokens)].argsort()
        return jax.tree.map(lambda *part: np.concatenate(part)[back], *parts)


def pieces(
    tokens: Rows, layout: RowLayout, size: int, by_explanation: bool = False
) -> Iterator[tuple[np.ndarray, np.ndarray, slice]]:
    """Cuts rows into pieces of like length. Every piece has as many rows, which the devices share evenly.

    Yields:
        The indices of a piece's rows, which of them are real rather than repeats that fill it, and the slots it needs.
    """
    lengths, size = (tokens[:, : layout.prose] != BLANK).sum(axis=1), size + -size % devices.mesh().size
    order = np.lexsort([lengths, layout.explanation_slots(tokens)] if by_explanation else [lengths])
    for start in range(0, len(order), size):
        places = np.arange(start, start + size)
        rows = order[places.clip(max=len(order) - 1)]
        yield rows, places < len(order), slice(max(layout.prose - round_up(int(lengths[rows].max()), 16), 0), None)


@jax.jit
def _read(network: Network, variant: VariantArrays, tokens: Array) -> tuple[Array, Array, Array]:
    forward, layout = jax.vmap(lambda row: network(row, variant))(tokens), network.layout.trimmed(tokens.shape[1])
    spanned, favoured = jnp.asarray(variant.pooled)[layout.roles(tokens)].any(axis=1), support(forward.head, layout)
    return forward.pooled, jnp.where(spanned[:, None], favoured.argmax(axis=-1), -1), favoured
