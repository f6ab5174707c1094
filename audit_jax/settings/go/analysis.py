"""Asks KataGo about positions. Every figure is from Black's side, whoever is to move."""

import contextlib
import math
from collections.abc import Generator, Sequence
from typing import Any, NamedTuple

from sgfmill.common import format_vertex, move_from_vertex

from audit_jax.settings import outside_programs
from audit_jax.settings.go.engine import KataGo, Query
from audit_jax.settings.go.games import Position

RULES = {
    "territory": {"rules": "japanese"},
    "area": {"rules": "chinese", "whiteHandicapBonus": "0"},  # any bonus is in the position's komi
}


class Analysis(NamedTuple):
    win_rate: float
    score_lead: float
    best_move: str  # such as Q16, or pass


def analyse(positions: Sequence[Position], katago: KataGo) -> list[Analysis]:
    """Analyses the positions without the cache. KataGo is started once for them all."""
    return [analysis for _, analysis in sorted(_analyses(positions, katago))]


def analyse_cached(positions: Sequence[Position], katago: KataGo) -> list[Analysis]:
    by_text = {position.text: position for position in positions}

    def ask(texts: Sequence[str]) -> Generator[tuple[str, Analysis], None, None]:
        with contextlib.closing(_analyses([by_text[text] for text in texts], katago)) as analyses:
            for index, analysis in analyses:
                yield texts[index], analysis

    version = katago.identity | {"visits": katago.visits, "rules": RULES}
    verdicts = outside_programs.verdicts("katago", version, [position.text for position in positions], ask)
    return [Analysis(*verdict) for verdict in verdicts]


def _analyses(positions: Sequence[Position], katago: KataGo) -> Generator[tuple[int, Analysis], None, None]:
    with katago.start(len(positions)) as engine:
        queries = ((position.origin, _query(position, katago.visits)) for position in positions)
        yield from engine.answers(queries, lambda index, answer: _read(positions[index], answer))


def _query(position: Position, visits: int) -> Query:
    """Makes the query for a position. It omits the moves, so that a label depends only on what the model can see."""
    return {
        "initialStones": [(colour.upper(), format_vertex(point)) for point, colour in position.stones.items()],
        "initialPlayer": position.player.upper(),
        "moves": [],
        "komi": position.komi,
        "boardXSize": position.size,
        "boardYSize": position.size,
        "maxVisits": visits,
        **RULES[position.scoring],
    }


def _read(position: Position, answer: Any) -> Analysis:
    (best,) = (move["move"] for move in answer["moveInfos"] if move["order"] == 0)
    win_rate, lead = answer["rootInfo"]["winrate"], answer["rootInfo"]["scoreLead"]
    if not 0 <= win_rate <= 1 or not math.isfinite(lead) or move_from_vertex(best, position.size) in position.stones:
        raise ValueError("The analysis is impossible.")
    return Analysis(win_rate, lead, best)
