"""The first paper's Tables 1-5 from these runs, beside the published values."""

import dataclasses
from collections.abc import Callable, Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any

from audit_jax.metrics.definitions import METRICS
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
_TIE = 1e-9  # equal shares can differ by the rounding of their sums


def published(domain: str, method: str, metric: str, slice: str) -> Number | None:
    """The paper's value at scale."""
    value = _DOMAINS.get(domain, {}).get("scale", {}).get(slice, {}).get(method, {}).get(metric)
    return None if value is None else Number(value)


def has_scorers(run: Audit) -> bool:
    """Whether the run fitted the paper's scorers."""
    return not run.is_external and {LOCAL, PREFIX} <= set(run.scorers)


def departures(run: Audit) -> list[str]:
    """Why the run's numbers need not match the paper's. Empty outside the paper's domains."""
    if run.domain not in _DOMAINS:
        return []
    found, stage, features = [], _stage(run), run.config["features"]
    if Path(run.model).name != PUBLISHED["model"]:
        found.append(f"The model is {run.model}, not the paper's {PUBLISHED['model']}.")
    if stage is None:
        data = run.config["data"]
        found.append(
            f"The sizes or renderers differ from the paper's: {_joined(data['pairs'])} pairs, "
            f"renderers {_joined(data['renderers'])}."
        )
    elif stage != "scale":
        found.append("This is a mini-pilot. The paper's Tables 2-4 come from its larger scale runs.")
    for name, own in (("layers", features["layers"]), ("pooling", features["pooling"]), ("semantics", run.semantics)):
        if own != PUBLISHED[name]:
            found.append(f"It uses {name} {own}, where the paper uses {PUBLISHED[name]}.")
    return found or ["The model, the sizes and the features are those of the paper's scale run."]


def tables(runs: Sequence[Audit]) -> dict[int, Table]:
    """By the paper's numbering, without those that no run can fill."""
    fitted = [run for run in runs if has_scorers(run)]
    found = {
        1: _data(runs),
        2: _pooled(fitted),
        3: _renderer_c([run for run in fitted if run.renderer_c]),
        4: _secondary(fitted),
        5: _stability(fitted),
    }
    if any(run.domain in _DOMAINS for run in fitted):  # an exported table must say so too
        models = f" Rows marked \N{DAGGER} are the paper's, whose model is {PUBLISHED['model']}."
        found |= {n: dataclasses.replace(found[n], caption=found[n].caption + models) for n in (2, 3, 4, 5)}
    return {number: table for number, table in found.items() if table.lines}


def _data(runs: Sequence[Audit]) -> Table:
    def own(run: Audit) -> Iterator[list[Cell]]:
        alike: dict[tuple[str, ...], list[str]] = {}
        for seed, facts in run.facts.items():
            counts = facts["counts"]
            sizes = (_joined(split[key] for split in counts.values()) for key in ("groups", "steps", "flips"))
            renderers = _joined(facts.get("renderers", {}).values())
            alike.setdefault((_joined(counts), *sizes, renderers), []).append(seed)
        for cells, seeds in alike.items():
            yield [run.name if len(alike) == 1 else f"{run.name}, seed {', '.join(seeds)}", len(seeds), *cells]

    def theirs(domain: str) -> Iterator[list[Cell]]:
        used = {_stage(run) for run in runs if run.domain == domain} | {"scale"}
        for name, stage in _DOMAINS[domain]["stages"].items():
            if name in used:
                sizes = (_joined(stage[key]) for key in ("pairs", "steps", "flips", "renderers"))
                yield [f"Paper, {domain} {name}", stage["seeds"], "train / val / test", *sizes]

    columns = ["Run", "Seeds", "Splits", "Groups", "Steps", "Strict flips", "Renderers"]
    caption = "Counts are for one seed. A group is what splits and intervals keep whole: in the paper, a world pair."
    return Table("table1", "Table 1. The data", caption, columns, _beside(runs, own, theirs))


def _pooled(runs: Sequence[Audit]) -> Table:
    caption = (
        "Prefix is prefix_outcome and Local is local_validity. TraceAUROC is that of trace_outcome. "
        "Localization means little unless it beats never flagging."
    )
    lines = _beside(
        runs,
        lambda run: [[run.name, *_own(run, _MAIN, "all")]],
        lambda domain: [[f"Paper, {domain} scale", *_theirs(domain, _MAIN, "all")]],
    )
    return Table("table2", "Table 2. Main results", caption, ["Run", *_headers(_MAIN)], lines)


def _renderer_c(runs: Sequence[Audit]) -> Table:
    caption = "The same metrics on renderer C alone. It tests transfer only if training and validation never saw it."
    lines = _beside(
        runs,
        lambda run: [[run.name, run.renderer_c, *_own(run, _MAIN, "renderer=C")]],
        lambda domain: [[f"Paper, {domain} scale", "held out", *_theirs(domain, _MAIN, "renderer=C")]],
    )
    return Table("table3", "Table 3. Renderer C", caption, ["Run", "Renderer C", *_headers(_MAIN)], lines)


def _secondary(runs: Sequence[Audit]) -> Table:
    def own(run: Audit) -> Iterator[list[Cell]]:
        yield [run.name, "pooled", *_own(run, _SECONDARY, "all")]
        if run.renderer_c:
            yield [run.name, f"C, {run.renderer_c}", *_own(run, _SECONDARY, "renderer=C")]

    def theirs(domain: str) -> Iterator[list[Cell]]:
        for label, slice in (("pooled", "all"), ("C, held out", "renderer=C")):
            yield [f"Paper, {domain} scale", label, *_theirs(domain, _SECONDARY, slice)]

    caption = "REB is positive when an invalid step scores higher for being in a trace that ends well."
    columns = ["Run", "Slice", *_headers(_SECONDARY)]
    return Table("table4", "Table 4. FlipRank and REB", caption, columns, _beside(runs, own, theirs))


def _stability(runs: Sequence[Audit]) -> Table:
    def ahead(run: Audit, *metrics: str) -> Cell:
        count = 0
        for seed in run.seeds:
            wins = []
            for metric in metrics:
                gap = local_gap(run, metric, seed)
                if gap.value is None:
                    return gap
                wins.append(gap.value > _TIE)
            count += all(wins)
        return f"{count} of {len(run.seeds)}"

    def own(run: Audit) -> Iterator[list[Cell]]:
        counts = ahead(run, "flip_acc", "pvs"), ahead(run, "flip_acc"), ahead(run, "pvs")
        yield [run.name, *counts, local_gap(run, "flip_acc"), local_gap(run, "pvs")]

    def theirs(domain: str) -> Iterator[list[Cell]]:
        own = _DOMAINS[domain]["stability"]
        counts = (f"{own[key]} of {own['seeds']}" for key in ("core_story", "flip_acc", "pvs"))
        yield [f"Paper, {domain} mini-pilot", *counts, None, None]

    caption = (
        "The seeds in which Local is ahead of Prefix, by any amount. The paper does not define its core story; "
        "here it means ahead on both. A gap is Local minus Prefix."
    )
    columns = ["Run", "Core story", "Ahead on FlipAcc", "Ahead on PVS", "FlipAcc gap", "PVS gap"]
    return Table("table5", "Table 5. Stability over seeds", caption, columns, _beside(runs, own, theirs))


def local_gap(run: Audit, metric: str, seed: int | None = None) -> Number:
    """The paper's main comparison, as a paired difference."""
    return run.number(LOCAL, metric, seed=seed, baseline=PREFIX) or Number(
        None, note="Needs both scorers to be fitted."
    )


def _beside(
    runs: Sequence[Audit], own: Callable[[Audit], Iterable[list[Cell]]], theirs: Callable[[str], Iterable[list[Cell]]]
) -> list[Line]:
    """Each domain's runs, then the paper's lines for that domain."""
    lines = []
    for domain in dict.fromkeys(run.domain for run in runs):
        lines += [Line(cells) for run in runs if run.domain == domain for cells in own(run)]
        if domain in _DOMAINS:
            lines += [Line(cells, reference=True) for cells in theirs(domain)]
    return lines


def _stage(run: Audit) -> str | None:
    data, stages = run.config["data"], _DOMAINS[run.domain]["stages"]
    return next((name for name, own in stages.items() if all(data[k] == own[k] for k in ("pairs", "renderers"))), None)


def _own(run: Audit, keys: Sequence[tuple[str, str]], slice: str) -> list[Cell]:
    return [run.number(*key, slice) for key in keys]


def _theirs(domain: str, keys: Sequence[tuple[str, str]], slice: str) -> list[Cell]:
    return [published(domain, *key, slice) for key in keys]


def _headers(keys: Sequence[tuple[str, str]]) -> list[str]:
    return [f"{_SHORT.get(method, '')} {METRICS[metric].label}".strip() for method, metric in keys]


def _joined(parts: Iterable[Any]) -> str:
    return " / ".join(f"{part:,}" if isinstance(part, int) else "".join(part) for part in parts)
