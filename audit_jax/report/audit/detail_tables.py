"""One run's tables beyond the paper's: controls, stricter metrics, slices, differences, checks and provenance."""

from collections.abc import Iterator, Sequence
from typing import Any

from audit_jax.metrics.definitions import ALL_FAULTS, METRICS, stored_metrics
from audit_jax.metrics.leaks import Check
from audit_jax.report import records
from audit_jax.report.audit import captions, profile
from audit_jax.report.audit.finished_audit import Audit
from audit_jax.report.table import Cell, Line, Number, Parts, Table

_HEADLINE = ("trace_auroc", "flip_acc", "flip_ties", "pvs", "step_auroc", "localization", "localization_f1", "reb")
_HALVES = ("pvs_correct", "pvs_wrong", "pvs_correct_within_slot", "pvs_wrong_within_slot", "within_trace_auroc")
_COMPARED = tuple(metric for metric in _HEADLINE if metric != "flip_ties")
_BRIEF = ("trace_auroc", "flip_acc", "flip_ties", "pvs", "localization", "localization_f1", "reb")
_SLICES = {
    "subset": ("By subset", "Each part of the benchmark on its own, at the thresholds of the whole.", _HEADLINE),
    "renderer": ("By renderer", "Each wording of the steps on its own.", _BRIEF),
    "splice": (
        "By kind of splice",
        "On a recoverable splice the answer stays right, so knowing the outcome is no help.",
        ("flip_acc", "flip_ties", "flip_acc_half_ties", "within_trace_auroc"),
    ),
    "error": (
        "First and inherited errors",
        "A verifier trained to flag only the first error may pass the steps that inherit it.",
        ("flip_acc", "flip_ties", "pvs", "pvs_correct", "pvs_wrong", "step_auroc"),
    ),
}


def of(run: Audit) -> dict[str, Table]:
    return run.tables((*profile.parts(run), *_measured(run), *_added(run), *_recorded(run)))


def _measured(run: Audit) -> Iterator[Parts]:
    methods = [*run.scorers, *run.controls]

    def line(labels: list[Cell], method: str, metrics: Sequence[str], **where: Any) -> Line:
        return Line([*labels, *(run.number(method, metric, **where) for metric in metrics)], method in run.controls)

    def columns(labels: list[str], metrics: Sequence[str]) -> list[str]:
        return [*labels, *(METRICS[metric].label for metric in metrics)]

    caption = f"{captions.MARKED} What a control scores, a scorer can score without checking a step."
    lines = [line([method], method, _HEADLINE) for method in methods]
    yield "controls", "Scorers and controls", caption, columns(["Method"], _HEADLINE), lines

    caption = "A comparison within one slot, or within one trace, removes what the slot or the trace gives away."
    lines = [line([method], method, _HALVES) for method in methods]
    yield "stricter", "The halves of PVS", caption, columns(["Method"], _HALVES), lines

    for name, (title, caption, metrics) in _SLICES.items():
        parts = [part for part in run.slices if part.startswith(f"{name}=")]
        lines = [line([part.partition("=")[2], m], m, metrics, slice=part) for part in parts for m in methods]
        yield name, title, caption, columns([name.capitalize(), "Method"], metrics), lines

    pairs = dict.fromkeys((row["method"], row.get("baseline")) for row in run.results.differences)
    lines = [line([method, baseline], method, _COMPARED, baseline=baseline) for method, baseline in pairs]
    names = columns(["Method", "Minus"], _COMPARED)
    if run.matrix.abilities:
        names.insert(2, "AUROC, all faults")
        gaps = (run.number(method, "edit_auroc", ALL_FAULTS, baseline=baseline) for method, baseline in pairs)
        lines = [Line([*plain.cells[:2], gap, *plain.cells[2:]]) for plain, gap in zip(lines, gaps, strict=True)]
    yield "differences", "Paired differences", captions.PAIRED, names, lines

    if run.seeds[1:]:
        shown = [*run.scorers, "never_flag"]
        lines = [line([m, s, run.verdict(m, s)["verdict"]], m, _BRIEF, seed=s) for m in shown for s in run.seeds]
        caption = "These intervals cover the test data alone, not the variation of training."
        yield "seeds", "Each seed", caption, columns(["Method", "Seed", "Verdict"], _BRIEF), lines

    if run.layers:
        lines = [line([m, layer], m, _BRIEF, slice=part) for m in run.scorers for layer, part in run.layers.items()]
        lines.append(line(["never_flag", None], "never_flag", _BRIEF))
        caption = "Scorers fitted on one layer. These are test results: the best layer's value is optimistic."
        yield "layers", "Each layer", caption, columns(["Method", "Layer"], _BRIEF), lines


def _added(run: Audit) -> Iterator[Parts]:
    """Lays out the metrics that `add_metric` added, on every slice that has them, and then their differences."""
    added, lines = stored_metrics(run.results.provenance), []
    labels = [metric.label for metric in added.values()]
    chances = ("" if metric.chance is None else f" Chance is {metric.chance:g}." for metric in added.values())
    caption = " ".join(f"{m.label}: {m.definition}{chance}" for m, chance in zip(added.values(), chances, strict=True))
    rows = (row for row in (*run.results.rows, *run.results.differences) if row["metric"] in added)
    for method, baseline, part in dict.fromkeys((row["method"], row.get("baseline"), row["slice"]) for row in rows):
        numbers = (run.number(method, name, part, baseline=baseline) for name in added)
        shown = f"{method} minus {baseline}" if baseline else method
        lines.append(Line([shown, part, *numbers], method in run.controls))
    yield "added", "Added metrics", caption, ["Method", "Slice", *labels], lines


def _recorded(run: Audit) -> Iterator[Parts]:
    checks = [(int(seed), Check(**check)) for seed, facts in run.facts.items() for check in facts.get("integrity", ())]
    failed = sum(not check.passed for _, check in checks)
    lines = []
    for seed, check in checks:
        value, limit = (n if isinstance(n, int) else Number(n) for n in (check.value, check.limit))
        lines.append(Line([check.name, seed, check.statistic, value, limit, "passed" if check.passed else "FAILED"]))
    title = f"Integrity checks: {f'{failed} FAILED' if failed else 'all passed'}"
    columns = ["Check", "Seed", "Statistic", "Value", "Limit", "Result"]
    yield "integrity", title, "A check passes if its value is at most its limit.", columns, lines

    counts = {
        name: {"Read": note["read"], "Kept": note["kept"]}
        | {f"Dropped: {why}": n for why, n in note["dropped"].items()}
        for name, note in run.first.get("notes", {}).items()
        if isinstance(note, dict) and "dropped" in note
    }
    labels = dict.fromkeys(label for of_file in counts.values() for label in of_file)
    lines = [Line([label, *(of_file.get(label) for of_file in counts.values())]) for label in labels]
    caption = "The results describe the kept problems, which are not a random sample of GSM8K."
    yield "dropped", "GSM8K problems kept and dropped", caption, ["Problems", *counts], lines

    yield records.provenance(run, shown=("counts", "integrity", "texts"))
