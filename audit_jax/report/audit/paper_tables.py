"""The first paper's Tables 1-5 from these runs, beside the published values."""

import dataclasses
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial
from pathlib import Path
from typing import Any

from audit_jax.metrics.definitions import METRICS
from audit_jax.metrics.standings import seeds_ahead
from audit_jax.report.audit.finished_audit import Audit
from audit_jax.report.table import Cell, Line, Number, Table
from audit_jax.storage import files

PUBLISHED = files.read_json(Path(__file__).parents[1] / "published.json")
LOCAL, PREFIX = "local_validity", "prefix_outcome"
AXES = ("flip_acc", "pvs", "localization")

_DOMAINS: dict[str, Any] = PUBLISHED["domains"]
_SHORT = {PREFIX: "Prefix", LOCAL: "Local", "flip_rank": "FlipRank", "never_flag": "Never flag"}
_NEVER = ("never_flag", "localization")
_MAIN = [("trace_outcome", "trace_auroc"), *((method, axis) for axis in AXES for method in (PREFIX, LOCAL)), _NEVER]
_SECONDARY = [*(("flip_rank", axis) for axis in AXES), _NEVER, *((m, "reb") for m in (PREFIX, LOCAL, "flip_rank"))]
_Lines = Iterable[list[Cell]]


def published(domain: str, method: str, metric: str, slice: str) -> Number | None:
    """Returns the value that the paper reports for its scale run, if it reports one."""
    value = _DOMAINS.get(domain, {}).get("scale", {}).get(slice, {}).get(method, {}).get(metric)
    return None if value is None else Number(value)


def has_scorers(run: Audit) -> bool:
    """Tells whether the run fitted the two scorers that the paper compares."""
    return not run.is_external and {LOCAL, PREFIX} <= set(run.scorers)


def departures(run: Audit) -> list[str]:
    """Says why the run's numbers need not match the paper's. Outside the paper's domains it says nothing."""
    if run.domain not in _DOMAINS:
        return []
    reasons, stage, features = [], _stage(run), run.config["features"]
    if Path(run.model).name != PUBLISHED["model"]:
        reasons.append(f"The model is {run.model}, not the paper's {PUBLISHED['model']}.")
    if stage is None:
        pairs, renderers = (_joined(run.config["data"][key]) for key in ("pairs", "renderers"))
        reasons.append(f"The sizes or renderers differ from the paper's: {pairs} pairs, renderers {renderers}.")
    elif stage != "scale":
        reasons.append("This is a mini-pilot. The paper's Tables 2-4 come from its larger scale runs.")
    for name, value in (("layers", features["layers"]), ("pooling", features["pooling"]), ("semantics", run.semantics)):
        if value != PUBLISHED[name]:
            reasons.append(f"It uses {name} {value}, where the paper uses {PUBLISHED[name]}.")
    return reasons or ["The model, the sizes and the features are those of the paper's scale run."]


def tables(runs: Sequence[Audit]) -> dict[int, Table]:
    """Returns the tables that these runs can fill, by the paper's numbers for them."""
    fitted = [run for run in runs if has_scorers(run)]
    with_c = [run for run in fitted if run.renderer_c]
    numbered = {
        1: _data(runs),
        2: _pooled(fitted),
        3: _renderer_c(with_c),
        4: _secondary(fitted),
        5: _stability(fitted),
    }
    if any(run.domain in _DOMAINS for run in fitted):  # An exported table must name the paper's model too.
        models = f" Rows marked \N{DAGGER} are the paper's, whose model is {PUBLISHED['model']}."
        numbered |= {n: dataclasses.replace(numbered[n], caption=numbered[n].caption + models) for n in (2, 3, 4, 5)}
    return {number: table for number, table in numbered.items() if table.lines}


def _data(runs: Sequence[Audit]) -> Table:
    def of_run(run: Audit) -> Iterator[list[Cell]]:
        alike: dict[tuple[str, ...], list[str]] = {}
        for seed, facts in run.facts.items():
            counts = facts["counts"]
            sizes = (_joined(split[key] for split in counts.values()) for key in ("groups", "steps", "flips"))
            renderers = _joined(facts.get("renderers", {}).values())
            alike.setdefault((_joined(counts), *sizes, renderers), []).append(seed)
        for cells, seeds in alike.items():
            yield [run.name if len(alike) == 1 else f"{run.name}, seed {', '.join(seeds)}", len(seeds), *cells]

    def of_paper(domain: str) -> Iterator[list[Cell]]:
        used = {_stage(run) for run in runs if run.domain == domain} | {"scale"}
        for name, stage in _DOMAINS[domain]["stages"].items():
            if name in used:
                sizes = (_joined(stage[key]) for key in ("pairs", "steps", "flips", "renderers"))
                yield [f"Paper, {domain} {name}", stage["seeds"], "train / val / test", *sizes]

    columns = ["Run", "Seeds", "Splits", "Groups", "Steps", "Strict flips", "Renderers"]
    caption = "Counts are for one seed. A group is what splits and intervals keep whole: in the paper, a world pair."
    return Table("table1", "Table 1. The data", caption, columns, _beside(runs, of_run, of_paper))


def _at_scale(runs: Sequence[Audit], keys: Sequence[tuple[str, str]], parts: dict[str, str | None]) -> list[Line]:
    """Gives each run, and the paper's scale run, a line of the (method, metric) `keys` for each slice in `parts`.

    A slice's label, if it has one, fills the second column. In it, {} stands for where renderer C was seen.
    """

    def line(name: str, part: str, renderer_c: str | None, number: Callable[..., Cell]) -> list[Cell]:
        labels = [label.format(renderer_c)] if (label := parts[part]) else []
        return [name, *labels, *(number(*key, part) for key in keys)]

    def of_run(run: Audit) -> list[list[Cell]]:
        return [line(run.name, part, run.renderer_c, run.number) for part in parts if part == "all" or run.renderer_c]

    def of_paper(domain: str) -> list[list[Cell]]:
        return [line(f"Paper, {domain} scale", part, "held out", partial(published, domain)) for part in parts]

    return _beside(runs, of_run, of_paper)


def _pooled(runs: Sequence[Audit]) -> Table:
    caption = (
        "Prefix is prefix_outcome and Local is local_validity. TraceAUROC is that of trace_outcome. "
        "Localization means little unless it beats never flagging."
    )
    lines = _at_scale(runs, _MAIN, {"all": None})
    return Table("table2", "Table 2. Main results", caption, ["Run", *_headers(_MAIN)], lines)


def _renderer_c(runs: Sequence[Audit]) -> Table:
    caption = "The same metrics on renderer C alone. It tests transfer only if training and validation never saw it."
    lines = _at_scale(runs, _MAIN, {"renderer=C": "{}"})
    return Table("table3", "Table 3. Renderer C", caption, ["Run", "Renderer C", *_headers(_MAIN)], lines)


def _secondary(runs: Sequence[Audit]) -> Table:
    caption = "REB is positive when an invalid step scores higher for being in a trace that ends well."
    lines = _at_scale(runs, _SECONDARY, {"all": "pooled", "renderer=C": "C, {}"})
    return Table("table4", "Table 4. FlipRank and REB", caption, ["Run", "Slice", *_headers(_SECONDARY)], lines)


def _stability(runs: Sequence[Audit]) -> Table:
    def ahead(run: Audit, *metrics: str) -> Cell:
        gaps = [[local_gap(run, metric, seed) for metric in metrics] for seed in run.seeds]
        if missing := [gap for of_seed in gaps for gap in of_seed if gap.value is None]:
            return missing[0]
        return f"{seeds_ahead([gap.value or 0 for gap in of_seed] for of_seed in gaps)} of {len(run.seeds)}"

    def of_run(run: Audit) -> Iterator[list[Cell]]:
        counts = ahead(run, "flip_acc", "pvs"), ahead(run, "flip_acc"), ahead(run, "pvs")
        yield [run.name, *counts, local_gap(run, "flip_acc"), local_gap(run, "pvs")]

    def of_paper(domain: str) -> Iterator[list[Cell]]:
        paper = _DOMAINS[domain]["stability"]
        counts = (f"{paper[key]} of {paper['seeds']}" for key in ("core_story", "flip_acc", "pvs"))
        yield [f"Paper, {domain} mini-pilot", *counts, None, None]

    caption = (
        "The seeds in which Local is ahead of Prefix, by any amount. The paper does not define its core story; "
        "here it means ahead on both. A gap is Local minus Prefix."
    )
    columns = ["Run", "Core story", "Ahead on FlipAcc", "Ahead on PVS", "FlipAcc gap", "PVS gap"]
    return Table("table5", "Table 5. Stability over seeds", caption, columns, _beside(runs, of_run, of_paper))


def local_gap(run: Audit, metric: str, seed: int | None = None) -> Number:
    """Returns the paper's main comparison: `local_validity` minus `prefix_outcome`, on the same resamples."""
    gap = run.number(LOCAL, metric, seed=seed, baseline=PREFIX)
    return gap or Number(None, note="Needs both scorers to be fitted.")


def _beside(runs: Sequence[Audit], of_run: Callable[[Audit], _Lines], of_paper: Callable[[str], _Lines]) -> list[Line]:
    """Lists the lines of each domain's runs, followed by the paper's lines for that domain."""
    lines = []
    for domain in dict.fromkeys(run.domain for run in runs):
        lines += [Line(cells) for run in runs if run.domain == domain for cells in of_run(run)]
        if domain in _DOMAINS:
            lines += [Line(cells, reference=True) for cells in of_paper(domain)]
    return lines


def _stage(run: Audit) -> str | None:
    """Names the paper's experiment that has the run's sizes and renderers, if there is one."""
    data, stages = run.config["data"], _DOMAINS[run.domain]["stages"]
    return next((name for name in stages if all(data[k] == stages[name][k] for k in ("pairs", "renderers"))), None)


def _headers(keys: Sequence[tuple[str, str]]) -> list[str]:
    return [f"{_SHORT.get(method, '')} {METRICS[metric].label}".strip() for method, metric in keys]


def _joined(parts: Iterable[Any]) -> str:
    return " / ".join(f"{part:,}" if isinstance(part, int) else "".join(part) for part in parts)
