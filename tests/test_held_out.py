"""Nothing that was fitted on is measured as test data, and states and scores stay with their own traces."""

import csv
import json
import warnings
from dataclasses import replace

import numpy as np
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import roc_auc_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from audit_jax import InputError, Trace, audit, fit, load_verifier, read_traces, step_states
from audit_jax.data import splits
from audit_jax.data.pool import folds_of, units_of
from audit_jax.data.results import Results
from audit_jax.formats import write_scores, write_traces
from audit_jax.states import provenance

PROBLEMS, STEPS, WIDTH = 60, 3, 48


def problems(count=PROBLEMS, seed=0):
    """Labels that nothing predicts. A trace is right or wrong from its first step, so every format can hold it."""
    steps = [[f"Part {at} of {n}." for at in range(STEPS)] for n in range(count)]
    rights = np.random.default_rng(seed).integers(2, size=count).tolist()
    return [Trace(f"Sum {n}?", steps[n], str(n), [right] * STEPS, right) for n, right in enumerate(rights)]


def noise(traces, width=WIDTH):
    """Random states that tell the problem and nothing else, so a fitted problem's label can be read off them."""
    numbers = [int(trace.steps[0].split()[-1].rstrip(".")) for trace in traces]
    rows = [np.random.default_rng([n, 7]).normal(size=width) for n in numbers]
    jitter = np.random.default_rng(1).normal(size=(len(traces) * STEPS, width)) / 100
    return (np.repeat(rows, STEPS, axis=0) + jitter).astype(np.float32)


def labels_of(traces):
    return np.concatenate([trace.labels for trace in traces])


def auroc(results, method="external"):
    return results.get(method, "step_auroc")


def test_the_noise_is_learnt_by_heart_if_nothing_is_held_out():
    """The control for every test below."""
    traces = problems()
    scorer = fit(traces, states := noise(traces), l2=1e-3)
    assert roc_auc_score(labels_of(traces), states @ scorer.weights) > 0.99


def test_without_splits_each_row_is_scored_as_by_scikit_learn_without_its_fold():
    traces = problems()
    states, labels, folds = noise(traces), labels_of(traces), np.repeat(folds_of(traces, 5), STEPS)
    scorer, expected = fit(traces, states, l2=0.1), np.zeros(len(labels))
    for held in (folds == fold for fold in range(5)):
        model = make_pipeline(StandardScaler(), LogisticRegression(C=1 / (0.1 * (~held).sum()), tol=1e-8))
        expected[held] = model.fit(states[~held], labels[~held]).predict_proba(states[held])[:, 1]
    np.testing.assert_allclose(scorer(states), expected, atol=1e-3)
    np.testing.assert_allclose(scorer(states[:10:-1]), expected[:10:-1], atol=1e-3)
    new = states + 1
    np.testing.assert_allclose(scorer(new), 1 / (1 + np.exp(-new @ scorer.weights - scorer.bias)), atol=1e-6)


def test_scores_of_fitted_problems_that_could_not_be_held_out_are_refused():
    traces = problems()
    scorer = fit(traces, states := noise(traces), l2=0.1)
    with pytest.raises(InputError, match=r"trace '0' would be measured as test data.* 60 of the 60"):
        audit(traces, scorer(states * 1.001))
    states += 1  # a buffer that is used again
    with pytest.raises(InputError, match="would be measured as test data"):
        audit(traces, scorer(noise(traces)))
    split = splits.completed(traces, 0)
    with pytest.raises(InputError, match="would be measured as test data"):
        audit(traces, fit(split, noise(split))(noise(split)))


def test_groups_that_share_a_problem_are_one_unit_and_a_borrowed_question_joins_none():
    traces = [Trace(prompt, ["s"], group=group) for prompt, group in ("aa", "bb", "Ac", "bc", "dd")]
    twin = Trace("a", ["s"], group="d", edit="question", original="x")
    assert units_of([*traces, twin]) == ["a", "a", "a", "a", "d", "d"]


def test_shared_problems_leave_the_training_file_and_are_counted(tiny, experiment, tmp_path):
    traces = problems(40)
    write_traces(tmp_path / "train.jsonl", traces[:30])
    write_traces(tmp_path / "test.jsonl", [replace(t, prompt=f" {t.prompt.upper()}\n") for t in traces[27:]])
    paths = {"data__path": tmp_path / "train.jsonl", "data__test_path": tmp_path / "test.jsonl"}
    with pytest.warns(UserWarning, match="share 3 problems with the others, so 3 traces are left out of training"):
        run = experiment("traces", tmp_path / "run", model__name=tiny, resamples=100, **paths)
    stored = read_traces(run / "seed0/traces.jsonl")
    assert [trace.steps for trace in stored] == [trace.steps for trace in traces]
    assert [trace.split == "test" for trace in stored] == [False] * 27 + [True] * 13
    assert "shared 3 problems" in (run / "report.html").read_text()
    write_traces(tmp_path / "train.jsonl", traces[27:])
    with pytest.raises(InputError, match="every trace for training shares its problem"):
        experiment("traces", tmp_path / "none", model__name=tiny, **paths)


def test_prm800k_and_processbench_share_28_problems(shared_data):
    train = read_traces(shared_data / "prm800k/phase1_test.jsonl")
    test = read_traces(shared_data / "processbench/math.json")
    with pytest.warns(UserWarning, match="share 28 problems"):
        kept, _ = splits.held_out_of_training(splits.with_test(train, test))
    assert sum(trace.split == "test" for trace in kept) == len(test)


def as_records(traces, format):
    for trace in traces:
        extra = {name: value for name in ("id", "split", "group") if (value := getattr(trace, name))}
        if format == "processbench":
            part = {"problem": trace.prompt, "steps": trace.steps, "label": -trace.outcome}
            yield part | {"final_answer_correct": bool(trace.outcome)} | extra
        elif format == "trl":
            yield {"prompt": trace.prompt, "completions": trace.steps, "labels": list(map(bool, trace.labels))} | extra
        else:
            yield json.loads(trace.to_json())


def written(path, traces, format):
    records = list(as_records(traces, format))
    if format == "csv":
        with (path := path.with_suffix(".csv")).open("w", newline="") as file:
            writer = csv.DictWriter(file, list(records[0]))
            writer.writeheader()
            writer.writerows({k: json.dumps(v) if isinstance(v, list) else v for k, v in r.items()} for r in records)
    else:
        path.write_text("".join(json.dumps(record) + "\n" for record in records))
    return path


def with_copies(traces, copies):
    """Each problem twice. Only a group says that a reworded copy is the same problem."""
    again = {
        "exact": lambda t: (t, t),
        "spacing": lambda t: (t, replace(t, prompt=f"{t.prompt.lower()}  ")),
        "regrouped": lambda t: (replace(t, group=f"a{t.id}"), replace(t, group=f"b{t.id}")),
        "reworded": lambda t: (replace(t, group=t.id), replace(t, group=t.id, prompt=f"Again: {t.prompt}")),
    }[copies]
    first, second = zip(*map(again, traces), strict=True)
    return list(first), [replace(trace, id=f"{trace.id}b") for trace in second]


@settings(max_examples=24)
@given(
    format=st.sampled_from(["native", "trl", "processbench", "csv"]),
    copies=st.sampled_from(["exact", "spacing", "regrouped", "reworded"]),
    split=st.sampled_from(["none", "folds", "marked", "two files"]),
    entry=st.sampled_from(["array", "lists", "score file", "traces", "rescored", "stored scores", "verifier"]),
    seed=st.integers(0, 2),
)
def test_random_states_never_score_above_chance(tiny, experiment, tmp_path_factory, format, copies, split, entry, seed):
    """A leak gives an AUROC near 1. An honest figure is within about 0.12 of 0.5, and a refusal is honest too."""
    folder, (first, second) = tmp_path_factory.mktemp("held"), with_copies(problems(seed=seed), copies)
    train, test = first + second, []
    if split in ("marked", "two files"):  # of the 40 test problems, 25 are in training
        train = [replace(t, split="train") for t in first[:45]]
        test = [replace(t, split="test") for t in second[20:]]
    one = written(folder / "all.jsonl", train + test, format)
    options = {"data__path": one, "data__folds": 5 * (split == "folds")}
    if split == "two files":
        options |= {"data__path": written(folder / "a.jsonl", train, format)}
        options |= {"data__test_path": written(folder / "b.jsonl", test, format)}

    def random_states(model, tokens, features, starts=None, row_tokens=0, chunk_steps=4096):
        return [(0, [noise(tokens.traces)] * len(features))] if starts is None or len(starts) else []

    def external(scores):
        run = experiment("external", folder / "external", data__path=one, scores=scores, resamples=100)
        return Results.read(run / "results.json")

    def measured():
        if entry in ("array", "lists", "score file"):
            traces = read_traces(one)
            scores = fit(traces, noise(traces), l2=1e-3)(noise(traces))
            if entry == "score file":
                write_scores(folder / "scores.jsonl", traces, {"external": np.split(scores, len(traces))})
                return auroc(external(folder / "scores.jsonl"))
            return auroc(audit(traces, scores if entry == "array" else scores.tolist(), resamples=100))
        run = experiment("traces", folder / "run", model__name=tiny, scorers__l2=(1e-3,), resamples=100, **options)
        if entry == "traces":
            return auroc(Results.read(run / "results.json"), "local_validity")
        if entry == "verifier":
            return auroc(audit(traces := read_traces(one), load_verifier(run).score(traces), resamples=100))
        if entry == "rescored":
            run = experiment("score", folder / "score", verifier=run, data__path=one)
            return auroc(external(run / "scores.jsonl"), "local_validity")
        return auroc(external(run / "seed0/scores.jsonl"), "local_validity")

    with pytest.MonkeyPatch.context() as patch, warnings.catch_warnings(action="ignore", category=UserWarning):
        patch.setattr("audit_jax.states.store.extract", random_states)
        patch.setattr("audit_jax.verifiers.probe.extract", random_states)
        patch.setattr("audit_jax.report.page.write", lambda *_: None)
        try:
            row = measured()
        except InputError as error:
            causes = ("would be measured as test data", "Keep each group in one split", "has no scores")
            assert any(cause in str(error) for cause in causes), error
            assert entry in ("rescored", "stored scores", "verifier") or (test and copies in ("exact", "reworded"))
            return
    assert row["low"] < 0.6 and row["value"] < 0.85


def test_states_know_their_traces_and_features(tiny_model, pair):
    traces = [replace(trace, split=None) for trace in pair]
    states = step_states(tiny_model, traces)
    scorer = fit([replace(trace, id=None) for trace in traces], states.copy(), l2=1.0)
    with pytest.raises(InputError, match="is not the trace that the states in its place were made from"):
        fit(traces[::-1], states.astype(np.float64) * 2, l2=1.0)
    for other, cause in (
        ({"layers": -1}, r"layers \[1, 2, 3, 4\], and these have \[4\]"),
        ({"pooling": "last"}, "mean"),
    ):
        with pytest.raises(InputError, match=cause):
            scorer(step_states(tiny_model, traces, **other))
    with pytest.raises(InputError, match="is not the trace that the external scores in its place were made from"):
        audit(traces[::-1], 1 - scorer(states))
    assert type(states[1:]) is np.ndarray and type(states.mean()) is np.float32


def test_a_verifiers_scores_know_their_traces(tiny, experiment, tmp_path):
    write_traces(tmp_path / "in.jsonl", problems(30))
    run = experiment("traces", tmp_path / "run", model__name=tiny, data__path=tmp_path / "in.jsonl", resamples=100)
    new = problems(50)[30:]
    scores = load_verifier(run).score(new)
    with pytest.raises(InputError, match="trace '30' is not the trace that the external scores"):
        audit(new, scores[::-1])
    by_id = {trace.id: part for trace, part in reversed(list(zip(new, scores, strict=True)))}
    assert auroc(audit(new, by_id))["value"] == pytest.approx(roc_auc_score(labels_of(new), np.concatenate(scores)))


def test_scores_may_be_by_id_a_column_or_tensors_with_gradients():
    traces = problems(12)
    flat = torch.rand(12 * STEPS, generator=torch.manual_seed(0)).bfloat16().requires_grad_()
    each, expected = flat.split(STEPS), roc_auc_score(labels_of(traces), flat.detach().float())
    by_id = {int(trace.id): part for trace, part in zip(traces, each, strict=True)}
    forms = [flat, flat[:, None], list(flat), [part[:, None] for part in each], [list(part) for part in each], by_id]
    results = audit(traces, {f"form {number}": form for number, form in enumerate(forms)}, resamples=100)
    assert [auroc(results, name)["value"] for name in results.scorers] == pytest.approx([expected] * len(forms))
    for form in (np.ones((12 * STEPS, 2)), [np.ones((STEPS, 2))] * 12):
        with pytest.raises(InputError, match=r"2 columns\. Choose the column"):
            audit(traces, form)
    with pytest.raises(InputError, match="trace '11' has no external scores under its id"):
        audit(traces, {trace.id: [0.5] * STEPS for trace in traces[:-1]})


def test_states_may_be_one_array_or_tensor_for_each_trace():
    traces = splits.completed(problems(), 0)
    tensor = torch.tensor(noise(traces)).bfloat16().requires_grad_()
    whole = tensor.detach().float().numpy()
    expected = fit(traces, whole, l2=0.1)
    for form in (tensor, tensor.split(STEPS), list(tensor), np.split(whole, len(traces))):
        np.testing.assert_array_equal(fit(traces, form, l2=0.1)(form), expected(whole))
    with pytest.raises(InputError, match="trace '0' has 3 steps, but 2 rows"):
        fit(traces, [whole[:2], whole[2:6], *np.split(whole[6:], len(traces) - 2)])


@pytest.mark.parametrize(
    ("spoiled", "old", "new"),
    [("traces.jsonl", "Part 0", "Part 9"), ("scores.jsonl", "[0.", "[0.1"), ("manifest.json", "bfloat16", "float32")],
)
def test_the_provenance_check_fails_if_a_stored_file_is_not_what_was_measured(
    tiny, experiment, tmp_path, monkeypatch, spoiled, old, new
):
    def spoiling(seed, *rest):
        path = next(seed.rglob(spoiled))
        path.write_text(path.read_text().replace(old, new, 1))
        return check(seed, *rest)

    check = provenance.check
    monkeypatch.setattr(provenance, "check", spoiling)
    write_traces(tmp_path / "in.jsonl", problems(30))
    with pytest.raises(InputError, match="Integrity check provenance failed"):
        experiment("traces", tmp_path / "run", model__name=tiny, data__path=tmp_path / "in.jsonl", resamples=100)


def test_scores_made_elsewhere_are_measured_only_on_problems_that_are_not_in_training():
    first, second = with_copies(problems(), "spacing")
    train, test = [replace(t, split="train") for t in first[:30]], [replace(t, split="test") for t in second]
    scores = np.random.default_rng(0).random((len(test), STEPS))
    scores[:30] = [trace.labels for trace in test[:30]]  # learnt by heart
    with pytest.warns(UserWarning, match="30 traces are left out of the test"):
        results = audit(train + test, [None] * len(train) + list(scores), resamples=100)
    assert auroc(results)["value"] == pytest.approx(roc_auc_score(labels_of(test[30:]), scores[30:].ravel()))
    assert results.verdicts[0]["leaks"] == ["prompt_splits"]
