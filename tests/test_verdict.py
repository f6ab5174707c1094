import dataclasses

import numpy as np
import pytest

from audit_jax import Trace, audit
from audit_jax.pool import Pool
from audit_jax.results import CONTROLS, READOUT, TRACKS, UNDECIDED
from audit_jax.worlds.pairs import is_distractor
from audit_jax.worlds.synthetic import generate


@pytest.fixture(scope="module", params=["arithmetic", "logic"])
def pool(request):
    return Pool.of(generate(request.param, (20, 20, 50), ("AB",) * 3, 0).traces)


def impostors(pool):
    core = np.array([not is_distractor(slot) for trace in pool.traces for slot in trace.slots])
    outcome = pool.outcome[pool.trace]
    clean = (pool.first_error == np.diff(pool.offsets))[pool.trace]
    return {"outcome": outcome, "slot": ~core, "outcome on core": np.where(core, outcome, 1), "error somewhere": clean}


def verdicts(results):
    return {verdict["method"]: verdict["verdict"] for verdict in results.verdicts}


def test_over_many_seeds_a_true_verifier_tracks_and_no_impostor_or_control_does(pool):
    scores, rng = {}, np.random.default_rng(0)
    for name, signal in (impostors(pool) | {"true": pool.label}).items():
        for seed in range(25):
            scores[f"{name} {seed}"] = signal + rng.normal(0, 0.02 * seed, len(signal))  # from no noise to much
    found = {}
    for seed in range(25):
        found |= verdicts(audit(pool.traces, {n: s for n, s in scores.items() if n.endswith(f" {seed}")}, seed=seed))
    assert {name for name, verdict in found.items() if verdict == TRACKS} == {f"true {seed}" for seed in range(25)}


def test_the_papers_metrics_are_fooled_as_described(pool):
    results = audit(pool.traces, impostors(pool))
    assert results.get("error somewhere", "flip_acc")["value"] == 1
    assert results.get("error somewhere", "pvs")["value"] == pytest.approx(0.72, abs=0.01)
    assert results.get("outcome on core", "pvs")["value"] == 0.75
    assert (verdicts(results)["outcome"], verdicts(results)["error somewhere"]) == (READOUT, UNDECIDED)
    (missing,) = (verdict["missing"] for verdict in results.verdicts if verdict["method"] == "error somewhere")
    assert [line.split(" is ")[0] for line in missing] == [
        f"Within-trace AUROC on {k} splices" for k in ("recoverable", "doomed")
    ]


@pytest.mark.parametrize("split", [True, False])
def test_the_controls(pool, split):
    traces = pool.traces if split else [dataclasses.replace(trace, split=None) for trace in pool.traces]
    results = audit(traces, pool.label)
    assert set(results.methods) == {"external", *CONTROLS} - {"shuffled_labels", "log_prob"}
    assert results.get("text_only", "flip_ties")["value"] == 1 and results.get("text_only", "flip_acc")["value"] == 0
    assert results.get("never_flag", "localization")["value"] == 2 / 3
    assert results.get("outcome_oracle", "trace_auroc")["value"] == 1
    assert (verdicts(results)["outcome_oracle"], verdicts(results)["never_flag"]) == (READOUT, UNDECIDED)


@pytest.mark.parametrize("control", ["text_only", "position_only", "slot_only"])
def test_a_control_finds_its_own_leak_and_no_other(control):
    rng, traces = np.random.default_rng(0), []
    for index in range(200):
        wrong, other = (2 if control == "position_only" else rng.integers(3)), rng.integers(3, size=2)
        text, slot = (
            wrong if control == name else at for name, at in zip(("text_only", "slot_only"), other, strict=True)
        )
        steps = ["is not so" if i == text else "so is not" for i in range(3)]  # the same words: only pairs tell
        slots = np.roll(["x", "y", "z"], slot).tolist()
        traces.append(Trace(str(index), steps, labels=np.arange(3) != wrong, slots=slots))
    results = audit(traces, np.zeros(600))
    for name in ("text_only", "position_only", "slot_only"):
        assert results.get(name, "step_auroc")["value"] == pytest.approx(1 if name == control else 0.5, abs=0.08)


def test_the_position_control_cannot_use_the_count_of_labels():
    rng = np.random.default_rng(0)
    errors = np.minimum(rng.geometric(0.3, 1500) - 1, 30)  # the same risk at every position
    traces = [Trace(str(i), ["s"] * (at + 1), labels=[1] * at + [0]) for i, at in enumerate(errors)]
    results = audit(traces, np.zeros((errors + 1).sum()))
    assert results.get("position_only", "step_auroc")["value"] == pytest.approx(0.5, abs=0.04)


def test_a_verifier_of_first_errors_is_not_blamed_for_inherited_ones_under_its_own_semantics(pool):
    scores = pool.position != pool.first_error[pool.trace]
    paper, own = audit(pool.traces, scores), audit(pool.traces, scores, semantics="first_error")
    assert paper.get("external", "flip_acc")["value"] == pytest.approx(0.31, abs=0.03)
    assert [paper.get("external", "flip_acc", f"error={kind}")["value"] for kind in ("first", "inherited")] == [1, 0]
    assert own.get("external", "flip_acc")["value"] == own.get("external", "pvs")["value"] == 1
    assert (own.verdicts[0]["verdict"], own.verdicts[0]["semantics"]) == (TRACKS, "first_error")
