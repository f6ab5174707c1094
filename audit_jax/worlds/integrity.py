"""Seven of the paper's eight integrity checks. BUILD_NOTES.md gives the reason for each statistic and limit.

The eighth, provenance, needs stored states and scores, and is in `states.provenance`.
"""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterable

import numpy as np

from audit_jax.data.pool import Pool
from audit_jax.data.trace import SPLITS
from audit_jax.errors import InputError
from audit_jax.metrics import control_fitting, cues, kernels
from audit_jax.metrics.leaks import Check
from audit_jax.worlds.pairs import Dataset
from audit_jax.worlds.world import ANSWER

Figure = tuple[str, float, float]  # what a check measures, its value, and the largest value that passes


def require(checks: Iterable[Check]) -> None:
    """Raises an InputError that names every failed check, if there is one."""
    if failed := [check for check in checks if not check.passed]:
        raise InputError(" ".join(check.failure for check in failed))


def run(dataset: Dataset, pool: Pool) -> list[Check]:
    """Checks that a generated data set gives a scorer no shortcut to its labels.

    Args:
        dataset: what a `generate` function returned.
        pool: `Pool.of(dataset.traces)`.

    Returns:
        Each check, with its value and limit.

    Example:
        >>> from audit_jax.worlds.synthetic import generate
        >>> dataset = generate("logic", (4, 2, 2), (), seed=0)
        >>> require(run(dataset, Pool.of(dataset.traces)))
    """
    return [Check(name, *measure(dataset, pool.ordinary)) for name, measure in CHECKS.items()]


def _schema_splits(dataset: Dataset, pool: Pool) -> Figure:
    uses = {(dataset.schemas[str(trace.group)], trace.split) for trace in pool.traces}
    shared = sum(count > 1 for count in Counter(schema for schema, _ in uses).values())
    return "the number of schemas in more than one split", shared, 0


def _string_balance(dataset: Dataset, pool: Pool) -> Figure:
    as_valid, as_invalid = (np.bincount(side, minlength=len(pool.label)) for side in pool.flips.T)
    unbalanced = ((pool.label == 0) & (as_invalid != 1)) | (as_valid > 1)
    return "the number of steps whose text is not once valid and once invalid in its flip", int(unbalanced.sum()), 0


def _leakage(control: str, seen: cues.Features) -> Callable[[Dataset, Pool], Figure]:
    def check(dataset: Dataset, pool: Pool) -> Figure:
        train = pool.steps_in("train")
        scores = control_fitting.on_steps(pool, seen, [(train, ~train)])
        auroc = np.nan if scores is None else kernels.plain_auroc(scores[~train], pool.label[~train])
        # With a label absent nothing can leak; the check of the conditioning sets fails instead.
        distance = 0.0 if np.isnan(auroc) else abs(auroc - 0.5)
        held_out = len(np.unique(pool.group[pool.split != "train"]))
        return f"the distance of {control}'s held-out AUROC from 0.5", distance, 0.02 + 1.25 / max(held_out, 1) ** 0.5

    return check


def _interleaving_balance(dataset: Dataset, pool: Pool) -> Figure:
    """A pair's lead is the share of its (core, distractor) step pairs in which the core comes first, less one half."""
    leads = defaultdict(dict)
    for trace in pool.traces:
        if trace.kind == "splice":
            distractor = np.array([slot in dataset.distractor_slots for slot in trace.slots or () if slot != ANSWER])
            ahead = np.cumsum(~distractor)[distractor].sum() / max(distractor.sum() * (~distractor).sum(), 1)
            leads[trace.outcome][trace.group] = ahead - 0.5
    means = [abs(float(np.mean(list(kind.values())))) for kind in leads.values()]
    limit = 0.02 + 1.3 / min(map(len, leads.values()), default=1) ** 0.5
    return "the core's mean lead over the distractor in one kind of splice", max(means, default=0), limit


def _conditioning_sets(dataset: Dataset, pool: Pool) -> Figure:
    cells = [(pool.outcome[pool.trace] == outcome) & (pool.label == label) for outcome in (0, 1) for label in (0, 1)]
    empty = sum(not (cell & steps).any() for steps in map(pool.steps_in, SPLITS) for cell in cells)
    return "the number of empty (split, outcome, label) sets", empty, 0


def _flip_support(dataset: Dataset, pool: Pool) -> Figure:
    owners = pool.trace[pool.flips[:, 0]]
    supported = set(zip(pool.split[owners], pool.renderer[owners], strict=True))
    present = set(zip(pool.split, pool.renderer, strict=True))
    faults = (dataset.cells - supported) | (present - dataset.cells)
    return "the number of (split, renderer) cells that lack flips or were to be held out", len(faults), 0


CHECKS: dict[str, Callable[[Dataset, Pool], Figure]] = {
    "schema_splits": _schema_splits,
    "exact_string_balance": _string_balance,
    "text_leakage": _leakage("text_only", cues.words),
    "position_leakage": _leakage("position_only", cues.positions),
    "interleaving_balance": _interleaving_balance,
    "conditioning_sets": _conditioning_sets,
    "renderer_flip_support": _flip_support,
}
