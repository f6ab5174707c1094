"""Each setting's primary diagnostic beside its controls and the published figure, as in the paper's Figure 6."""

from collections.abc import Sequence
from typing import NamedTuple

from audit_jax.report import plots
from audit_jax.report.coupling import paper, words
from audit_jax.report.coupling.figures import COLOURS, SHARES
from audit_jax.report.coupling.finished_study import Coupling, conditions_of
from audit_jax.report.coupling.setting_notes import Diagnostic
from audit_jax.report.plots import Figure, Point, notes
from audit_jax.report.table import Line, Number, Table

NAME, _TITLE = "settings", "Primary diagnostics"
_PROBE, _SCATTERED = "no_consistency, probe", "random positions"
_CONTROLS = ("no_consistency", _PROBE, _SCATTERED, "majority")
_CAPTION = (
    "Test results with 95% intervals. Each setting has its own measure, so settings can't be ranked, and none measures "
    "faithfulness. The head of no_consistency is untrained, so its score does not show what the states hold; a fresh "
    "probe's does. The majority baseline always gives the most common training label. The setups are reconstructions "
    "from the paper's abstract and captions, so agreement is not replication."
)


class _Entry(NamedTuple):
    run: Coupling
    diagnostic: Diagnostic
    result: Number
    controls: dict[str, Number]
    published: str  # This is a value, "LOW to HIGH", or empty.


def tables(runs: Sequence[Coupling]) -> dict[str, Table]:
    """Makes the table of diagnostics, unless no run's setting is one of the paper's."""
    entries = _entries(runs)
    kept = [name for name in _CONTROLS if any(name in entry.controls for entry in entries)]
    lines = [
        Line([words.title(run), run.name, what, method, result, *map(controls.get, kept), published or "not given"])
        for run, (what, _, _, method), result, controls, published in entries
    ]
    columns = ["Setting", "Run", "Measure", "Variant", "Result", *kept, "Paper"]
    return {NAME: Table(NAME, _TITLE, _caption(entries), columns, lines)} if lines else {}


def figures(runs: Sequence[Coupling]) -> dict[str, Figure]:
    """Draws the diagnostics, if the runs are of different settings or of different forms of one."""
    entries = _entries(runs)
    if len({(entry.run.setting.name, entry.run.setting.form) for entry in entries}) < 2:
        return {}
    titles, groups, remarks = [words.title(run) for run in runs], {}, []
    for entry in entries:
        title = words.title(entry.run)
        if titles.count(title) > 1:
            place = [run.name for run in runs].index(entry.run.name) + 1
            title += f", run {place}"
            remarks.append(f" Run {place} is {entry.run.name}.")
        groups[f"{title}: {entry.diagnostic.what}"] = points = _points(entry)
        if noted := notes(points):
            remarks.append(f" ({title}:{noted})")
    legend = "Bars: 95% intervals, or the paper's range. *: see the caption."
    caption = _caption(entries) + "".join(dict.fromkeys(remarks))
    return {NAME: Figure(NAME, _TITLE, caption, plots.forest(groups, SHARES, None, f"{legend} {words.source(runs)}"))}


def _entries(runs: Sequence[Coupling]) -> list[_Entry]:
    return [_entry(run, diagnostic) for run in runs for diagnostic in run.setting.diagnostics]


def _entry(run: Coupling, diagnostic: Diagnostic) -> _Entry:
    _, metric, slice, method = diagnostic
    where = conditions_of(slice)
    controls = {
        "no_consistency": run.at("no_consistency", metric, **where),
        _PROBE: run.at("no_consistency", "probe_acc", **where) if metric == "head_acc" else None,
        _SCATTERED: run.at(method, "patch_control", **where) if metric == "patch_effect" else None,
        "majority": run.at("majority", metric, **({} if "layer" in where else where)),  # It is the same at any layer.
    }
    result = run.at(method, metric, **where) or Number(None, note=f"The run did not measure this for {method}.")
    published = paper.value(run, method, metric, slice)
    return _Entry(run, diagnostic, result, {name: number for name, number in controls.items() if number}, published)


def _points(entry: _Entry) -> list[Point]:
    numbers = {entry.diagnostic.method: entry.result} | entry.controls
    points = [Point(name, number, COLOURS.get(name, plots.GREY)) for name, number in numbers.items()]
    if entry.published:
        ends = entry.published.split(" to ")
        number = Number(None, float(ends[0]), float(ends[1])) if ends[1:] else Number(float(ends[0]))
        points.append(Point("the paper", number, plots.INK, text="-".join(ends)))
    return points


def _caption(entries: Sequence[_Entry]) -> str:
    remarks = (entry.run.setting.beside_paper for entry in entries)
    planted = words.PLANTED * any(entry.run.mismatch for entry in entries)
    return " ".join([_CAPTION, *dict.fromkeys(filter(None, remarks))]) + planted
