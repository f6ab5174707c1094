"""The sentences of the commentary."""

from audit_jax.settings.go.labels import REGIONS, WIN_RATES
from audit_jax.settings.phrasebook import Phrasebook, Statements

_OPENERS = ("Look here", "Consider this", "Study this board")
_MARGINS = {"2 to 7": "slightly", "7 to 15": "clearly", "15+": "far"}
_WIN_RATE: Statements = {rate: (f"Black wins {rate} percent", f"Black has {rate} percent") for rate in WIN_RATES}
_OTHERS: dict[str, Statements] = {
    "leader": {colour: (f"{colour.title()} is favoured", f"Prefer {colour.title()}") for colour in ("black", "white")},
    "score_lead": {
        **{
            f"{ahead} {band}": (f"{ahead.title()} is {margin} ahead", f"{behind.title()} is {margin} behind")
            for ahead, behind in (("black", "white"), ("white", "black"))
            for band, margin in _MARGINS.items()
        },
        "within 2": ("The score is close", "Points are level"),
    },
    "region": {
        **{region: (f"Play at the {region}", f"Aim for the {region}") for region in REGIONS},
        "pass": ("Just pass", "Play nowhere"),
    },
    "contact": {False: ("Keep apart", "Avoid contact"), True: ("Touch a stone", "Make contact")},
}


def phrasebook(names_win_rate: bool) -> Phrasebook:
    return Phrasebook(_OPENERS, ({"win_rate": _WIN_RATE} if names_win_rate else {}) | _OTHERS)
