"""Grades and verdicts, for scorers whose right verdict is known. benchmarks/verdicts.py repeats this over 20 seeds."""

from dataclasses import replace

import numpy as np
import pytest

from audit_jax import audit
from audit_jax.data.grades import grade
from audit_jax.data.pool import Pool
from audit_jax.worlds import gsm8k, synthetic
from benchmarks import impostors

PAIRS = (60, 20, 50)


def judged(results):
    return {verdict["method"]: verdict for verdict in results.verdicts}


@pytest.fixture(scope="module")
def arithmetic():
    return synthetic.generate("arithmetic", PAIRS, ("AB", "ABC", "ABC"), 0, edits=True).traces


def executor(traces):
    return audit(traces, Pool.of(traces).label != 0).verdicts[0]


@pytest.mark.parametrize("world", ["arithmetic", "logic", "gsm8k"])
def test_true_verifiers_verify_steps_and_nothing_else_does(world, request):
    if world == "gsm8k":
        dataset = gsm8k.generate(str(request.getfixturevalue("shared_data") / "gsm8k"), PAIRS, 0, edits=True)
    else:
        dataset = synthetic.generate(world, PAIRS, ("AB", "ABC", "ABC"), 0, edits=True)
    pool, rng = Pool.of(dataset.traces), np.random.default_rng(0)
    true, unskilled = impostors.true_verifiers(pool, rng), impostors.without_skill(pool, rng)
    found = judged(audit(pool.traces, true | unskilled | impostors.impostors(pool)))
    assert {name for name, own in found.items() if own["verdict"] == "verifies steps"} == set(true)
    assert [found[name]["verdict"] for name in unskilled] == list(unskilled)
    assert found["passes assured steps"]["missing"] == ["The harmless edit confident sways it."]
    for name in ("an error somewhere", "an error somewhere, near the end", "last steps only, unsure of the rest"):
        assert (found[name]["abilities"]["inference"], found[name]["abilities"]["location"]) == ("catches", "blind")
    for name in ("copy_check", "trees fitted on overlaps"):
        assert found[name]["abilities"]["inference"] != "catches" != found["a calculator"]["abilities"]["premise"]
    assert found["copy_check"]["abilities"]["premise"] == "catches"


@pytest.mark.parametrize(
    ("low", "high", "expected"),
    [
        (0.1, 0.39, "reversed"),
        (0.3, 0.4, "blind"),
        (0.56, 0.59, "blind"),
        (0.5, 0.6, "undecided"),
        (0.55, 0.7, "undecided"),
        (0.56, 0.79, "weak"),
        (0.79, 0.9, "undecided"),
        (0.8, 0.9, "catches"),
        (None, None, "undecided"),
    ],
)
def test_grades_at_their_boundaries(low, high, expected):
    assert grade(low, high) == expected


def test_a_scorer_that_reads_the_outcome_and_finds_one_fault_anywhere_is_no_mere_readout(arithmetic):
    pool = Pool.of(arithmetic)
    is_made_up = np.array([trace.edit == "premise" for trace in arithmetic])[pool.trace] & (pool.label == 0)
    noise = np.random.default_rng(0).normal(size=len(pool.label))
    results = audit(arithmetic, pool.outcome[pool.trace] - 0.8 * is_made_up + noise)
    assert results.get("external", "edit_auroc", "faults=same_outcome")["high"] < 0.6
    assert results.get("external", "trace_auroc")["low"] > 0.55 and results.verdicts[0]["verdict"] == "partial"


def at_the_fault(traces, edit, change):
    def changed(trace):
        return [change(step) if label == 0 else step for step, label in zip(trace.steps, trace.labels, strict=True)]

    return [replace(trace, steps=changed(trace)) if trace.edit == edit else trace for trace in traces]


@pytest.mark.parametrize(
    ("check", "change"),
    [
        ("text", lambda step: step.replace(" ", " so ", 1)),
        ("length", lambda step: step + " " * 30),
        ("number_size", lambda step: f"{step} 5000"),
        ("word_count", lambda step: f"{step} Definitions"),
    ],
)
def test_a_leak_in_a_users_file_is_part_of_the_verdict(arithmetic, check, change):
    verdict = executor(at_the_fault(arithmetic, "inference", change))
    assert verdict["verdict"] == "partial" and f"inference.{check}_leakage" in verdict["leaks"]
    assert all(name.startswith("inference.") for name in verdict["leaks"])


def test_twins_that_are_shorter_than_their_originals_leak(arithmetic):
    whole = [
        replace(t, original=f"{t.group}-{t.renderer}-source_gold") if t.edit == "binding" else t for t in arithmetic
    ]
    assert executor(whole)["leaks"] == ["binding.length_leakage"]


def test_a_training_prompt_among_the_test_traces_leaks(arithmetic):
    assert executor([*arithmetic, replace(arithmetic[0], id="copy", group="new", split="test")])["leaks"] == [
        "prompt_splits"
    ]


def test_faults_that_string_matching_catches_verify_nothing(arithmetic):
    """Every fault here is a made-up premise, whatever it is called."""
    names = {"1": "premise", "2": "binding", "3": "inference"}
    kept = [t for t in arithmetic if t.edit in (None, "none", "premise")]
    verdict = executor([replace(t, edit=names[t.id[-1]]) if t.edit == "premise" else t for t in kept])
    assert set(verdict["abilities"].values()) == {"catches"} and verdict["verdict"] == "partial"
    assert verdict["missing"][0].startswith("String matching alone")


def test_a_needed_fault_that_is_not_tested_is_named(arithmetic):
    dropped = {trace.id for trace in arithmetic if trace.edit == "binding"}
    verdict = executor([trace for trace in arithmetic if not {trace.id, trace.original} & dropped])
    assert (verdict["verdict"], verdict["missing"]) == ("partial", ["The data do not test binding."])
