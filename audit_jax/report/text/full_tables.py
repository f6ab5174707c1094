"""The full tables of an audit or a coupling run, as plain text."""

import re
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from tabulate import tabulate

from audit_jax.data.results import Results, Row
from audit_jax.metrics.definitions import METRICS, Metric, stored_metrics
from audit_jax.report.coupling import verdict_words

_PAPER = ("trace_auroc", "flip_acc", "flip_ties", "pvs", "localization", "localization_f1", "reb")
_BY_SUBSET = ("trace_auroc", "flip_acc", "flip_ties", "pvs", "step_auroc", "localization_f1")
_BY_SLICE = ("flip_acc", "flip_ties", "pvs", "localization")
_AXES = ("flip_acc", "pvs", "localization")
_PROFILE = ("edit_auroc", "caught", "false_alarms", "pair_acc", "sway")
_LADDER = ("head_acc", "probe_acc", "swap_follow", "swap_keep", "patch_effect", "patch_control")
_FLIPS = ("flip_acc", "flip_both")
_PROSE = ("claim_acc", "prose_faithful", "reader_acc", "bleu1", "gap")


def of(results: Results) -> str:
    seed, is_coupling = results.headline_seed, "claims" in results.provenance
    added = stored_metrics(results.provenance)
    shown = (*_LADDER, *_PROSE, *_FLIPS) if is_coupling else (*_PAPER, *_BY_SUBSET, *_PROFILE, *added)
    rows = [row for row in results.rows if row["seed"] == seed and row["metric"] in shown]
    notes: dict[str, dict[str, None]] = {}
    for row in rows:
        if "note" in row and row["value"] is None and row["slice"] == "all":
            notes.setdefault(row["note"], {})[_label(row["metric"], METRICS | added)] = None
    parts = [
        f"Test results, {scope(results)}, with 95% intervals",
        *(_ladder if is_coupling else _audit)(results, rows),
        "\n".join(f"{', '.join(metrics)}: {note}" for note, metrics in notes.items()),
    ]
    return "\n\n".join(part for part in parts if part)


def scope(results: Results) -> str:
    return f"{'mean of seeds' if results.seeds[1:] else 'seed'} {', '.join(map(str, results.seeds))}"


def _ladder(results: Results, rows: list[Row]) -> list[str]:
    pooled = [row for row in rows if row["slice"] == "all"]
    parts = [table(pooled, ["method"], metrics) for metrics in (_LADDER, _PROSE)]
    parts.append(table([r for r in rows if re.fullmatch(r"all|split=\w+", r["slice"])], ["method", "slice"], _FLIPS))
    mismatch = results.provenance.get("config", {}).get("data", {}).get("mismatch")
    planted = f" The gap is planted: {mismatch:.0%} of training explanations are wrong." if mismatch else ""
    verdicts = "\n".join(f"{method}: {wording.headline}" for method, wording in verdict_words.of(results).items())
    return [*parts, f"A hit needs every claim right. `majority` is chance.{planted}", verdicts]


def _audit(results: Results, rows: list[Row]) -> list[str]:
    scored = [row for row in rows if row["method"] not in results.controls]
    slices = [row for row in scored if row["slice"].startswith(("renderer=", "layer=")) and "," not in row["slice"]]
    gaps = [row for row in results.differences if row["seed"] == results.headline_seed and row["slice"] == "all"]
    added = stored_metrics(results.provenance)
    return [
        table([row for row in rows if row["slice"] == "all"], ["method"], _PAPER),
        table([row for row in scored if row["slice"].startswith("subset=")], ["method", "slice"], _BY_SUBSET),
        table(slices, ["method", "slice"], _BY_SLICE),
        table(gaps, ["method", "baseline"], _AXES),
        table([row for row in scored if not row["slice"].startswith("layer=")], ["method", "slice"], _PROFILE),
        table(rows, ["method", "slice"], list(added), added),
        table(gaps, ["method", "baseline"], list(added), added),
    ]


def table(
    rows: Iterable[Any], keys: Sequence[str], metrics: Sequence[str], known: Mapping[str, Metric] = METRICS
) -> str:
    """Lays rows out with a line for each value of `keys`. Returns no text if no row has one of the metrics."""
    lines: dict[tuple[str, ...], dict[str, str]] = {}
    for row in rows:
        if row["metric"] in metrics:
            lines.setdefault(tuple(printable(row[key]) for key in keys), {})[row["metric"]] = figure(row, 3)
    body = [[*names, *(cells.get(metric, "") for metric in metrics)] for names, cells in lines.items()]
    headers = ["minus" if key == "baseline" else key for key in keys] + [_label(name, known) for name in metrics]
    return tabulate(body, headers, disable_numparse=True) if body else ""


def figure(row: Row, digits: int = 2) -> str:
    """Writes a row's value, followed by its interval."""
    if row["value"] is None:
        return "n/a"
    return f"{row['value']:z.{digits}f}" + ("" if row["low"] is None else f" [{row['low']:z.2f}, {row['high']:z.2f}]")


def printable(text: str) -> str:
    return text if text.isprintable() else repr(text)


def _label(metric: str, known: Mapping[str, Metric]) -> str:
    return known[metric].label if metric in known else metric
