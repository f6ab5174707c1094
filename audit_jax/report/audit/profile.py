"""The fault profile as tables and as a figure, for one run or across several."""

from collections.abc import Iterator, Sequence

from audit_jax.data import grades
from audit_jax.data.results import Row
from audit_jax.metrics.definitions import ALL_FAULTS, METRICS, SAME_OUTCOME, edit_of, slice_of
from audit_jax.report import plots
from audit_jax.report.audit import captions
from audit_jax.report.audit.finished_audit import Audit
from audit_jax.report.plots import Figure
from audit_jax.report.table import Cell, Line, Number, Parts, Table
from audit_jax.report.text.matrix import SWAY, SWAYED, Column

AT_THRESHOLD = ("caught", "false_alarms", "passed_whole", "passed_whole_at_half")
_CAPTION = "Each figure is the AUROC of right against faulty steps, where 0.5 is chance; for sway, how far it falls."
_TONES = {
    grades.CATCHES: "#c5ead9",
    grades.WEAK: "#fdeeb8",
    grades.BLIND: "#fad6cc",
    grades.REVERSED: "#e5d3f2",
    SWAYED: "#fad6cc",
}


def parts(run: Audit) -> Iterator[Parts]:
    matrix = run.matrix
    if not matrix.columns:
        return
    methods = [*run.scorers, *run.controls]
    lines = [Line([m, run.verdict(m)["verdict"], *_cells(run, m, matrix.columns)], m in run.controls) for m in methods]
    caption = f"{_CAPTION} {captions.MARKED} Those that learn are fitted afresh to each fault."
    yield "profile", "The profile, with every control", caption, ["Method", "Verdict", *_names(matrix.columns)], lines

    def table(slices: dict[str, str], metrics: Sequence[str], label: str) -> tuple[list[str], list[Line]]:
        lines = [
            Line([method, name, *(run.number(method, metric, part) for metric in metrics)])
            for method in run.scorers
            for name, part in slices.items()
        ]
        return ["Scorer", label, *(METRICS[metric].label for metric in metrics)], lines

    faults = {column.name: column.slice for column in matrix.columns if column.slice}
    caption = "A step is flagged when it scores below the scorer's one threshold. AUROC does not depend on that."
    yield "thresholds", "At the threshold", caption, *table(faults, (*AT_THRESHOLD, "pair_acc"), "Fault")
    harmless = {"{}, on the {} side".format(*edit_of(part) or ()): part for part in matrix.harmless}
    caption = f"A scorer is swayed if an interval of sway starts above {grades.SWAYED}."
    yield "sway", "Harmless edits", caption, *table(harmless, ("sway", "edit_auroc", *AT_THRESHOLD[:2]), "Edit")
    if matrix.abilities:
        pooled = {"all faults": ALL_FAULTS, "those that leave the outcome alone": SAME_OUTCOME}
        each = {f"{name} alone, of those": f"{SAME_OUTCOME},{slice_of(name)}" for name in matrix.abilities}
        pooled |= {name: part for name, part in each.items() if part in run.slices}
        caption = "Each fault counts by its number of twins."
        yield "pooled", "Faults taken together", caption, *table(pooled, ("edit_auroc", "drift"), "Faults")


def figure(runs: Sequence[Audit], name: str) -> Figure | None:
    if not (columns := _columns(runs)):
        return None
    rows = {
        f"{run.name}: {method}" if runs[1:] else method: _cells(run, method, columns)
        for run in runs
        if run.matrix.columns
        for method in run.matrix.methods
    }
    legend = "AUROC, where 0.5 is chance, with its 95% interval and its grade. Sway is a fall in AUROC."
    drawing = plots.grid(_names(columns), rows, _TONES, f"{legend} {captions.source(runs)}")
    return Figure(name, "The fault profile" + " across runs" * bool(runs[1:]), _CAPTION, drawing)


def across(runs: Sequence[Audit], differences: Sequence[Row]) -> dict[str, Table]:
    """Tabulates every run's profile, and the `differences` between scorers of runs that have the same traces."""
    columns, metrics = _columns(runs), ("trace_auroc", "pvs", "localization_f1")
    names = [*_names(columns), *(METRICS[metric].label for metric in metrics)]

    def line(run: Audit, method: str) -> Line:
        numbers = [*_cells(run, method, columns), *(run.number(method, metric) for metric in metrics)]
        return Line([method, run.name, run.verdict(method)["verdict"], *numbers], method in run.controls)

    lines = [line(run, method) for run in runs for method in run.matrix.methods]
    caption = f"{_CAPTION} {captions.MARKED} Runs on other traces can't be ranked by these figures."
    tables = {"across": Table("across", "All runs", caption, ["Scorer", "Run", "Verdict", *names], lines)}
    gaps = {(row["method"], row.get("baseline"), row["slice"], row["metric"]): Number.of(row) for row in differences}
    keys = {"all faults": (ALL_FAULTS, "edit_auroc")} | {c.name: (c.slice, "edit_auroc") for c in columns}
    keys |= {METRICS[metric].label: ("all", metric) for metric in metrics}
    keys = {name: key for name, key in keys.items() if any(gap[2:] == key for gap in gaps)}
    if pairs := dict.fromkeys(key[:2] for key in gaps):
        lines = [Line([*pair, *(gaps.get((*pair, *key)) for key in keys.values())]) for pair in pairs]
        title, names = "Paired differences between runs on the same traces", ["Scorer", "Minus", *keys]
        tables["across-differences"] = Table("across-differences", title, captions.PAIRED, names, lines)
    return tables


def _columns(runs: Sequence[Audit]) -> list[Column]:
    """Returns the columns of all the runs, with those that are not faults last."""
    columns = dict.fromkeys(column for run in runs for column in run.matrix.columns)
    return sorted(columns, key=lambda c: (edit_of(c.slice) is None, c.name == "location", c.name != SWAY))


def _names(columns: Sequence[Column]) -> list[str]:
    return [column.name for column in columns]


def _cells(run: Audit, method: str, columns: Sequence[Column]) -> list[Cell]:
    cells = (run.matrix.cell(method, column) for column in columns)
    return [cell and Number.of(cell.row, cell.word) for cell in cells]
