import json
import os
import shutil
import subprocess
import sys
import time

import numpy as np
import pytest

from audit_jax.coupling import training
from audit_jax.errors import InputError
from audit_jax.report.results import Results
from tests.conftest import ROOT

SMALL = {"data__path": ROOT / "tests/coupling_toy.py", "data__mismatch": 0.6, "model__width": 32}
SMALL |= {"training__epochs": 30, "training__batch": 16, "resamples": 100}
FOLDER = "seed0/models/mismatch0.6"


def rows(folder, method):
    return [row for row in Results.read(folder / "results.json").rows if row["method"] == method]


def launch(folder, devices=1):
    options = SMALL | {"variants": "consistency", "training__save_seconds": 0.1 if devices == 1 else 60}
    line = [sys.executable, "-m", "audit_jax.main", "--config=configs/coupling_own.py", f"--workdir={folder}"]
    line += [f"--config.{name.replace('__', '.')}={value}" for name, value in options.items()]
    return subprocess.Popen(line, cwd=ROOT, env=os.environ | {"JAX_NUM_CPU_DEVICES": str(devices)})


@pytest.fixture(scope="module")
def run(experiment, tmp_path_factory):
    variants = ("no_consistency", "consistency", "drop_mismatched", "text_bottleneck", "verified_rationales")
    return experiment("coupling_own", tmp_path_factory.mktemp("coupling"), variants=variants, **SMALL)


def test_a_planted_gap_is_found_and_closed(run):
    results = Results.read(run / "results.json")
    assert results.get("no_consistency", "head_acc")["value"] < 0.5 < results.get("consistency", "head_acc")["low"]
    assert results.get("consistency", "prose_faithful")["value"] < 0.7
    for remedy in ("drop_mismatched", "verified_rationales"):
        assert results.get(remedy, "prose_faithful")["value"] > 0.85
    moved = [
        results.get(method, metric, "patched=input,layer=0")["value"]
        for method, metric in (("consistency", "patch_claim"), ("verified_rationales", "patch_prose"))
    ]
    assert min(moved) > 0.7 and results.get("verified_rationales", "patch_prose", "layer=none")["value"] < 0.2
    verdicts = {verdict["method"]: verdict for verdict in results.coupling_verdicts}
    assert verdicts["consistency"] == {"seed": 0, "method": "consistency", "judge": "prose_faithful"} | {
        "decodable": True,
        "faithful": False,
        "gap": True,
    }
    assert not verdicts["verified_rationales"]["gap"] and "consistency: Decodable, but not faithful." in str(results)
    assert "planted" in str(results) and "planted" in (run / "report.html").read_text()
    curves = [p for p in json.loads((run / "seed0/curves.json").read_text())["curves"] if p["method"] == "consistency"]
    assert len(curves) == 30 and curves[-1]["lm_loss"] < curves[0]["lm_loss"] / 3


def test_more_variants_and_rates_add_to_a_folder_and_train_nothing_twice(run, experiment, tmp_path, monkeypatch):
    folder = shutil.copytree(run, tmp_path / "run")
    experiment("coupling_own", folder, variants=("consistency",), data__sweep=(0,), **SMALL)
    monkeypatch.setattr(training, "update", None)
    (folder / FOLDER / "consistency/ladder.json").write_text("{")
    results = Results.read(experiment("coupling_own", folder, variants=("consistency",), **SMALL) / "results.json")
    assert results.get("consistency", "prose_faithful", "mismatch=0")["value"] > 0.85
    assert all(row in results.rows for row in Results.read(run / "results.json").rows)


def test_a_killed_training_resumes_to_the_same_result(run, experiment, tmp_path, monkeypatch):
    job = launch(tmp_path)
    while not (tmp_path / FOLDER / "consistency/checkpoint/arrays.json").exists():
        assert job.poll() is None
        time.sleep(0.01)
    job.kill()
    job.wait()
    steps, update = [], training.update
    monkeypatch.setattr(training, "update", lambda *arguments: steps.append(1) or update(*arguments))
    experiment("coupling_own", tmp_path, variants=("consistency",), **SMALL)
    assert 0 < len(steps) < 240
    assert rows(tmp_path, "consistency") == rows(run, "consistency")


def test_three_devices_train_as_one_does(run, tmp_path):
    assert launch(tmp_path, 3).wait() == 0
    alone, three = (json.loads((path / FOLDER / "consistency/ladder.json").read_text()) for path in (run, tmp_path))
    for loss in ("lm_loss", "consistency_loss"):
        assert three["curves"][0][loss] == pytest.approx(alone["curves"][0][loss], abs=1e-3)
    assert three["curves"][-1]["lm_loss"] == pytest.approx(alone["curves"][-1]["lm_loss"], abs=0.02)


def test_a_loss_that_is_not_finite_names_the_step_and_leaves_the_last_good_checkpoint(
    run, experiment, tmp_path, monkeypatch
):
    steps, update = [], training.update

    def overflowing(network, optimizer, batch, *rest):
        steps.append(1)
        return update(
            network, optimizer, batch._replace(weights=batch.weights * (np.nan if len(steps) == 3 else 1)), *rest
        )

    monkeypatch.setattr(training, "update", overflowing)
    with pytest.raises(InputError, match=r"consistency, seed 0.* not finite at step 3\."):
        experiment("coupling_own", tmp_path, variants=("consistency",), training__save_seconds=0.0, **SMALL)
    experiment("coupling_own", tmp_path, variants=("consistency",), **SMALL)
    assert len(steps) == 241
    assert rows(tmp_path, "consistency") == rows(run, "consistency")


def test_a_list_of_variants_is_read_word_by_word(command):
    done = command("--config=configs/coupling_code.py", "--config.variants=consistency,nonsense")
    assert done.returncode == 2 and "('consistency', 'nonsense')" in done.stderr


def test_a_remedy_that_needs_a_program_is_refused_before_any_training(experiment, tmp_path):
    with pytest.raises(InputError, match="needs a setting with a `read` function"):
        experiment("coupling_own", tmp_path, variants=("all",), data__path=ROOT / "data/coupling.jsonl")
    assert not list(tmp_path.iterdir())
