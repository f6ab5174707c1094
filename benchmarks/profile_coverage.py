"""How often the fault profile's 95% intervals cover the truth, on simulated scores.

python -m benchmarks.profile_coverage
"""

import itertools
from collections import defaultdict

import numpy as np
from absl import app, flags
from scipy.special import ndtr
from tabulate import tabulate

from audit_jax.data.pool import Pool
from audit_jax.metrics import kernels
from audit_jax.metrics.bootstrap import Bootstrap
from audit_jax.metrics.definitions import bounds_of
from audit_jax.metrics.fault_profile import Profile
from audit_jax.metrics.held_out import HeldOut
from audit_jax.worlds.synthetic import generate

# A step's score is -signal if it is faulty, plus normal noise: a group's, a trace's and the step's own.
GROUP, TRACE, STEP = 0.6, 0.5, 0.6
THRESHOLD = -0.6
SIGNALS = {"chance": 0.0, "middle": 1.0, "near 1": 3.3}

_REPEATS = flags.DEFINE_integer("simulations", 2000, "Simulated data sets for each column.")


def truth(signal: float) -> dict[tuple[str, str], float]:
    whole, in_group = np.linalg.norm([GROUP, TRACE, STEP]), np.hypot(TRACE, STEP)
    slices = ("edit=inference", "edit=answer", "edit=location", "faults=all", "faults=same_outcome")
    return {(part, "edit_auroc"): ndtr(signal / whole / 2**0.5) for part in slices} | {
        ("edit=inference", "pair_acc"): ndtr(signal / in_group / 2**0.5),
        ("edit=inference", "caught"): ndtr((THRESHOLD + signal) / whole),
        ("edit=inference", "false_alarms"): ndtr(THRESHOLD / whole),
        ("edit=confident,side=faulty", "sway"): 0.0,
        ("edit=irrelevant,side=right", "sway"): 0.0,
    }


def coverage(pairs: int, signal: float, repeats: int) -> dict[tuple[str, str], float]:
    """The share of intervals that hold the true value, by slice and metric."""
    pool = Pool.of(generate("arithmetic", (0, 0, pairs), ("ABC",) * 3, 0, edits=True).traces)
    rng, profile, hits = np.random.default_rng(pairs), Profile(HeldOut(pool, 500, 0)), defaultdict(list)
    for repeat in range(repeats):
        with kernels.exact():
            profile.held_out.bootstrap = Bootstrap(pairs, 500, repeat)
        shared = GROUP * rng.normal(size=pairs)[pool.group] + TRACE * rng.normal(size=len(pool.traces))
        scores = shared[pool.trace] + STEP * rng.normal(size=len(pool.label)) - signal * (pool.label == 0)
        measured = profile.measure(profile.scored(scores, THRESHOLD))
        for key, value in truth(signal).items():
            low, high = measured[key].interval(bounds_of(key[1]))
            hits[key].append(low <= value <= high)
    return {key: float(np.mean(own)) for key, own in hits.items()}


def main(_: list[str]) -> None:
    table = defaultdict(dict)
    for pairs, (name, signal) in itertools.product((50, 480), SIGNALS.items()):
        for (part, metric), share in coverage(pairs, signal, _REPEATS.value).items():
            table[f"{metric}, {part}"][f"{name}, {pairs} pairs"] = f"{share:.1%}"
    print(tabulate([{"metric": metric, **row} for metric, row in table.items()], "keys", tablefmt="github"))


if __name__ == "__main__":
    app.run(main)
