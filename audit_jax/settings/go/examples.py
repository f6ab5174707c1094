"""From games to labelled examples with commentary."""

import math
import random
from collections.abc import Sequence
from typing import Any

from audit_jax.settings.go import records, selfplay, splits
from audit_jax.settings.go.analysis import Analysis, analyse_cached
from audit_jax.settings.go.engine import KataGo
from audit_jax.settings.go.games import Position
from audit_jax.settings.go.labels import CLAIMS, is_coherent, labels
from audit_jax.settings.go.prose import phrasebook
from audit_jax.settings.interface import Example, Setting, require_sound
from audit_jax.settings.sizes import split_sizes

MAX_EXAMPLES = 100_000
PER_SELF_PLAY_GAME = 8


def make(data: Any, seed: int, katago: Any) -> Setting:
    sizes, engine = split_sizes(data.examples, MAX_EXAMPLES), KataGo.find(katago)
    if data.path:
        games = records.read(data.path)
    else:
        games = selfplay.play(sum(math.ceil(size / PER_SELF_PLAY_GAME) for size in sizes.values()), engine)
    distinct = splits.distinct(games)
    splits.require_enough(distinct, sizes)
    analyses: dict[Position, Analysis] = {}

    def coherent(positions: Sequence[Position]) -> list[bool]:
        analyses.update(zip(positions, analyse_cached(positions, engine), strict=True))
        return [is_coherent(analyses[position]) for position in positions]

    chosen = splits.choose(distinct, sum(sizes.values()), coherent)
    if left_out := len(analyses) - sum(map(len, chosen.values())):
        print(f"Left out {left_out:,} of {len(analyses):,} positions, where KataGo's win rate and lead disagree.")
    dealt = splits.deal(chosen, sizes, seed)

    book, rng, examples = phrasebook(data.names_win_rate), random.Random(f"go prose {seed}"), []
    for split, game, position in dealt:
        claims = labels(position, analyses[position])
        examples.append(Example(position.text, book.write(claims, rng), claims, split, game, position.origin))
    notes = {
        "katago": engine.version.splitlines()[0],
        "network": engine.network.name,
        "network_sha256": engine.sha256,
        "visits": engine.visits,
        "source": "records" if data.path else "self-play",
        "games": len(games),
        "distinct_games": len(distinct),
        "games_used": len({game for _, game, _ in dealt}),
        "positions": len(examples),
        "left_out": {"win_rate_and_lead_disagree": left_out},
    }
    unspoken = () if data.names_win_rate else ("win_rate",)
    setting = Setting(CLAIMS, examples, book.read, notes, unspoken, claims_see_input=False)
    require_sound(setting)
    return setting
