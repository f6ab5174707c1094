"""Audits of audit_jax 0.1.0 whose traces today's layout and readers would treat differently.

That release made the fixture. Its traces have a system prompt, a <think> tag and steps that end in a blank line.
`finished` ran on tagged.jsonl, and `audit` on a small logic world. `begun` stopped after the states of trl.jsonl, whose
splits it dropped, and begun_scores.jsonl holds the scores that it gave when it was left to end. Never make it again.
"""

import json
import shutil
import tarfile

import numpy as np
import pytest

from audit_jax import InputError, audit, load_verifier, read_traces
from audit_jax.data.results import Results
from audit_jax.states import extract
from tests.conftest import ROOT

MODEL = {"model__name": "model", "model__dtype": "float32", "features__layers": (-1,), "scorers__l2": (0.1,)}
OPTIONS = MODEL | {"resamples": 100, "features__chunk_steps": 16}


@pytest.fixture
def here(tmp_path, monkeypatch):
    with tarfile.open(ROOT / "tests/fixtures/format_1_text.tar.xz") as archive:
        archive.extractall(tmp_path, filter="data")
    monkeypatch.chdir(tmp_path)
    return tmp_path


@pytest.fixture
def chunks(monkeypatch):
    """Grows by one for each chunk of states that is extracted."""
    calls, run = [], extract._run
    monkeypatch.setattr(extract, "_run", lambda *arguments: calls.append(1) or run(*arguments))
    return calls


def scores_in(path):
    return np.concatenate([json.loads(line)["scores"]["local_validity"] for line in path.read_text().splitlines()])


@pytest.mark.parametrize(("run", "traces"), [("finished", "tagged.jsonl"), ("audit", "audit/seed0/traces.jsonl")])
def test_a_scorer_keeps_its_text_and_tokens_and_knows_what_it_was_fitted_on(here, run, traces):
    verifier, traces = load_verifier(run, model="model"), read_traces(traces)
    scores = verifier.score(traces)
    np.testing.assert_allclose(np.concatenate(scores), scores_in(here / run / "seed0/scores.jsonl"), atol=1e-4)
    if run == "finished":
        assert "Be brief" not in verifier.model.text(traces[0]) and "\n\n\n" in verifier.model.text(traces[0])
        with pytest.raises(InputError, match="16 of the 20 test traces"):
            audit(traces, scores)


def test_a_scorer_stays_on_the_weights_beside_an_adapter(here):
    (here / "model/adapter_config.json").write_text('{"peft_type": "IA3"}')
    with pytest.warns(UserWarning, match="fitted without the adapter"):
        scores = load_verifier("finished", model="model").score(read_traces("tagged.jsonl"))
    np.testing.assert_allclose(np.concatenate(scores), scores_in(here / "finished/seed0/scores.jsonl"), atol=1e-4)


def test_an_unfinished_run_resumes_under_its_stored_traces_and_layout(here, experiment, chunks, capsys):
    (states,) = (seed := here / "begun/seed0").glob("states/*")
    for name in ("manifest.json", "zarr.json", "c/2/0"):
        (states / name).unlink()
    stored = (seed / "traces.jsonl").read_bytes()
    for until in ("states", None):  # the second time, the folder no longer looks like one of that release
        experiment("traces", here / "begun", until, data__path="trl.jsonl", **OPTIONS)
        said = capsys.readouterr().err
        assert "keeps that text layout" in said and "keeps its stored traces" in said
    assert len(chunks) == 1 and (seed / "traces.jsonl").read_bytes() == stored
    np.testing.assert_allclose(scores_in(seed / "scores.jsonl"), scores_in(here / "begun_scores.jsonl"), atol=1e-3)
    scores = load_verifier("begun").score(read_traces("trl.jsonl"))
    np.testing.assert_allclose(np.concatenate(scores), scores_in(here / "begun_scores.jsonl"), atol=1e-3)


def test_a_run_that_was_killed_before_it_stored_anything_but_chunks_keeps_them(here, experiment, chunks):
    (states,) = here.glob("begun/seed0/states/*")
    shutil.copytree(states / "c/0", here / "killed/seed0/states" / states.name / "c/0")
    experiment("traces", here / "killed", "states", data__path="trl.jsonl", **OPTIONS)
    assert len(chunks) == 2 and [path.name for path in here.glob("killed/seed0/states/*")] == [states.name]


def test_a_finished_audit_gives_its_rows_again_from_its_states(here, experiment, chunks):
    before = Results.read(here / "audit/results.json")
    experiment("quickstart", here / "audit", data__pairs=(4, 2, 2), data__edits=False, resamples=100, **MODEL)
    after = Results.read(here / "audit/results.json")
    for method in before.scorers:
        for metric in ("step_auroc", "flip_acc", "pvs"):
            assert after.get(method, metric)["value"] == pytest.approx(before.get(method, metric)["value"], abs=0.01)
    assert not chunks


def test_todays_runs_are_never_taken_for_that_releases(here, experiment, chunks):
    """Without a system prompt these traces have the same tokens in both layouts, and so the same states."""
    plain = {"prompt": "Why?", "steps": ["So."], "labels": [1], "outcome": 1}
    records = [plain | {"prompt": f"Sum {n}?", "labels": [n % 2], "outcome": n % 2} for n in range(16)]
    for extra in ({}, {"system": "Be brief."}):
        (here / "in.jsonl").write_text("".join(json.dumps(record | extra) + "\n" for record in records))
        experiment("traces", here / "new", "states", data__path="in.jsonl", **OPTIONS)
    assert len(chunks) == 2


def test_an_unfinished_audit_keeps_its_traces_and_gets_twins_when_it_is_run_once_more(here, experiment, chunks):
    for name in ("results.json", "checksums.json", "scores.jsonl", "examples.json"):
        (here / "audit/seed0" / name).unlink()
    stored, options = (path := here / "audit/seed0/traces.jsonl").read_bytes(), MODEL | {"resamples": 100}
    experiment("quickstart", here / "audit", data__pairs=(4, 2, 2), **options)
    assert path.read_bytes() == stored and not chunks
    experiment("quickstart", here / "audit", "data", data__pairs=(4, 2, 2), **options)
    assert path.read_bytes().startswith(stored) and b'"edit"' in path.read_bytes()


def test_other_resamples_fit_nothing(here, experiment, monkeypatch):
    experiment("traces", here / "new", data__path="tagged.jsonl", **OPTIONS)
    monkeypatch.setattr("audit_jax.scorers.fit.fit_all", None)
    experiment("traces", here / "new", data__path="tagged.jsonl", **OPTIONS | {"resamples": 200, "threshold": 0.5})
    assert load_verifier("new").threshold == 0.5
    with pytest.raises(TypeError, match="not callable"):
        experiment("traces", here / "new", data__path="tagged.jsonl", **OPTIONS | {"scorers__l2": (0.2,)})
