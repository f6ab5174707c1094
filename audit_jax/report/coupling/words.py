"""What the page calls each metric and variant of a coupling run, and what it says about the run."""

from audit_jax.report.coupling.run import HEAD_GENERATED, Coupling

METRICS = {
    "head_acc": "Decodable: head",
    HEAD_GENERATED: "Head, on generated text",
    "probe_acc": "Decodable: probe",
    "swap_follow": "Followed: swap",
    "patch_effect": "Causal: patch",
    "patch_control": "Causal: control",
    "patch_prose": "Early patch: prose",
    "patch_claim": "Early patch: claim",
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
    "patch_effect": "With the span's states patched from such an example, the stated claim moves to the donor's label.",
    "patch_control": "The same, with as many random positions patched.",
    "patch_prose": "The explanation's first three tokens are patched and the rest is generated. The prose moves to the "
    "donor's label.",
    "patch_claim": "After that early patch, the stated claim moves to the donor's label.",
    "claim_acc": "The claims that the model writes are right.",
    "prose_faithful": "The setting's program finds the verdict in the generated prose. Claim tags are removed first, "
    "and unreadable prose is unfaithful.",
    "reader_acc": "A separate reader, which sees the words alone, finds it.",
    "bleu1": "The overlap in words between the generated prose and the example's own explanation.",
    "gap": "The share of generated samples with a right head and wrong prose.",
}
TERMS = {
    "Verdict": "The verifier's label for each claim. It counts as right only if every claim is right, unless a table "
    "says otherwise.",
    "Mismatch": "The share of training explanations that were replaced by that of an example with other labels.",
} | {METRICS[metric]: meaning for metric, meaning in MEANINGS.items()}
METHODS = {
    "no_consistency": "No consistency loss, so the head is untrained.",
    "consistency": "The head pools the explanation.",
    "random_labels": "The head is trained on shuffled labels.",
    "input_only": "The head pools the input.",
    "claim_only": "The head pools the claims.",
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


def summary(run: Coupling) -> str:
    """The setting, the model and the seeds."""
    setting = {"own": "Your own"}.get(run.setting, run.setting.capitalize())
    pretrained = run.model and run.config["model"].get("pretrained", True)
    model = f"fine-tuned from {run.model}" if pretrained else "trained from scratch"
    return f"{setting} setting; {model}; mismatch {run.mismatch:g}; {run.scope}."


def planted(run: Coupling) -> str:
    """For the end of a caption, since a table or figure may be shown without its page."""
    return f" The mismatch is {run.mismatch:g}, so the gap is planted." if run.mismatch else ""
