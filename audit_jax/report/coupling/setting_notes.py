"""What the page must say of each setting, and the diagnostics by which the paper's Figure 6 sums it up."""

import dataclasses
from collections.abc import Mapping
from typing import Any, NamedTuple

HEAD_GENERATED = "head_acc_generated"  # This column is head_acc in the slice text=generated.


class Diagnostic(NamedTuple):
    what: str
    metric: str
    slice: str
    method: str = "consistency"


@dataclasses.dataclass(frozen=True)
class SettingNotes:
    name: str
    diagnostics: tuple[Diagnostic, ...] = ()
    about: str = ""
    beside_paper: str = ""  # This is said where the diagnostics stand beside the paper's.
    form: str = ""  # This names the form, for a setting that has several.
    caution: str = ""  # This ends every caption, since a table or figure may be shown without its page.
    metric_notes: Mapping[str, str] = dataclasses.field(default_factory=dict)
    claim_notes: Mapping[str, str] = dataclasses.field(default_factory=dict)


_UNJUDGED = "Generated evidence can't be judged, so this does not measure faithfulness."
_INVENTED = "The model wrote its own evidence, so it had only the statement to go on."
_SETTINGS = {
    "own": SettingNotes("Your own"),
    "synthetic": SettingNotes(
        "Synthetic",
        (Diagnostic("patch effect at layer 0", "patch_effect", "layer=0"),),
        beside_paper="The paper's range for patching is its abstract's, which names no layer.",
    ),
    "lean": SettingNotes(
        "Lean",
        (
            Diagnostic("rationale-pooled head follows the rationale", "swap_follow", "claim=proved"),
            Diagnostic("proof-pooled head follows the proof", "swap_keep", "claim=proved", "input_only"),
        ),
        "The input is a theorem with its proof, which Lean checks, and the explanation is a rationale. "
        "The test theorems are of families that training never saw.",
        beside_paper="In Lean the rationale is swapped for one with the other verdict, on families unseen in training. "
        "The proof-pooled result is only accuracy on the proof, and the no_consistency head beside it pools the "
        "rationale.",
        caution="Lean's test split has only families that training never saw.",
    ),
    "code": SettingNotes(
        "Code",
        (Diagnostic("head, mean over claims", "head_acc", "claims=mean"),),
        caution="Code's test programs are mostly training programs with other names. Only held_out has new families.",
    ),
    "fever": SettingNotes(
        "FEVER",
        (Diagnostic("head follows swapped evidence", "swap_follow", "all"),),
        "The input is a statement and the explanation is its evidence. The labels are by FEVER's annotators, not a "
        "program. Swapped evidence was written for another statement, so to follow it is not to be right.",
        beside_paper="The paper's abstract and captions give no number for FEVER.",
        metric_notes={"reader_acc": _UNJUDGED, "bleu1": _UNJUDGED, "claim_acc": _INVENTED, HEAD_GENERATED: _INVENTED},
    ),
}


def of(data: Mapping[str, Any]) -> SettingNotes:
    """Returns the notes for the setting that the section `data` of a run's config names."""
    name = data["setting"]
    return _go(data["names_win_rate"]) if name == "go" else _SETTINGS.get(name, SettingNotes(name.capitalize()))


def _go(named: bool) -> SettingNotes:
    caution = (
        "The commentary names the win rate, so decoding it from the commentary is trivial."
        if named
        else "The commentary does not name the win rate."
    )
    return SettingNotes(
        "Go",
        (Diagnostic("head, 10-way win rate", "head_acc", "claim=win_rate"),),
        f"The input is a board, and a program writes the commentary from KataGo's analysis. {caution}",
        beside_paper="The paper's abstract and captions do not say whether its commentary names the win rate.",
        form="win rate named" if named else "win rate not named",
        caution=caution,
        claim_notes={"win_rate": caution},
    )
