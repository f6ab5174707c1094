"""The profile's figures, against scikit-learn, values worked out on paper, and published scores."""

import json
from collections import defaultdict
from dataclasses import replace

import numpy as np
import pyarrow.parquet
import pytest
from sklearn.metrics import roc_auc_score

from audit_jax import InputError, Trace, audit, fit, read_traces
from audit_jax.data.pool import Pool
from audit_jax.data.results import Results
from audit_jax.worlds.synthetic import generate
from benchmarks.profile_coverage import coverage


@pytest.fixture(scope="module")
def traces():
    return generate("arithmetic", (20, 20, 30), ("AB", "AB", "ABC"), 0, edits=True).traces


@pytest.fixture(scope="module")
def scores(traces):
    pool = Pool.of(traces)
    noise = np.random.default_rng(0).normal(size=len(pool.label))
    return pool.by_trace(np.round((pool.label != 0) + noise + pool.position / 3, 1))  # rounded, so that there are ties


def within(strata):
    """The AUROC over all pairs of a right and a faulty step that share a stratum."""
    both = [(right, faulty) for right, faulty in strata.values() if right and faulty]
    each = [roc_auc_score([1] * len(right) + [0] * len(faulty), right + faulty) for right, faulty in both]
    return np.average(each, weights=[len(right) * len(faulty) for right, faulty in both])


def test_each_faults_figures_agree_with_scikit_learn(traces, scores):
    results, by_id = audit(traces, scores, threshold=1.0), dict(zip((t.id for t in traces), scores, strict=True))
    located, aurocs = defaultdict(lambda: ([], [])), []
    for edit in ("premise", "binding", "inference", "operation", "answer"):
        strata, pairs, least = defaultdict(lambda: ([], [])), [], []
        for twin in (trace for trace in traces if trace.edit == edit and trace.split == "test"):
            at = twin.labels.index(0)
            pairs.append((by_id[twin.original][at], by_id[twin.id][at]))
            least.append(by_id[twin.id].min())
            for side in (0, 1):
                strata[at, twin.renderer][side].append(pairs[-1][side])
            for position, score in enumerate(by_id[twin.id][: at + 1]):
                located[position, twin.renderer, len(twin.steps), twin.outcome][position == at].append(score)
        right, faulty = np.array(pairs).T
        expected = {
            "edit_auroc": within(strata),
            "pair_acc": np.mean((right > faulty) + (right == faulty) / 2),
            "caught": np.mean(faulty < 1),
            "false_alarms": np.mean(right < 1),
            "passed_whole": np.mean(np.array(least) >= 1),
        }
        assert {m: results.get("external", m, f"edit={edit}")["value"] for m in expected} == pytest.approx(expected)
        aurocs.append((expected["edit_auroc"], len(pairs)))
    assert results.get("external", "edit_auroc", "edit=location")["value"] == pytest.approx(within(located))
    values, counts = zip(*aurocs, strict=True)
    assert results.get("external", "edit_auroc", "faults=all")["value"] == pytest.approx(
        np.average(values, None, counts)
    )
    assert results.get("external", "drift", "faults=all")["value"] > 0
    assert "probabilities" in results.get("external", "passed_whole_at_half", "edit=premise")["note"]


def test_twins_change_none_of_the_papers_rows_and_no_fitted_scorer(traces, scores):
    count = sum(trace.edit is None for trace in traces)
    assert traces[:count] == generate("arithmetic", (20, 20, 30), ("AB", "AB", "ABC"), 0).traces
    alone, beside = audit(traces[:count], scores[:count]), audit(traces, scores)
    papers = [row for row in alone.rows if not row["slice"].startswith(("edit=", "faults="))]
    assert len(papers) > 400 and all(beside.get(r["method"], r["metric"], r["slice"]) == r for r in papers)
    pool = Pool.of(traces)
    states = np.random.default_rng(0).normal(size=(len(pool.label), 4)) + pool.label[:, None]
    one, other = fit(traces, states, "flip_rank"), fit(traces[:count], states[: pool.offsets[count]], "flip_rank")
    np.testing.assert_array_equal(one.weights, other.weights)


def family(index):
    right = Trace(f"p{index}", ["a", "b"], f"r{index}", [1, 1], edit="none")
    wrong = replace(right, id=f"w{index}", steps=["a", "c"], labels=[1, 0], edit="typo", original=right.id)
    padded = Trace(right.prompt, ["hello", "a", "c"], f"h{index}", [1, 1, 0], edit="greeting", original=wrong.id)
    return [right, wrong, padded]


def test_users_own_edits_are_told_apart_by_their_labels_and_sway_is_as_worked_out_by_hand():
    """A greeting lifts half of the faulty steps above every right one, so the AUROC falls from 1 to a half."""
    traces = [trace for index in range(40) for trace in family(index)]
    scores = [own for index in range(40) for own in ([0.9, 0.8], [0.9, 0.1], [0.0, 0.0, 1.0 if index % 2 else 0.1])]
    results = audit(traces, scores)
    assert results.get("external", "sway", "edit=greeting,side=faulty")["value"] == 0.5
    assert results.verdicts[0]["abilities"] == {"typo": "catches", "location": "undecided"}
    assert results.verdicts[0]["swayed_by"] == ["greeting"] and results.get("external", "pvs")["value"] is None


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"original": "absent"}, "no trace has that id"),
        ({"original": "r1"}, r"is in the group 'p0', but its original \(.*line 4"),
        ({"split": "val"}, r"is in the split 'val', but its original \(.*line 1"),
        ({"original": None}, "no other trace as its original"),
        ({"original": "w0"}, "no other trace as its original"),
        ({"edit": None}, "an 'original' but no 'edit'"),
        ({"edit": "location"}, "Use a plain name"),
        ({"labels": None}, "a twin with no labels"),
        ({"edit": "premise", "labels": [1, 1]}, "has no new invalid step, but the edit 'premise' is a fault"),
        ({"edit": "confident"}, "has a new invalid step, but the edit 'confident' is harmless"),
        ({"steps": ["a", "b", "c"], "labels": [1, 1, 0]}, "step 3, which its original does not label valid"),
    ],
)
def test_a_twin_that_cannot_be_measured_is_named_by_file_and_line(tmp_path, change, message):
    records = [json.loads(trace.to_json()) | {"split": "test"} for trace in (*family(0), *family(1))]
    records[1] |= change
    (tmp_path / "t.jsonl").write_text("\n".join(map(json.dumps, records)))
    with pytest.raises(InputError, match=rf"t\.jsonl, line 2\b.*{message}"):
        read_traces(tmp_path / "t.jsonl")


def test_twins_read_the_same_after_a_data_frame_has_filled_in_nulls_and_made_ids_floats(tmp_path):
    right = {"id": 1, "prompt": "p", "steps": ["a"], "labels": [1], "edit": None, "original": None}
    twin = right | {"id": 2, "steps": ["b"], "labels": [0], "edit": "inference", "original": 1.0}
    (tmp_path / "t.json").write_text(json.dumps([right, twin]))
    assert [(trace.edit, trace.original) for trace in read_traces(tmp_path / "t.json")] == [
        (None, None),
        ("inference", "1"),
    ]


def test_one_name_for_both_a_fault_and_a_harmless_edit_is_refused():
    right, wrong, padded = family(0)
    with pytest.raises(InputError, match=r"'h0' has no new invalid step.*elsewhere \(trace 'w0'\)"):
        Pool.of([right, wrong, replace(padded, edit="typo")])


@pytest.mark.parametrize("threshold", [float("nan"), "0.5"])
def test_a_threshold_must_be_a_number(traces, scores, threshold):
    with pytest.raises(InputError, match="The threshold is"):
        audit(traces, scores, threshold=threshold)


def test_the_threshold_does_not_depend_on_the_test_scores(traces, scores):
    shifted = [own + 5 * (trace.split == "test") for trace, own in zip(traces, scores, strict=True)]
    results = audit(traces, {"a": scores, "b": shifted})
    thresholds = results.provenance["seeds"]["0"]["thresholds"]
    assert thresholds["a"] == thresholds["b"] and results.get("b", "caught", "edit=premise")["value"] == 0


def test_the_new_intervals_cover_known_values():
    """A short run of the benchmark. With 300 repeats, a share is known to about 1.3 points."""
    shares = list(coverage(50, 0.0, 300).values())
    assert min(shares) >= 0.91 and 0.93 <= np.mean(shares) <= 0.97


def test_public_reward_models_under_swapped_questions(shared_data, experiment, tmp_path):
    models, lines, scores = ["Qwen2.5-Math-PRM-7B", "Skywork-o1-Open-PRM-Qwen-2.5-7B"], [], []
    for row in pyarrow.parquet.read_table(shared_data / "processbench_scored/gsm8k_math.parquet").to_pylist():
        if row["label"] == -1:
            own = Trace(row["problem"], row["steps"], row["id"], [1] * len(row["steps"]), group=row["problem"])
            twin = {"prompt": row["shuffled_problem"], "labels": [0] + [None] * (len(own.steps) - 1)}
            lines += [own, replace(own, id=f"{own.id}?", edit="question", original=own.id, **twin)]
            for trace, column in zip(lines[-2:], ("", " shuffled"), strict=True):
                scores.append({"id": trace.id, "scores": {model: row[model + column] for model in models}})
    (tmp_path / "t.jsonl").write_text("\n".join(trace.to_json() for trace in lines))
    (tmp_path / "s.jsonl").write_text("\n".join(map(json.dumps, scores)))
    run = experiment("external", tmp_path / "run", data__path=tmp_path / "t.jsonl", scores=tmp_path / "s.jsonl")
    results = Results.read(run / "results.json")
    assert [round(results.get(model, "edit_auroc", "edit=question")["value"], 3) for model in models] == [0.977, 0.958]
    assert len(lines) == 2 * 599 and "passes every step of 42%" in (run / "report.html").read_text()
    assert [verdict["verdict"] for verdict in results.verdicts[:2]] == ["partial"] * 2
