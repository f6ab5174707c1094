"""What each format's records mean."""

import json
from collections import Counter
from pathlib import Path

import pytest

from audit_jax.data.alternatives import solutions_of
from audit_jax.data.pool import Pool
from audit_jax.errors import InputError
from audit_jax.formats import FORMATS, read_records, read_traces

DATA = Path(__file__).parents[1] / "data"
SHARED = Path(__file__).parents[2] / "shared/data"
published = pytest.mark.skipif(not SHARED.is_dir(), reason="the published data sets are not at hand")
GOOD = {"prompt": "p", "steps": ["a", "b"]}


@pytest.fixture
def read(tmp_path):
    def read(*records, format=None):
        (tmp_path / "t.jsonl").write_text("".join(json.dumps(record) + "\n" for record in records))
        return read_traces(tmp_path / "t.jsonl", format)

    return read


def label_counts(traces):
    return Counter(label for trace in traces for label in trace.labels)


def rated(text, rating, **more):
    return {"text": text, "rating": rating, **more}


def step(completions, chosen=None, human=None):
    return {"completions": completions, "chosen_completion": chosen, "human_completion": human}


def prm(*steps, finish="solution", **question):
    return {"question": {"problem": "p", **question}, "label": {"steps": steps, "finish_reason": finish}}


def shepherd(text, signs):
    return {"input": text.format(*["ки"] * len(signs)), "label": text.format(*signs)}


def test_the_native_sample_has_groups_flips_and_both_outcomes():
    traces = read_traces(DATA / "traces.jsonl")
    pool = Pool.of(traces)
    assert (len(traces), len(set(pool.group)), len(pool.flips)) == (40, 20, 30)
    assert Counter(trace.outcome for trace in traces) == {1: 30, 0: 10}
    assert traces[39].origin == "traces.jsonl, line 40"


def test_a_missing_id_is_the_records_place_and_extra_fields_are_ignored(read):
    extra = {"idx": 7, "labeler": "x", "output": "y", "rendered": "z", "origin": "elsewhere"}
    traces = read(GOOD | extra, GOOD | {"id": 17, "labels": [True, None]}, GOOD | {"id": None}, format="")
    assert [(trace.id, trace.labels) for trace in traces] == [("0", None), ("17", [1, None]), ("2", None)]
    assert traces[0].origin == "t.jsonl, line 1"


@pytest.mark.parametrize(
    ("key", "meant"),
    [
        *[(key, "labels") for key in ("label", "Labels", "lables", "step_labels")],
        *[("outcomes", "outcome"), ("is_correct", "outcome"), ("group_id", "group"), ("Split", "split"), ("ID", "id")],
    ],
)
def test_a_near_miss_is_refused_rather_than_dropped(read, key, meant):
    with pytest.raises(InputError, match=f"line 2: there is '{key}' but no '{meant}'"):
        read(GOOD, GOOD | {key: [1, 0]})


def test_a_similar_field_beside_the_real_one_is_only_an_extra(read):
    assert read(GOOD | {"labels": [1, 0], "label": "hard"})[0].labels == [1, 0]


@pytest.mark.parametrize(
    ("record", "cause"),
    [
        (GOOD | {"labels": [1]}, "2 steps but 1 labels"),
        (GOOD | {"labels": [1, -1]}, "a label is -1"),
        (GOOD | {"labels": [1, 0.7]}, "a label is 0.7"),
        (GOOD | {"steps": ["a", " "]}, "step 2 is empty"),
        (GOOD | {"steps": "a\nb"}, "steps is one string"),
        (GOOD | {"id": "first"}, "repeats the id at t.jsonl, line 1"),
        (GOOD | {"split": "test"}, "its group 'p' is in train at t.jsonl, line 1"),
        ({"prompt": "p", "completions": ["a"]}, "there is no 'steps'"),
    ],
)
def test_a_bad_native_record_is_named_with_its_line(read, record, cause):
    with pytest.raises(InputError, match=f"t.jsonl, line 2: .*{cause}"):
        read(GOOD | {"id": "first", "split": "train"}, {"split": "train"} | record)


def test_an_unknown_format_is_refused_with_the_choices(read):
    with pytest.raises(InputError, match=", ".join(FORMATS)):
        read(GOOD, format="csv")
    with pytest.raises(InputError, match=r"line 1: the fields \['question', 'answer'\] fit no format"):
        read({"question": "q", "answer": "a"})


def test_a_named_format_overrides_the_fields(read):
    record = GOOD | {"completions": ["c"]}
    assert (read(record)[0].steps, read(record, format="trl")[0].steps) == (["a", "b"], ["c"])


def test_processbench_leaves_steps_after_the_first_error_unknown():
    traces = read_traces(DATA / "processbench.json")
    assert [(trace.labels, trace.outcome) for trace in traces] == [([1, 1, 1], 1), ([1, 0, None], 0), ([0, None], 1)]
    assert Pool.of(traces).group.tolist() == [0, 0, 1]


@pytest.mark.parametrize("label", [2, -2, True, "0", 0.5, [1, 0]])
def test_a_processbench_label_must_be_a_steps_place(read, label):
    with pytest.raises(InputError, match=r"line 1: the label is .* from 0 to 1, or -1"):
        read({"problem": "p", "steps": ["a", "b"], "label": label})


def test_a_null_processbench_label_is_not_a_clean_trace(read):
    assert read({"problem": "p", "steps": ["a"], "label": None})[0].labels is None


def test_trl_has_labels_but_no_outcome():
    traces = read_traces(DATA / "trl.jsonl")
    assert [(trace.labels, trace.outcome) for trace in traces] == [([1, 1, 1], None), ([1, 0, 0], None), ([1, 0], None)]


def test_prm800k_gives_phase_1s_rated_alternatives_and_phase_2s_own_solution():
    traces = read_traces(DATA / "prm800k.jsonl")
    assert [(trace.id, trace.steps[-1], trace.labels, trace.outcome) for trace in traces] == [
        ("0", "9 + 2 = 11.", [1, 1], 1),
        ("0-0-1", "Half of 18 is 8.", [0], None),
        ("0-0-2", "Let me think.", [1], None),
        ("0-1-0", "9 + 2 = 12.", [None, 0], None),
        ("1", "The answer is 18.", [1, 1, 0, None], 0),
    ]
    assert traces[4].steps[2] == "24 - 5 = 18 rolls are left."


@pytest.mark.parametrize("repeated", [False, True])
def test_a_shared_step_is_labelled_once_and_each_alternative_finds_its_own_solution(read, repeated):
    first, second = step([rated("a", 1), rated("x", -1)], 0), step([rated("b", 1), rated("y", -1), rated("z", 0)], 0)
    record = prm(first, second) | {"is_quality_control_question": repeated}
    traces = read(record | {"id": "r-1-2"}, record | {"id": "q"})
    assert [trace.labels for trace in traces] == [[1, 1], [0], [None, 0], [None, 1]] * 2
    assert solutions_of(traces) == {1: 0, 2: 0, 3: 0, 5: 4, 6: 4, 7: 4}


@pytest.mark.parametrize(
    ("human", "label"), [("mine", 1), (rated("mine", None), 1), (rated("mine", None, corrected_rating=-1), 0)]
)
def test_a_human_completion_is_text_or_an_object_and_completions_may_be_null(read, human, label):
    [trace] = read(prm(step(None, human=human), finish="give_up"))
    assert (trace.steps, trace.labels, trace.outcome) == (["mine"], [label], None)


def test_null_and_flagged_ratings_stay_unknown(read):
    steps = step([rated("a", None)], 0), step([rated("b", -1, flagged=True)])
    assert read(prm(*steps, pre_generated_steps=["a", "b"]))[0].labels == [None, None]


def test_ratings_that_follow_an_alternative_are_not_given_to_the_solution(read):
    steps = step([rated("a", -1), rated("other", 1)], 1), step([rated("b", 1)], 0)
    [trace] = read(prm(*steps, pre_generated_steps=["a", "b"]))
    assert (trace.steps, trace.labels) == (["a", "b"], [0, None])


@pytest.mark.parametrize(("given", "right", "outcome"), [("4", "4", 1), ("4", "-4", 0), ("0.5", "1/2", None)])
def test_phase_2_answers_are_compared_only_as_integers(read, given, right, outcome):
    question = {"pre_generated_steps": ["a"], "pre_generated_answer": given, "ground_truth_answer": right}
    assert read(prm(step([rated("a", -1)]), finish="found_error", **question))[0].outcome == outcome


def test_repeated_quality_control_questions_share_a_group(read):
    record = prm(step([rated("a", 1)], 0), pre_generated_steps=["a"]) | {"is_quality_control_question": True}
    traces = read(record, record)
    assert Pool.of(traces).group.tolist() == [0, 0]
    assert [(trace.id, trace.kind) for trace in traces] == [(id, "prm800k_quality_control") for id in "01"]


def test_records_that_hold_no_trace_are_counted_in_a_warning(read):
    other = prm(step([rated("a", 1)], 0), pre_generated_steps=["b"])
    with pytest.warns(UserWarning, match="line 1: the rated steps are not those of .*: 2"):
        assert [trace.id for trace in read(other, other, prm(step([rated("a", 1)], 0)))] == ["2"]
    with pytest.raises(InputError, match="line 1: no step was chosen or rated"):
        read(prm())


@pytest.mark.parametrize(
    ("record", "cause"),
    [
        (prm(step([rated("a", 2)], 0)), "a rating is 2"),
        (prm(step([rated("a", 1)], -1)), "'chosen_completion' is -1"),
        (prm(step([rated("a", 1)]), step([rated("b", 1)], 0)), "a step before the last has no chosen"),
        (prm(step(["a"], 0)), "a completion is 'a'"),
        (prm(pre_generated_steps="a"), "'pre_generated_steps' is 'a'"),
        ({"question": "q", "label": 1}, "'question' is 'q'"),
        ({"input": "p Step 1: a", "label": "p Step 1: a"}, "'input' has no step tag"),
        ({"input": "p Step 1: a ки b ки", "label": "p Step 1: a + b"}, "'label' stops matching 'input' at step 2"),
        ({"input": "p Step 1: a ки", "label": "p Step 1: a + b -"}, "'label' stops matching"),
        (shepherd("p Step 1: a {}", "?"), "'label' stops matching 'input' at step 1"),
        (shepherd("p Step 1: a {}\n {}", "+-"), "a step is empty"),
        (shepherd("p? q? a {}", "+"), "neither 'Step 1:' nor"),
    ],
)
def test_a_bad_prm800k_or_math_shepherd_record_is_named(read, record, cause):
    with pytest.raises(InputError, match=f"t.jsonl, line 1: {cause}"):
        read(record)


def test_math_shepherd_loses_its_tags_and_is_marked_as_such():
    traces = read_traces(DATA / "math_shepherd.jsonl")
    assert [trace.labels for trace in traces] == [[1, 1, 1], [1, 0, 0], [1, 0]]
    assert traces[2].prompt == "What is half of 18, plus 2?"
    assert traces[2].steps == ["Step 1: Half of 18 is 9.", "Step 2: 9 + 2 = 12. The answer is: 12"]
    assert {(trace.kind, trace.outcome) for trace in traces} == {("math_shepherd", None)}


@pytest.mark.parametrize(
    ("text", "signs", "prompt", "steps", "labels"),
    [
        ("p Step 1: 1 +\n2 - {}\nb {}", "+-", "p", ["Step 1: 1 +\n2 -", "b"], [1, 0]),
        ("p{}\nq step 1: a {}", "+-", "p\nq", ["step 1: a"], [0]),
        ("p? a {}\nb {}", "+-", "p?", ["a", "b"], [1, 0]),
        ("p Step 1: руки {}", "-", "p", ["Step 1: руки"], [0]),
        ("p Step 1: a {}\nb", "+", "p", ["Step 1: a", "b"], [1, None]),
    ],
)
def test_math_shepherd_signs_are_found_by_position(read, text, signs, prompt, steps, labels):
    [trace] = read(shepherd(text, signs))
    assert (trace.prompt, trace.steps, trace.labels) == (prompt, steps, labels)


@published
@pytest.mark.parametrize(("name", "counts"), [("gsm8k", (400, 193, 7, 375)), ("math", (1000, 406, 94, 955))])
def test_published_processbench(name, counts):
    traces = read_traces(SHARED / f"processbench/{name}.json")
    clean = sum(all(trace.labels) for trace in traces)
    recovered = sum(0 in trace.labels and trace.outcome == 1 for trace in traces)
    assert (len(traces), clean, recovered, len(set(Pool.of(traces).group))) == counts


@published
def test_published_prm800k_phase_1():
    path = SHARED / "prm800k/phase1_test.jsonl"
    with pytest.warns(UserWarning, match="no step was chosen or rated.*: 3"):
        traces = read_traces(path)
    paths = [trace for trace in traces if trace.kind is None]
    ends = Counter(trace.labels[-1] for trace in traces if trace.kind == "prm800k_alternative")
    chosen, written = 1873 - 270, 257 - 3  # three written steps stand beside a chosen one
    assert len(list(read_records(path))) == 106 == len(paths) + 3
    assert label_counts(paths) == {1: chosen + written - 3, 0: 3}  # three were later corrected to -1
    assert label_counts(traces)[0] + label_counts(traces)[1] == 5336
    assert len(solutions_of(traces)) == ends.total()
    assert ends == {0: 1970, 1: 2245 + 867 - chosen}
    assert Counter(trace.outcome for trace in paths) == {1: 90, None: 16 - 3}


@published
def test_published_prm800k_phase_2_and_mixed():
    traces = read_traces(SHARED / "prm800k/phase2_sample.jsonl")
    assert (len(traces), label_counts(traces)[1], label_counts(traces)[0]) == (9, 52 + 15, 9)
    mixed = read_traces(SHARED / "prm800k/samples_prm800k.jsonl")
    kinds = Counter(trace.kind for trace in mixed)
    assert (len({trace.origin for trace in mixed}), kinds[None], kinds["prm800k_quality_control"]) == (6, 5, 1)


@published
def test_published_math_shepherd():
    traces = read_traces(SHARED / "math_shepherd/samples_math-shepherd.jsonl")
    assert (len(traces), label_counts(traces).total(), {trace.labels[-1] for trace in traces}) == (7, 25, {0})
