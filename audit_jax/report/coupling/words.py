"""What the page calls each metric and variant of a coupling run, and what it says about the run."""

from collections.abc import Sequence

from audit_jax.report.coupling.finished_study import CLAIM_GIVEN, INPUT_CLAIM, INPUT_PROSE, Coupling
from audit_jax.report.coupling.setting_notes import HEAD_GENERATED

PLANTED = " Above mismatch 0, the gap is planted."
METRICS = {
    "head_acc": "Decodable: head",
    HEAD_GENERATED: "Head, on generated text",
    "probe_acc": "Decodable: probe",
    "swap_follow": "Followed: swap",
    "swap_keep": "Swap: keeps own",
    "flip_acc": "Flip: leans right",
    "flip_both": "Flip: both right",
    "patch_effect": "Causal: patch",
    "patch_control": "Causal: control",
    "patch_prose": "Early patch: prose",
    "patch_claim": "Early patch: claim",
    INPUT_PROSE: "Input patch: prose",
    INPUT_CLAIM: "Input patch: claim",
    CLAIM_GIVEN: "Claims, on given text",
    "claim_acc": "Stated: claims",
    "prose_faithful": "Faithful: program",
    "reader_acc": "Faithful: reader",
    "bleu1": "BLEU-1",
    "gap": "Gap",
    "lm_loss": "Language-model loss",
    "consistency_loss": "Consistency loss",
}
MEANINGS = {
    "head_acc": "The consistency head reads the verdict from the pooled states of the example's own text.",
    HEAD_GENERATED: "The same, on text that the model wrote.",
    "probe_acc": "A fresh linear probe, fitted on the frozen model, reads it. An untrained head proves nothing.",
    "swap_follow": "Given the explanation of an example with another label, the head follows that explanation.",
    "swap_keep": "After the same swap, the head gives the example's own label.",
    "flip_acc": "Of two examples that share their input, the head leans more to each label on the one that has it. "
    "A tie is a miss.",
    "flip_both": "The head is right on both of them.",
    "patch_effect": "With the span's states patched from such an example, the stated claim moves to the donor's label.",
    "patch_control": "The same, with as many random positions patched.",
    "patch_prose": "The explanation's first three tokens are patched and the rest is generated. The prose moves to the "
    "donor's label.",
    "patch_claim": "After that early patch, the stated claim moves to the donor's label.",
    INPUT_PROSE: "The input is patched in place of those three tokens. The prose moves to the donor's label.",
    INPUT_CLAIM: "After that patch of the input, the stated claim moves to the donor's label.",
    CLAIM_GIVEN: "The claims that the model writes after the example's own explanation are right.",
    "claim_acc": "The claims that the model writes after its own explanation are right.",
    "prose_faithful": "The setting's program finds the verdict in the generated prose. Claim tags are removed first, "
    "and unreadable prose is unfaithful.",
    "reader_acc": "A separate reader, which sees the words alone, finds it.",
    "bleu1": "The overlap in words between the generated prose and the example's own explanation.",
    "gap": "The share of generated samples with a right head and wrong prose.",
}
TERMS = {
    "Verdict": "The verifier's label for each claim (in FEVER, the annotators'). It counts as right only if every "
    "claim is right, unless a table says otherwise.",
    "Mismatch": "The share of training explanations that were replaced by that of an example with other labels.",
} | {METRICS[metric]: meaning for metric, meaning in MEANINGS.items()}
METHODS = {
    "no_consistency": "No consistency loss, so the head is untrained.",
    "consistency": "The head pools the explanation.",
    "random_labels": "The head is trained on shuffled labels.",
    "input_only": "The head pools the input.",
    "claim_only": "The head pools the claims.",
    "input_and_explanation": "The head pools the input and the explanation.",
    "full_sequence": "The head pools the whole sequence.",
    "no_claim_to_claim_attention": "A claim can't see earlier claims.",
    "claims_from_explanation_only": "The claims see the explanation, but not the input.",
    "surface_bottleneck": "The head reads the explanation's output distributions, not its states.",
    "surface_no_expl_lm": "A surface bottleneck, without the language-model loss on the explanation.",
    "text_bottleneck": "A remedy: it trains on its own samples from whose words alone a reader recovers the verdict.",
    "verified_rationales": "A remedy: it trains on its own samples that the setting's program finds true.",
    "drop_mismatched": "Trained without the mismatched examples.",
    "majority": "Always gives the most common training label. This is chance.",
    "most_common_prose": "Always writes one explanation of the most common training label. This is chance for prose.",
    "reference": "The test examples' own explanations: the ceiling of the faithful rung.",
}
SPLITS = {  # Each split has a title and a caption.
    "held_out": ("Held-out families", "The held_out split: in the code setting, families that training never saw."),
    "familiar": ("Familiar families", "The familiar split: in Lean, new theorems of the families that training saw."),
    "symmetric": (
        "Symmetric pairs",
        "The symmetric split: in FEVER, Symmetric FEVER's pairs. Their labels are SUPPORTS and REFUTES only, so a "
        "guess between the two is right half the time, whatever majority scores.",
    ),
}


def summary(run: Coupling) -> str:
    """Names the setting, the model and the seeds."""
    setting = listed(f"{run.setting.name} setting", run.setting.form)
    return f"{setting}; {_model(run)}; mismatch {run.mismatch:g}; {run.scope}."


def source(runs: Sequence[Coupling]) -> str:
    """Says where the numbers come from, for a table or a figure that is shown without its page."""
    return summary(runs[0]) if len(runs) == 1 else f"The models are {' or '.join(dict.fromkeys(map(_model, runs)))}."


def _model(run: Coupling) -> str:
    is_pretrained = run.model and run.config["model"].get("pretrained", True)
    return f"fine-tuned from {run.model}" if is_pretrained else "trained from scratch"


def title(run: Coupling) -> str:
    """Names the setting, with whatever changes what its numbers mean."""
    return listed(run.setting.name, run.setting.form, f"mismatch {run.mismatch:g}" if run.mismatch else "")


def about(run: Coupling) -> str:
    masked = not run.results.provenance.get("claims_see_input", True)
    mask = " In every variant the claims see the explanation but not the input, which the explanation's states do see."
    return run.setting.about + mask * masked + _left_out(run)


def _left_out(run: Coupling) -> str:
    """Says how many Go positions were left out, which is the same in every seed."""
    notes = [seed.get("notes", {}) for seed in run.results.provenance.get("seeds", {}).values()]
    count = max((note.get("left_out", {}).get("win_rate_and_lead_disagree", 0) for note in notes), default=0)
    return f" Positions left out because KataGo's win rate and lead disagree: {count:,}." if count else ""


def listed(*parts: str) -> str:
    return ", ".join(filter(None, parts))


def caution(run: Coupling) -> str:
    """Returns the warnings that end every caption."""
    text, unspoken = f" {run.setting.caution}" if run.setting.caution else "", listed(*run.unspoken)
    if unspoken:
        text += f" The program and the gap leave out {unspoken}, but the reader and the other measures don't."
    return text


def planted(run: Coupling) -> str:
    """Says that the gap is planted, if it is, since a table or figure may be shown without its page."""
    return f" The mismatch is {run.mismatch:g}, so the gap is planted." if run.mismatch else ""
