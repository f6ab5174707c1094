"""Files as people save them, damaged files, limits, and CSV."""

import csv
import gzip
import io
import json
import subprocess
import sys
from pathlib import Path

import numpy as np
import pyarrow
import pyarrow.parquet
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from audit_jax.errors import InputError
from audit_jax.formats import limits, read_records, read_traces

DATA = Path(__file__).parents[1] / "data"
SAMPLES = ["traces.jsonl", "processbench.json", "prm800k.jsonl", "trl.jsonl", "math_shepherd.jsonl"]
LINE = b'{"prompt": "p", "steps": ["a"]}\n'


def lines(records):
    return "".join(json.dumps(record, ensure_ascii=False) + "\n" for record in records).encode()


def parquet(records):
    sink = pyarrow.BufferOutputStream()
    pyarrow.parquet.write_table(pyarrow.Table.from_pylist(records), sink)
    return sink.getvalue().to_pybytes()


def with_bits(records, kind):
    for record in records:
        for key in record.keys() & {"outcome", "final_answer_correct", "labels"}:
            record[key] = [kind(label) for label in record[key]] if key == "labels" else kind(record[key])
    return lines(records)


SAVED = {
    "windows": lambda records: b"\xef\xbb\xbf" + lines(records).replace(b"\n", b"\r\n"),
    "blank lines": lambda records: b"\n" + lines(records).replace(b"\n", b"\n \t\n"),
    "no last newline": lambda records: lines(records).rstrip(),
    "array on one line": lambda records: json.dumps(records).encode(),
    "windows array": lambda records: ("\n" + json.dumps(records, indent=2)).replace("\n", "\r\n").encode("utf-8-sig"),
    "booleans": lambda records: with_bits(records, bool),
    "integers": lambda records: with_bits(records, int),
    "parquet": parquet,
    "gzip": lambda records: gzip.compress(lines(records[:1])) + gzip.compress(lines(records[1:])),
    "gzip array": lambda records: gzip.compress(json.dumps(records).encode()),
    "gzip parquet": lambda records: gzip.compress(parquet(records)),
}


@pytest.fixture
def save(tmp_path):
    def save(data, name="f"):
        (tmp_path / name).write_bytes(data)
        return tmp_path / name

    return save


@pytest.mark.parametrize("how", SAVED)
@pytest.mark.parametrize("name", SAMPLES)
def test_a_sample_reads_the_same_however_it_was_saved(save, name, how):
    records = [record for _, record in read_records(DATA / name)]
    assert read_traces(save(SAVED[how](records))) == read_traces(DATA / name)


@pytest.mark.parametrize(
    ("data", "origins"),
    [
        (b'\n{"a": 1}\r\n\r\n{"a": 2}', ["f, line 2", "f, line 4"]),
        (b'\n[\n {"a":\n "\\n"},\n\n {"a": 2}, {"a": 3}\n]\n', ["f, line 3", "f, line 6", "f, line 6"]),
        (parquet([{"a": 1}, {"a": 2}]), ["f, row 1", "f, row 2"]),
    ],
    ids=["lines", "array", "parquet"],
)
def test_origins_are_true_lines_or_rows(save, data, origins):
    assert [origin for origin, _ in read_records(save(data))] == origins


def test_unicode_line_separators_stay_inside_their_string(save):
    record = {"a": "one\u2028two\u2029three\x85four"}
    assert list(read_records(save(lines([record, record])))) == [("f, line 1", record), ("f, line 2", record)]


BAD = {
    "empty": (b"", "f is empty"),
    "blank": (b"\xef\xbb\xbf\r\n\n", "f is empty"),
    "empty array": (b"[ ]", "f is empty"),
    "cut line": (LINE + LINE[:20] + b"\n" + LINE, "f, line 2: the record is cut off"),
    "cut character": (LINE + '{"a": "к'.encode()[:-1], "f, line 2: .* cut off"),
    "cut parquet": (parquet([{"a": 1}])[:-9], "f: the Parquet file is cut off"),
    "indented object": (b'{\n "a": 1\n}', "f, line 1: .* one whole object per line"),
    "two on a line": (LINE.strip() + LINE, "f, line 1: .* follows the record"),
    "two arrays": (b'[{"a": 1}]\n[{"a": 1}]', "f, line 2: text follows the array"),
    "no comma": (b'[{"a": 1}\n{"a": 1}]', "f, line 2: .* comma"),
    "last comma": (b'[{"a": 1},\n]', "f, line 2: not valid JSON"),
    "bad array entry": (b'[\n{"a": 1,\n"b": None}]', "f, line 3: not valid JSON at column 6"),
    "python quotes": (LINE + b"{'a': 1}\n", "f, line 2: not valid JSON at column 2"),
    "git lfs pointer": (b"version https://git-lfs.github.com/spec/v1\n", "f, line 1: not valid JSON .*git-lfs"),
    "not an object": (LINE + b"[1]\n", r"f, line 2: the record is \[1\]"),
    "field twice": (b'{"a": 1, "a": 2}', "f, line 1: the field 'a' is given twice"),
    "latin-1": (LINE + '{"a": "café"}\n'.encode("latin-1"), "f, line 2: not UTF-8"),
    "latin-1 array": ('[\n\n{"a": "café"}]'.encode("latin-1"), "f, line 3: not UTF-8"),
    "utf-16": (LINE.decode().encode("utf-16"), "f, line 1: not UTF-8"),
    "cut gzip": (gzip.compress(LINE)[:-4], "f: the gzip file is cut off"),
    "damaged gzip": (gzip.compress(LINE)[:-8] + bytes(8), "f: the gzip file is cut off or damaged"),
    "zip": (b"PK\x03\x04\x14\x00\xff", "f, line 1: .* unpack"),
    "long number": (b'{"a": ' + b"9" * 5000 + b"}", "f, line 1: a number has thousands of digits"),
    "deep": (b'{"a": ' + b"[" * 100 + b"]" * 100 + b"}", "f, line 1: .* 100 levels"),
    "very deep": (b'{"a": ' + b"[" * 100_000, "f, line 1: .* 100 levels"),
}


@pytest.mark.parametrize("case", BAD)
def test_a_damaged_file_is_refused_with_its_line_and_cause(save, case):
    data, message = BAD[case]
    with pytest.raises(InputError, match=message):
        list(read_records(save(data)))


@pytest.mark.parametrize("shape", ["{}", "[\n{0},\n{0}\n]"])
def test_a_file_cut_at_any_byte_is_called_cut_off(save, shape):
    data = shape.format('{"a": ["к\\u0438\\ud83d\\ude00", -1.5e-3, true, null], "b": {}}').encode()
    for end in range(1, len(data)):
        with pytest.raises(InputError, match=r"f, line \d: .*cut off"):
            list(read_records(save(data[:end])))


@pytest.mark.parametrize(("name", "message"), [("absent.jsonl", "absent.jsonl does not exist"), ("", "is a folder")])
def test_a_path_that_is_no_file_is_refused(tmp_path, name, message):
    with pytest.raises(InputError, match=message):
        read_traces(tmp_path / name)


@pytest.mark.parametrize(
    ("limit", "allowed", "message"),
    [
        ("MAX_FILE_BYTES", 3 * len(LINE), "f: the data is over the limit of 95 bytes"),
        ("MAX_RECORD_BYTES", len(LINE), "f, line 1: the record is over the limit of 31 bytes"),
        ("MAX_RECORDS", 3, "f, line 3: over the limit of 2 records"),
        ("MAX_STEPS", 3, "f, line 3: over the limit of 2 steps"),
    ],
)
def test_a_file_reads_at_a_limit_and_is_refused_past_it(save, monkeypatch, limit, allowed, message):
    monkeypatch.setattr(limits, limit, allowed)
    assert len(read_traces(save(LINE * 3))) == 3
    monkeypatch.setattr(limits, limit, allowed - 1)
    with pytest.raises(InputError, match=message):
        read_traces(save(LINE * 3))


def test_parquet_is_measured_unpacked(save, monkeypatch):
    monkeypatch.setattr(limits, "MAX_FILE_BYTES", 100_000)
    with pytest.raises(InputError, match="over the limit of 100,000 bytes"):
        list(read_records(save(parquet([{"a": "x" * 1000}] * 1000))))


@pytest.mark.parametrize(("name", "data"), [("f", LINE * 100), ("f", b"[\n" + b" " * 3000), ("f.csv", b"a,b\n" * 800)])
def test_gzip_is_measured_unpacked(save, monkeypatch, name, data):
    monkeypatch.setattr(limits, "MAX_FILE_BYTES", 1000)
    with pytest.raises(InputError, match="over the limit of 1,000 bytes"):
        list(read_records(save(gzip.compress(data), name)))


def table(records, spell=json.dumps, **dialect):
    text = io.StringIO()
    writer = csv.DictWriter(text, list(dict.fromkeys(key for record in records for key in record)), **dialect)
    writer.writeheader()
    for record in records:
        writer.writerow({key: spell(v) if isinstance(v, list | dict) else v for key, v in record.items()})
    return text.getvalue().encode()


TABLES = {
    "json.csv": table,
    "pandas.csv": lambda records: table([{"": at} | record for at, record in enumerate(records)], repr),
    "excel.CSV": lambda records: b"\xef\xbb\xbf" + table(records, delimiter=";") + b";;\r\n",
    "tabs.tsv.gz": lambda records: gzip.compress(table(records, delimiter="\t")),
    "mac.csv": lambda records: table(records, lineterminator="\r", quoting=csv.QUOTE_ALL),
    "misnamed.csv": lines,
}


@pytest.mark.parametrize("how", TABLES)
@pytest.mark.parametrize("name", SAMPLES)
def test_a_sample_reads_the_same_as_csv(save, name, how):
    records = [record for _, record in read_records(DATA / name)]
    assert read_traces(save(TABLES[how](records), how)) == read_traces(DATA / name)


AWKWARD = st.text("ab'\"\\,;[]{} \n\r\t1к", min_size=1, max_size=12).filter(str.strip)
PROMPTS = AWKWARD | st.sampled_from(["42", "true", "null", "[1, 2]", "[]", '{"a": 1}'])


@settings(max_examples=100, derandomize=True, database=None, deadline=None)
@given(
    PROMPTS, st.lists(AWKWARD, min_size=1, max_size=9), st.sampled_from([json.dumps, repr, lambda v: str(np.array(v))])
)
def test_any_text_survives_csv_as_json_python_or_numpy_spells_its_lists(tmp_path_factory, prompt, steps, spell):
    record = {"id": "007", "prompt": prompt, "steps": steps, "labels": [at % 2 == 0 for at in range(len(steps))]}
    (path := tmp_path_factory.mktemp("csv") / "t.csv").write_bytes(table([record], spell))
    [trace] = read_traces(path)
    assert {field: getattr(trace, field) for field in record} == record


def test_a_csv_cell_may_be_long_or_hold_messages(save):
    chat = [{"role": "system", "content": "s"}, {"role": "user", "content": "p"}]
    [trace] = read_traces(save(table([{"prompt": chat, "steps": ["a" * 200_000], "outcome": "TRUE"}], repr), "t.csv"))
    assert (trace.system, trace.prompt, len(trace.steps[0]), trace.outcome) == ("s", "p", 200_000, 1)


@pytest.mark.parametrize(
    ("data", "message"),
    [
        (b"\nprompt,steps\n\"p\nq\",['a']\np,q,['a']\n", "line 5: 3 cells, but the header has 2"),
        (b"prompt,steps\np,\"['a'", "line 2: not valid CSV"),
        (b"prompt,steps,steps\n", "line 1: the column 'steps' is given twice"),
        (b"prompt,steps\np,one step\n", "line 2: steps is one string"),
        (b"prompt,steps\np,['a' ... 'z']\n", "line 2: step 2 is Ellipsis"),
        (b"prompt,steps\np,[str(1)]\n", "line 2: steps is one string"),
        (b"prompt,steps\ncaf\xe9,['a']\n", "line 2: not UTF-8"),
    ],
)
def test_a_bad_csv_row_is_refused_with_its_line(save, data, message):
    with pytest.raises(InputError, match=f"t.csv, {message}"):
        read_traces(save(data, "t.csv"))


def test_reading_json_loads_no_heavy_library():
    code = (
        "import sys; from audit_jax.formats import read_traces; read_traces('data/traces.jsonl');"
        "print(*{'jax', 'pyarrow', 'huggingface_hub'} & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", code], cwd=DATA.parent, text=True).split() == []
