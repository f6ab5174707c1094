"""One coupling run's figures: the ladder, and curves over epochs, patched layers and mismatch rates."""

import itertools
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any

from audit_jax.report import plots
from audit_jax.report.coupling import words
from audit_jax.report.coupling.finished_study import CURVES, REMEDIES, Coupling
from audit_jax.report.coupling.tables import PATCHES
from audit_jax.report.plots import Figure, Point, notes, points_of
from audit_jax.report.table import Number

MAX_CURVES = 7  # One panel holds at most this many curves.
SHARES = (0, 0.25, 0.5, 0.75, 1)
_LADDER = {
    "states": ("The ladder: what the states hold", ("head_acc", "probe_acc", "swap_follow", "patch_effect")),
    "text": ("The ladder: what the model writes", ("claim_acc", "prose_faithful", "reader_acc", "gap")),
}
_SWEPT = ("head_acc", "prose_faithful", "reader_acc", "gap")
_PURPLE, _ORANGE, _BLUE, _GREEN = plots.COLOURS
_RED, _BROWN = "#c2364b", "#6f5427"
_FAMILIES = {  # A method has one colour throughout the page. Every family is drawn with consistency, in blue.
    "pooling": {
        "no_consistency": _ORANGE,
        "random_labels": _PURPLE,
        "input_only": "#56b4e9",
        "claim_only": "#e377c2",
        "full_sequence": "#8f9a1c",
        "input_and_explanation": "#2b3a8f",
    },
    "architecture": {
        "no_claim_to_claim_attention": "#17a5b5",
        "claims_from_explanation_only": "#c9a400",
        "surface_bottleneck": "#a02c8f",
        "surface_no_expl_lm": plots.INK,
    },
    "remedies": {"text_bottleneck": _RED, "verified_rationales": _GREEN, "drop_mismatched": _BROWN},
}
COLOURS = {"consistency": _BLUE} | {name: colour for group in _FAMILIES.values() for name, colour in group.items()}

_Parts = tuple[str, str, str, plots.Drawing]  # These are a figure's name, title, caption and drawing.
_Ticks = Mapping[Any, str]
_NumberAt = Callable[[str, str, Any], Number | None]  # It takes a method, a metric and a tick's place.


def of(run: Coupling) -> dict[str, Figure]:
    """Draws the figures that the run can fill, by names that start with ladder, patching, mismatch or curves."""
    figures = (*_ladder(run), *_patching(run), *_mismatch(run), *_training(run))
    return {
        name: Figure(run.prefix + name, title, text + words.caution(run), art) for name, title, text, art in figures
    }


def _ladder(run: Coupling) -> Iterator[_Parts]:
    def point(method: str, metric: str) -> Point | None:
        best, number = run.evidence.chance(metric), run.at(method, metric)
        chance = run.at(method, "patch_control") if metric == "patch_effect" else best and Number.of(best)
        return number and Point(method, number, COLOURS.get(method, plots.GREY), None if metric == "gap" else chance)

    for name, (title, metrics) in _LADDER.items():
        points = {metric: list(filter(None, (point(method, metric) for method in run.variants))) for metric in metrics}
        groups = {words.METRICS[metric]: group for metric, group in points.items() if group}
        if not groups or (name == "text" and not run.evidence.can_judge_prose):
            continue
        legend = "Dots: this run, with 95% intervals. Diamonds: chance."
        caption = "Every claim must be right."
        caption += " For a patch, chance is as many random positions." if name == "states" else words.planted(run)
        caption += notes(point for group in groups.values() for point in group)
        yield f"ladder-{name}", title, caption, plots.forest(groups, SHARES, None, f"{legend} {words.source([run])}")


def _patching(run: Coupling) -> Iterator[_Parts]:
    caption = "The share that moves to the donor's label, with 95% intervals. At none, nothing is patched."
    for family, methods in _families(run.variants).items():
        panels = _panels(methods, PATCHES, run.layers, lambda m, metric, at: run.at(m, metric, layer=run.layers[at]))
        yield from _curves(run, "patching", "Patching by layer", family, caption, "Layer", run.layers, panels)


def _mismatch(run: Coupling) -> Iterator[_Parts]:
    caption = "Test results with 95% intervals. Above 0, the gap is planted."
    ticks = {rate: f"{rate:g}" for rate in run.rates}
    for family, methods in _families(run.variants if run.rates[1:] else []).items():
        panels = _panels(methods, _SWEPT, ticks, lambda m, metric, rate: run.at(m, metric, mismatch=rate))
        yield from _curves(run, "mismatch", "By mismatch rate", family, caption, "Mismatch", ticks, panels)


def _training(run: Coupling) -> Iterator[_Parts]:
    curves = {method: curve for method in run.variants if (curve := run.curve(method))}
    caption = "Accuracies are on validation, with every claim right."
    caption += " Lines are means, and bars run from the least to the greatest seed." * bool(run.seeds[1:])
    caption += words.planted(run)
    for name, axis, families in (
        ("curves", "Epoch", _families([method for method in curves if method not in REMEDIES])),
        ("curves-rounds", "Round", {"": [method for method in curves if method in REMEDIES]}),
    ):
        for family, methods in families.items():
            ticks = {epoch: str(epoch) for epoch in sorted({epoch for method in methods for epoch in curves[method]})}
            panels = _panels(methods, CURVES, ticks, lambda m, metric, at: curves[m].get(at, {}).get(metric))
            yield from _curves(run, name, f"Training by {axis.lower()}", family, caption, axis, ticks, panels)


def _families(methods: Sequence[str]) -> dict[str, list[str]]:
    """Splits the methods into groups that one panel can hold."""
    if len(methods) <= MAX_CURVES:
        return {"": list(methods)}
    groups = {name: [method for method in methods if method in family] for name, family in _FAMILIES.items()}
    groups["others"] = [method for method in methods if method not in COLOURS]
    return {name: ["consistency"] * ("consistency" in methods) + group for name, group in groups.items() if group}


def _panels(methods: Sequence[str], metrics: Sequence[str], ticks: _Ticks, number_at: _NumberAt) -> plots.Panels:
    """Makes a panel for each metric with a curve for each method, but leaves out those that have no value."""
    panels: dict[str, dict[str, list[Point]]] = {}
    for metric, method in itertools.product(metrics, methods):
        numbers = [number_at(method, metric, place) or Number(None) for place in ticks]
        if any(number.value is not None for number in numbers):
            points = [Point(method, number, COLOURS.get(method, plots.GREY)) for number in numbers]
            panels.setdefault(words.METRICS[metric], {})[method] = points
    return panels


def _curves(
    run: Coupling, name: str, title: str, family: str, caption: str, axis: str, ticks: _Ticks, panels: plots.Panels
) -> Iterator[_Parts]:
    """Draws one family's panels, if it has any. Every scale includes 0 and 1, so that shares can be compared."""
    if panels:
        name, title = (f"{name}-{family}", f"{title}: {family}") if family else (name, title)
        drawing = plots.curves(axis, ticks, panels, words.source([run]), (0, 1))
        yield name, title, caption + notes(points_of(panels)), drawing
