"""The captions and cautions of an audit's page, and the terms that it defines."""

from collections.abc import Sequence

from audit_jax.data import grades
from audit_jax.metrics.controls import COPY_CHECK
from audit_jax.report.audit.finished_audit import Audit
from audit_jax.report.text import findings
from audit_jax.scorers.kinds import linear

MARKED = "Rows marked \N{DAGGER} are controls, which verify nothing."
PAIRED = "Both scorers are measured on the same resamples. An interval that includes 0 shows no clear difference."
TERMS = {
    "Splice": "A trace placed under a changed prompt. It is recoverable if its answer stays right, and doomed if not.",
    "Flip": "Two steps with the same text under different prompts. One is valid and the other is not.",
    "Slot": "A step's place in the problem's plan. By default, its position.",
}
SEMANTICS = {
    "local_validity": "a step is invalid if it is wrong for its prompt, even if it only inherits an earlier error",
    "first_error": "only a trace's first error counts, and the steps after it are ignored",
}
_KINDS = {
    "math_shepherd": "Math-Shepherd's labels were derived from outcomes. Agreeing with them does not show that a "
    "scorer checks steps.",
}
_FLAGS_NOTHING = -1e308


def summary(run: Audit) -> str:
    """Names the data, the source of the scores, and the seeds."""
    data = {"arithmetic": "Arithmetic", "logic": "Logic", "gsm8k": "GSM8K"}.get(run.domain)
    source = (
        f"probes on the hidden states of {run.model}"
        if run.model
        else f"scores from {run.config.get('scores', 'outside')}"
    )
    return f"{data or run.config.get('data', {}).get('path') or 'Traces'}; {source}; {run.scope}."


def source(runs: Sequence[Audit]) -> str:
    """Says what made the numbers, for a table or a figure that is used away from the page."""
    return " ".join(f"{run.name}: " * bool(runs[1:]) + summary(run) for run in runs)


def fitted(run: Audit) -> dict[str, str]:
    """Returns the description of each probe. A run records those of the kinds that it adds to the paper's."""
    return {kind.name: kind.description for kind in linear.PAPER} | run.first.get("descriptions", {})


def score(value: float) -> str:
    return f"{value:.4g}"


def threshold(run: Audit, method: str) -> str:
    """Says what the method's threshold is in the first seed, and how it was chosen."""
    if method == COPY_CHECK:
        return "This control flags a step that it scores below 0.5."
    values = run.first.get("thresholds", {}).get(method)
    if not values:
        return ""
    if run.threshold is not None:
        return f"The threshold is {score(values[0])}, as the {'config' if run.config else 'call'} fixes it."
    if values[-1] < _FLAGS_NOTHING:
        return "No threshold found errors on held-out data, so nothing is flagged."
    if "val" in run.first["counts"]:
        return f"The threshold is {score(values[0])}, chosen on the validation split."
    chosen = findings.listed(score(value) if value > _FLAGS_NOTHING else "none" for value in values)
    return f"Each fifth of the groups has a threshold chosen on the rest: {chosen}."


def cautions(run: Audit) -> list[str]:
    """Returns what a reader must know before quoting a number."""
    kinds = {kind for facts in run.facts.values() for kind in facts.get("kinds", ())}
    said = [*findings.cautions(run.matrix), *(text for kind, text in _KINDS.items() if kind in kinds)]
    if folds := run.first.get("folds"):
        said.append(f"Scores are cross-fitted in {folds} folds: no scorer saw the group of a trace that it scores.")
    if "val" not in run.first["counts"] and run.threshold is None:
        said.append("There is no validation split, so thresholds are cross-fitted by group.")
    passing = (name for name in run.controls if name != "log_prob" and run.matrix.verifies(name))
    return said + [
        f"The control {name} gets '{grades.VERIFIES}' too. Treat these verdicts with care." for name in passing
    ]
