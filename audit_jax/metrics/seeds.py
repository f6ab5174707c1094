"""Joins the results of several seeds, and adds the rows across them."""

from collections.abc import Mapping, Sequence

import numpy as np
from scipy.special import stdtrit

from audit_jax.data.results import Results, Row
from audit_jax.metrics.bootstrap import TAIL
from audit_jax.metrics.definitions import METRICS, Metric, bounds_of, stored_metrics
from audit_jax.metrics.result_rows import note_ties
from audit_jax.metrics.verdict import verdicts


def across_seeds(runs: Sequence[Results]) -> Results:
    """Joins the results of single seeds. With several, it adds rows, differences and verdicts whose seed is None."""
    provenance = dict(runs[0].provenance)
    for key in ("seeds", "added_metrics"):
        if joined := {name: facts for run in runs for name, facts in run.provenance.get(key, {}).items()}:
            provenance[key] = joined
    if controls := [name for run in runs for name in run.controls]:
        provenance["controls"] = list(dict.fromkeys(controls))
    rows = [row for run in runs for row in run.rows]
    differences = [row for run in runs for row in run.differences]
    judged = [verdict for run in runs for verdict in run.verdicts]
    if len(runs) > 1:
        table = METRICS | stored_metrics(provenance)
        across = means(rows, len(runs), table)
        note_ties(across)
        if judged:  # a coupling run has none
            leaks = list(dict.fromkeys(name for verdict in judged for name in verdict["leaks"]))
            judged += verdicts(across, judged[0]["semantics"], f"{judged[0]['data']}, in {len(runs)} seeds", leaks)
        rows, differences = rows + across, differences + means(differences, len(runs), table)
    return Results(rows, differences, judged, provenance)


def means(rows: Sequence[Row], seeds: int, table: Mapping[str, Metric] = METRICS) -> list[Row]:
    """Averages the rows that differ only in their seed.

    The interval spans both Student's interval over the seeds, which covers the variation of training, and the mean of
    the seeds' intervals, which holds when seeds agree by chance or share test data.
    """
    alike: dict[tuple[str | None, ...], list[Row]] = {}
    for row in rows:
        alike.setdefault((row["method"], row.get("baseline"), row["slice"], row["metric"]), []).append(row)
    means = []
    for each in alike.values():
        mean = each[0].copy()
        mean.update({"seed": None, "value": None, "low": None, "high": None, "n": sum(row["n"] for row in each)})
        mean.pop("note", None)
        lacking = [row.get("note", "") for row in each if row["value"] is None]
        if lacking or len(each) < seeds:
            mean["note"] = lacking[0] if lacking else "Needs this slice in every seed."
        else:
            values, lows, highs = np.array([(row["value"], row["low"], row["high"]) for row in each], float).T
            value, half = values.mean(), stdtrit(seeds - 1, 1 - TAIL) * values.std(ddof=1) / seeds**0.5
            least, most = bounds_of(mean["metric"], "baseline" in mean, table)
            mean["value"] = float(value)
            mean["low"] = float(min(max(min(value - half, lows.mean()), least), value))
            mean["high"] = float(max(min(max(value + half, highs.mean()), most), value))
        means.append(mean)
    return means
