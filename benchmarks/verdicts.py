"""The verdicts of scorers whose right verdict is known, over many seeds at the mini-pilots' size.

python -m benchmarks.verdicts [--gsm8k=FOLDER]
"""

from collections import Counter, defaultdict

import numpy as np
from absl import app, flags
from tabulate import tabulate

from audit_jax import audit
from audit_jax.data.pool import Pool
from audit_jax.worlds import gsm8k, synthetic
from benchmarks import impostors

PAIRS = (200, 50, 50)

_SEEDS = flags.DEFINE_integer("seeds", 20, "Each draws its own worlds and its own noise.")
_GSM8K = flags.DEFINE_string("gsm8k", "", "The folder of GSM8K's files. Without it there are two worlds.")


def main(_: list[str]) -> None:
    found = defaultdict(lambda: defaultdict(Counter))
    for world in ["arithmetic", "logic", *["gsm8k"] * bool(_GSM8K.value)]:
        for seed in range(_SEEDS.value):
            if world == "gsm8k":
                dataset = gsm8k.generate(_GSM8K.value, PAIRS, seed, edits=True)
            else:
                dataset = synthetic.generate(world, PAIRS, ("AB", "ABC", "ABC"), seed, edits=True)
            pool, rng = Pool.of(dataset.traces), np.random.default_rng(seed)
            scores = impostors.true_verifiers(pool, rng) | impostors.without_skill(pool, rng)
            for verdict in audit(pool.traces, scores | impostors.impostors(pool), seed=seed).verdicts:
                found[verdict["method"]][world][verdict["verdict"]] += 1
    lines = [
        {"scorer": name} | {world: ", ".join(f"{v} {n}" for v, n in own.most_common()) for world, own in each.items()}
        for name, each in found.items()
    ]
    print(tabulate(lines, "keys", tablefmt="github"))


if __name__ == "__main__":
    app.run(main)
