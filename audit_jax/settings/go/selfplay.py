"""Plays short games in which KataGo's network draws every move from its policy, with no search."""

import random
from collections.abc import Generator, Sequence
from typing import Any

from sgfmill.common import format_vertex, move_from_vertex

from audit_jax.settings import outside_programs
from audit_jax.settings.go.engine import KataGo
from audit_jax.settings.go.games import MAX_SIZE, Game

MOVES, KOMI = 60, 6.5
_TEMPERATURE = 1.3  # at 1 there are few blunders, and two thirds of the win rates fall in the middle two buckets
_SIDE_BY_SIDE = 32
_QUERY = {
    "rules": "japanese",
    "komi": KOMI,
    "boardXSize": MAX_SIZE,
    "boardYSize": MAX_SIZE,
    "maxVisits": 1,
    "includePolicy": True,
}
_VERTICES = [format_vertex((row, column)) for row in reversed(range(MAX_SIZE)) for column in range(MAX_SIZE)]
"""The points in the order of KataGo's policy. The policy's last entry, the pass, is never drawn."""


def play(count: int, katago: KataGo) -> list[Game]:
    """Returns `count` games. Each is seeded by its number, so all seeds and sizes of a study share cached games."""
    names = [f"Self-play game {number}" for number in range(1, count + 1)]
    version = katago.identity | {"query": _QUERY, "moves": MOVES, "temperature": _TEMPERATURE}
    played = outside_programs.verdicts("self-play", version, names, lambda missing: _games(missing, katago))
    return [
        Game(name, [(colour.lower(), move_from_vertex(vertex, MAX_SIZE)) for colour, vertex in moves], KOMI)
        for name, moves in zip(names, played, strict=True)
    ]


def _games(names: Sequence[str], katago: KataGo) -> Generator[tuple[str, Any], None, None]:
    with katago.start(len(names)) as engine:
        for start in range(0, len(names), _SIDE_BY_SIDE):
            games = [(name, []) for name in names[start : start + _SIDE_BY_SIDE]]
            for turn in range(MOVES):
                queries = [(f"{name}, move {turn + 1}", _QUERY | {"moves": list(moves)}) for name, moves in games]
                for index, policy in engine.answers(queries, lambda _, answer: _policy(answer)):
                    (vertex,) = random.Random(queries[index][0]).choices(_VERTICES, policy)
                    games[index][1].append(("BW"[turn % 2], vertex))
            yield from games


def _policy(answer: Any) -> list[float]:
    weights = [max(weight, 0) for weight in answer["policy"][:-1]]  # an illegal move has -1
    if len(weights) != len(_VERTICES) or not 0 < sum(weights) < 1.01:
        raise ValueError("The policy is impossible.")
    return [weight ** (1 / _TEMPERATURE) for weight in weights]
