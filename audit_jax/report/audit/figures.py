"""One run's figures: the fault profile, the paper's Figures 2-4, and the layer sweep."""

from collections.abc import Sequence

from audit_jax.metrics.definitions import METRICS
from audit_jax.report import plots
from audit_jax.report.audit import captions, paper_tables, profile
from audit_jax.report.audit.finished_audit import Audit
from audit_jax.report.audit.paper_tables import AXES
from audit_jax.report.plots import Figure, Point, notes, points_of
from audit_jax.report.table import Number

MAX_SCORERS = 8


def of(run: Audit) -> dict[str, Figure]:
    """Draws the figures that the run has numbers for, and returns them by name."""
    figures = {"figure2": _results(run, "figure2", "Figure 2. Main results", "all")}
    if paper_tables.has_scorers(run):
        if run.renderer_c:
            figures["figure3"] = _results(run, "figure3", f"Figure 3. Renderer C, {run.renderer_c}", "renderer=C")
        figures["figure4"] = _gaps(run)
    if figure := profile.figure([run], f"{run.prefix}profile"):
        figures["profile"] = figure
    if run.layers:
        figures["layers"] = _sweep(run)
    return figures


def _results(run: Audit, name: str, title: str, slice: str) -> Figure:
    def point(method: str, metric: str) -> Point:
        return _point(run, method, metric, slice, paper_tables.published(run.domain, method, metric, slice))

    shown = run.scorers[:MAX_SCORERS]
    is_split = shown[0] == "trace_outcome" and not run.is_external
    of_traces, of_steps = (shown[:1], shown[1:]) if is_split else (shown, shown)
    groups = {METRICS["trace_auroc"].label: [point(method, "trace_auroc") for method in of_traces]}
    for metric in AXES:
        groups[METRICS[metric].label] = [point(method, metric) for method in _compared(of_steps, metric)]
    points = [point for group in groups.values() for point in group]
    legend, caption = "Dots: this run, with 95% intervals.", "The dashed line is chance for TraceAUROC and PVS."
    if any(point.beside for point in points):
        legend += " Diamonds: the paper's scale run."
        caption += " The paper held renderer C out." * (slice != "all")
    if len(run.scorers) > MAX_SCORERS:
        caption += f" It shows the first {MAX_SCORERS} scorers; the tables have all."
    drawing = plots.forest(groups, (0, 0.25, 0.5, 0.75, 1), 0.5, f"{legend} {captions.summary(run)}")
    return Figure(run.prefix + name, title, caption + notes(points), drawing)


def _gaps(run: Audit) -> Figure:
    seeds = {f"seed {seed}": seed for seed in run.seeds} | ({"mean": None} if run.seeds[1:] else {})

    def point(metric: str, label: str, seed: int | None) -> Point:
        return Point(label, paper_tables.local_gap(run, metric, seed), plots.INK if seed is None else plots.COLOURS[2])

    groups = {METRICS[metric].label: [point(metric, *named) for named in seeds.items()] for metric in AXES}
    points = [point for group in groups.values() for point in group]
    widest = max(abs(end or 0) for point in points for end in (point.number.value, point.number.low, point.number.high))
    reach = next((reach for reach in (0.05, 0.1, 0.2, 0.4, 0.6, 1) if widest <= reach), 2)
    legend = f"{paper_tables.LOCAL} minus {paper_tables.PREFIX}, with 95% intervals. {captions.summary(run)}"
    drawing = plots.forest(groups, [reach * step / 2 for step in range(-2, 3)], 0, legend)
    caption = "Right of the dashed line, training on validity did better. The paper prints no values for this figure."
    return Figure(f"{run.prefix}figure4", "Figure 4. Local minus Prefix, by seed", caption + notes(points), drawing)


def _sweep(run: Audit) -> Figure:
    def curve(method: str, metric: str) -> list[Point]:
        return [_point(run, method, metric, "all" if method in run.controls else part) for part in run.layers.values()]

    panels = {METRICS[axis].label: {m: curve(m, axis) for m in _compared(run.scorers, axis)} for axis in AXES}
    caption = "Scorers fitted on one layer at a time, with 95% intervals. Layer 0 is the embedding."
    footer = f"Bars: 95% intervals. {captions.summary(run)}"
    drawing = plots.curves("Layer", {layer: str(layer) for layer in run.layers}, panels, footer)
    return Figure(f"{run.prefix}layers", "Results by layer", caption + notes(points_of(panels)), drawing)


def _compared(scorers: Sequence[str], metric: str) -> list[str]:
    return [*scorers, "never_flag"] if metric == "localization" else list(scorers)


def _point(run: Audit, method: str, metric: str, slice: str, published: Number | None = None) -> Point:
    colour = plots.colour(run.scorers.index(method)) if method in run.scorers else plots.GREY
    return Point(method, run.number(method, metric, slice) or Number(None, note="Not measured."), colour, published)
