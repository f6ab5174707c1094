"""Other column names, other spellings of labels, and the fields that every format takes."""

import json
from collections import Counter

import pytest

from audit_jax.errors import InputError
from audit_jax.formats import read_traces, write_traces

STEP = {"completions": [{"text": "a", "rating": 1}, {"text": "x", "rating": -1}], "chosen_completion": 0}
RECORDS = {
    "native": {"prompt": "p", "steps": ["a", "b"]},
    "trl": {"prompt": "p", "completions": ["a", "b"]},
    "processbench": {"problem": "p", "steps": ["a", "b"]},
    "prm800k": {"question": {"problem": "p"}, "label": {"steps": [STEP]}},
    "math_shepherd": {"input": "p Step 1: a ки", "label": "p Step 1: a +"},
}
NATIVE, TRL = RECORDS["native"], RECORDS["trl"]
CHAT = [{"role": role, "content": role[0]} for role in ("system", "user", "assistant", "user")]
each_format = pytest.mark.parametrize("record", RECORDS.values(), ids=RECORDS)


@pytest.fixture
def read(tmp_path):
    def read(*records, **fields):
        (tmp_path / "t.jsonl").write_text("".join(json.dumps(record) + "\n" for record in records))
        return read_traces(tmp_path / "t.jsonl", fields=fields)

    return read


@each_format
def test_every_format_takes_the_common_fields_and_they_are_written(read, record, tmp_path):
    common = {"split": "val", "group": "g", "subset": "algebra", "system": "s", "history": CHAT[1:3]}
    traces = read(record | common | {"outcome": False})
    assert all({field: getattr(trace, field) for field in common} == common for trace in traces)
    assert [trace.outcome for trace in traces] == [0, None][: len(traces)]  # An alternative has no final answer.
    write_traces(tmp_path / "again", traces)
    assert read_traces(tmp_path / "again") == traces


@pytest.mark.parametrize(
    "record",
    [
        NATIVE | {"prompt": CHAT},
        TRL | {"prompt": CHAT, "system_prompt": ""},
        RECORDS["processbench"] | {"problem": CHAT},
        RECORDS["prm800k"] | {"question": {"problem": CHAT}},
    ],
)
def test_a_prompt_may_be_a_list_of_messages(read, record):
    assert {trace.context for trace in read(record)} == {("s", (("user", "u"), ("assistant", "a")), "u")}


@each_format
@pytest.mark.parametrize(
    ("column", "value", "field", "expected"),
    [
        ("system_prompt", "s", "system", "s"),
        ("sysMessage", "s", "system", "s"),
        ("chat_history", CHAT[1:3], "history", CHAT[1:3]),
        ("is_correct", False, "outcome", 0),
        ("group_id", 3.0, "group", "3"),
        ("data_split", "dev", "split", "val"),
    ],
)
def test_a_near_miss_is_refused_until_it_is_mapped_or_declared_absent(read, record, column, value, field, expected):
    record = record | {column: value}
    with pytest.raises(InputError, match=f"line 1: there is '{column}' but no '{field}'.*fields.{field}={column}"):
        read(record)
    assert getattr(read(record, **{field: column})[0], field) == expected
    assert getattr(read(record, **{field: "-"})[0], field) is None


def test_a_system_turn_in_another_column_is_not_dropped(read):
    with pytest.raises(InputError, match="there is 'messages' but no 'system'"):
        read(TRL | {"messages": CHAT})
    assert read(TRL | {"messages": CHAT}, prompt="messages")[0].system == "s"
    extras = {"messages": CHAT[1:], "system_fingerprint": "f", "subject": "s", "story": "s", "original": "text"}
    assert read(TRL | extras) == read(TRL)


def test_a_mapping_goes_before_the_usual_name_and_a_column_may_serve_twice(read):
    record = {"q": "p", "prompt": "<p>", "lines": ["a", "b"], "ok": ["+", "-"], "labels": [0, 0], "id": 7}
    [trace] = read(record, prompt="q", steps="lines", labels="ok", group="id", outcome="")
    assert (trace.prompt, trace.steps, trace.labels, trace.group, trace.id) == ("p", ["a", "b"], [1, 0], "7", "7")
    assert read({"question": "p", "completions": ["a", "b"]}, prompt="question") == read(TRL)
    assert read({"problem": "p", "lines": ["a", "b"], "label": 0}, steps="lines")[0].labels == [0, None]


@pytest.mark.parametrize(
    ("fields", "message"),
    [
        ({"question": "prompt"}, "Map one of our names"),
        ({"prompt": "questoin"}, "line 1: the fields .* fit no format. Give one of: questoin and steps"),
        ({"labels": "lables"}, "no record has 'lables', the column for 'labels'"),
        ({"labels": "a", "first_error": "b"}, "Map only one"),
    ],
)
def test_a_wrong_mapping_is_refused(read, fields, message):
    with pytest.raises(InputError, match=message):
        read(NATIVE | {"labels": [1, 0]}, **fields)


def test_signs_are_labels_beside_steps_or_tagged_text(read):
    text = "Why? Step 1: 1 + 1 ки\nStep 2: 3 - 1 ки\nStep 3: so"
    assert read(TRL | {"labels": ["+", "-"]})[0].labels == [1, 0]
    [trace] = read({"input": text, "value": ["+", "-"]}, labels="value")
    assert (trace.prompt, trace.steps[1:], trace.labels) == ("Why?", ["Step 2: 3 - 1", "Step 3: so"], [1, 0, None])
    with pytest.raises(InputError, match="2 step tags but 3 labels"):
        read({"input": text, "label": ["+", "-", "-"]})


@pytest.mark.parametrize(
    ("extra", "cause"),
    [
        ({"labels": [1.0, 0.25]}, "a label is 0.25"),
        ({"error_steps": [2]}, "there is 'error_steps' but no 'labels'"),
        ({"mistake_index": 0}, "there is 'mistake_index' but no 'labels'"),
        ({"first_error": 1}, "there is 'first_error' but no 'labels'"),
        ({"verdicts": [True, False]}, "there is 'verdicts' but no 'labels'"),
    ],
)
@pytest.mark.parametrize("format", ["native", "trl", "processbench"])
def test_labels_are_never_dropped_and_a_refusal_names_the_format(read, format, extra, cause):
    with pytest.raises(InputError, match=f"line 1: {cause}.* read as the {format} format"):
        read(RECORDS[format] | extra)
    assert read(RECORDS[format] | extra, labels="-")[0].labels is None


def test_a_mapped_first_error_counts_from_0_and_null_is_no_error(read):
    records = [NATIVE | {"at": 0}, NATIVE | {"at": 1}, NATIVE | {"at": None}, NATIVE]
    assert [trace.labels for trace in read(*records, first_error="at")] == [[0, None], [1, 0], [1, 1], None]
    with pytest.raises(InputError, match=r"line 3: the first error is null, but t\.jsonl, line 5 has -1"):
        read(*records, NATIVE | {"at": -1}, first_error="at")


def test_a_mapped_list_of_errors_counts_from_1(read):
    with pytest.warns(UserWarning, match="line 3: a wrong step is listed past the last step.*: 1"):
        traces = read(*(NATIVE | {"at": at} for at in ([1], [], [3], [2])), errors_from_1="at")
    assert [trace.labels for trace in traces] == [[0, 1], [1, 1], [1, 0]]
    with pytest.raises(InputError, match="counted from 1"):
        read(NATIVE | {"at": [0, 1]}, errors_from_1="at")


@pytest.mark.parametrize(("format", "column"), [("trl", "completions"), ("processbench", "steps")])
def test_rows_without_steps_are_counted_and_the_others_keep_their_ids(read, format, column):
    records = [RECORDS[format] | {column: steps} for steps in ([], ["a"], ["a", " "], None, ["b"])]
    with pytest.warns(UserWarning) as caught:
        assert [(trace.id, trace.steps) for trace in read(*records)] == [("1", ["a"]), ("4", ["b"])]
    assert [str(warning.message) for warning in caught] == [
        "t.jsonl, line 1: there are no steps. Records left out for that reason: 2.",
        "t.jsonl, line 3: a step is empty. Records left out for that reason: 1.",
    ]


@pytest.mark.parametrize("name", ["gsm8k", "math", "olympiadbench", "omnimath", "humaneval", "AIME 2024", "level_5"])
def test_a_split_that_names_a_benchmark_is_a_subset(read, name):
    [trace] = read(RECORDS["processbench"] | {"split": name})
    assert (trace.split, trace.subset) == (None, name)


@pytest.mark.parametrize(
    "name",
    ["tset", "trian", "vla", "trn", "tst", "training", "Test.", "train_sft", "mathTrain", "eval", "held-out", "2", 0],
)
def test_a_split_that_looks_like_train_val_or_test_is_no_subset(read, name):
    with pytest.raises(InputError, match=r"line 1: the split is .* Use train, val or test"):
        read(TRL | {"split": name})
    [trace] = read(TRL | {"split": name}, subset="split")
    assert (trace.split, trace.subset) == (None, str(name))


def test_splits_and_subsets_do_not_mix_in_one_column_but_either_column_may_hold_splits(read):
    with pytest.raises(InputError, match=r"line 2: the split is 'ood', but t\.jsonl, line 1 has train"):
        read(TRL | {"split": " Train "}, TRL | {"split": "ood"})
    assert [(trace.split, trace.subset) for trace in read(TRL | {"subset": "train"})] == [("train", None)]


def test_published_files_with_other_columns(shared_data):
    scored = read_traces(shared_data / "processbench_scored")
    assert Counter((trace.split, trace.subset) for trace in scored) == {(None, "gsm8k"): 400, (None, "math"): 1000}
    path = shared_data / "bigbench_mistake/multistep_arithmetic.jsonl"
    traces = read_traces(path, fields={"prompt": "input", "first_error": "mistake_index"})
    firsts = [json.loads(line)["mistake_index"] for line in path.read_text().splitlines()]
    assert [trace.labels.index(0) if 0 in trace.labels else None for trace in traces] == firsts
