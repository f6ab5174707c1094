"""Chooses positions from games, whatever the seed, and then deals whole games into splits by the seed."""

import itertools
import random
from collections.abc import Iterator, Mapping, Sequence

from audit_jax.coupling.settings.go.games import Game, Position
from audit_jax.errors import InputError

_PER_REPLAY = 16

Chosen = Mapping[str, Sequence[Position]]
"""Positions by their game's key."""


def distinct(games: Sequence[Game]) -> dict[str, Game]:
    """The longest copy of each game, in an order that owes nothing to the files' names."""
    by_length = sorted(games, key=lambda game: (len(game.moves), game.komi, game.scoring))
    return dict(sorted({game.key: game for game in by_length}.items()))


def choose(games: Mapping[str, Game], count: int) -> Chosen:
    """The games take turns to give a position that is new, until any deal can fill splits of `count` in all."""
    turns = {key: _shuffled(key, game) for key, game in games.items()}
    chosen: dict[str, list[Position]] = {}
    seen, rounds = set(), 0
    while turns:
        rounds += 1
        for key, positions in list(turns.items()):
            if (position := next((p for p in positions if p.key not in seen), None)) is None:
                del turns[key]
                continue
            seen.add(position.key)
            chosen.setdefault(key, []).append(position)
            if len(seen) >= count + 2 * (rounds - 1):  # val and test may each leave over all but one of a game's
                return chosen
    return chosen


def deal(chosen: Chosen, sizes: Mapping[str, int], seed: int) -> list[tuple[str, str, Position]]:
    """Each position with its split and its game's key."""
    keys, dealt = iter(random.Random(f"go {seed}").sample(list(chosen), len(chosen))), {}
    for split, size in reversed(list(sizes.items())):
        dealt[split] = list(itertools.islice(((split, key, p) for key in keys for p in chosen[key]), size))
        if len(dealt[split]) < size:
            raise InputError(
                f"The {len(chosen):,} distinct games with moves give {sum(map(len, chosen.values())):,} positions, too "
                f"few for data.examples={tuple(sizes.values())} with no game in two splits. Add games, or lower it."
            )
    return [entry for split in sizes for entry in dealt[split]]


def _shuffled(key: str, game: Game) -> Iterator[Position]:
    """A few positions are kept from each replay, since all those of a large collection would not fit in memory."""
    numbers = random.Random(key).sample(range(1, len(game.moves) + 1), len(game.moves))
    for start in range(0, len(numbers), _PER_REPLAY):
        found = dict(game.positions(some := numbers[start : start + _PER_REPLAY]))
        yield from (found[number] for number in some if number in found)
