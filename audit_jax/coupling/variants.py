"""What sets each variant apart. docs/coupling.md describes them."""

import dataclasses

PAD, INPUT, EXPLANATION, CLAIM = range(4)  # Each token has one of these roles.
CHANCE, CEILING = ("majority", "most_common_prose"), "reference"
CONTROLS = (*CHANCE, CEILING)  # These methods stand beside the variants, and nothing is trained for them.
_CHANGED_EXPLANATION = ("swap_follow", "swap_keep", "flip_acc", "flip_both")


@dataclasses.dataclass(frozen=True)
class Variant:
    pooled: tuple[int, ...] = (EXPLANATION,)  # The head reads the states of the tokens with these roles.
    coupled: bool = True  # The objective includes the consistency loss.
    shuffled: bool = False  # The head's labels are shuffled among the examples.
    claims_see_input: bool = True
    claims_see_claims: bool = True
    surface: bool = False  # The head reads output distributions in place of states.
    prose_loss: bool = True  # The language-model loss includes the explanation's tokens.
    matched_only: bool = False  # Examples with a planted explanation are left out.
    remedy: bool = False  # Training goes on from `consistency`, on the model's own samples.

    @property
    def caveats(self) -> dict[str, str]:
        """A warning for each metric whose result follows from the order of the tokens, whatever the model learns."""
        if CLAIM in self.pooled:
            leak = "The pooled span holds the gold claims, so it leaks the label."
            return dict.fromkeys(("head_acc", "probe_acc", *_CHANGED_EXPLANATION), leak)
        if EXPLANATION not in self.pooled:
            blind = "The pooled span comes before the explanation, so it can't follow a swap."
            return dict.fromkeys(_CHANGED_EXPLANATION, blind)
        return {}


VARIANTS = {
    "no_consistency": Variant(coupled=False),
    "consistency": Variant(),
    "input_only": Variant(pooled=(INPUT,)),
    "claim_only": Variant(pooled=(CLAIM,)),
    "input_and_explanation": Variant(pooled=(INPUT, EXPLANATION)),
    "full_sequence": Variant(pooled=(INPUT, EXPLANATION, CLAIM)),
    "random_labels": Variant(shuffled=True),
    "no_claim_to_claim_attention": Variant(claims_see_claims=False),
    "claims_from_explanation_only": Variant(claims_see_input=False),
    "surface_bottleneck": Variant(surface=True),
    "surface_no_expl_lm": Variant(surface=True, prose_loss=False),
    "drop_mismatched": Variant(matched_only=True),
    "text_bottleneck": Variant(remedy=True),
    "verified_rationales": Variant(remedy=True),
}


def must_be_made_again(changed: set[str], name: str) -> bool:
    """Whether a seed's file depends on the changed parts of its identity, none of which its examples depend on."""
    match name.split("/"):
        case ["models", _, folder, *_] if variant := VARIANTS.get(folder):
            return ("consistency" in changed and variant.coupled) or ("remedy" in changed and variant.remedy)
        case ["models", *_] | ["examples.jsonl" | "identity.json"]:
            return False
    return True
