"""Turns the ladder's findings into the rows of results.json, with intervals and paired differences."""

from collections.abc import Iterator, Mapping, Sequence

import numpy as np
from jaxtyping import Float

from audit_jax.coupling.corpus import Corpus
from audit_jax.coupling.findings import BY_PROGRAM, Finding
from audit_jax.coupling.variants import VARIANTS
from audit_jax.data.results import Results
from audit_jax.metrics import kernels
from audit_jax.metrics.bootstrap import Bootstrap, Estimate, Measured
from audit_jax.metrics.result_rows import difference, row_of
from audit_jax.settings.interface import SPLITS

_COMPARED = ("head_acc", "probe_acc", "claim_acc", "prose_faithful", "reader_acc", "patch_effect")


def summarise(
    corpus: Corpus, findings: Mapping[str, Sequence[Finding]], prefix: tuple[str, ...], seed: int, resamples: int
) -> Results:
    """Makes one seed's rows from each method's findings. The conditions in `prefix` start every slice's name."""
    groups = {split: corpus.groups(rows) for split in SPLITS[2:] if len(rows := corpus.rows(split))}
    measured: dict[tuple[str, str, str], Measured] = {}
    compared = []
    with kernels.exact():
        tallies: dict[str, dict[tuple[str, str, str], tuple[kernels.Tally, int]]] = {split: {} for split in groups}
        for method, of_method in findings.items():
            for metric, conditions, outcome in [*of_method, *_across_layers(of_method)]:
                split = next((name for name in groups if f"split={name}" in conditions), "test")
                for name, columns in _columns(corpus, metric, conditions in ((), (f"split={split}",))).items():
                    key = (method, ",".join(filter(None, (*prefix, *conditions, name))) or "all", metric)
                    measured[key] = outcome if isinstance(outcome, str) else _why_unasked(corpus, metric, name)
                    if not isinstance(outcome, str) and not np.isnan(outcome[..., columns]).all():
                        tallies[split][key] = _tally(outcome[..., columns], groups[split])
                    if metric in _COMPARED and not conditions:
                        compared.append(key)
        for split, of_split in tallies.items():
            bootstrap = Bootstrap(int(groups[split].max()) + 1, resamples, seed)
            draws = bootstrap.ratios([tally for tally, _ in of_split.values()])
            for (key, (tally, n)), drawn in zip(of_split.items(), draws, strict=True):
                measured[key] = Estimate(drawn, int(np.count_nonzero(tally.counts)), n)
    results = Results([row_of(seed, *key, estimate) for key, estimate in measured.items()])
    for method, part, metric in compared:
        if (baseline := _baseline(method), part, metric) in measured:
            pair = measured[method, part, metric], measured[baseline, part, metric]
            results.differences.append(difference(seed, method, baseline, part, metric, *pair))
    return results


def _tally(hits: Float[np.ndarray, "*layers rows columns"], groups: np.ndarray) -> tuple[kernels.Tally, int]:
    """Counts each group's hits and questions, and the examples that were asked any question."""
    sums, counts = (np.nansum(x, axis=-1).reshape(-1, len(groups)).sum(axis=0) for x in (hits, ~np.isnan(hits)))
    return kernels.Tally(np.bincount(groups, sums), np.bincount(groups, counts)), int(np.count_nonzero(counts))


def _why_unasked(corpus: Corpus, metric: str, part: str) -> str:
    if metric in BY_PROGRAM and part.removeprefix("claim=") in corpus.setting.unspoken:
        return "No explanation states this claim."
    return "Needs examples whose labels differ."


def _baseline(method: str) -> str:
    if method == "no_consistency" or method not in VARIANTS:
        return ""
    return "consistency" if VARIANTS[method].remedy or VARIANTS[method].matched_only else "no_consistency"


def _across_layers(findings: Sequence[Finding]) -> Iterator[Finding]:
    """Stacks the outcomes of each metric that was measured layer by layer."""
    layered: dict[str, list[np.ndarray | str]] = {}
    for metric, conditions, outcome in findings:
        if conditions and conditions[0].removeprefix("layer=").isdecimal():
            layered.setdefault(metric, []).append(outcome)
    for metric, outcomes in layered.items():
        yield Finding(metric, (), outcomes[0] if isinstance(outcomes[0], str) else np.array(outcomes))


def _columns(corpus: Corpus, metric: str, in_detail: bool) -> dict[str, list[int]]:
    """Maps each slice's condition on the claims to the columns of an outcome that the slice pools."""
    claims = corpus.setting.claims
    if metric == "bleu1":
        return {"": [-1]}
    columns = {"": [-1], "claims=mean": list(range(len(claims)))}
    for index, claim in enumerate(claims if in_detail else ()):
        columns[f"claim={claim.name}"] = [index]
        columns.setdefault(f"grain={'binary' if claim.size == 2 else 'fine'}", []).append(index)
    return columns
