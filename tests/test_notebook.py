"""Results in Python: their repr, their HTML, their table for pandas, and saving them with their page."""

import copy
import html.parser
import json
import re

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import roc_auc_score

from audit_jax import InputError, Results, Trace, audit, formats
from audit_jax.data.pool import Pool
from audit_jax.metrics.seeds import across_seeds
from audit_jax.report import page
from audit_jax.worlds.synthetic import generate
from tests.test_report import HOSTILE, Page

PLAIN = [Trace(f"Problem {n}", ["First.", "Second."], labels=[1, n % 2], id=f"t{n}") for n in range(20)]
SCORES = np.random.default_rng(0).random((20, 2)).tolist()


class Fragment(html.parser.HTMLParser):
    def __init__(self, markup):
        super().__init__()
        self.tags, self.styles, self.text = set(), "", ""
        self.feed(markup)

    def handle_starttag(self, tag, attrs):
        self.tags.add(tag)
        self.styles += f";{dict(attrs).get('style', '')}"

    def handle_data(self, data):
        self.text += data


@pytest.fixture(scope="module")
def pool():
    return Pool.of(generate("logic", (2, 5, 20), ("A",) * 3, 0, edits=True).traces)


@pytest.fixture(scope="module")
def scores(pool):
    noise = np.random.default_rng(0).random(len(pool.label))
    return {"true": 0.6 * (pool.label != 0) + 0.4 * noise, HOSTILE[0]: noise}


@pytest.fixture(scope="module")
def graded(pool, scores):
    return audit(pool.traces, scores, resamples=100, threshold=0.5)


@pytest.fixture(scope="module")
def plain():
    return audit(PLAIN, SCORES, resamples=100)


def test_the_repr_is_one_short_line_however_many_scorers_there_are(graded):
    assert "'true': verifies steps" in repr(graded)
    many = repr(audit(PLAIN, {f"{n}\n" * 500: SCORES for n in range(7)}, resamples=100))
    assert len(many) < 500 and "\n" not in many and "and 2 more" in many


def test_the_html_has_the_matrix_and_sentences_and_leaves_the_notebook_alone(graded):
    shown = Fragment(graded._repr_html_())
    assert "table" in shown.tags and not shown.tags & {"script", "style", "link"}
    assert not re.search(r";\s*color:", shown.styles)
    assert f"1.00 catches{graded.get('true', 'edit_auroc', 'edit=premise')['low']:.2f} to 1.00" in shown.text
    assert "true: verifies steps. On these traces" in shown.text
    assert f"{HOSTILE[0]}: " in shown.text


def test_results_with_no_grades_show_their_figures_in_html():
    results = audit(PLAIN, {HOSTILE[0]: SCORES}, resamples=100)
    expected = roc_auc_score(np.ravel([trace.labels for trace in PLAIN]), np.ravel(SCORES))
    fragment = Fragment(results._repr_html_())
    assert f"{expected:.3f}" in fragment.text and "script" not in fragment.tags
    results.verdicts.clear()  # A coupling run has none, and shows its tables.
    assert Fragment(results._repr_html_()).text.strip() == results.tables().strip()


def test_pandas_takes_the_table(graded, pool, scores):
    frame = pd.DataFrame(graded.table()).set_index(["method", "slice", "metric"]).sort_index()
    steps = pool.steps_in("test") & ~pool.edited[pool.trace]
    expected = roc_auc_score(pool.label[steps], scores[HOSTILE[0]][steps])
    assert frame.index.is_unique and frame["value"][HOSTILE[0], "all", "step_auroc"] == pytest.approx(expected)
    assert frame["grade"]["true", "edit=premise", "edit_auroc"] == "catches"
    (gap,) = (
        pd.DataFrame(graded.table(differences=True)).query("slice == 'all' and metric == 'step_auroc'").itertuples()
    )
    assert (gap.method, gap.baseline, gap.value) == (HOSTILE[0], "true", pytest.approx(expected - 1))


def test_the_table_never_mixes_seeds_with_their_mean(plain):
    joined = Results.of(across_seeds([plain, audit(PLAIN, SCORES, resamples=100, seed=1)]))
    assert [{row["seed"] for row in joined.table(seed)} for seed in (None, 0, 1)] == [{None}, {0}, {1}]
    with pytest.raises(KeyError, match="no seed 2"):
        joined.table(2)


def test_a_dataframe_is_audited_like_its_traces(plain):
    frame = pd.DataFrame({"prompt": t.prompt, "steps": list(t.steps), "labels": list(t.labels)} for t in PLAIN)
    assert audit(frame, SCORES, resamples=100).rows == plain.rows


def test_saved_results_have_the_numbers_and_examples_that_the_command_gives(graded, pool, scores, experiment, tmp_path):
    formats.write_traces(tmp_path / "traces.jsonl", pool.traces)
    formats.write_scores(tmp_path / "scores.jsonl", pool.traces, {k: pool.by_trace(v) for k, v in scores.items()})
    inputs = {"data__path": tmp_path / "traces.jsonl", "scores": tmp_path / "scores.jsonl"}
    run, saved = experiment("external", tmp_path / "run", resamples=100, threshold=0.5, **inputs), tmp_path / "saved"
    assert copy.deepcopy(graded).save(str(saved)) == saved / "report.html"
    assert Results.read(str(saved)) == Results.read(saved / "results.json") == graded
    assert graded.rows == Results.read(run).rows
    for name in ("seed0/examples.json", "tables/profile.csv", "tables/table1.csv"):
        assert (saved / name).read_bytes() == (run / name).read_bytes()
    text = Page(saved).text
    assert "0.5, as the call fixes it" in text and "chosen on" not in text and "repeats the run:" not in text
    page.write([saved, run], tmp_path / "both")
    assert [line["Run"] for line in Page(tmp_path / "both").table("table1")] == ["saved", "run"]
    assert Results.read(run).save(tmp_path / "copy").read_bytes() == (run / "report.html").read_bytes()
    with pytest.raises(InputError, match="folder of an audit-jax run"):
        graded.save(run)
    experiment("external", saved, resamples=100, **inputs)
    assert Results.read(saved / "previous/1") == graded


@pytest.mark.parametrize("name", ["results.json", "report.html", "seed0/examples.json", "tables"])
def test_saving_refuses_to_replace_a_users_file_and_writes_nothing(plain, tmp_path, name):
    (mine := tmp_path / name).parent.mkdir(exist_ok=True)
    mine.write_text("mine")
    with pytest.raises(InputError, match="would write over it"):
        plain.save(tmp_path)
    assert [path for path in tmp_path.rglob("*") if path.is_file()] == [mine] and mine.read_text() == "mine"


def test_saving_other_results_keeps_the_earlier_ones(plain, tmp_path):
    other = audit(PLAIN, SCORES, resamples=100, seed=np.int64(3))
    for results in (plain, plain, other):
        results.save(tmp_path)
    assert [path.name for path in (tmp_path / "previous").iterdir()] == ["1"]
    assert Results.read(tmp_path) == other and Results.read(tmp_path / "previous/1") == plain
    assert (tmp_path / "previous/1/seed0/examples.json").exists()


def test_reading_what_is_not_results_names_the_file(tmp_path):
    with pytest.raises(InputError, match=r"results\.json does not exist"):
        Results.read(tmp_path)
    (tmp_path / "config.json").write_text(json.dumps({"format": 1, "experiment": "external"}))
    with pytest.raises(InputError, match=r"config\.json does not hold a run's results"):
        Results.read(tmp_path / "config.json")
