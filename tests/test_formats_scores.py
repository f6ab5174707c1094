"""Score files, and writing what is read."""

import hashlib
import json
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from audit_jax.data import known
from audit_jax.data.trace import Trace
from audit_jax.errors import InputError
from audit_jax.formats import read_records, read_scores, read_traces, write_scores, write_traces

DATA = Path(__file__).parents[1] / "data"
TRACES = [
    Trace("p", ["a"], id="fit", split="train"),
    Trace("q", ["a", "b"], id="1", split="val"),
    Trace("r", ["a"], id="2", split="test", origin="t.jsonl, line 3"),
]


@pytest.fixture
def read(tmp_path):
    def read(*records):
        (tmp_path / "s.jsonl").write_text("".join(json.dumps(record) + "\n" for record in records))
        return plain(read_scores(tmp_path / "s.jsonl", TRACES))

    return read


def plain(scores):
    return {name: [None if row is None else row.tolist() for row in rows] for name, rows in scores.items()}


def test_the_sample_scores_match_the_sample_traces():
    scores = read_scores(DATA / "scores.jsonl", read_traces(DATA / "traces.jsonl"))["external"]
    assert (len(scores), scores[0].dtype, scores[0].tolist()) == (40, np.float64, [0.9, 0.9, 0.5])


def test_scores_follow_ids_not_lines_and_training_traces_need_none(read):
    records = {"id": "2", "scores": [-3], "note": "x"}, {"id": 1, "scores": [1 - 1e-15, 1]}
    expected = {"external": [None, [1 - 1e-15, 1.0], [-3.0]]}
    assert read(*records) == expected
    assert read({"id": "fit", "scores": None}, *records) == expected


def test_methods_are_matched_by_name(read):
    scores = read({"id": "1", "scores": {"a": [1, 2], "b": [3, 4]}}, {"id": "2", "scores": {"b": [5], "a": [6]}})
    assert scores == {"a": [None, [1, 2], [6]], "b": [None, [3, 4], [5]]}


@pytest.mark.parametrize(
    ("record", "cause"),
    [
        ({"id": "1", "scores": [1]}, "2 steps but 1 scores"),
        ({"id": "fit", "scores": [1, 2]}, "1 steps but 2 scores"),
        ({"id": "1", "scores": 0.5}, "the scores are 0.5"),
        ({"id": "1", "scores": None}, "the scores are None"),
        ({"id": "2", "scores": [1]}, "the id '2' repeats s.jsonl, line 1"),
        ({"id": "9", "scores": [1]}, "no trace has the id '9'"),
        ({"id": True, "scores": [1]}, "the id is True"),
        ({"scores": [1]}, "there is no 'id'"),
        ({"id": "1", "score": [1, 2]}, "there is no 'scores'"),
        ({"id": "1", "scores": {"a": [1, 2]}}, r"the methods are \['a'\], but s.jsonl, line 1 has \['external'\]"),
        ({"id": "1", "scores": {}}, "Give at least one"),
        *[
            ({"id": "1", "scores": [0, value]}, "the score of step 2 is .* finite number")
            for value in (np.nan, -np.inf, 10**400, None, "0.5", True, [0.5])
        ],
    ],
)
def test_a_bad_score_line_is_named(read, record, cause):
    with pytest.raises(InputError, match=f"s.jsonl, line 2: .*{cause}"):
        read({"id": "2", "scores": [1]}, record)


def test_a_missing_line_names_the_trace_and_the_score_file(read):
    with pytest.raises(InputError, match=r"t.jsonl, line 3: trace '2' has no line in .*s.jsonl"):
        read({"id": "1", "scores": [1, 2]})


def test_written_scores_are_named_and_carry_extra_fields(tmp_path):
    scores = {"m": [None, np.array([0.5, 2], np.float32), np.array([1])]}
    write_scores(tmp_path / "s", TRACES, scores, [{"first": np.int64(n)} for n in range(3)])
    assert list(read_records(tmp_path / "s"))[1][1] == {
        "id": "1",
        "scores": {"m": [0.5, 2.0]},
        "first": 1,
        "text_check": hashlib.sha256(b'[[null, [], "q"], ["a", "b"]]').hexdigest()[:32],  # Stored files depend on this.
    }
    assert plain(read_scores(tmp_path / "s", TRACES)) == {"m": [None, [0.5, 2], [1]]}


@pytest.mark.parametrize(
    ("rows", "extra", "cause"),
    [
        ([[0], [0, 0]], None, "3 traces but 2 entries in 'm'"),
        ([[0], [0], [0]], None, "2 steps but 1 scores"),
        ([[0], [0, np.nan], [0]], None, "step 2 is nan"),
        ([[0], [0, 0], [0]], [{"id": "x"}] * 3, "an extra field is called 'id'"),
    ],
)
def test_scores_that_could_not_be_read_back_are_not_written(tmp_path, rows, extra, cause):
    with pytest.raises(InputError, match=cause):
        write_scores(tmp_path / "s", TRACES, {"m": [np.array(row) for row in rows]}, extra)
    assert not (tmp_path / "s").exists()


def test_traces_without_ids_still_find_their_scores_once_written(tmp_path):
    traces = [Trace("p", ["a"]), Trace("p", ["b"])]
    write_traces(tmp_path / "t", traces)
    write_scores(tmp_path / "s", traces, {"m": [np.array([1.0]), np.array([2.0])]})
    assert plain(read_scores(tmp_path / "s", read_traces(tmp_path / "t"))) == {"m": [[1], [2]]}


def test_scores_in_one_column_are_read_and_written_flat(read, tmp_path):
    assert read({"id": "1", "scores": [[0.25], [1]]}, {"id": 2.0, "scores": [[3]]}) == {
        "external": [None, [0.25, 1], [3]]
    }
    write_scores(tmp_path / "s", TRACES, {"m": [None, np.array([[0.25], [1]]), np.array([[3]])]})
    assert [record["scores"]["m"] for _, record in read_records(tmp_path / "s")] == [None, [0.25, 1], [3]]


@pytest.mark.parametrize(
    ("scores", "cause"),
    [
        ([[0.1, 0.9], [0.8, 0.2]], "each step has 2 scores. Choose one column"),
        ([[0.1, 0.9]], "2 steps but 1 scores"),
        ([[0.1], [0.8, 0.2]], r"the score of step 2 is \[0.8, 0.2\]"),
    ],
)
def test_no_column_of_scores_is_chosen_for_the_user(read, scores, cause):
    with pytest.raises(InputError, match=f"s.jsonl, line 1: .*{cause}"):
        read({"id": "1", "scores": scores})


def test_scores_are_read_from_csv_and_an_id_stays_text(tmp_path):
    (tmp_path / "s.csv").write_text('id,scores,fitted_on\n007,"[0.5, -1e-3]",False\n1.0,[0.25 1.  ],\n')
    traces = [Trace("p", ["a", "b"], id="1.0"), Trace("q", ["a", "b"], id="007")]
    assert plain(read_scores(tmp_path / "s.csv", traces)) == {"external": [[0.25, 1], [0.5, -0.001]]}


def test_a_line_that_was_fitted_on_gives_scores_that_know_it(tmp_path):
    scores = {name: [np.ones(len(trace.steps)) for trace in TRACES] for name in "ab"}
    write_scores(tmp_path / "s", TRACES, scores, [{}, {"fitted_on": False}, {"fitted_on": True}])
    first = read_scores(tmp_path / "s", TRACES)
    write_scores(tmp_path / "again", TRACES, first)
    for entry in (*first.values(), *read_scores(tmp_path / "again", TRACES).values()):
        assert [known.source_of(row).fitted_on for row in entry] == [set(), set(), {TRACES[2].problem}]


def test_cross_fitted_scores_are_not_marked_and_a_mark_must_be_a_truth_value(read, tmp_path):
    source = known.Source(fitted_on={TRACES[2].problem}, held_out=np.array([True]))
    write_scores(tmp_path / "s", TRACES[2:], {"m": [known.known(np.ones(1), source)]})
    assert "fitted_on" not in (tmp_path / "s").read_text()
    with pytest.raises(InputError, match="line 1: 'fitted_on' is 'yes'"):
        read({"id": "2", "scores": [1], "fitted_on": "yes"})


@settings(max_examples=25, derandomize=True, database=None, deadline=None)
@given(st.permutations(range(4)))
def test_written_scores_never_go_to_records_that_have_moved(tmp_path_factory, order):
    folder = tmp_path_factory.mktemp("moved")
    traces = [Trace("p", ["a"]), Trace("p", ["b"]), Trace("q", ["a"]), Trace("p", ["a"], system="s")]
    write_scores(folder / "s", traces, {"m": [np.array([place]) for place in range(4)]})
    write_traces(folder / "t", [traces[place] for place in order])
    if order == [0, 1, 2, 3]:
        assert plain(read_scores(folder / "s", read_traces(folder / "t"))) == {"m": [[0], [1], [2], [3]]}
    else:
        with pytest.raises(InputError, match="made for another text"):
            read_scores(folder / "s", read_traces(folder / "t"))


def test_a_line_that_repeats_another_traces_text_is_refused(read):
    other = {"id": "1", "scores": [1, 2]}
    entry = {"id": "2", "scores": [3], "prompt": "<user>r</user>", "steps": ["a<tag>"]}
    assert read(other, entry) == {"external": [None, [1, 2], [3]]}
    for field, text in (("problem", "p"), ("completions", ["a", "b"])):
        with pytest.raises(InputError, match=f"line 2: by its '{field}', this line was made for another text"):
            read(other, entry | {field: text})


TEXT = st.text(st.characters(exclude_categories=["Cs"]), min_size=1, max_size=8).filter(str.strip)
BIT = st.sampled_from([0, 1, None])
STEPS = st.lists(st.tuples(TEXT, BIT, st.floats(allow_nan=False, allow_infinity=False)), min_size=1, max_size=4)


@settings(max_examples=40, derandomize=True, database=None, deadline=None)
@given(st.dictionaries(TEXT, st.tuples(TEXT, BIT, STEPS), min_size=1, max_size=4))
def test_traces_and_scores_survive_a_round_trip_bit_for_bit(tmp_path_factory, drawn):
    folder = tmp_path_factory.mktemp("round_trip")
    traces, scores = [], []
    for id, (prompt, outcome, steps) in drawn.items():
        texts, labels, values = zip(*steps, strict=True)
        traces.append(Trace(prompt, texts, id=id, labels=labels, outcome=outcome))
        scores.append(np.array(values))
    write_traces(folder / "t", traces)
    write_scores(folder / "s", traces, {"m": scores})
    assert read_traces(folder / "t") == traces
    assert [row.tobytes() for row in read_scores(folder / "s", traces)["m"]] == [row.tobytes() for row in scores]
