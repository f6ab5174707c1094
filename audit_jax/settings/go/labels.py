"""Defines the Go setting's claims, and derives their labels from an analysis."""

import bisect

from sgfmill.common import move_from_vertex

from audit_jax.settings.go.analysis import Analysis
from audit_jax.settings.go.games import Point, Position
from audit_jax.settings.interface import Claim, Label

WIN_RATES = tuple(f"{low} to {low + 10}" for low in range(0, 100, 10))
LEADS = ("white 15+", "white 7 to 15", "white 2 to 7", "within 2", "black 2 to 7", "black 7 to 15", "black 15+")
_MARGINS = (2, 7, 15)
REGIONS = ("lower left", "bottom", "lower right", "left", "centre", "right", "upper left", "top", "upper right")
CLAIMS = (
    Claim("win_rate", WIN_RATES),
    Claim("leader", ("black", "white")),
    Claim("score_lead", LEADS),
    Claim("region", (*REGIONS, "pass")),
    Claim("contact", (False, True)),
)


def labels(position: Position, analysis: Analysis) -> dict[str, Label]:
    best, bands = move_from_vertex(analysis.best_move, position.size), bisect.bisect(_MARGINS, abs(analysis.score_lead))
    return {
        "win_rate": WIN_RATES[min(int(10 * analysis.win_rate), 9)],
        "leader": "black" if analysis.win_rate >= 0.5 else "white",
        "score_lead": LEADS[len(_MARGINS) + (bands if analysis.score_lead > 0 else -bands)],
        "region": REGIONS[3 * _third(best[0], position.size) + _third(best[1], position.size)] if best else "pass",
        "contact": best is not None and _touches_opponent(best, position),
    }


def is_coherent(analysis: Analysis) -> bool:
    """Tells whether the win rate and the lead favour the same side, or both find the game even.

    A network estimates the two apart. At a komi far from those that it was trained on, its lead can have any sign.
    """
    even = abs(analysis.score_lead) < _MARGINS[0] and 0.4 <= analysis.win_rate < 0.6
    return even or (analysis.win_rate - 0.5) * analysis.score_lead > 0


def _third(line: int, size: int) -> int:
    """Returns the third of the board that a line is in, from 0 to 2. The thirds of 19 lines have 6, 7 and 6."""
    return (line >= size // 3) + (line >= size - size // 3)


def _touches_opponent(point: Point, position: Position) -> bool:
    (row, column), stones = point, position.stones
    beside = ((row - 1, column), (row + 1, column), (row, column - 1), (row, column + 1))
    return any(stones.get(other) not in (None, position.player) for other in beside)
