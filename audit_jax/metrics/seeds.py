"""Joins the results of several seeds, and adds the rows across them."""

from collections.abc import Sequence

import numpy as np
from scipy.special import stdtrit

from audit_jax.data.results import Results, Row
from audit_jax.metrics.bootstrap import TAIL
from audit_jax.metrics.definitions import bounds_of
from audit_jax.metrics.result_rows import note_ties
from audit_jax.metrics.verdict import verdicts


def across_seeds(runs: Sequence[Results]) -> Results:
    rows = [row for run in runs for row in run.rows]
    differences = [row for run in runs for row in run.differences]
    judged = [verdict for run in runs for verdict in run.verdicts]
    if len(runs) > 1:
        across = means(rows, len(runs))
        note_ties(across)
        if judged:  # a coupling run has none
            leaks = list(dict.fromkeys(name for verdict in judged for name in verdict["leaks"]))
            judged += verdicts(across, judged[0]["semantics"], f"{judged[0]['data']}, in {len(runs)} seeds", leaks)
        rows, differences = rows + across, differences + means(differences, len(runs))
    seeds = {seed: facts for run in runs for seed, facts in run.provenance["seeds"].items()}
    return Results(rows, differences, judged, runs[0].provenance | {"seeds": seeds})


def means(rows: Sequence[Row], seeds: int) -> list[Row]:
    """The interval spans both Student's interval over the seeds and the mean of the seeds' own intervals.

    The first covers the variation of training. The second holds when seeds agree by chance or share test data.
    """
    alike: dict[tuple[str | None, ...], list[Row]] = {}
    for row in rows:
        alike.setdefault((row["method"], row.get("baseline"), row["slice"], row["metric"]), []).append(row)
    means = []
    for own in alike.values():
        mean = own[0].copy()
        mean.update({"seed": None, "value": None, "low": None, "high": None, "n": sum(row["n"] for row in own)})
        mean.pop("note", None)
        lacking = [row.get("note", "") for row in own if row["value"] is None]
        if lacking or len(own) < seeds:
            mean["note"] = lacking[0] if lacking else "Needs this slice in every seed."
        else:
            values, lows, highs = np.array([(row["value"], row["low"], row["high"]) for row in own], float).T
            value, half = values.mean(), stdtrit(seeds - 1, 1 - TAIL) * values.std(ddof=1) / seeds**0.5
            least, most = bounds_of(mean["metric"], "baseline" in mean)
            mean["value"] = float(value)
            mean["low"] = float(min(max(min(value - half, lows.mean()), least), value))
            mean["high"] = float(max(min(max(value + half, highs.mean()), most), value))
        means.append(mean)
    return means
