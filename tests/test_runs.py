"""Whole experiments on a tiny checkpoint."""

import json
import shutil
import subprocess
import sys

import numpy as np
import pytest

from audit_jax import InputError, audit, fit, load_model, load_verifier, read_traces, step_states
from audit_jax.data.results import Results
from audit_jax.experiments import probing
from audit_jax.metrics.controls import CONTROLS
from audit_jax.runtime.stopping import Stopped
from audit_jax.scorers.fit import METHODS
from audit_jax.states import extract
from audit_jax.storage import checksums, recipes
from audit_jax.storage.run_folder import RunFolder
from audit_jax.worlds import integrity
from tests import checkpoints
from tests.conftest import ROOT

SAMPLE = ROOT / "data/traces.jsonl"


def lines(path):
    return [json.loads(line) for line in path.read_text().splitlines()]


@pytest.fixture(scope="module")
def small(tiny):
    return {"model__name": tiny, "model__dtype": "float32", "data__pairs": (8, 4, 4), "scorers__l2": (0.01, 0.1)}


@pytest.fixture(scope="module")
def finished(experiment, small, tmp_path_factory):
    return experiment("quickstart", tmp_path_factory.mktemp("run"), **small)


@pytest.fixture
def copy(finished, tmp_path, monkeypatch):
    """A finished run, whose states must not be computed again."""
    monkeypatch.setattr(extract, "_run", None)
    return shutil.copytree(finished, tmp_path / "copy")


def test_the_run_folder_holds_what_is_documented(finished):
    names = ["config.json", "results.json", "report.html", "figures", "seed0/traces.jsonl", "seed0/scorers"]
    assert all((finished / name).exists() for name in names)
    document = json.loads((finished / "results.json").read_text())
    checks = [check["name"] for check in document["provenance"]["seeds"]["0"]["integrity"]]
    assert document["format"] == 1 and {*integrity.CHECKS, "prompt_splits", "inference.text_leakage"} < set(checks)
    assert {row["method"] for row in document["rows"]} == {*METHODS, *CONTROLS} - {"log_prob"}
    assert (finished / "seed0/states" / document["provenance"]["seeds"]["0"]["states_key"] / "zarr.json").exists()


def test_the_command_line_gives_the_same_bytes_again_and_never_imports_torch(finished, small, command, tmp_path):
    overrides = [f"--config.{field.replace('__', '.')}={value}" for field, value in small.items()]
    done = command(*overrides, f"--workdir={tmp_path}", "--config=configs/quickstart.py", python=["-X", "importtime"])
    assert done.returncode == 0 and "local_validity" in done.stdout and "inference" in done.stdout
    assert len(done.stdout.splitlines()) <= 30 and "PVS" not in done.stdout
    assert "| transformers" in done.stderr and " torch." not in done.stderr
    for name in ("results.json", "seed0/scores.jsonl", "report.html"):
        assert (tmp_path / name).read_bytes() == (finished / name).read_bytes()


@pytest.mark.parametrize(
    ("argument", "message"),
    [
        ("--config.data.pears=3", "no field 'data.pears'"),
        ("--config.data.pairs=(0,5,5)", "config.data.pairs is (0, 5, 5)"),
        ("--config.data.pairs=(10**9,5,5)", "pairs"),
        ("--config.model.dtype=float16", "one of bfloat16, float32"),
        ("--config.resamples=many", "resamples"),
        ("--config.model.name=/no/such/folder", "'/no/such/folder' is not a folder here"),
        ("stray", "Unexpected argument 'stray'"),
    ],
)
def test_a_mistake_is_one_message_and_status_2(command, tmp_path, argument, message):
    done = command("--config=configs/quickstart.py", f"--workdir={tmp_path}", argument)
    assert done.returncode == 2 and message in done.stderr and len(done.stderr.splitlines()) == 1


def test_the_python_api_gives_the_runs_numbers(finished, tiny):
    traces = read_traces(finished / "seed0/traces.jsonl")
    states = step_states(load_model(tiny, dtype="float32"), traces)
    results = audit(traces, {"local_validity": fit(traces, states, l2=(0.01, 0.1))(states)})
    stored = Results.read(finished / "results.json")
    for metric in ("pvs", "flip_acc", "reb"):
        assert results.get("local_validity", metric) == pytest.approx(stored.get("local_validity", metric), abs=2e-3)


def test_an_external_audit_of_a_runs_scores_gives_the_runs_rows(finished, experiment, tmp_path):
    experiment("external", tmp_path, data__path=finished / "seed0/traces.jsonl", scores=finished / "seed0/scores.jsonl")
    assert Results.read(tmp_path / "results.json").rows == Results.read(finished / "results.json").rows


def test_until_data_opens_no_model_and_until_states_fits_nothing(experiment, small, tmp_path):
    experiment("arith_scale", tmp_path / "data", "data", data__pairs=(2, 2, 2), model__name="")
    assert sum(trace.edit is None for trace in read_traces(tmp_path / "data/seed0/traces.jsonl")) == 42
    experiment("quickstart", tmp_path / "states", "states", **small)
    assert list(tmp_path.glob("states/seed0/states/*/manifest.json")) and not list(tmp_path.rglob("results.json"))


def test_a_changed_config_reuses_the_states_and_keeps_the_old_results(finished, copy, experiment, small):
    experiment("quickstart", copy, "data", **small)
    assert not (copy / "previous").exists() and (copy / "results.json").exists()
    experiment("quickstart", copy, **small, scorers__flip_weight=3.0)
    for name in ("results.json", "seed0/scores.jsonl"):
        assert (copy / name).read_bytes() != (finished / name).read_bytes() == (copy / "previous/1" / name).read_bytes()
    assert load_verifier(copy / "previous/1").scorer.method == "local_validity"


def test_the_papers_states_and_scorers_are_the_same_without_twins(finished, copy, experiment, small):
    experiment("quickstart", copy, **small, data__edits=False)
    np.testing.assert_array_equal(load_verifier(copy).scorer.weights, load_verifier(finished).scorer.weights)
    assert list(Results.read(copy / "results.json").verdicts[0]["abilities"]) == ["splice", "location"]


def test_a_changed_checkpoint_under_the_same_name_starts_a_new_result(experiment, small, tmp_path):
    for seed in (0, 1):
        experiment("quickstart", tmp_path, **small | {"model__name": checkpoints.write(tmp_path / "m", seed=seed)})
    old, new = (Results.read(folder / "results.json") for folder in (tmp_path / "previous/1", tmp_path))
    assert old.rows != new.rows and len(list(tmp_path.glob("seed0/states/*"))) == 2


def test_a_mistake_leaves_finished_work_in_place(finished, copy, experiment, small):
    with pytest.raises(InputError, match="The layers"):
        experiment("quickstart", copy, **small, features__layers=(99,))
    assert (copy / "results.json").read_bytes() == (finished / "results.json").read_bytes()
    assert not (copy / "previous").exists()


def test_jobs_on_different_seeds_share_a_folder_and_one_on_the_same_seed_is_refused(
    finished, experiment, small, tmp_path
):
    folder = shutil.copytree(finished, tmp_path / "run")
    with RunFolder(folder).working_on(0):
        experiment("quickstart", folder, **small, seeds=(1,))
        with pytest.raises(InputError, match="Another job is working on"):
            experiment("quickstart", folder, **small)
    assert {row["seed"] for row in Results.read(folder / "results.json").rows} == {0, 1, None}


def test_a_lock_dies_with_its_job(tmp_path):
    hold = """
import os, pathlib, sys
from audit_jax.storage.run_folder import RunFolder
with RunFolder(pathlib.Path(sys.argv[1])).working_on(0):
    os._exit(9)
"""
    assert subprocess.run([sys.executable, "-c", hold, tmp_path], cwd=ROOT).returncode == 9
    with RunFolder(tmp_path).working_on(0) as place:
        assert place == tmp_path / "seed0"


def test_someone_elses_folder_is_left_alone(tiny, experiment):
    with pytest.raises(InputError, match=r"config\.json was not written by this run"):
        experiment("quickstart", tiny)


def test_a_later_format_is_refused(copy):
    (copy / "results.json").write_text('{"format": 2}')
    with pytest.raises(InputError, match="has format 2"):
        Results.read(copy / "results.json")


def test_a_sweep_and_log_probabilities_add_rows(experiment, small, tmp_path):
    options = {"features__sweep": (0, -1), "features__layers": (4,), "features__log_prob": True}
    results = Results.read(
        experiment("quickstart", tmp_path, **small, **options, features__pooling="last") / "results.json"
    )
    assert results.get("local_validity", "pvs", "layer=4")["value"] == results.get("local_validity", "pvs")["value"]
    assert results.get("local_validity", "flip_ties", "layer=0,renderer=A")["value"] == 1  # embeddings see no context
    assert results.get("log_prob", "flip_ties")["value"] == 0


def test_users_traces_are_split_by_group_and_what_they_cannot_support_is_explained(experiment, tiny, tmp_path):
    path = tmp_path / "trl.jsonl"
    records = [{"prompt": f"p{i // 2}", "completions": ["a", f"b{i}"], "labels": [True, i % 2 == 0]} for i in range(30)]
    path.write_text("\n".join(map(json.dumps, records)))
    results = Results.read(experiment("traces", tmp_path / "run", data__path=path, model__name=tiny) / "results.json")
    assert [row["groups"] for row in results.provenance["seeds"]["0"]["counts"].values()] == [9, 3, 3]
    assert results.get("local_validity", "step_auroc")["n"] == 12
    assert (
        "flips" in results.get("flip_rank", "pvs")["note"] and "outcomes" in results.get("trace_outcome", "pvs")["note"]
    )


def test_cross_fitting_scores_every_trace_with_a_scorer_that_never_saw_its_group(experiment, tiny, tmp_path):
    rng, path = np.random.default_rng(0), tmp_path / "noise.jsonl"
    records = [{"prompt": f"{i}?", "steps": [str(rng.random())], "labels": [int(rng.integers(2))]} for i in range(60)]
    path.write_text("\n".join(map(json.dumps, records)))
    run = experiment("traces", tmp_path / "run", data__path=path, model__name=tiny, data__folds=3, scorers__l2=(1e-3,))
    row = Results.read(run / "results.json").get("local_validity", "step_auroc")
    assert row["n"] == 60 and row["low"] < 0.5 < row["high"]  # 48 features would fit the training rows perfectly


def test_a_verifier_reproduces_the_runs_scores_after_it_and_the_model_have_moved(finished, tiny, tmp_path):
    shutil.copytree(finished / "seed0/scorers", tmp_path / "run/seed0/scorers")
    verifier = load_verifier(tmp_path / "run", "flip_rank", model=shutil.copytree(tiny, tmp_path / "model"))
    stored = [line["scores"]["flip_rank"] for line in lines(finished / "seed0/scores.jsonl")[-5:]]
    np.testing.assert_allclose(verifier.score(read_traces(finished / "seed0/traces.jsonl")[-5:]), stored, atol=1e-4)
    assert verifier.score([]) == []


def test_a_verifier_refuses_any_other_model(finished, tiny, tmp_path):
    for model, part in [
        (checkpoints.write(tmp_path / "a", seed=1), "weights"),
        (checkpoints.write(tmp_path / "b", template=None), "tokenizer"),
        (load_model(tiny, "bfloat16"), "dtype"),
    ]:
        with pytest.raises(InputError, match=f"differs in its {part}"):
            load_verifier(finished, model=model)


def test_score_writes_step_scores_and_the_first_flagged_step(finished, experiment, tmp_path):
    written = lines(experiment("score", tmp_path, verifier=finished, data__path=SAMPLE) / "scores.jsonl")
    threshold = load_verifier(finished).threshold
    assert [line["id"] for line in written] == [trace.id for trace in read_traces(SAMPLE)]
    for line in written:
        below = [index for index, score in enumerate(line["scores"]["local_validity"]) if score < threshold]
        assert line["first_flagged"] == (below[0] if below else None)
    with pytest.raises(InputError, match="holds the verifier"):
        experiment("score", finished, verifier=finished, data__path=SAMPLE)


def test_a_finished_seed_is_fitted_again_only_by_other_code(copy, experiment, small, monkeypatch):
    monkeypatch.setattr(probing.fit, "fit_all", None)
    experiment("quickstart", copy, **small)
    monkeypatch.setattr(recipes, "_source", lambda: ["changed"])
    with pytest.raises(TypeError, match="not callable"):
        experiment("quickstart", copy, **small)


@pytest.mark.parametrize(
    "name",
    ["results.json", "scores.jsonl", "examples.json", "checksums.json", "scorers/arrays.json", "scorers/*/_META*"],
)
def test_damage_to_any_of_a_seeds_files_makes_it_unfinished(copy, name):
    seed = copy / "seed0"
    assert checksums.holds(seed, recipes.of_seed(seed))
    (path,) = seed.glob(name)
    path.write_bytes(path.read_bytes()[:-9])
    assert not checksums.holds(seed, recipes.of_seed(seed))


def test_damaged_results_are_never_published_and_a_rerun_mends_them(finished, copy, experiment, small):
    path = copy / "seed0/results.json"
    path.write_text(path.read_text().replace('"value": 0.5', '"value": 0.9', 1))
    with pytest.raises(InputError, match=r"seed0/results\.json is damaged"):
        RunFolder(copy).finished({})
    (copy / "identity.json").write_text("{")
    leftovers = [copy / f".{'a' * 32}.results.json", copy / f"seed0/.{'b' * 32}.traces.jsonl"]
    for path in (*leftovers, copy / ".notes"):
        path.touch()
    experiment("quickstart", copy, **small)
    assert (copy / "results.json").read_bytes() == (finished / "results.json").read_bytes()
    assert not any(path.exists() for path in leftovers) and (copy / ".notes").exists()


def test_a_sweep_that_is_stopped_keeps_its_finished_fits(finished, experiment, small, tmp_path, monkeypatch):
    fits, fit_all = [], probing.fit.fit_all

    def stopped_once(*arguments):
        fits.append(arguments[1].folder)
        if len(fits) == 2:
            raise Stopped
        return fit_all(*arguments)

    monkeypatch.setattr(probing.fit, "fit_all", stopped_once)
    with pytest.raises(Stopped):
        experiment("quickstart", tmp_path, **small, features__sweep=(1,))
    experiment("quickstart", tmp_path, **small, features__sweep=(1,))
    assert fits[0] != fits[1] == fits[2] and len(fits) == 3
    assert (tmp_path / "seed0/scores.jsonl").read_bytes() == (finished / "seed0/scores.jsonl").read_bytes()
