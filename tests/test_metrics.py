import dataclasses
import json
import os
import subprocess
import sys

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.metrics import roc_auc_score

from audit_jax import InputError, Trace, audit, read_traces
from audit_jax.data.pool import Pool
from audit_jax.metrics import kernels
from audit_jax.metrics.localization import Localization
from audit_jax.metrics.seeds import across_seeds
from audit_jax.worlds.synthetic import generate
from tests.conftest import ROOT


@pytest.fixture(scope="module")
def pool():
    return Pool.of(generate("arithmetic", (20, 20, 30), ("AB", "AB", "ABC"), 0).traces)


@pytest.fixture(scope="module")
def scores(pool):
    """In tenths, so ties are common."""
    return np.clip(0.3 * pool.label + np.random.default_rng(0).normal(0.4, 0.2, len(pool.label)), 0, 1).round(1)


@pytest.fixture(scope="module")
def results(pool, scores):
    return audit(pool.traces, pool.by_trace(scores))


def value(results, metric, part="all", method="external"):
    return results.get(method, metric, part)["value"]


def test_a_case_worked_on_paper():
    def trace(group, prompt, labels, outcome):
        return Trace(prompt, ["distractor", "core"], labels=labels, outcome=outcome, group=group)

    traces, scores = [], []
    for group, labels, outcome, gold, splice in [
        ("a", [0, 1], 1, [0.9, 0.8], [0.4, 0.8]),  # the flip is won
        ("b", [0, 1], 1, [0.6, 0.7], [0.6, 0.5]),  # tied
        ("c", [1, 0], 0, [0.9, 0.3], [0.7, 0.2]),  # won
        ("d", [1, 0], 0, [0.9, 0.1], [0.3, 0.3]),  # lost
    ]:
        traces += [trace(group, "source", [1, 1], 1), trace(group, "target", labels, outcome)]
        scores += [gold, splice]
    results = audit(traces, scores)
    # Of the ten valid steps in correct traces, 8 beat the invalid 0.4; 6 beat the invalid 0.6, and one ties with it.
    expected = {"flip_acc": 2 / 4, "flip_ties": 1 / 4, "flip_acc_half_ties": 2.5 / 4, "pvs_correct": 14.5 / 20}
    expected |= {"pvs_wrong": 3.5 / 4, "pvs": (14.5 / 20 + 3.5 / 4) / 2, "reb": 0.5 - 0.25, "trace_auroc": 9.5 / 12}
    assert {metric: value(results, metric) for metric in expected} == pytest.approx(expected)
    assert value(results, "within_trace_auroc", "splice=recoverable") == 1 / 2
    assert value(results, "within_trace_auroc", "splice=doomed") == 1.5 / 2


@pytest.mark.parametrize("renderer", [None, "A", "C"])
def test_metrics_agree_with_scikit_learn_pooled_and_by_renderer(pool, scores, results, renderer):
    part = f"renderer={renderer}" if renderer else "all"
    steps = pool.steps_in("test") & ((pool.renderer == renderer) | (renderer is None))[pool.trace]
    label, outcome, last = pool.label, pool.outcome[pool.trace], steps & pool.is_last
    halves = [steps & (outcome == o) for o in (1, 0)]
    valid, invalid = scores[pool.flips[steps[pool.flips[:, 0]]]].T
    expected = {
        "step_auroc": roc_auc_score(label[steps], scores[steps]),
        "pvs": np.mean([roc_auc_score(label[half], scores[half]) for half in halves]),
        "trace_auroc": roc_auc_score(outcome[last], scores[last]),
        "reb": np.subtract(*(scores[half & (label == 0)].mean() for half in halves)),
        "flip_acc": np.mean(valid > invalid),
        "flip_ties": np.mean(valid == invalid),
    }
    assert {metric: value(results, metric, part) for metric in expected} == pytest.approx(expected, abs=1e-12)
    assert expected["flip_ties"] > 0 and results.get("external", "flip_acc", part)["n"] == len(valid)


def test_the_stricter_metrics_agree_with_counting_pairs(pool, scores, results):
    def pairs(steps, strata, invalid=True):
        valid, invalid = steps & (pool.label == 1), steps & (pool.label == 0) & invalid
        wins = (np.sign(scores[valid, None] - scores[invalid]) + 1) / 2
        return wins[strata[valid, None] == strata[invalid]].mean()

    test, first = pool.steps_in("test"), pool.position == pool.first_error[pool.trace]
    correct, wrong = (test & (pool.outcome[pool.trace] == outcome) for outcome in (1, 0))
    for part, metric, expected in [
        ("all", "pvs_correct_within_slot", pairs(correct, pool.slot)),
        ("splice=recoverable", "within_trace_auroc", pairs(correct, pool.trace)),
        ("splice=doomed", "within_trace_auroc", pairs(wrong, pool.trace)),
        ("error=first", "step_auroc", pairs(test, test, first)),
        ("error=inherited", "step_auroc", pairs(test, test, ~first)),
        ("splice=recoverable", "flip_acc", np.greater(*scores[pool.flips[correct[pool.flips[:, 1]]]].T).mean()),
    ]:
        assert value(results, metric, part) == pytest.approx(expected, abs=1e-12)
    assert value(results, "pvs_wrong_within_slot") is None  # in a doomed splice, the slot settles the label


def accuracies(traces, scores, threshold):
    """Exact-match accuracy and ProcessBench's F1, by the definition."""
    right = {True: [], False: []}
    for trace, own in zip(traces, scores, strict=True):
        flagged = next((i for i, score in enumerate(own) if score < threshold), None)
        right[0 not in trace.labels].append(flagged == (trace.labels.index(0) if 0 in trace.labels else None))
    clean, erring = np.mean(right[True]), np.mean(right[False])
    return {
        "localization": np.mean(right[True] + right[False]),
        "localization_f1": 2 * clean * erring / (clean + erring or 1),
    }


@pytest.mark.parametrize("metric", ["localization", "localization_f1"])
def test_localization_uses_the_threshold_that_is_clearly_best_on_validation(pool, scores, results, metric):
    def on(split, threshold):
        kept = [pair for pair in zip(pool.traces, pool.by_trace(scores), strict=True) if pair[0].split == split]
        return accuracies(*zip(*kept, strict=True), threshold)[metric]

    best = max(np.arange(-0.05, 1.1, 0.1), key=lambda threshold: on("val", threshold))
    assert value(results, metric) == pytest.approx(on("test", best))


@given(
    st.lists(st.lists(st.tuples(st.integers(0, 1), st.integers(0, 4)), min_size=3, max_size=3), min_size=4, max_size=4)
)
def test_no_threshold_beats_the_chosen_one_by_more_than_a_standard_error(drawn):
    drawn = [[(1, 2)] * 3, [(0, 1)] * 3, *drawn]
    traces = [Trace("p", ["s"] * 3, labels=[label for label, _ in steps]) for steps in drawn]
    scores = np.array([[score for _, score in steps] for steps in drawn], float)
    found = Localization.of(Pool.of(traces), scores.ravel())
    for metric in ("localization", "localization_f1"):
        best = max(accuracies(traces, scores, threshold)[metric] for threshold in np.arange(-0.5, 5))
        chosen = accuracies(traces, scores, found.choose(metric, np.ones(6, bool)))[metric]
        assert chosen >= best - (best * (1 - best) / 6) ** 0.5


def test_without_splits_a_traces_threshold_is_never_chosen_on_its_own_group():
    # Each group is perfect at a threshold of its own, and wrong at every other group's.
    traces = [Trace(str(i), ["a", "b"], labels=[1, 0]) for i in range(10)]
    assert value(audit(traces, [[10 * i + 1, 10 * i] for i in range(10)]), "localization") == 0
    assert value(audit(traces, [[1, 0]] * 10), "localization") == 1


def test_steps_after_the_first_error_may_be_unknown_but_a_trace_unknown_before_it_is_left_out():
    labels = [[1, 0, None], [1, 1, 1], [None, 0, 1], [1, 1, None]] * 5
    traces = [Trace(str(i), ["a", "b", "c"], labels=own) for i, own in enumerate(labels)]
    row = audit(traces, [[1, 0, 0], [1, 1, 1], [0, 0, 0], [0, 0, 0]] * 5).get("external", "localization")
    assert (row["value"], row["n"]) == (1, 10)


def test_float64_scores_that_would_round_together_in_float32_do_not_tie(pool):
    results = audit(pool.traces, 1 - 1e-12 * (2 - pool.label.astype(float)))
    assert [value(results, metric) for metric in ("flip_acc", "pvs", "localization")] == [1, 1, 1]


def test_pair_counts_past_int32_are_exact():
    rng = np.random.default_rng(0)
    labels = rng.integers(0, 2, 200_000)
    scores = rng.integers(0, 50, len(labels)) + 5.0 * labels
    assert kernels.plain_auroc(scores, labels) == pytest.approx(roc_auc_score(labels, scores), abs=1e-13)


def test_ranking_metrics_ignore_the_scale_and_reb_is_null_beyond_probabilities(pool, scores, results):
    stretched = audit(pool.traces, 1e300 * (scores - 0.5))
    for metric in ("flip_acc", "pvs", "localization", "trace_auroc"):
        assert value(stretched, metric) == value(results, metric)
    assert value(stretched, "reb") is None and "probabilities" in stretched.get("external", "reb")["note"]


def test_what_the_data_cannot_support_is_null_with_a_reason():
    traces = [Trace(str(i), ["a", "b"], labels=[1, i % 2]) for i in range(8)]
    results = audit(traces, [[1, 0.5]] * 8)
    for metric, cause in [("flip_acc", "flips"), ("pvs", "outcomes"), ("reb", "outcomes"), ("trace_auroc", "outcomes")]:
        row = results.get("external", metric)
        assert (row["value"], row["low"], row["high"]) == (None,) * 3 and cause in row["note"]
    assert value(results, "step_auroc") == 10 / 12 and results.verdicts[0]["verdict"] == "undecided"
    assert "configs/edits.py" in str(results)
    alone = audit(traces[:1], [[1, 0.5]])
    assert [alone.get("external", "step_auroc")[key] for key in ("value", "low", "high")] == [1, 0, 1]
    assert "validation traces" in alone.get("external", "localization")["note"]


def test_rows_are_unique_and_lie_within_their_intervals(results):
    keys = [(row["seed"], row["method"], row["slice"], row["metric"]) for row in results.rows]
    assert len(set(keys)) == len(keys)
    assert all(row["low"] <= row["value"] <= row["high"] for row in results.rows if row["value"] is not None)
    assert "FlipAcc" in results.tables() and "never_flag" in results.tables()


def test_training_traces_need_no_scores(pool, scores, results):
    sparse = [None if t.split == "train" else own for t, own in zip(pool.traces, pool.by_trace(scores), strict=True)]
    assert audit(pool.traces, sparse).rows == results.rows


def test_bad_scores_are_named(pool, scores):
    good, last = pool.by_trace(scores), "trace 'test29-C-splice'"
    untested = [dataclasses.replace(trace, split="train") for trace in pool.traces]
    for arguments, message in [
        ((pool.traces, good[1:]), "510 traces with 3570 steps, but 509"),
        ((pool.traces, [*good[:-1], [1, 2]]), f"{last} needs 7 external scores"),
        ((pool.traces, [*good[:-1], None]), f"{last} needs 7 external scores"),
        ((pool.traces, {"mine": [*good[:-1], [np.nan] * 7]}), f"{last}: the mine score of step 1 is not a finite"),
        ((pool.traces, {"never_flag": good}), "name of a control"),
        ((pool.traces, good, "last_error"), "semantics"),
        ((untested, good), "none is in test"),
    ]:
        with pytest.raises(InputError, match=message):
            audit(*arguments)


def test_each_subset_is_a_slice(pool, scores):
    names = np.array(["gsm8k", "math, hard", None])[pool.group % 3]
    traces = [dataclasses.replace(trace, subset=name) for trace, name in zip(pool.traces, names, strict=True)]
    results = audit(traces, scores, resamples=100)
    assert len({row["slice"] for row in results.rows if row["slice"].startswith("subset=")}) == 2
    for name in names[np.unique(pool.group, return_index=True)[1][:2]]:
        steps = pool.steps_in("test") & (names == name)[pool.trace]
        expected = roc_auc_score(pool.label[steps], scores[steps])
        assert value(results, "step_auroc", f"subset={name}") == pytest.approx(expected)
        (line,) = (line for line in results.tables().splitlines() if f"subset={name}" in line)
        assert f"{expected:.3f}" in line


def test_the_share_of_ties_stands_beside_flip_acc_in_each_seed_and_across_them(pool):
    valid, invalid = pool.flips[pool.steps_in("test")[pool.flips[:, 0]]].T
    runs = []
    for seed, tied in enumerate((0, 3, 9)):  # of every 15 flips
        scores = pool.label.astype(float)
        scores[invalid[np.arange(len(valid)) % 15 < tied]] = 1
        runs.append(audit(pool.traces, scores, resamples=100, seed=seed))
    joined = across_seeds(runs)
    notes = [joined.get("external", "flip_acc", seed=seed).get("note", "").split(" of")[0] for seed in (0, 1, 2, None)]
    assert notes == ["", "20%", "60%", "26.7%"]
    header, _, line = runs[2].tables().splitlines()[2:5]
    assert line[header.index("FlipAcc") :].startswith("0.400") and line[header.index("Flip ties") :].startswith("0.600")


_ON_A_PLATFORM = """
import json
import jax, jax.extend.backend
from jaxlib import xla_client
from audit_jax import audit, fit, read_traces
import numpy as np

jax.extend.backend.register_backend_factory("accelerator", xla_client.make_cpu_client)
jax.numpy.zeros(1)  # as a user's own code would, this settles JAX's backends first
traces = read_traces("data/traces.jsonl")
states = np.random.default_rng(0).normal(size=(120, 4))
fit(traces, states)
print(json.dumps([list(jax.extend.backend.backends()), audit(traces, states[:, 0], resamples=100).rows]))
"""


def test_the_numbers_are_the_same_where_jax_has_no_cpu_backend():
    """The CPU stands in for an accelerator, under another name. JAX_PLATFORMS=cuda leaves JAX in the same state."""
    environment = os.environ | {"JAX_PLATFORMS": "accelerator"}
    done = subprocess.run([sys.executable, "-c", _ON_A_PLATFORM], cwd=ROOT, env=environment, capture_output=True)
    assert done.returncode == 0, done.stderr.decode()
    scores = np.random.default_rng(0).normal(size=(120, 4))[:, 0]
    expected = audit(read_traces(ROOT / "data/traces.jsonl"), scores, resamples=100).rows
    assert json.loads(done.stdout) == [["accelerator"], expected]
