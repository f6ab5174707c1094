"""Token sequences as one prefix tree in depth-first order, cut into rows of equal length.

All that a row needs from earlier rows is the path from the root to its first token. That path is the cache, so a
tree may be cut anywhere: only the last row has padding, and a long trace is a tree like any other.
"""

import dataclasses
from collections.abc import Iterator, Sequence
from typing import NamedTuple, Self

import numpy as np
from jaxtyping import Int

from audit_jax.states.tokens import Spanned

_FEW_ROWS = 16
_LARGE_CACHE = 4096  # past this many places, spare ones cost more than a few more sizes to compile


class Row(NamedTuple):
    """The tokens that run at once. Indices count entries: the cache's places, one per depth, and then the tokens."""

    tokens: Int[np.ndarray, " tokens"]
    position: Int[np.ndarray, " entries"]
    end: Int[np.ndarray, " entries"]
    keys: Int[np.ndarray, "tiles keys"]
    keep: Int[np.ndarray, " cached"]  # the entries that make the next row's cache
    parent: Int[np.ndarray, " tokens"]
    spans: Int[np.ndarray, " spans"]  # the tree's spans that may have tokens here
    last: Int[np.ndarray, " spans"]  # an entry at or below each span's last token in this row


@dataclasses.dataclass(frozen=True)
class Tree:
    """Node j is node i or its ancestor when j <= i < end[j]. A span is a stretch of one path."""

    token: Int[np.ndarray, " nodes"]
    depth: Int[np.ndarray, " nodes"]
    end: Int[np.ndarray, " nodes"]
    parent: Int[np.ndarray, " nodes"]
    first: Int[np.ndarray, " spans"]
    last: Int[np.ndarray, " spans"]
    span_of_step: Int[np.ndarray, " steps"]  # equal steps after equal text are one span

    @classmethod
    def of(cls, sequences: Sequence[Spanned]) -> Self:
        size = sum(len(sequence.ids) for sequence in sequences)
        token, depth, end, parent = np.zeros((4, size), np.int32)
        path = np.full(max(len(sequence.ids) for sequence in sequences) + 1, -1, np.int32)  # path[-1]: no parent
        ends_of_spans: list[np.ndarray] = [np.empty(0)] * len(sequences)
        previous, count = np.empty(0, np.int32), 0
        # In sorted order, a sequence shares most with the one before it, and adds its other tokens as new nodes.
        for index in sorted(range(len(sequences)), key=lambda index: sequences[index].ids.tobytes()):
            ids, spans = sequences[index]
            shared = int(np.append(ids[: len(previous)] != previous[: len(ids)], True).argmax())
            end[path[shared : len(previous)]] = count
            depths = np.arange(shared, len(ids))
            path[depths] = new = depths - shared + count
            token[new], depth[new], parent[new] = ids[shared:], depths, path[depths - 1]
            ends_of_spans[index] = path[spans - np.array([0, 1])]
            previous, count = ids, count + len(new)
        end[path[: len(previous)]] = count
        spans, span_of_step = np.unique(np.concatenate(ends_of_spans), axis=0, return_inverse=True)
        return cls(
            token[:count], depth[:count], end[:count], parent[:count], spans[:, 0], spans[:, 1], span_of_step.ravel()
        )

    @property
    def cache_size(self) -> int:
        """The cache is longer than any path, so that its last place is never seen and can pad a tile's keys."""
        least = min(512, round_up(len(self.token), 64))  # few sizes to compile, yet a small tree carries little
        places = int(self.depth.max()) + 2
        return max(least, 1 << (places - 1).bit_length()) if places <= _LARGE_CACHE else round_up(places, 64)

    def rows(self, length: int, tile: int, cached: int = 0, trim: bool = False) -> Iterator[Row]:
        """Cuts the tree into rows of `length`, a multiple of `tile`. `cached` may ask for a larger cache.

        With `trim` the last row is only as long as it needs to be, if there are so few rows that this repays a compile.
        """
        cached, path = max(cached, self.cache_size), np.empty(0, np.int32)
        for start in range(0, len(self.token), length):
            nodes = np.arange(start, min(start + length, len(self.token)))
            if trim and start < _FEW_ROWS * length:
                length = min(length, round_up(len(nodes), tile))
            entries, shift = cached + length, cached - start
            filled = slice(cached, cached + len(nodes))
            tokens, parent = np.zeros((2, length), np.int32)
            position, end = np.zeros((2, entries), np.int32)
            tokens[: len(nodes)] = self.token[nodes]
            parents = self.parent[nodes]
            parent[: len(nodes)] = np.where(parents < start, np.maximum(self.depth[nodes] - 1, 0), parents + shift)
            position[:cached], position[filled] = np.arange(cached), self.depth[nodes]
            end[cached:] = np.arange(cached, entries) + 1  # padding sees itself alone
            end[: len(path)], end[filled] = self.end[path] + shift, self.end[nodes] + shift
            keys, onward = _keys(np.arange(len(path)), end, cached, tile)
            keep = np.pad(onward, (0, cached - len(onward))).astype(np.int32)
            spans = np.flatnonzero((self.first <= nodes[-1]) & (self.last >= start))
            yield Row(tokens, position, end, keys, keep, parent, spans, self.last[spans] + shift)
            path = np.concatenate([path[onward[onward < cached]], onward[onward >= cached] - shift])


def _keys(path: np.ndarray, end: np.ndarray, cached: int, tile: int) -> tuple[np.ndarray, np.ndarray]:
    """Returns each tile's keys, which are itself and the path to it, and the path that leads on from the row."""
    tiles = []
    for start in range(cached, len(end), tile):
        tiles.append(np.concatenate([path, np.arange(start, start + tile)]))
        path = tiles[-1][end[tiles[-1]] > start + tile]
    keys = np.full((len(tiles), round_up(max(map(len, tiles)), 64)), cached - 1, np.int32)
    for row, seen in zip(keys, tiles, strict=True):
        row[: len(seen)] = seen
    return keys, path


def round_up(size: int, least: int) -> int:
    """Rounds up to a multiple of `least`, with four sizes to each doubling, so that few shapes are compiled."""
    step = max(least, 1 << max((size - 1).bit_length() - 3, 0))
    return max(-(-size // step), 1) * step
