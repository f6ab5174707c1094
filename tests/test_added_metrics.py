"""A metric or a control that is added in one entry reaches every part of the results."""

import dataclasses
import subprocess
import sys

import numpy as np
import pytest
from sklearn.metrics import roc_auc_score

from audit_jax import InputError, audit
from audit_jax.data.pool import Pool
from audit_jax.data.results import Results
from audit_jax.metrics import add_control, add_metric
from audit_jax.metrics.controls import CONTROLS, has_additions
from audit_jax.metrics.definitions import METRICS
from audit_jax.metrics.seeds import across_seeds
from audit_jax.report import page
from audit_jax.report.text import full_tables
from audit_jax.worlds.synthetic import generate
from tests.conftest import ROOT


@pytest.fixture(autouse=True)
def forget():
    """Takes out of the tables what a test added. A test may call it sooner, to stand for another process."""
    before = [(table, set(table)) for table in (METRICS, CONTROLS)]

    def restore():
        for table, names in before:
            for name in set(table) - names:
                del table[name]

    yield restore
    restore()


@pytest.fixture(scope="module")
def pool():
    traces = generate("logic", (0, 0, 12), ("AB",) * 3, 0).traces
    return Pool.of([dataclasses.replace(trace, subset=f"part{int(trace.group[-1]) % 2}") for trace in traces])


def noisy(pool, seed, signal):
    return signal * pool.label + np.random.default_rng(seed).uniform(0, 1, len(pool.label))


def margin(steps):
    """How much higher valid steps score."""
    return steps.mean(steps.scores, steps.valid) - steps.mean(steps.scores, steps.invalid)


def test_an_added_metric_is_measured_on_slices_in_differences_and_across_seeds(pool, forget):
    def expected(scores, kept=True):
        return scores[kept & (pool.label == 1)].mean() - scores[kept & (pool.label == 0)].mean()

    add_metric("Margin", range=(-9, 9), chance=0)(margin)
    scores = [{"weak": noisy(pool, seed, 1), "strong": noisy(pool, seed + 5, 4)} for seed in range(2)]
    runs = [audit(pool.traces, scores[seed], resamples=100, seed=seed) for seed in range(2)]
    forget()
    results, subsets = across_seeds(runs), np.array([trace.subset for trace in pool.traces])
    for part, kept in [("renderer=B", pool.renderer == "B"), ("subset=part1", subsets == "part1")]:
        row = results.get("strong", "margin", part, seed=1)
        assert row["value"] == pytest.approx(expected(scores[1]["strong"], kept[pool.trace]))
    row = results.get("strong", "margin")
    assert row["value"] == pytest.approx(np.mean([expected(each["strong"]) for each in scores]))
    assert 3 < row["low"] < row["value"] < row["high"] < 5  # within its own range, and not cut off at 1
    (gap,) = (r for r in results.differences if (r["seed"], r["slice"], r["metric"]) == (0, "all", "margin"))
    assert gap["value"] == pytest.approx(expected(scores[0]["strong"]) - expected(scores[0]["weak"]))
    assert results.get("never_flag", "margin")["value"] == 0
    text = full_tables.of(results)
    assert "Margin" in text and f"{row['value']:.3f} [{row['low']:.2f}, {row['high']:.2f}]" in text
    del results.provenance["added_metrics"]  # Rows of a metric that nothing describes are passed over.
    assert "Margin" not in full_tables.of(results) and "PVS" in full_tables.of(results)


def test_a_copy_of_a_standard_metric_gets_the_same_interval_and_one_of_faults_is_measured_on_them(pool):
    @add_metric("Copy")
    def copy(steps):
        return steps.auroc(steps.valid, steps.invalid)

    @add_metric("Faulty score", slices="faults")
    def faulty_score(fault):
        return fault.mean(fault.scores, fault.faulty)

    scores = noisy(pool, 0, 0.5) / 1.5
    results = audit(pool.traces, scores, resamples=100)
    assert results.get("external", "copy") == results.get("external", "step_auroc") | {"metric": "copy"}
    first_errors = pool.position == pool.first_error[pool.trace]
    assert results.get("external", "faulty_score", "edit=splice")["value"] == pytest.approx(scores[first_errors].mean())


def test_an_added_control_is_fitted_and_graded_and_its_name_is_then_taken(pool):
    assert not has_additions()
    add_control("cheat", "Sees the label.", lambda pool, steps: pool.label[steps, None])
    scores = noisy(pool, 0, 0.5)
    results = audit(pool.traces, scores, resamples=100)
    assert has_additions() and results.scorers == ["external"] and results.get("cheat", "step_auroc")["value"] == 1
    assert results.get("cheat", "edit_auroc", "edit=splice")["value"] == 1
    assert results.get("external", "step_auroc")["value"] == pytest.approx(roc_auc_score(pool.label, scores))
    with pytest.raises(InputError, match="'cheat' is the name of a control"):
        audit(pool.traces, {"cheat": scores})


def test_mistakes_in_an_entry_are_named(pool, forget):
    def pvs(steps):
        return 0.5

    def plain(steps):
        return 0.5

    def unmasked(steps):
        return steps.mean(steps.scores, steps.pool.label)

    scores = noisy(pool, 0, 4)
    for add, message in [
        (lambda: add_metric("PVS")(pvs), "'pvs' is the name of a standard metric"),
        (lambda: add_metric("Margin", range=(0, np.inf)), "two finite numbers"),
        (lambda: add_metric("Margin", slices="fault"), 'Use "traces" or "faults"'),
        (lambda: add_metric("Plain")(plain), "The metric plain returned 0.5"),
        (lambda: add_metric("Unmasked")(unmasked), "numbers in place of a mask"),
        (lambda: add_control("text_only", "", np.ones), "standard control"),
        (lambda: add_control("flat", "", lambda pool, steps: pool.position[steps]), "flat must give a row"),
    ]:
        with pytest.raises(InputError, match=message):
            add()
            audit(pool.traces, scores, resamples=100)
        forget()
    add_metric("Margin", range=(-1, 1))(margin)
    row = audit(pool.traces, scores, resamples=100).get("external", "margin")
    assert row["value"] is None and row["note"].startswith("Needs a value from -1 to 1, but these scores give")


_CONFIG = '''
from audit_jax import config
from audit_jax.metrics import add_control, add_metric

@add_metric("Lowness")
def lowness(steps):
    """The share of <invalid> steps below 0.5."""
    return steps.mean(steps.scores < 0.5, steps.invalid)

add_control("last_only", "Sees only whether the step is last.", lambda pool, steps: pool.is_last[steps, None])

def get_config():
    return config.external()
'''
_READ = """
import sys
from pathlib import Path
from audit_jax.data.results import Results
from audit_jax.report.text import full_tables
print(full_tables.of(Results.read(Path(sys.argv[1]))), "jax" in sys.modules)
"""


def test_entries_in_a_config_file_reach_the_page_and_the_results_open_without_it_or_jax(tmp_path):
    def run(*arguments):
        done = subprocess.run([sys.executable, *map(str, arguments)], cwd=ROOT, capture_output=True, text=True)
        assert done.returncode == 0, done.stderr
        return done.stdout

    (config := tmp_path / "mine.py").write_text(_CONFIG)
    flags = "--config.data.path=data/traces.jsonl", "--config.scores=data/scores.jsonl", f"--workdir={tmp_path / 'run'}"
    run("-m", "audit_jax.main", f"--config={config}", *flags)
    results = Results.read(tmp_path / "run/results.json")
    figure = f"{results.get(results.scorers[0], 'lowness')['value']:.3f}"
    assert "Sees only whether the step is last." in (tmp_path / "run/report.html").read_text()
    page.write([tmp_path / "run"], tmp_path / "again")  # This process has neither entry.
    html = (tmp_path / "again/report.html").read_text()
    assert "The share of &lt;invalid&gt; steps below 0.5." in html and "last_only" in html
    printed = run("-c", _READ, tmp_path / "run/results.json")
    assert figure in printed.partition("Lowness")[2] and printed.endswith(" False\n")
