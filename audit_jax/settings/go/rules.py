"""What a record's `RU` says about the score: how it is counted, and what White gets for handicap stones."""

import re
from typing import NamedTuple


class Rules(NamedTuple):
    scoring: str  # territory or area
    unpaid: int | None = None  # White gets a point for each handicap stone but this many; if None, for none of them

    def compensation(self, handicap: float) -> float:
        return handicap - self.unpaid if handicap > 1 and self.unpaid is not None else 0


_NAMES = {
    Rules("territory"): ("", "japanese", "japan", "jp", "jpn", "korean", "korea", "ancientterritory"),
    Rules("area", 0): ("chinese", "china", "cn", "chineseogs", "chinesekgs", "goe", "ing"),
    Rules("area", 1): ("aga", "agabutton", "bga", "french"),
    Rules("area"): ("nz", "newzealand", "tromptaylor", "stonescoring", "ancientarea"),
}
_KATAGO = re.compile(
    r"ko(?:simple|positional|situational|spight)score(?P<scoring>area|territory)(?:tax(?:none|seki|all))?sui[01]"
    r"(?:button[01])?(?:whb(?P<bonus>0|n|n-1))?(?:fpok[01])?"
)


def rules_named(text: str) -> Rules:
    """From a name, or from KataGo's own spelling, such as koPOSITIONALscoreAREAtaxNONEsui1. Raises ValueError."""
    if spelt := _KATAGO.fullmatch(text.lower()):
        return Rules(spelt["scoring"], {"n": 0, "n-1": 1}.get(spelt["bonus"]))
    name = re.sub(r"[\W_]|rules", "", text.lower())
    for rules, names in _NAMES.items():
        if name in names:
            return rules
    raise ValueError(
        f"RU[{text:.80}] is none of Japanese, Korean, Chinese, AGA, GOE, NZ and Tromp-Taylor, nor KataGo's own form"
    )
