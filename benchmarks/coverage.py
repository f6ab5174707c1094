"""How often the 95% intervals cover the truth, on simulated scores whose metrics are known exactly.

python -m benchmarks.coverage
"""

import dataclasses
import itertools
from collections import defaultdict

import numpy as np
from absl import app, flags
from scipy.special import ndtr
from tabulate import tabulate

from audit_jax.data.pool import Pool
from audit_jax.metrics import kernels
from audit_jax.metrics.bootstrap import Bootstrap, Estimate, combine
from audit_jax.metrics.definitions import bounds_of
from audit_jax.metrics.paper_metrics import measure
from audit_jax.worlds.synthetic import generate

# A step's score is ndtr(signal * (label - 1) + noise). The noise is normal, with a part shared by a group, a part
# shared by a trace, and the step's own.
GROUP, TRACE, STEP = 0.6, 0.5, 0.6
THRESHOLD = -1.2
SIGNALS = {"chance": 0.0, "middle": 1.0, "near 1": 3.3, "near 0": -3.3}

_REPEATS = flags.DEFINE_integer("repeats", 1000, "Simulated data sets for each column.")


def truth(pool: Pool, signal: float) -> dict[tuple[str, str], float]:
    def beats(*deviations: float) -> float:
        return float(ndtr(signal / np.sqrt(2 * np.sum(np.square(deviations)))))

    # Localization: given a trace's shared noise its steps are independent, and that noise is integrated out.
    nodes, weights = np.polynomial.hermite_e.hermegauss(60)
    passes, passes_invalid = (ndtr((np.hypot(GROUP, TRACE) * nodes - s - THRESHOLD) / STEP) for s in (0, signal))
    clean = pool.first_error == np.diff(pool.offsets)
    right = (
        passes ** pool.first_error[:, None] * np.where(clean[:, None], 1, 1 - passes_invalid) @ weights / weights.sum()
    )
    pooled = ("pvs", "step_auroc", "trace_auroc", "pvs_correct_within_slot")
    return {("all", metric): beats(GROUP, TRACE, STEP) for metric in pooled} | {
        ("all", "flip_acc"): beats(TRACE, STEP),
        ("splice=doomed", "within_trace_auroc"): beats(STEP),
        ("all", "localization"): right.mean(),
        ("all", "localization_f1"): 2 / (1 / right[clean].mean() + 1 / right[~clean].mean()),
        ("all", "reb"): 0.0,
    }


def coverage(pairs: int, signal: float, repeats: int, joined: int = 1) -> dict[str, tuple[float, float]]:
    """By metric, the true value and the share of intervals that hold it. The baseline of the difference is chance.

    The first `joined` pairs make one group, and share its noise. Each of the others is a group of its own.
    """
    pool = Pool.of(generate("logic", (0, 0, pairs), ("A",) * 3, 0).traces)
    pool, groups = dataclasses.replace(pool, group=np.maximum(pool.group - joined + 1, 0)), pairs - joined + 1
    rng, known, hits = np.random.default_rng(pairs), truth(pool, signal), defaultdict(list)
    thresholds = dict.fromkeys(("localization", "localization_f1"), np.full(len(pool.traces), ndtr(THRESHOLD)))
    truths = {metric: value for (_, metric), value in known.items()} | {"difference in pvs": known["all", "pvs"] - 0.5}
    with kernels.exact():
        for repeat in range(repeats):
            shared = GROUP * rng.normal(size=groups)[pool.group] + TRACE * rng.normal(size=len(pool.traces))
            bootstrap = Bootstrap(groups, 500, repeat)
            own, baseline = (
                measure(pool, ndtr(s * (pool.label - 1) + shared[pool.trace] + noise), thresholds, bootstrap)
                for s, noise in zip((signal, 0), STEP * rng.normal(size=(2, len(pool.label))), strict=True)
            )
            found = {metric: own[part, metric] for part, metric in known}
            a, b = own["all", "pvs"], baseline["all", "pvs"]
            found["difference in pvs"] = combine(np.subtract, a, b, of_same_items=True)
            for metric, estimate in found.items():
                assert isinstance(estimate, Estimate)
                low, high = estimate.interval(bounds_of(metric, is_difference=metric == "difference in pvs"))
                hits[metric].append(low <= truths[metric] <= high)
    return {metric: (truths[metric], float(np.mean(own))) for metric, own in hits.items()}


def main(_: list[str]) -> None:
    table = defaultdict(dict)
    for pairs, (name, signal) in itertools.product((50, 480), SIGNALS.items()):
        for metric, (value, share) in coverage(pairs, signal, _REPEATS.value).items():
            table[metric][f"{name}, {pairs} pairs"] = f"{share:.1%} ({value:.3f})"
    for metric, (value, share) in coverage(100, SIGNALS["middle"], _REPEATS.value, joined=50).items():
        table[metric]["middle, 50 of 100 pairs in one group"] = f"{share:.1%} ({value:.3f})"
    print(tabulate([{"metric": metric, **row} for metric, row in table.items()], "keys", tablefmt="github"))


if __name__ == "__main__":
    app.run(main)
