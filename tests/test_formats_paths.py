"""Folders and globs, on disk and on the hub."""

import json
from urllib.parse import unquote

import huggingface_hub
import pytest
from huggingface_hub.utils import _http

from audit_jax.errors import InputError
from audit_jax.formats import read_traces

FILES = ["b.jsonl", "data/a-1.jsonl", "data/a-0.jsonl", "data/deep/c.json", "data/.hidden.jsonl", "data/README.md"]
MATCHES = {
    "b.jsonl": ["b.jsonl"],
    "*.jsonl": ["b.jsonl"],
    "data/a-?.jsonl": ["data/a-0.jsonl", "data/a-1.jsonl"],
    "**/[ab]*.jsonl": ["b.jsonl", "data/a-0.jsonl", "data/a-1.jsonl"],
    "data": ["data/a-0.jsonl", "data/a-1.jsonl", "data/deep/c.json"],
    "data/deep/": ["data/deep/c.json"],
}


def save(folder, *names, **fields):
    for name in names:
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(json.dumps({"prompt": name, "completions": ["s"], **fields}))


@pytest.mark.parametrize("pattern", MATCHES)
def test_a_folder_or_glob_is_read_as_one_file_in_order_of_name(tmp_path, pattern):
    save(tmp_path, *FILES)
    traces = read_traces(f"{tmp_path}/{pattern}")
    assert [(int(trace.id), trace.prompt) for trace in traces] == list(enumerate(MATCHES[pattern]))


def test_brackets_in_a_real_name_are_no_glob(tmp_path):
    save(tmp_path, "run[1]/x/t[2].jsonl", "run1/x/t2.jsonl")
    assert [trace.origin for trace in read_traces(tmp_path / "run[1]/x/t[2].jsonl")] == ["t[2].jsonl, line 1"]
    assert [trace.origin for trace in read_traces(tmp_path / "run[1]")] == ["x/t[2].jsonl, line 1"]
    with pytest.raises(InputError, match="matches no file"):
        read_traces(tmp_path / "*.csv")


def test_files_that_are_named_after_splits_keep_them_apart(tmp_path):
    save(tmp_path, "latest/train-00000-of-00001.jsonl", "test/0.jsonl", "validation.jsonl")
    assert [trace.split for trace in read_traces(tmp_path)] == ["train", "test", "val"]
    assert {trace.split for trace in read_traces(tmp_path, fields={"split": "-"})} == {None}
    assert {trace.split for trace in read_traces(tmp_path / "latest")} == {None}
    save(tmp_path, "more.jsonl")
    with pytest.raises(InputError, match=r"more\.jsonl is read with files that are named after splits"):
        read_traces(tmp_path)


@pytest.fixture
def hub(tmp_path, monkeypatch):
    """Answers the requests of the hub's own client in this process, and records what it would download."""
    fetched = []
    session = huggingface_hub.get_session()
    http = __import__(type(session).__module__.partition(".")[0])
    folders = {name.rpartition("/")[0] for name in FILES} - {""}

    def answer(request):
        parts = [unquote(part) for part in request.url.raw_path.decode().partition("?")[0].split("/")[3:]]
        if parts[:2] != ["owner", "name"]:
            return http.Response(404, headers={"X-Error-Code": "RepoNotFound"})
        if parts[2:3] != ["tree"]:
            return http.Response(200, json={"id": "owner/name"})
        if (folder := "/".join(parts[4:])) not in {"", *folders}:
            return http.Response(404, headers={"X-Error-Code": "EntryNotFound"})
        deep = request.url.params.get("recursive", "").lower() == "true"
        inside = [name for name in (*FILES, *folders) if name.startswith(folder and folder + "/")]
        inside = [name for name in inside if deep or name.rpartition("/")[0] == folder]
        kinds = {name: "directory" if name in folders else "file" for name in inside}
        return http.Response(
            200, json=[{"type": kind, "path": name, "size": 1, "oid": "0"} for name, kind in kinds.items()]
        )

    def hf_hub_download(repo, name, *, repo_type, revision):
        fetched.append((name, revision))
        save(tmp_path, name)
        return str(tmp_path / name)

    monkeypatch.setattr(_http, "_GLOBAL_CLIENT", http.Client(transport=http.MockTransport(answer)))
    monkeypatch.setattr(huggingface_hub, "hf_hub_download", hf_hub_download)
    return fetched


@pytest.mark.parametrize("pattern", MATCHES)
@pytest.mark.parametrize(
    ("suffix", "revision"),
    [("", "main"), ("@v1", "v1"), ("@refs/convert/parquet", "refs/convert/parquet"), ("@a%2Fb", "a/b")],
)
def test_the_hub_fetches_only_what_matches_at_the_revision(hub, pattern, suffix, revision):
    traces = read_traces(f"hf://datasets/owner/name{suffix}/{pattern}")
    assert [trace.origin for trace in traces] == [f"{name}, line 1" for name in MATCHES[pattern]]
    assert hub == [(name, revision) for name in MATCHES[pattern]]


@pytest.mark.parametrize(
    ("address", "message"),
    [
        ("owner/name", "names no file"),
        ("owner/name@refs/convert/parquet", "names no file"),
        ("owner/name/*.json", "matches no file.* holds: b.jsonl, data"),
        ("owner/name/absent/a.json", "matches no file"),
        ("owner/other/a.json", "could not be fetched: .*not found"),
    ],
)
def test_a_wrong_hub_address_is_explained(hub, address, message):
    with pytest.raises(InputError, match=message):
        read_traces(f"hf://datasets/{address}")
    assert not hub
