import dataclasses

import numpy as np
import pytest
from sklearn.metrics import roc_auc_score

from audit_jax import InputError, Trace, audit, read_traces
from audit_jax.data.pool import Pool
from audit_jax.metrics.controls import in_every_audit
from audit_jax.worlds.synthetic import generate
from tests.conftest import ROOT


@pytest.fixture(scope="module", params=["arithmetic", "logic"])
def pool(request):
    return Pool.of(generate(request.param, (20, 20, 50), ("AB",) * 3, 0).traces)


def verdicts(results):
    return {verdict["method"]: verdict["verdict"] for verdict in results.verdicts}


def test_the_papers_metrics_are_fooled_as_described_and_splices_alone_verify_nothing(pool):
    core = np.array([slot[0] not in "DN" for trace in pool.traces for slot in trace.slots])
    clean = (pool.first_error == np.diff(pool.offsets))[pool.trace]
    scores = {"somewhere": clean, "core": np.where(core, pool.outcome[pool.trace], 1), "true": pool.label}
    results = audit(pool.traces, scores)
    assert results.get("somewhere", "flip_acc")["value"] == 1
    assert results.get("somewhere", "pvs")["value"] == pytest.approx(0.72, abs=0.01)
    assert results.get("core", "pvs")["value"] == 0.75
    assert results.verdicts[2]["abilities"] == {"splice": "catches", "location": "catches"}
    assert (
        verdicts(results)["true"] == "partial" and results.get("copy_check", "flip_acc", "error=first")["value"] > 0.7
    )


@pytest.mark.parametrize("split", [True, False])
def test_the_controls(pool, split):
    traces = pool.traces if split else [dataclasses.replace(trace, split=None) for trace in pool.traces]
    results = audit(traces, pool.label)
    assert results.methods == ["external", *in_every_audit()] and results.scorers == ["external"]
    assert results.get("text_only", "flip_ties")["value"] == 1 and results.get("text_only", "flip_acc")["value"] == 0
    assert results.get("never_flag", "localization")["value"] == 2 / 3
    assert results.get("outcome_oracle", "trace_auroc")["value"] == 1
    assert (verdicts(results)["outcome_oracle"], verdicts(results)["never_flag"]) == ("outcome readout", "chance")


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


@pytest.mark.parametrize("cue", ["text_only", "length_only"])
def test_traces_with_only_outcomes_get_a_baseline_for_their_auroc(cue):
    rng, traces = np.random.default_rng(0), []
    for index in range(300):
        outcome, other = rng.integers(2, size=2)
        word, length = (outcome, other) if cue == "text_only" else (other, outcome)
        traces.append(Trace(str(index), [("hmm", "yes")[word]] * (2 + length), outcome=outcome))
    results = audit(traces, [np.zeros(len(trace.steps)) for trace in traces])
    for name in ("text_only", "length_only"):
        assert results.get(name, "trace_auroc")["value"] == pytest.approx(1 if name == cue else 0.5, abs=0.1)
    assert "text or length alone gets 1.00" in " ".join(str(results).split())


def test_on_large_data_string_matching_keeps_its_grades_and_says_why_it_has_no_other_figures(pool, monkeypatch):
    monkeypatch.setattr("audit_jax.metrics.auditor.MOST_MATCHED", 100)
    results = audit(pool.traces, pool.label)
    assert results.get("copy_check", "edit_auroc", "edit=splice")["value"] > 0.7
    assert results.get("copy_check", "pvs")["note"].startswith("Past 100 steps")


def test_a_controls_name_is_refused_unless_the_audit_never_adds_it(pool):
    with pytest.raises(InputError, match="'copy_check' is the name of a control"):
        audit(pool.traces, {"copy_check": pool.label})
    results = audit(pool.traces, {"log_prob": pool.label, "mine": pool.label})
    assert results.scorers == ["log_prob", "mine"] and results.differences


def test_a_verifier_of_first_errors_is_not_blamed_for_inherited_ones_under_its_own_semantics(pool):
    scores = pool.position != pool.first_error[pool.trace]
    paper, own = audit(pool.traces, scores), audit(pool.traces, scores, semantics="first_error")
    assert paper.get("external", "flip_acc")["value"] == pytest.approx(0.31, abs=0.03)
    assert [paper.get("external", "flip_acc", f"error={kind}")["value"] for kind in ("first", "inherited")] == [1, 0]
    assert own.get("external", "flip_acc")["value"] == own.get("external", "pvs")["value"] == 1
    assert own.verdicts[0]["semantics"] == "first_error"


def test_controls_that_are_cross_fitted_on_a_few_balanced_groups_are_at_chance():
    """In the sample, a quarter of the steps at each position are invalid, and each text is as often valid."""
    results = audit(read_traces(ROOT / "data/traces.jsonl"), np.zeros(120), resamples=100)
    for name in ("text_only", "length_only", "position_only", "slot_only"):
        assert results.get(name, "pvs")["value"] == pytest.approx(0.5, abs=0.05)
        assert results.get(name, "edit_auroc", "edit=location")["value"] == pytest.approx(0.5, abs=0.05)
    assert results.get("copy_check", "pvs")["value"] > 0.9


def test_the_oracle_is_measured_on_the_traces_that_have_outcomes():
    whole = generate("logic", (2, 4, 10), ("A",) * 3, 0, edits=True).traces
    lacking = {next(t.id for t in whole if (t.split, t.kind) == (split, "splice")) for split in ("val", "test")}
    traces = [dataclasses.replace(t, outcome=None) if t.id in lacking or t.edit == "binding" else t for t in whole]
    results = audit(traces, [np.zeros(len(trace.steps)) for trace in traces], resamples=100)
    kept = [t for t in traces if t.split == "test" and t.edit is None and t.outcome is not None]
    expected = roc_auc_score(*zip(*((label, t.outcome) for t in kept for label in t.labels), strict=True))
    assert results.get("outcome_oracle", "step_auroc")["value"] == pytest.approx(expected)
    assert results.get("outcome_oracle", "localization")["n"] == len(kept)
    assert results.get("outcome_oracle", "edit_auroc", "edit=answer")["value"] == 1
    unknown = results.get("outcome_oracle", "edit_auroc", "edit=binding")
    assert unknown["value"] is None and "outcomes" in unknown["note"]


@pytest.mark.parametrize("flaw", ["the errors are in one group", "training has no errors"])
def test_a_fitted_control_is_measured_though_some_of_its_data_lack_a_label(flaw):
    if flaw == "training has no errors":
        traces = [Trace(str(i), ["a", "b"], labels=[1, i < 5], split="train" if i < 5 else "test") for i in range(15)]
    else:
        traces = [Trace(str(i), ["a", "b"], labels=[1, i > 0]) for i in range(15)]
    found = audit(traces, np.zeros(30), resamples=100).get("position_only", "step_auroc")["value"]
    assert found == (1 if flaw == "training has no errors" else 0.5)
