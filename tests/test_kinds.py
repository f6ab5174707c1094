"""A kind of probe that a user adds is fitted, cross-fitted, saved, loaded and shown like the paper's."""

import re
import runpy
import subprocess
import sys

import numpy as np
import pytest
from scipy.special import expit
from sklearn.linear_model import Ridge

from audit_jax import InputError, fit, load_scorer, load_verifier, read_traces, split_traces
from audit_jax.data.pool import folds_of
from audit_jax.formats import read_scores, write_traces
from audit_jax.report import page
from audit_jax.scorers import kinds
from tests.conftest import ROOT
from tests.test_held_out import STEPS, labels_of, noise, problems

RIDGE = """
import numpy as np
from audit_jax.scorers.kinds import Kind, register

class Ridge(Kind):
    name, description = "ridge", "Least squares <on> signs."

    def fit(self, task):
        x, y = task.states().astype(float), 2.0 * task.labels - 1
        return [{"layers": [np.linalg.solve(x.T @ x + l2 * np.eye(x.shape[1]), x.T @ y)]} for l2 in task.strengths]

    def logits(self, params, states):
        return 1 * states @ params["layers"][0]
"""


@pytest.fixture(autouse=True)
def _no_kinds_are_left(monkeypatch):
    monkeypatch.setattr(kinds, "_registered", {})
    monkeypatch.setattr(kinds, "_source_keys", {})


@pytest.fixture
def ridge(tmp_path):
    """Registers the kind from a user's file, after an optional edit to that file."""

    def registered(old="", new=""):
        (tmp_path / "ridge.py").write_text(RIDGE.replace(old, new) + "register(Ridge())")
        runpy.run_path(str(tmp_path / "ridge.py"))

    return registered


def scikit_learn(states, labels, train, l2):
    model = Ridge(l2, fit_intercept=False).fit(states[train].astype(float), 2 * labels[train] - 1)
    return expit(model.predict(states.astype(float)))


def test_it_is_cross_fitted_and_saved_and_agrees_with_scikit_learn(ridge, tmp_path):
    ridge()
    traces = problems()
    states, labels, folds = noise(traces), labels_of(traces), np.repeat(folds_of(traces, 5), STEPS)
    fit(traces, states, "ridge", 30).save(tmp_path / "saved")
    scorer = load_scorer(tmp_path / "saved")
    expected = np.choose(folds, [scikit_learn(states, labels, folds != fold, 30) for fold in range(5)])
    np.testing.assert_allclose(scorer(states), expected, atol=1e-9)
    np.testing.assert_allclose(scorer(-states), 1 - scikit_learn(states, labels, folds >= 0, 30), atol=1e-9)
    kinds._registered.clear()
    with pytest.raises(InputError, match=r"'ridge'.*kinds\.register"):
        load_scorer(tmp_path / "saved")


def test_its_strength_is_chosen_on_validation_and_the_test_split_is_never_read(ridge):
    ridge()
    traces = split_traces(problems())
    states = noise(traces, 4) + 3 * (2 * labels_of(traces)[:, None] - 1)
    states[np.repeat([trace.split == "test" for trace in traces], STEPS)] = np.nan
    assert fit(traces, states, "ridge", (1e6, 1.0, 1e7)).l2 == 1


def test_a_run_fits_saves_and_describes_it_and_notices_an_edit(ridge, tiny, experiment, tmp_path, capsys):
    write_traces(tmp_path / "in.jsonl", problems(30))
    options = {"model__name": tiny, "data__path": tmp_path / "in.jsonl", "resamples": 100, "scorers__kinds": ("ridge",)}

    def scores():
        run = experiment("traces", tmp_path / "run", scorers__l2=(1.0,), **options)
        return np.concatenate(read_scores(run / "seed0/scores.jsonl", read_traces(run / "seed0/traces.jsonl"))["ridge"])

    with pytest.raises(InputError, match="The method is 'ridge'"):
        scores()
    ridge()
    first = scores()
    verifier = load_verifier(tmp_path / "run", "ridge")
    np.testing.assert_allclose(np.concatenate(verifier.score(tmp_path / "in.jsonl")), first, atol=1e-4)
    ridge()
    scores()
    assert "finished already" in capsys.readouterr().err
    ridge("1 * states", "-1 * states")
    np.testing.assert_allclose(scores(), 1 - first)
    kinds._registered.clear()
    assert load_verifier(tmp_path / "run").scorer.method == "local_validity"
    page.write([tmp_path / "run"], tmp_path / "page")
    assert "Least squares &lt;on&gt; signs." in (tmp_path / "page/report.html").read_text()


def test_a_file_in_the_folder_of_kinds_needs_no_other_entry(tmp_path, monkeypatch):
    (tmp_path / "ridge.py").write_text(f"{RIDGE}KINDS = [Ridge()]")
    monkeypatch.setattr(kinds, "__path__", [*kinds.__path__, str(tmp_path)])
    monkeypatch.setattr(kinds, "_built_in", kinds._built_in.__wrapped__)
    traces = split_traces(problems())
    states, train = noise(traces), np.repeat([trace.split == "train" for trace in traces], STEPS)
    np.testing.assert_allclose(
        fit(traces, states, "ridge", 3)(states), scikit_learn(states, labels_of(traces), train, 3)
    )


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ('"ridge"', '"flip_rank"', "can't be named 'flip_rank'"),
        ('"ridge"', '"copy_check"', "can't be named 'copy_check'"),
        ("name, description", "name, about", "is no kind of probe"),
        ("    def fit", "    target = 'truth'\n    def fit", "has the target 'truth'"),
        ("in task.strengths", "in [1, 2]", "params for each of task.strengths"),
        ('"layers"', "7", "dicts with text keys"),
        ("1 * states", "np.nan * states", "one finite number for each row"),
        ("1 * states", "states[:1]", "one finite number for each row"),
    ],
)
def test_a_faulty_kind_is_named(ridge, tmp_path, old, new, message):
    traces = split_traces(problems())
    with pytest.raises(InputError, match=message):
        ridge(old, new)
        (scorer := fit(traces, noise(traces), "ridge", 1))(noise(traces))
        scorer.save(tmp_path / "saved")


def test_the_network_in_the_docs_learns_what_a_linear_probe_cannot(monkeypatch):
    monkeypatch.chdir(ROOT)
    [code], names = re.findall(r"```python\n(.*?)```", (ROOT / "docs/extending/probe.md").read_text(), re.DOTALL), {}
    exec(code, names)
    aurocs = [names["results"].get(method, "step_auroc")["value"] for method in ("small_mlp", "local_validity")]
    assert aurocs[0] == 1 and aurocs[1] < 0.8


def test_the_page_reads_the_descriptions_without_importing_jax():
    code = "import sys, audit_jax.report.audit.captions; sys.exit('jax' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code], cwd=ROOT).returncode == 0
