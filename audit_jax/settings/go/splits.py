"""Chooses positions from games, whatever the seed, and then assigns whole games to splits by the seed."""

import itertools
import random
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import NamedTuple

from audit_jax.errors import InputError
from audit_jax.settings.go.games import Game, Position

_PER_REPLAY = 16

Chosen = Mapping[str, Sequence[Position]]
"""Maps each game's key to the positions that were chosen from the game."""

Usable = Callable[[Sequence[Position]], Sequence[bool]]
"""Says of each position whether it can be labelled. Each call may start KataGo, so it is given many at once."""


class _Candidate(NamedTuple):
    game: str  # its key
    position: Position
    earlier_rounds: int


def distinct(games: Sequence[Game]) -> dict[str, Game]:
    """Keeps the longest copy of each game, by its key, in an order that does not depend on the files' names."""
    by_length = sorted(games, key=lambda game: (len(game.moves), game.komi, game.scoring))
    return dict(sorted({game.key: game for game in by_length}.items()))


def require_enough(games: Mapping[str, Game], sizes: Mapping[str, int]) -> None:
    """Refuses, before any position is analysed, games that could not fill the splits even if every move gave one."""
    lengths = [len(game.moves) for game in games.values() if game.moves]
    if len(lengths) < len(sizes) or sum(lengths) < sum(sizes.values()):
        raise _too_few(len(lengths), sum(lengths), sizes)


def choose(games: Mapping[str, Game], count: int, usable: Usable | None = None) -> Chosen:
    """Takes usable positions until there are enough for `count` examples, however the games are assigned."""
    candidates, kept = _candidates(games), list[_Candidate]()
    while not (kept and len(kept) >= _needed(count, kept[-1])):
        batch: list[_Candidate] = []
        for candidate in candidates:
            batch.append(candidate)
            if len(kept) + len(batch) >= _needed(count, candidate):
                break
        if not batch:
            break
        kept += itertools.compress(batch, usable([candidate.position for candidate in batch])) if usable else batch
    chosen: dict[str, list[Position]] = {}
    for candidate in kept:
        chosen.setdefault(candidate.game, []).append(candidate.position)
    return chosen


def _candidates(games: Mapping[str, Game]) -> Iterator[_Candidate]:
    """Yields positions in rounds. In each round, every game that still has a new position gives one."""
    turns, seen = {key: _shuffled(key, game) for key, game in games.items()}, set()
    for rounds in itertools.count():
        for key, positions in list(turns.items()):
            if (position := next((p for p in positions if p.key not in seen), None)) is None:
                del turns[key]
                continue
            seen.add(position.key)
            yield _Candidate(key, position, rounds)
        if not turns:
            return


def _needed(count: int, last: _Candidate) -> int:
    """Adds spares to `count`, since val and test may each leave all but one of a game's positions unused."""
    return count + 2 * last.earlier_rounds


def assign(chosen: Chosen, sizes: Mapping[str, int], seed: int) -> list[tuple[str, str, Position]]:
    """Returns the split, the game's key and the position of each example."""
    keys, assigned = iter(random.Random(f"go {seed}").sample(list(chosen), len(chosen))), {}
    for split, size in reversed(list(sizes.items())):
        assigned[split] = list(itertools.islice(((split, key, p) for key in keys for p in chosen[key]), size))
        if len(assigned[split]) < size:
            raise _too_few(len(chosen), sum(map(len, chosen.values())), sizes)
    return [entry for split in sizes for entry in assigned[split]]


def _too_few(games: int, positions: int, sizes: Mapping[str, int]) -> InputError:
    return InputError(
        f"The {games:,} distinct games with moves give at most {positions:,} usable positions, too few for "
        f"data.examples={tuple(sizes.values())} with no game in two splits. Add games, or lower it."
    )


def _shuffled(key: str, game: Game) -> Iterator[Position]:
    """Yields a game's positions in random order, a few per replay, since a large collection's would fill memory."""
    numbers = random.Random(key).sample(range(1, len(game.moves) + 1), len(game.moves))
    for start in range(0, len(numbers), _PER_REPLAY):
        by_number = dict(game.positions(some := numbers[start : start + _PER_REPLAY]))
        yield from (by_number[number] for number in some if number in by_number)
