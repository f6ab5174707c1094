"""Replays games of Go to get their positions."""

import dataclasses
import hashlib
from collections.abc import Collection, Iterator, Sequence

import numpy as np
from sgfmill import boards

from audit_jax.errors import InputError

MAX_SIZE, MAX_KOMI = 19, 150  # KataGo's limits
MARKS = {None: "_", "b": "x", "w": "o"}
PLAYERS = {"b": "black", "w": "white"}
_WORD = 4
_OPENING = 60

Point = tuple[int, int]
"""The row from the bottom and the column from the left, both from 0, as in sgfmill."""

Move = tuple[str, Point | None]
"""The colour, b or w, and the point. None is a pass."""


@dataclasses.dataclass(frozen=True)
class Position:
    """Holds everything that the engine is told, which is also everything that the model is shown."""

    rows: tuple[str, ...]  # from the top, in `MARKS`
    player: str  # b or w, who is to move
    scoring: str  # territory or area
    komi: float  # all the points that White has off the board, less Black's
    origin: str = dataclasses.field(default="", compare=False)

    @property
    def size(self) -> int:
        return len(self.rows)

    @property
    def text(self) -> str:
        """The model's input. Four points make a word, so the vocabulary is small and each point keeps its place."""
        words = (row[start : start + _WORD] for row in self.rows for start in range(0, self.size, _WORD))
        return f"{PLAYERS[self.player]} {self.scoring} {self.komi:.1f} {' '.join(words)}"

    @property
    def stones(self) -> dict[Point, str]:
        colours = {mark: colour for colour, mark in MARKS.items() if colour}
        lines = enumerate(reversed(self.rows))
        return {(row, column): colours[m] for row, line in lines for column, m in enumerate(line) if m in colours}

    @property
    def key(self) -> str:
        """A key that is the same for the same stones and player, however the board is turned or mirrored."""
        return self.player + _unturned(np.frombuffer("".join(self.rows).encode(), np.uint8).reshape(self.size, -1))


@dataclasses.dataclass(frozen=True)
class Game:
    origin: str
    moves: Sequence[Move]
    komi: float  # with any compensation for a handicap
    scoring: str = "territory"
    size: int = MAX_SIZE
    black: Collection[Point] = ()  # on the board before the first move
    white: Collection[Point] = ()

    @property
    def key(self) -> str:
        """A key that copies of a game share, even if one is turned, mirrored, or cut short after the opening."""
        grid = np.zeros((self.size, self.size), np.int8)
        setup = [(1, ("b", point)) for point in self.black] + [(1, ("w", point)) for point in self.white]
        for number, (colour, point) in [*setup, *enumerate(self.moves[:_OPENING], 2)]:
            if point:
                grid[point] = number if colour == "b" else -number
        return _unturned(grid)

    def positions(self, numbers: Collection[int]) -> Iterator[tuple[int, Position]]:
        """Yields the position before each move with one of these numbers, from 1, and checks the whole game.

        A position before a pass is left out. So is one with a ko that may not be retaken, since the stones can't show
        that.
        """
        board, ko = boards.Board(self.size), None
        if not board.apply_setup(self.black, self.white, ()):
            raise InputError(f"{self.origin}: some setup stones have no liberties. Mend or remove the record.")
        surplus = len(self.black) - len(self.white)  # of the stones put down so far
        for number, (colour, point) in enumerate(self.moves, 1):
            if point is None:
                ko = None
                continue
            origin = f"{self.origin}, move {number}"
            if board.get(*point):
                raise InputError(f"{origin}: the point already has a stone. Mend or remove the record.")
            if number in numbers and ko is None:
                rows = tuple("".join(map(MARKS.__getitem__, row)) for row in reversed(board.board))
                prisoners = surplus - sum(row.count(MARKS["b"]) - row.count(MARKS["w"]) for row in rows)
                komi = self.komi + (prisoners if self.scoring == "territory" else 0)
                if abs(komi) <= MAX_KOMI:
                    yield number, Position(rows, colour, self.scoring, komi, origin)
            ko = board.play(*point, colour)
            surplus += 1 if colour == "b" else -1


def _unturned(grid: np.ndarray) -> str:
    least = min(side[::down, ::across].tobytes() for side in (grid, grid.T) for down in (1, -1) for across in (1, -1))
    return hashlib.sha256(least).hexdigest()[:16]
