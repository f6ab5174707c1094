"""Tables in memory give the traces that the same records give from a file."""

import subprocess
import sys
from pathlib import Path

import datasets
import numpy as np
import pandas as pd
import pytest

from audit_jax import InputError, Trace
from audit_jax.formats import as_traces, read_records, read_traces

SAMPLES = Path(__file__).parent.parent / "data"
TABLES = [list, pd.DataFrame, datasets.Dataset.from_list]


def rows(*prompts):
    return [{"prompt": prompt, "steps": ["One.", "Two."]} for prompt in prompts]


@pytest.mark.parametrize("table", [*TABLES, lambda records: datasets.Dataset.from_list(records).to_pandas()])
@pytest.mark.parametrize("name", ["processbench.json", "prm800k.jsonl", "trl.jsonl", "math_shepherd.jsonl"])
def test_a_table_gives_the_traces_of_its_file(table, name):
    records = [record for _, record in read_records(SAMPLES / name)]
    assert read_traces(table(records)) == read_traces(SAMPLES / name)


def test_missing_values_are_unknown_and_arrays_are_lists():
    frame = pd.DataFrame(
        {
            "question": ["A?", "B?"],
            "steps": [np.array(["a", "b"]), ("c", "d")],
            "labels": [np.array([1, np.nan], np.float32), [pd.NA, np.False_]],
            "outcome": [1, np.nan],
            "group": pd.array([7, None], "Int64"),
            "system": ["Be brief.", None],
            3: [pd.NaT, pd.NaT],
        },
        index=pd.Index([10, 20], name="id"),
    )
    assert read_traces(frame, fields={"prompt": "question"}) == [
        Trace("A?", ["a", "b"], id="10", labels=[1, None], outcome=1, group="7", system="Be brief."),
        Trace("B?", ["c", "d"], id="20", labels=[None, 0]),
    ]


def test_a_data_set_is_read_in_its_selected_order_and_in_numpy_format():
    table = datasets.Dataset.from_list(rows("A?", "B?", "C?")).select([2, 0]).with_format("numpy")
    assert [(trace.id, trace.prompt) for trace in read_traces(table)] == [("0", "C?"), ("1", "A?")]


@pytest.mark.parametrize(
    ("keys", "fields", "expected"),
    [
        (["train", "validation", "test"], {}, [("train", None), ("val", None), ("test", None)]),
        (["gsm8k", "math"], {}, [(None, "gsm8k"), (None, "math")]),
        (["train"], {}, [(None, None)]),
        (["test"], {}, [("test", None)]),
        (["train", "test"], {"split": "-"}, [(None, None), (None, None)]),
    ],
)
def test_a_dataset_dict_gives_its_splits(keys, fields, expected):
    table = datasets.DatasetDict({key: datasets.Dataset.from_list(rows(f"{key}?")) for key in keys})
    assert [(trace.split, trace.subset) for trace in read_traces(table, fields=fields)] == expected


@pytest.mark.parametrize("table", TABLES)
def test_an_error_names_the_row(table):
    records = [row | {"labels": labels} for row, labels in zip(rows("A?", "B?"), ([1, 0], [1]), strict=True)]
    with pytest.raises(InputError, match=r"^the (list|DataFrame|Dataset), row 1: 2 steps but 1 labels"):
        read_traces(table(records))


@pytest.mark.parametrize(
    ("given", "message"),
    [
        (None, "Give a path, a DataFrame"),
        (pd.DataFrame(), "the DataFrame is empty"),
        ({}, "the dict is empty"),
        (["text"], "row 0: the record is 'text'"),
        (pd.DataFrame([["A?", ["a"], ["b"]]], columns=["prompt", "steps", "steps"]), "'steps' is given twice"),
        ({"train": rows("A?"), "ood": rows("B?")}, "the split 'ood', row 0"),
    ],
)
def test_a_bad_table_is_refused(given, message):
    with pytest.raises(InputError, match=message):
        read_traces(given)


def test_as_traces_returns_traces_as_they_are_and_reads_the_rest():
    records = rows("A?")
    traces = as_traces(records)
    assert traces == [Trace("A?", ["One.", "Two."], id="0")]
    assert as_traces(traces) is traces
    assert records == rows("A?")


def test_reading_a_table_imports_neither_pandas_nor_datasets():
    loaded = "{'pandas', 'datasets'} & {*sys.modules}"
    program = f"import sys, audit_jax; audit_jax.read_traces({rows('A?')}); print({loaded})"
    assert subprocess.check_output([sys.executable, "-c", program], text=True) == "set()\n"
