"""Files as people save them, damaged files, limits, and the hub."""

import gzip
import json
import subprocess
import sys
from pathlib import Path

import huggingface_hub
import pyarrow
import pyarrow.parquet
import pytest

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
}


@pytest.fixture
def save(tmp_path):
    def save(data):
        (tmp_path / "f").write_bytes(data)
        return tmp_path / "f"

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
    "gzip": (gzip.compress(LINE), "f, line 1: .* unpack"),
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


@pytest.fixture
def hub(tmp_path, monkeypatch):
    """Stands in for the hub's client, and records what is downloaded."""
    files = {"data/test-1.parquet": "b", "data/test-0.parquet": "a", "data/train-0.parquet": "c", "load.py": ""}
    fetched = []

    def list_repo_files(repo, *, repo_type, revision):
        if (repo, repo_type) != ("owner/name", "dataset"):
            raise ConnectionError("no such data set")
        return list(files)

    def hf_hub_download(repo, name, *, repo_type, revision):
        fetched.append((name, revision))
        (tmp_path / files[name]).write_bytes(parquet([{"prompt": files[name], "completions": ["s"], "labels": [True]}]))
        return str(tmp_path / files[name])

    monkeypatch.setattr(huggingface_hub, "list_repo_files", list_repo_files)
    monkeypatch.setattr(huggingface_hub, "hf_hub_download", hf_hub_download)
    return fetched


def test_a_hub_glob_fetches_only_its_shards_and_numbers_them_as_one(hub):
    traces = read_traces("hf://datasets/owner/name@v1/data/test-*.parquet")
    assert [(trace.id, trace.prompt, trace.origin) for trace in traces] == [
        ("0", "a", "data/test-0.parquet, row 1"),
        ("1", "b", "data/test-1.parquet, row 1"),
    ]
    assert hub == [("data/test-0.parquet", "v1"), ("data/test-1.parquet", "v1")]


@pytest.mark.parametrize(
    ("address", "message"),
    [
        ("owner/name", "names no file"),
        ("owner/name/*.json", "matches no file. The data set holds: data/test-1.parquet"),
        ("owner/other/a.json", "could not be fetched: no such data set"),
    ],
)
def test_a_wrong_hub_address_is_explained(hub, address, message):
    with pytest.raises(InputError, match=message):
        read_traces(f"hf://datasets/{address}")


def test_reading_json_loads_no_heavy_library():
    code = (
        "import sys; from audit_jax.formats import read_traces; read_traces('data/traces.jsonl');"
        "print(*{'jax', 'pyarrow', 'huggingface_hub'} & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", code], cwd=DATA.parent, text=True).split() == []
