"""What the page calls each metric and method, and what it says about a run."""

from audit_jax.metrics.verdict import MARGIN
from audit_jax.report.audit.run import Audit
from audit_jax.results import READOUT, TRACKS, UNDECIDED

METRICS = {
    "trace_auroc": "TraceAUROC",
    "flip_acc": "FlipAcc",
    "flip_ties": "Flip ties",
    "flip_acc_half_ties": "FlipAcc, ties as half",
    "pvs": "PVS",
    "pvs_correct": "PVS, correct traces",
    "pvs_wrong": "PVS, wrong traces",
    "pvs_correct_within_slot": "PVS, correct traces, within slot",
    "pvs_wrong_within_slot": "PVS, wrong traces, within slot",
    "within_trace_auroc": "Within-trace AUROC",
    "step_auroc": "Step AUROC",
    "localization": "Localization",
    "localization_f1": "Localization F1",
    "reb": "REB",
}
TERMS = {
    "Flip": "Two steps with the same text under different prompts. One is valid and the other is not.",
    "Splice": "A trace placed under a changed prompt. It is recoverable if its answer stays right, and doomed if not.",
    "Slot": "A step's place in the schema. By default, its position.",
    "TraceAUROC": "How well the last step's score separates right from wrong answers. Chance is 0.5.",
    "FlipAcc": "The share of flips in which the valid step scores higher. A tie is a miss.",
    "PVS": "AUROC of valid against invalid steps, taken among correct traces and among wrong ones, then averaged.",
    "Localization": "The share of traces whose first error, or lack of one, is found exactly.",
    "Localization F1": "The harmonic mean of that share on clean traces and on traces with an error.",
    "REB": "How much higher invalid steps score in correct traces than in wrong ones.",
}
FITTED = {
    "trace_outcome": "Trained on last steps, to predict the outcome.",
    "prefix_outcome": "Trained on every step, to predict the outcome.",
    "local_validity": "Trained on every step, to predict its validity.",
    "flip_rank": "Trained on validity, and to rank each flip.",
}
CONTROLS = {
    "text_only": "Sees only the step's words.",
    "position_only": "Sees only the step's position.",
    "slot_only": "Sees only the step's slot.",
    "shuffled_labels": "Sees the hidden states, but was trained on shuffled labels.",
    "log_prob": "The model's own probability of the step.",
    "never_flag": "Calls every step valid.",
    "outcome_oracle": "Knows the trace's outcome, and nothing else.",
}
VERDICTS = {
    TRACKS: "It beats chance on all four tests.",
    READOUT: f"It tells right answers from wrong ones, but all four tests lie within {MARGIN} of chance.",
    UNDECIDED: "This run does not show that it checks steps. What is missing:",
}
SEMANTICS = {
    "local_validity": "a step is invalid if it is wrong for its prompt, even if it only inherits an earlier error",
    "first_error": "only a trace's first error counts, and the steps after it are ignored",
}
_KINDS = {
    "math_shepherd": "Math-Shepherd's labels were derived from outcomes. Agreeing with them does not show that a "
    "scorer checks steps.",
    "prm800k_alternative": "Each PRM800K alternative repeats its prefix, so early steps count many times.",
}


def summary(run: Audit) -> str:
    """The data, the source of the scores, and the seeds."""
    data = {"arithmetic": "Arithmetic", "logic": "Logic", "gsm8k": "GSM8K"}.get(run.domain)
    source = f"hidden states of {run.model}" if run.model else f"scores from {run.config.get('scores', 'outside')}"
    return f"{data or run.config.get('data', {}).get('path') or 'Traces'}; {source}; {run.scope}."


def cautions(run: Audit) -> list[str]:
    """What a reader must know before quoting a number."""
    kinds = {kind for facts in run.facts.values() for kind in facts.get("kinds", ())}
    found = [text for kind, text in _KINDS.items() if kind in kinds]
    if folds := run.first.get("folds"):
        found.append(f"Scores are cross-fitted in {folds} folds: no scorer saw the group of a trace that it scores.")
    if "val" not in run.first["counts"]:
        found.append("There is no validation split, so thresholds are cross-fitted by group.")
    passing = (name for name in run.controls if name != "log_prob" and run.verdict(name)["verdict"] == TRACKS)
    return found + [
        f"The control {name} passes all four tests too. Treat these verdicts with care." for name in passing
    ]
