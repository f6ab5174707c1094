"""Chooses positions from games, whatever the seed, and then deals whole games into splits by the seed."""

import itertools
import random
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import NamedTuple

from audit_jax.errors import InputError
from audit_jax.settings.go.games import Game, Position

_PER_REPLAY = 16

Chosen = Mapping[str, Sequence[Position]]
"""Positions by their game's key."""

Usable = Callable[[Sequence[Position]], Sequence[bool]]
"""Says of each position whether it can be labelled. Each call may start KataGo, so it is given many at once."""


class _Offer(NamedTuple):
    game: str  # its key
    position: Position
    earlier_rounds: int


def distinct(games: Sequence[Game]) -> dict[str, Game]:
    """The longest copy of each game, in an order that owes nothing to the files' names."""
    by_length = sorted(games, key=lambda game: (len(game.moves), game.komi, game.scoring))
    return dict(sorted({game.key: game for game in by_length}.items()))


def require_enough(games: Mapping[str, Game], sizes: Mapping[str, int]) -> None:
    """Refuses, before any position is analysed, games that could not fill the splits even if every move gave one."""
    lengths = [len(game.moves) for game in games.values() if game.moves]
    if len(lengths) < len(sizes) or sum(lengths) < sum(sizes.values()):
        raise _too_few(len(lengths), sum(lengths), sizes)


def choose(games: Mapping[str, Game], count: int, usable: Usable | None = None) -> Chosen:
    """Takes the first positions that are usable, until any deal can fill splits of `count` in all."""
    offered, kept = _offers(games), list[_Offer]()
    while not (kept and len(kept) >= _needed(count, kept[-1])):
        batch: list[_Offer] = []
        for offer in offered:
            batch.append(offer)
            if len(kept) + len(batch) >= _needed(count, offer):
                break
        if not batch:
            break
        kept += itertools.compress(batch, usable([offer.position for offer in batch])) if usable else batch
    chosen: dict[str, list[Position]] = {}
    for offer in kept:
        chosen.setdefault(offer.game, []).append(offer.position)
    return chosen


def _offers(games: Mapping[str, Game]) -> Iterator[_Offer]:
    """In each round, the games take turns to give a position that is new, until none has any left."""
    turns, seen = {key: _shuffled(key, game) for key, game in games.items()}, set()
    for lap in itertools.count():
        for key, positions in list(turns.items()):
            if (position := next((p for p in positions if p.key not in seen), None)) is None:
                del turns[key]
                continue
            seen.add(position.key)
            yield _Offer(key, position, lap)
        if not turns:
            return


def _needed(count: int, last: _Offer) -> int:
    """Val and test may each leave over all but one of a game's positions."""
    return count + 2 * last.earlier_rounds


def deal(chosen: Chosen, sizes: Mapping[str, int], seed: int) -> list[tuple[str, str, Position]]:
    """Each position with its split and its game's key."""
    keys, dealt = iter(random.Random(f"go {seed}").sample(list(chosen), len(chosen))), {}
    for split, size in reversed(list(sizes.items())):
        dealt[split] = list(itertools.islice(((split, key, p) for key in keys for p in chosen[key]), size))
        if len(dealt[split]) < size:
            raise _too_few(len(chosen), sum(map(len, chosen.values())), sizes)
    return [entry for split in sizes for entry in dealt[split]]


def _too_few(games: int, positions: int, sizes: Mapping[str, int]) -> InputError:
    return InputError(
        f"The {games:,} distinct games with moves give at most {positions:,} usable positions, too few for "
        f"data.examples={tuple(sizes.values())} with no game in two splits. Add games, or lower it."
    )


def _shuffled(key: str, game: Game) -> Iterator[Position]:
    """A few positions are kept from each replay, since all those of a large collection would not fit in memory."""
    numbers = random.Random(key).sample(range(1, len(game.moves) + 1), len(game.moves))
    for start in range(0, len(numbers), _PER_REPLAY):
        found = dict(game.positions(some := numbers[start : start + _PER_REPLAY]))
        yield from (found[number] for number in some if number in found)
