"""Draws the data set of a built-in world: a fresh schema for each pair, with branches and interleavings balanced."""

import itertools
import random
from collections.abc import Iterator, Sequence

from audit_jax.errors import InputError
from audit_jax.worlds import domains
from audit_jax.worlds.domains import Domain
from audit_jax.worlds.pairs import MOST_TRIES, Dataset, Pair, make_dataset, split_of
from audit_jax.worlds.world import ANSWER


def generate(
    domain: str | Domain, pairs: Sequence[int], renderers: Sequence[str], seed: int, edits: bool = False
) -> Dataset:
    """Draws pairs of worlds and writes out their traces. A split does not depend on the sizes of the others.

    Args:
        domain: the name of a file in `audit_jax.worlds.domains`, or a module that is written like one.
        pairs: the number of pairs in train, val and test.
        renderers: the renderers of train, val and test, each as "prose+sums", or as "AB" for one-letter names.
            With (), every split has all of them.
        seed: the same seed gives the same data.
        edits: whether to add twins, which are traces with one planted fault.

    Returns:
        The data set, in which each pair has three traces for each renderer.

    Example:
        >>> len(generate("logic", (2, 2, 2), ("A", "A", "A+B"), seed=0).traces)
        24
    """
    module = domains.named(domain) if isinstance(domain, str) else domain
    return make_dataset(
        lambda split: _draw(module, split, seed), pairs, module.RENDERERS, renderers, seed, edits, module.DISTRACTOR
    )


def _interleavings(core: Sequence[str], distractor: Sequence[str]) -> Iterator[tuple[str, ...]]:
    """Yields every order of the slots that keeps the order within each branch and ends with the answer."""
    size = len(core) + len(distractor)
    for places in itertools.combinations(range(size), len(core)):
        branches = iter(distractor), iter(core)
        yield *(next(branches[place in places]) for place in range(size)), ANSWER


def _draw(domain: Domain, split: str, seed: int) -> Iterator[Pair]:
    name = domain.__name__.rpartition(".")[2]
    rng = random.Random(f"{name} {split} {seed}")
    orders = list(_interleavings(domain.CORE, domain.DISTRACTOR))
    rng.shuffle(orders)
    for index in itertools.count():
        # Consecutive pairs share an interleaving, and change the core and the distractor in turn.
        order, change_core = orders[index // 2 % len(orders)], index % 2 == 0
        for _ in range(MOST_TRIES):
            schema = domain.draw_schema(rng)
            if split_of(schema.key) == split and (worlds := domain.draw_worlds(rng, schema, order, change_core)):
                break
        else:
            raise InputError(f"{name}: {MOST_TRIES} schemas in a row gave no {split} pair. Make them more varied.")
        yield Pair(f"{split}{index}", split, schema.key, worlds[0], worlds[1])
