"""The Go setting: positions with commentary, and KataGo's claims about who is winning and where to play."""

import math
import random
from collections.abc import Sequence

from audit_jax.config.coupling_fields import GoData, KataGoConfig
from audit_jax.settings.go import records, selfplay, splits
from audit_jax.settings.go.analysis import Analysis, analyse_cached
from audit_jax.settings.go.engine import KataGo
from audit_jax.settings.go.games import Position
from audit_jax.settings.go.labels import CLAIMS, is_coherent, labels
from audit_jax.settings.go.prose import phrasebook
from audit_jax.settings.interface import Example, Setting, checked
from audit_jax.settings.sizes import split_sizes

MAX_EXAMPLES = 100_000
PER_SELF_PLAY_GAME = 8


def make(data: GoData, seed: int, katago: KataGoConfig) -> Setting:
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
    assigned = splits.assign(chosen, sizes, seed)

    book, rng, examples = phrasebook(data.names_win_rate), random.Random(f"go prose {seed}"), []
    for split, game, position in assigned:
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
        "games_used": len({game for _, game, _ in assigned}),
        "positions": len(examples),
        "left_out": {"win_rate_and_lead_disagree": left_out},
    }
    unspoken = () if data.names_win_rate else ("win_rate",)
    return checked(Setting(CLAIMS, examples, book.read, notes, unspoken, claims_see_input=False))
