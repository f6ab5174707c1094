"""One coupling run's figures: the ladder, and curves over epochs, patched layers and mismatch rates."""

import dataclasses
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any

from audit_jax.report import plots
from audit_jax.report.coupling import words
from audit_jax.report.coupling.finished_study import CURVES, REMEDIES, Coupling
from audit_jax.report.coupling.tables import PATCHES
from audit_jax.report.plots import Figure, Point, notes, points_of
from audit_jax.report.table import Number

MAX_CURVES = 7  # in one panel
SHARES = (0, 0.25, 0.5, 0.75, 1)
_LADDER = {
    "states": ("The ladder: what the states hold", ("head_acc", "probe_acc", "swap_follow", "patch_effect")),
    "text": ("The ladder: what the model writes", ("claim_acc", "prose_faithful", "reader_acc", "gap")),
}
_SWEPT = ("head_acc", "prose_faithful", "reader_acc", "gap")
_PURPLE, _ORANGE, _BLUE, _GREEN = plots.COLOURS
_RED, _BROWN = "#c2364b", "#6f5427"
_FAMILIES = {  # a method has one colour throughout the page. consistency, in blue, is drawn with every family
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
COLOURS = {"consistency": _BLUE} | {name: colour for own in _FAMILIES.values() for name, colour in own.items()}


def of(run: Coupling) -> dict[str, Figure]:
    """By name, without those that the run can't fill. A name starts with ladder, patching, mismatch or curves."""
    found = (*_ladder(run), *_patching(run), *_mismatch(run), *_training(run))
    cautioned = (dataclasses.replace(figure, caption=figure.caption + words.caution(run)) for figure in found)
    return {figure.name.removeprefix(run.prefix): figure for figure in cautioned}


def _ladder(run: Coupling) -> Iterator[Figure]:
    def point(method: str, metric: str) -> Point | None:
        best = run.evidence.chance(metric)
        chance = run.at(method, "patch_control") if metric == "patch_effect" else best and Number.of(best)
        number = run.at(method, metric)
        return number and Point(method, number, COLOURS.get(method, plots.GREY), None if metric == "gap" else chance)

    for name, (title, metrics) in _LADDER.items():
        groups = {
            words.METRICS[metric]: own
            for metric in metrics
            if (own := [found for method in run.variants if (found := point(method, metric))])
        }
        if not groups or (name == "text" and not run.evidence.can_judge_prose):
            continue
        legend = "Dots: this run, with 95% intervals. Diamonds: chance."
        caption = "Every claim must be right."
        caption += " For a patch, chance is as many random positions." if name == "states" else words.planted(run)
        drawing = plots.forest(groups, SHARES, None, f"{legend} {words.source([run])}")
        caption += notes(point for own in groups.values() for point in own)
        yield Figure(f"{run.prefix}ladder-{name}", title, caption, drawing)


def _patching(run: Coupling) -> Iterator[Figure]:
    caption = "The share that moves to the donor's label, with 95% intervals. At none, nothing is patched."
    for family, methods in _families(run.variants).items():
        panels = _panels(methods, PATCHES, run.layers, lambda m, metric, at: run.at(m, metric, layer=run.layers[at]))
        yield from _figure(run, "patching", "Patching by layer", family, caption, "Layer", run.layers, panels)


def _mismatch(run: Coupling) -> Iterator[Figure]:
    caption = "Test results with 95% intervals. Above 0, the gap is planted."
    ticks = {rate: f"{rate:g}" for rate in run.rates}
    for family, methods in _families(run.variants if run.rates[1:] else []).items():
        panels = _panels(methods, _SWEPT, ticks, lambda m, metric, rate: run.at(m, metric, mismatch=rate))
        yield from _figure(run, "mismatch", "By mismatch rate", family, caption, "Mismatch", ticks, panels)


def _training(run: Coupling) -> Iterator[Figure]:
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
            yield from _figure(run, name, f"Training by {axis.lower()}", family, caption, axis, ticks, panels)


def _families(methods: Sequence[str]) -> dict[str, list[str]]:
    """The methods in groups that one panel can hold."""
    if len(methods) <= MAX_CURVES:
        return {"": list(methods)}
    found = {name: [method for method in methods if method in own] for name, own in _FAMILIES.items()}
    found["others"] = [method for method in methods if method not in COLOURS]
    return {name: ["consistency"] * ("consistency" in methods) + own for name, own in found.items() if own}


def _panels(
    methods: Sequence[str],
    metrics: Sequence[str],
    ticks: Mapping[Any, str],
    number: Callable[[str, str, Any], Number | None],
) -> plots.Panels:
    """Without the curves, and the panels, that have no value."""
    panels: dict[str, dict[str, list[Point]]] = {}
    for metric in metrics:
        for method in methods:
            numbers = [number(method, metric, place) or Number(None) for place in ticks]
            if any(one.value is not None for one in numbers):
                points = [Point(method, one, COLOURS.get(method, plots.GREY)) for one in numbers]
                panels.setdefault(words.METRICS[metric], {})[method] = points
    return panels


def _figure(
    run: Coupling,
    name: str,
    title: str,
    family: str,
    caption: str,
    axis: str,
    ticks: Mapping[Any, str],
    panels: plots.Panels,
) -> Iterator[Figure]:
    if panels:
        name, title = (f"{name}-{family}", f"{title}: {family}") if family else (name, title)
        drawing = plots.curves(
            axis, ticks, panels, words.source([run]), (0, 1)
        )  # so that panels of shares have one scale
        yield Figure(run.prefix + name, title, caption + notes(points_of(panels)), drawing)
