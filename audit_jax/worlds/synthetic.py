"""Draws the paper's data sets: a fresh schema for each pair, with branches and interleavings balanced."""

import hashlib
import itertools
import random
from collections.abc import Iterator, Sequence

from audit_jax.data.trace import SPLITS
from audit_jax.worlds import arithmetic, logic
from audit_jax.worlds.pairs import Dataset, Pair
from audit_jax.worlds.world import ANSWER

DOMAINS = {"arithmetic": arithmetic, "logic": logic}
RENDERERS = "ABC"


def generate(domain: str, pairs: Sequence[int], renderers: Sequence[str], seed: int, edits: bool = False) -> Dataset:
    """`pairs` and `renderers` each give train, val and test. A split does not depend on the others' sizes."""
    drawn = (pair for split, count in zip(SPLITS, pairs, strict=True) for pair in _draw(domain, split, count, seed))
    return Dataset.of(drawn, dict(zip(SPLITS, renderers, strict=True)), edit_seed=seed if edits else None)


def interleavings(core: Sequence[str], distractor: Sequence[str]) -> list[tuple[str, ...]]:
    """Every order of the slots that keeps each branch's own order and ends with the answer."""
    size = len(core) + len(distractor)
    orders = []
    for places in itertools.combinations(range(size), len(core)):
        branches = iter(distractor), iter(core)
        orders.append((*(next(branches[place in places]) for place in range(size)), ANSWER))
    return orders


def _draw(domain: str, split: str, count: int, seed: int) -> Iterator[Pair]:
    module = DOMAINS[domain]
    rng = random.Random(f"{domain} {split} {seed}")
    orders = interleavings(module.CORE, module.DISTRACTOR)
    rng.shuffle(orders)
    for index in range(count):
        # Consecutive pairs share an interleaving, and change the core and the distractor in turn.
        order, change_core = orders[index // 2 % len(orders)], index % 2 == 0
        worlds = None
        while worlds is None:
            schema = module.draw_schema(rng)
            if split_of(schema.key) == split:
                worlds = module.draw_worlds(rng, schema, order, change_core)
        yield Pair(f"{split}{index}", split, worlds[0].schema.key, *worlds)


def split_of(schema: str) -> str:
    return SPLITS[int.from_bytes(hashlib.sha256(schema.encode()).digest()[:8]) % len(SPLITS)]
