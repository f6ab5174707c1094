import dataclasses

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn.metrics import roc_auc_score

from audit_jax import Trace, audit
from audit_jax.data.pool import Pool
from audit_jax.metrics import bootstrap
from audit_jax.metrics.auditor import Auditor
from audit_jax.metrics.seeds import across_seeds
from audit_jax.worlds.synthetic import generate
from benchmarks.coverage import SIGNALS, coverage


@pytest.fixture(scope="module")
def pool():
    return Pool.of(generate("logic", (0, 0, 100), ("A",) * 3, 0).traces)


def noisy(pool, seed=0):
    rng = np.random.default_rng(seed)
    return pool.label + rng.normal(size=100)[pool.group[pool.trace]] + 0.5 * rng.normal(size=len(pool.label))


def width(row):
    return row["high"] - row["low"]


@pytest.mark.parametrize("signal", ["middle", "near 1"])
def test_intervals_cover_known_values(signal):
    """A short run of the benchmark. With 300 repeats, a share is known to about 1.3 points."""
    shares = [share for _, share in coverage(50, SIGNALS[signal], 300).values()]
    assert min(shares) >= 0.91 and np.mean(shares) >= 0.93
    assert signal != "middle" or np.mean(shares) <= 0.97


def test_the_interval_agrees_with_resampling_groups_and_calling_scikit_learn(pool):
    scores, rng = noisy(pool), np.random.default_rng(1)
    weights = (rng.multinomial(100, [0.01] * 100)[pool.group[pool.trace]] for _ in range(600))
    expected = np.quantile([roc_auc_score(pool.label, scores, sample_weight=w) for w in weights], [0.025, 0.975])
    row = audit(pool.traces, scores).get("external", "step_auroc")
    np.testing.assert_allclose([row["low"], row["high"]], expected, atol=0.008)


def test_copies_within_a_group_do_not_narrow_the_interval(pool):
    scores = pool.by_trace(noisy(pool))
    tripled = generate("logic", (0, 0, 100), ("ABC",) * 3, 0).traces
    once, thrice = audit(pool.traces, scores), audit(tripled, [own for own in scores for _ in range(3)])
    assert width(thrice.get("external", "pvs")) == pytest.approx(width(once.get("external", "pvs")))


def test_dealing_many_groups_into_fewer_keeps_the_value_and_about_the_width(pool, monkeypatch):
    whole = audit(pool.traces, noisy(pool)).get("external", "pvs")
    monkeypatch.setattr(bootstrap, "MAX_GROUPS", 50)
    dealt = audit(pool.traces, noisy(pool)).get("external", "pvs")
    assert dealt["value"] == pytest.approx(whole["value"]) and width(dealt) == pytest.approx(width(whole), rel=0.25)


def test_a_perfect_score_gets_the_binomial_bound_over_groups(pool):
    results = audit(pool.traces, pool.label)
    flips, ties = results.get("external", "flip_acc"), results.get("external", "flip_ties")
    assert (flips["value"], flips["low"], flips["high"]) == (1, pytest.approx(0.025 ** (1 / 100)), 1)
    assert (ties["value"], ties["low"], ties["high"]) == (0, 0, pytest.approx(1 - 0.025 ** (1 / 100)))


def test_differences_are_paired(pool):
    results = audit(pool.traces, {"a": noisy(pool), "b": noisy(pool) + 0.05 * pool.label})
    (gap,) = (row for row in results.differences if (row["slice"], row["metric"]) == ("all", "step_auroc"))
    a, b = (results.get(name, "step_auroc") for name in "ab")
    assert (gap["method"], gap["baseline"], gap["value"]) == ("b", "a", pytest.approx(b["value"] - a["value"]))
    assert 0 < gap["low"] < gap["high"] < width(a) / 4


def test_rows_across_seeds_hold_the_mean_and_at_least_students_interval(pool):
    runs = [audit(pool.traces, noisy(pool) + seed * pool.label / 4, seed=seed) for seed in range(3)]
    for run in runs:
        run.provenance["seeds"] = {}
    values = [run.get("external", "step_auroc")["value"] for run in runs]
    joined = across_seeds(runs)
    row = joined.get("external", "step_auroc")
    assert row["seed"] is None and row["value"] == pytest.approx(np.mean(values))
    assert row["value"] - row["low"] == pytest.approx(4.3027 * np.std(values, ddof=1) / 3**0.5, rel=1e-4)
    assert joined.get("external", "reb")["value"] is None


def test_linked_groups_are_resampled_together(pool):
    twins = [dataclasses.replace(t, id=None, group=f"twin {t.group}", prompt=f"So: {t.prompt}") for t in pool.traces]
    doubled, scores = [*pool.traces, *twins], np.tile(noisy(pool), 2)
    named = [dataclasses.replace(t, resampling_unit=t.group.removeprefix("twin ")) for t in doubled]
    linked, unlinked = audit(named, scores), audit(doubled, scores)
    expected = width(audit(pool.traces, noisy(pool)).get("external", "pvs"))
    assert width(linked.get("external", "pvs")) == pytest.approx(expected)
    assert width(unlinked.get("external", "pvs")) < 0.8 * expected


def test_intervals_cover_known_values_when_half_of_the_traces_are_in_one_group():
    shares = [share for _, share in coverage(60, SIGNALS["middle"], 300, joined=30).values()]
    assert min(shares) >= 0.93


def test_copies_of_a_problem_in_groups_of_their_own_do_not_narrow_the_interval(pool):
    copies = [
        dataclasses.replace(t, id=None, group=f"{t.group} {copy}", prompt=t.prompt.upper() + " " * copy)
        for copy in range(8)
        for t in pool.traces
    ]
    once, often = audit(pool.traces, noisy(pool), threshold=0.5), audit(copies, np.tile(noisy(pool), 8), threshold=0.5)
    for metric in ("flip_acc", "pvs", "localization_f1"):
        assert width(often.get("external", metric)) == pytest.approx(width(once.get("external", metric)))
    assert often.get("external", "flip_acc")["n"] == 8 * once.get("external", "flip_acc")["n"]
    assert "100 test groups" in often.verdicts[0]["data"]


def test_a_problem_in_two_splits_is_a_leak_whatever_its_spacing_and_case():
    prompts = {"train": "What is 2+2?", "test": "what is 2 + 2 ?"}
    traces = [Trace(prompt, ["a", "b"], labels=[1, 0], split=split) for split, prompt in prompts.items()]
    assert Auditor(Pool.of(traces), "local_validity", 100, 0).checks[0][::2] == ("prompt_splits", 1)


def test_a_difference_in_reb_may_pass_one_in_a_seed_and_across_seeds(pool):
    """One scorer has an REB of 0.6, and its mirror image one of -0.6."""
    rng, runs = np.random.default_rng(0), []
    for seed in range(2):
        scores = 0.2 + 0.6 * pool.outcome[pool.trace] + rng.uniform(-0.1, 0.1, len(pool.label))
        runs.append(audit(pool.traces, {"mirror": 1 - scores, "reader": scores}, seed=seed))
    gaps = [row for row in across_seeds(runs).differences if (row["slice"], row["metric"]) == ("all", "reb")]
    assert len(gaps) == 3 and all(1 < row["low"] < row["value"] < row["high"] < 1.4 for row in gaps)


@settings(max_examples=10)
@given(st.lists(st.integers(0, 3), min_size=6, max_size=6), st.lists(st.floats(0, 1), min_size=24, max_size=24))
def test_every_interval_holds_its_value_however_the_groups_fall(groups, drawn):
    traces = [Trace(str(i), ["a", "b"], labels=[1, i // 4], outcome=i % 2, group=g) for i, g in enumerate(groups)]
    results = audit(traces, dict(zip("ab", np.reshape(drawn, (2, 12)), strict=True)), resamples=100)
    rows = [row for row in (*results.rows, *results.differences) if row["value"] is not None]
    assert rows and all(-2 <= row["low"] <= row["value"] <= row["high"] <= 2 for row in rows)
