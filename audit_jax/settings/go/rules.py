"""Reads from a record's rules (`RU`) how the score is counted, and what White gets for handicap stones."""

import re
from typing import NamedTuple


class Scoring(NamedTuple):
    method: str  # territory or area
    free_stones: int | None = None  # White gets a point for each further handicap stone, or none if this is None.

    def compensation(self, handicap: float) -> float:
        return handicap - self.free_stones if handicap > 1 and self.free_stones is not None else 0


_NAMES = {
    Scoring("territory"): ("", "japanese", "japan", "jp", "jpn", "korean", "korea", "ancientterritory"),
    Scoring("area", 0): ("chinese", "china", "cn", "chineseogs", "chinesekgs", "goe", "ing"),
    Scoring("area", 1): ("aga", "agabutton", "bga", "french"),
    Scoring("area"): ("nz", "newzealand", "tromptaylor", "stonescoring", "ancientarea"),
}
_KATAGO = re.compile(
    r"ko(?:simple|positional|situational|spight)score(?P<scoring>area|territory)(?:tax(?:none|seki|all))?sui[01]"
    r"(?:button[01])?(?:whb(?P<bonus>0|n|n-1))?(?:fpok[01])?"
)


def scoring_named(text: str) -> Scoring:
    """Reads a name of rules, or KataGo's spelling such as koPOSITIONALscoreAREAsui1. Raises ValueError."""
    if spelt := _KATAGO.fullmatch(text.lower()):
        return Scoring(spelt["scoring"], {"n": 0, "n-1": 1}.get(spelt["bonus"]))
    name = re.sub(r"[\W_]|rules", "", text.lower())
    for scoring, names in _NAMES.items():
        if name in names:
            return scoring
    raise ValueError(
        f"RU[{text:.80}] is none of Japanese, Korean, Chinese, AGA, GOE, NZ and Tromp-Taylor, nor KataGo's own form"
    )
