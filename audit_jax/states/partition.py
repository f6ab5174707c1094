"""Cuts a chunk's prefix tree into one tree for each device or stream. Their rows run side by side."""

import itertools
from collections.abc import Iterator, Sequence

import numpy as np
from jaxtyping import Int

from audit_jax.states.tokens import Spanned
from audit_jax.states.tree import Row, Tree

_DOUBLING_DEPTH = 1000  # about where a token's attention costs as much as the rest of it


def split(
    sequences: Sequence[Spanned], count: int, most_repeated: float = np.inf
) -> tuple[list[Tree], Int[np.ndarray, " steps"]]:
    """Returns at most `count` trees of about equal work, and each step's place among their spans, laid end to end.

    A tree is a stretch of the whole one in depth-first order, so only the path to its start is run twice. Equal
    steps after equal text still take one span, and so tie exactly. If a share of over `most_repeated` of the nodes
    would be run twice, the tree stays whole.
    """
    whole = Tree.of(sequences)
    if count == 1:
        return [whole], whole.span_of_step
    steps = np.array([len(sequence.spans) for sequence in sequences])
    leaves = whole.last[whole.span_of_step[np.cumsum(steps) - 1]]
    part_of = np.searchsorted(_cuts(whole, count), leaves, side="right")
    trees, place, spans = [], np.empty(len(whole.last), np.int64), 0
    for part in np.unique(part_of):
        trees.append(Tree.of(list(itertools.compress(sequences, part_of == part))))
        place[whole.span_of_step[np.repeat(part_of == part, steps)]] = spans + trees[-1].span_of_step
        spans += len(trees[-1].last)
    if sum(len(tree.token) for tree in trees) > (1 + most_repeated) * len(whole.token):
        return [whole], whole.span_of_step
    return trees, place[whole.span_of_step]


def _cuts(tree: Tree, count: int) -> Int[np.ndarray, " cuts"]:
    """Chooses where to cut: at branches that share the work about equally, and whose repeated paths are short."""
    work = np.cumsum(1 + tree.depth / _DOUBLING_DEPTH)
    starts = np.append(0, np.flatnonzero(tree.parent != np.arange(len(work)) - 1))
    off = np.abs(work[starts] - work[-1] * np.arange(1, count)[:, None] / count)
    return np.sort(starts[(off / 2 + tree.depth[starts]).argmin(axis=1)])


def rows_for_devices(trees: Sequence[Tree], count: int, length: int, tile: int) -> Iterator[list[Row]]:
    """Yields `count` rows of equal shapes at a time. A device that has none left repeats a row, but for no spans."""
    cached = max(tree.cache_size for tree in trees)
    for next_rows in itertools.zip_longest(*(tree.rows(length, tile, cached, trim=count == 1) for tree in trees)):
        busy = next(row for row in next_rows if row)
        idle = busy._replace(spans=busy.spans[:0], last=busy.last[:0])
        rows = [row or idle for row in next_rows] + [idle] * (count - len(trees))
        width = max(row.keys.shape[1] for row in rows)
        keys = (np.pad(row.keys, ((0, 0), (0, width - row.keys.shape[1])), constant_values=cached - 1) for row in rows)
        yield [row._replace(keys=padded) for row, padded in zip(rows, keys, strict=True)]
