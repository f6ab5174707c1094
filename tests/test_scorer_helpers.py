"""Saved scorers, cached states, the helper for splits, tables as input, and short reprs."""

import json
from collections import Counter
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from audit_jax import InputError, Trace, Verifier, audit, fit, load_scorer, split_traces, step_states
from audit_jax.data.pool import Pool, folds_of
from audit_jax.scorers import saving
from audit_jax.states import extract
from audit_jax.states.features import Feature
from audit_jax.verifiers.probe import Probe
from tests.test_held_out import noise, problems


def test_a_loaded_scorer_holds_its_training_rows_out_or_is_refused(tmp_path):
    traces = problems()
    scorer = fit(traces, states := noise(traces), l2=1e-3)
    scorer.save(tmp_path / "unsplit")
    loaded = load_scorer(tmp_path / "unsplit")
    for rows in (states, states[::-2], np.asfortranarray(states, float), states + 1):
        np.testing.assert_allclose(loaded(rows), scorer(np.ascontiguousarray(rows)), rtol=1e-9)
    assert audit(traces, loaded(states).tolist(), resamples=100).get("external", "step_auroc")["value"] < 0.7
    fit(split_traces(traces), states, l2=1e-3).save(tmp_path / "split")
    for scores in (loaded(states * 1.001), load_scorer(tmp_path / "split")(states)):
        with pytest.raises(InputError, match="would be measured as test data"):
            audit(traces, scores)


def test_a_loaded_scorer_refuses_other_features(tiny_model, pair, tmp_path):
    fit(pair, states := step_states(tiny_model, pair), l2=1.0).save(tmp_path)
    assert load_scorer(tmp_path)(states).shape == (len(states),)
    with pytest.raises(InputError, match="fitted on states with the pooling mean"):
        load_scorer(tmp_path)(step_states(tiny_model, pair, pooling="last"))


def test_saving_replaces_only_a_saved_scorer_and_a_later_version_is_refused(tmp_path, monkeypatch):
    traces = split_traces(problems())
    first, second = (fit(traces, noise(traces), l2=l2) for l2 in (1.0, 2.0))
    first.save(tmp_path / "mine")
    second.save(tmp_path / "mine")
    assert load_scorer(tmp_path / "mine").l2 == 2
    (tmp_path / "notes.txt").touch()
    saving.save(tmp_path / "of_a_run", [first], {"model": "m"})
    for taken in (tmp_path, tmp_path / "notes.txt", tmp_path / "of_a_run"):
        with pytest.raises(InputError, match="Choose a new folder"):
            first.save(taken)
        with pytest.raises(InputError, match="holds no scorer"):
            load_scorer(taken)
    monkeypatch.setattr(saving, "VERSION", 1)
    with pytest.raises(InputError, match="Upgrade audit_jax"):
        load_scorer(tmp_path / "mine")


def test_cached_states_are_read_back_and_made_again_if_damaged_or_of_other_text(
    tiny_model, pair, tmp_path, monkeypatch
):
    expected, runs, run = step_states(tiny_model, pair), [], extract._run
    monkeypatch.setattr(extract, "_run", lambda *arguments: runs.append(1) or run(*arguments))
    for _ in range(2):
        np.testing.assert_array_equal(cached := step_states(tiny_model, pair, cache=tmp_path), expected)
    assert len(runs) == 1 and cached.source == expected.source
    next(tmp_path.glob("*/c/0/0")).write_bytes(b"broken")
    np.testing.assert_array_equal(step_states(tiny_model, pair, cache=tmp_path), expected)
    step_states(tiny_model, pair[::-1], cache=tmp_path)
    assert len(runs) == 3 and step_states(tiny_model, [], cache=tmp_path).shape == (0, 48)


@given(count=st.integers(20, 80), seed=st.integers(0, 9), val=st.sampled_from([0, 0.2, 0.35]), test=st.floats(0.2, 0.4))
def test_splits_keep_problems_whole_and_have_about_their_shares(count, seed, val, test):
    traces = problems(count)
    traces += [replace(trace, id=None, prompt=f" {trace.prompt.upper()}") for trace in traces]
    splits = [trace.split for trace in split_traces(traces, val=val, test=test, seed=seed)]
    assert splits[:count] == splits[count:]
    assert splits[::-1] == [trace.split for trace in split_traces(traces[::-1], val=val, test=test, seed=seed)]
    sizes = Counter(splits[:count])
    assert abs(sizes["test"] - test * count) < 2 and abs(sizes["val"] - val * count) < 2


@given(count=st.integers(3, 40), seed=st.integers(0, 9))
def test_the_default_split_gives_the_first_of_five_folds_to_test_and_the_second_to_val(count, seed):
    expected = [["test", "val", "train", "train", "train"][fold] for fold in folds_of(problems(count), 5, seed)]
    assert [trace.split for trace in split_traces(problems(count), seed=seed)] == expected


def test_a_given_test_split_is_kept_and_impossible_splits_are_refused():
    traces = [replace(trace, split="test" if int(trace.id) < 3 else "train") for trace in problems(13)]
    assert Counter(trace.split for trace in split_traces(traces, test=0.5)) == {"test": 3, "val": 2, "train": 8}
    with pytest.raises(InputError, match="add up to less than 1"):
        split_traces(traces, val=0.5, test=0.5)
    with pytest.raises(InputError, match="2 groups for training are too few"):
        split_traces(problems(2))


def test_a_data_frame_stands_for_its_traces(tiny_model, pair):
    frame, states = pd.DataFrame([json.loads(trace.to_json()) for trace in pair]), step_states(tiny_model, pair)
    np.testing.assert_array_equal(step_states(tiny_model, frame), states)
    np.testing.assert_array_equal((scorer := fit(frame, states, l2=1.0)).weights, fit(pair, states, l2=1.0).weights)
    verifier = Probe(tiny_model, Feature((1, 2, 3, 4)), scorer)
    np.testing.assert_array_equal(np.concatenate(verifier.score(frame)), scorer(states))
    assert split_traces(pd.DataFrame([json.loads(t.to_json()) for t in problems()])) == split_traces(problems())
    long = Trace("Why? " * 1000, ["So. " * 1000] * 100, labels=[1] * 100)
    assert all(len(repr(shown)) < 400 for shown in (scorer, verifier, long, Pool.of([long])))


def test_a_verifier_that_misses_a_step_is_refused():
    class Short(Verifier):
        def step_scores(self, traces, row_tokens):
            return [0.5] * 5

    with pytest.raises(InputError, match=r"shape \(5,\) for 6 steps"):
        Short().score(problems(2))
