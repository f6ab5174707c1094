"""The fixtures hold run folders, and what they ran on, that every later version must open. Never make them again."""

import json
import sys
import tarfile
import types

import numpy as np
import pytest

from audit_jax import audit, formats, load_verifier, read_traces
from audit_jax.coupling import training
from audit_jax.report import page
from audit_jax.report.results import Results
from audit_jax.scorers.fit import METHODS
from audit_jax.states import extract
from audit_jax.storage import checksums
from tests.conftest import ROOT


@pytest.fixture
def run(tmp_path):
    with tarfile.open(ROOT / "tests/fixtures/format_1.tar.xz") as archive:
        archive.extractall(tmp_path, filter="data")
    return tmp_path / "run"


def test_its_scorers_give_its_scores_and_those_give_its_results(run):
    traces = read_traces(run / "seed0/traces.jsonl")
    scores, stored = formats.read_scores(run / "seed0/scores.jsonl", traces), Results.read(run / "results.json")
    results = audit(traces, scores)
    for method in METHODS:
        given = load_verifier(run, method, model=run.parent / "model").score(traces)
        np.testing.assert_allclose(np.concatenate(given), np.concatenate(scores[method]), atol=1e-4)
        assert results.get(method, "step_auroc")["value"] == stored.get(method, "step_auroc")["value"] is not None


def test_its_checksums_hold_and_it_makes_a_page(run, tmp_path):
    assert (run / "seed0" / checksums.NAME).exists()
    checksums.require_unbroken(run / "seed0")
    page.write([run], tmp_path / "page")
    assert "local_validity" in (tmp_path / "page/report.html").read_text()


def test_its_rows_stand_and_its_verdicts_are_kept_but_never_shown(run, tmp_path):
    stored = json.loads((run / "results.json").read_text())
    stored["verdicts"][0] |= {"verdict": "tracks local validity", "missing": []}
    (run / "results.json").write_text(json.dumps(stored))
    results = Results.read(run / "results.json")
    assert results.rows == stored["rows"] and {verdict["verdict"] for verdict in results.verdicts} == {"undecided"}
    assert results.verdicts[0]["withdrawn"] == {"verdict": "tracks local validity", "missing": []}
    page.write([run], tmp_path / "page")
    shown = [str(results), results.tables(), *(path.read_text() for path in tmp_path.glob("page/**/*.[hct]*"))]
    assert len(shown) > 5 and not any("tracks local" in text.lower() for text in shown)
    assert "made before faults were graded" in shown[0]


def test_a_run_finds_its_states(run, experiment, monkeypatch):
    monkeypatch.setattr(extract, "_run", None)
    options = {"model__name": run.parent / "model", "model__dtype": "float32", "features__layers": (-1,)}
    experiment("traces", run, "states", data__path=run / "seed0/traces.jsonl", **options)
    assert len(list(run.glob("seed0/states/*"))) == 1


def test_its_coupling_weights_give_its_findings_and_are_measured_again_by_new_code(experiment, tmp_path, monkeypatch):
    with tarfile.open(ROOT / "tests/fixtures/format_1_coupling.tar.xz") as archive:
        archive.extractall(tmp_path, filter="data")
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(training, "update", None)
    # The stored program imports an internal module that has moved. It can't be edited, since its text keys the run.
    monkeypatch.setitem(sys.modules, "audit_jax.coupling.settings", types.SimpleNamespace(own=None))
    run, stored = tmp_path / "run", Results.read(tmp_path / "run/results.json")
    page.write([run], tmp_path / "page")
    options = {"data__path": "coupling_toy.py", "model__width": 32, "model__layers": 1, "resamples": 100}
    options |= {"training__epochs": 10, "training__batch": 16, "variants": ("consistency",)}
    results = Results.read(experiment("coupling_own", run, **options) / "results.json")
    for row in stored.rows:
        assert results.get(row["method"], row["metric"], row["slice"])["value"] == pytest.approx(row["value"], abs=0.04)
    assert results.get("consistency", "swap_keep")["n"] == 32 and not (run / "previous").exists()
