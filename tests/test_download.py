"""Downloading ahead, with the hub's real client against a stand-in hub on loopback."""

import contextlib
import hashlib
import http.server
import json
import os
import shutil
import subprocess
import sys
import threading
from urllib.parse import urlsplit

import pytest

from audit_jax import download
from audit_jax.errors import InputError
from tests import checkpoints
from tests.conftest import ROOT

MODEL, COMMIT, EARLIER = "lab/tiny", "a" * 40, "b" * 40
EACH = """
import sys
from audit_jax import InputError, cli, download
cli.hide_torch()
for name in sys.argv[1:]:
    try:
        download.main(["download", name])
    except InputError as error:
        print(name, "refused:", repr(str(error)))
"""


@contextlib.contextmanager
def hub(folders, sent):
    """Serves folders, by NAME or NAME@TAG, and yields the address. `sent` gains the path of each file sent whole."""
    pages = {}
    for given, folder in folders.items():
        name, _, tag = given.partition("@")
        commit = EARLIER if tag else COMMIT
        files = {str(path.relative_to(folder)): path.read_bytes() for path in folder.rglob("*") if path.is_file()}
        tree = [
            {"type": "file", "path": n, "size": len(b), "oid": hashlib.sha1(b).hexdigest()} for n, b in files.items()
        ]
        pages |= {f"/{name}/resolve/{commit}/{file}": content for file, content in files.items()}
        pages[f"/api/models/{name}/tree/{commit}"] = json.dumps(tree).encode()
        for revision in (tag or "main", commit):
            pages[f"/api/models/{name}/revision/{revision}"] = json.dumps({"id": name, "sha": commit}).encode()

    class Handler(http.server.BaseHTTPRequestHandler):
        def do_HEAD(self):
            page = pages.get(urlsplit(self.path).path, b"")
            if span := self.headers["Range"]:
                first, last = map(int, span.removeprefix("bytes=").split("-"))
                page = page[first : last + 1]
            self.send_response(404 if not page else 206 if span else 200)
            if not page:
                self.send_header("X-Error-Code", "EntryNotFound" if "/resolve/" in self.path else "RevisionNotFound")
            self.send_header("Content-Length", str(len(page)))
            self.send_header("ETag", hashlib.sha1(page).hexdigest())
            self.send_header("X-Repo-Commit", EARLIER if EARLIER in self.path else COMMIT)
            self.end_headers()
            return page

        def do_GET(self):
            if not self.headers["Range"]:
                sent.append(self.path)
            self.wfile.write(self.do_HEAD())

        def log_message(self, *_):
            pass

    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}"
        finally:
            server.shutdown()


@pytest.fixture
def fetch(tmp_path, monkeypatch):
    """Runs Python against a hub that serves `folders`, with an empty cache. Gives its output and the files sent."""
    monkeypatch.setenv("HF_HOME", str(tmp_path / "home"))
    monkeypatch.setenv("HF_HUB_CACHE", str(tmp_path / "home/hub"))

    def run(folders, *arguments, offline="0"):
        with hub(folders, sent := []) as address:
            monkeypatch.setenv("HF_ENDPOINT", address)
            env = os.environ | {"HF_HUB_OFFLINE": offline, "HF_HUB_DISABLE_TELEMETRY": "1", "NO_PROXY": "127.0.0.1"}
            done = subprocess.run([sys.executable, *arguments], cwd=ROOT, env=env, capture_output=True, text=True)
        assert done.returncode == 0, done.stderr
        return done.stdout, sent

    return run


def test_an_adapter_downloaded_ahead_runs_offline_on_the_revision_of_its_base(fetch, command, tiny, tmp_path):
    served = checkpoints.write(tmp_path / "served", shard="100KB")
    (served / "pytorch_model.bin").write_bytes(b"not needed")
    (served / "additional_chat_templates").mkdir()
    (served / "additional_chat_templates/tools.jinja").write_text(checkpoints.TEMPLATE + "Tools:")
    checkpoints.adapt(served, adapter := tmp_path / "adapter")
    checkpoints.edit_json(adapter / "adapter_config.json", base_model_name_or_path="lab/base", revision="v1")
    folders = {MODEL: adapter, "lab/base@v1": served, "lab/base": tiny}
    printed, sent = fetch(folders, "-m", "audit_jax.download", MODEL)
    assert f"lab/base@{EARLIER}: " in printed and f"{MODEL}@{COMMIT}: " in printed
    names = {path.rpartition("/")[2] for path in sent}
    assert {"generation_config.json", "tools.jinja"} <= names and "pytorch_model.bin" not in names

    small = [f"--config.model.name={MODEL}", "--config.data.pairs=2,2,2", "--until=states"]
    done = command("--config=configs/quickstart.py", f"--workdir={tmp_path / 'run'}", *small)  # with HF_HUB_OFFLINE=1
    assert done.returncode == 0, done.stderr
    assert list((tmp_path / "run/seed0/states").glob("*/manifest.json"))
    cached = {path.read_bytes() for path in (tmp_path / "home").rglob("*.safetensors")}
    assert cached == {path.read_bytes() for folder in (served, adapter) for path in folder.glob("*.safetensors")}


def test_a_pinned_revision_is_fetched_and_what_cannot_be_loaded_is_not(fetch, tiny, tmp_path):
    refusals = {
        "sharded": "lacks tensor layers.4",
        "single": "but the config calls for",
        "pickled": f"hf download lab/pickled --revision {COMMIT}",
        "orphan": "no adapter_config.json",
        "variant": "peft_type is 'IA3'",
        "misfit": "but the config calls for",
        "tiny@v9": "at revision 'v9'",
    }
    for name in ("single", "pickled", "orphan"):
        shutil.copytree(tiny, tmp_path / name)
    checkpoints.edit_json(tmp_path / "single/config.json", intermediate_size=96)
    checkpoints.write(tmp_path / "sharded", shard="100KB")
    checkpoints.edit_json(tmp_path / "sharded/config.json", num_hidden_layers=5, layer_types=None)
    (tmp_path / "pickled/model.safetensors").rename(tmp_path / "pickled/pytorch_model.bin")
    (tmp_path / "orphan/adapter_model.bin").write_bytes(b"weights")
    for name, fault in (("variant", {"peft_type": "IA3"}), ("misfit", {"r": 5})):
        checkpoints.adapt(tiny, tmp_path / name)
        checkpoints.edit_json(tmp_path / name / "adapter_config.json", base_model_name_or_path=MODEL, **fault)
    folders = {f"lab/{path.name}": path for path in tmp_path.iterdir()} | {MODEL: tiny, f"{MODEL}@v1": tiny}

    printed, sent = fetch(folders, "-c", EACH, f"{MODEL}@v1", *(f"lab/{name}" for name in refusals))
    pinned, *lines = printed.splitlines()
    assert pinned.startswith(f"{MODEL}@{EARLIER}: ")
    for line, message in zip(lines, refusals.values(), strict=True):
        assert message in line.replace("\\'", "'")
    weights = [path for path in sent if path.endswith((".safetensors", ".bin"))]
    assert weights == [f"/{MODEL}/resolve/{EARLIER}/model.safetensors"]

    # Version 0.1.0 left this file out of the cache.
    next((tmp_path / "home").rglob(f"{EARLIER}/generation_config.json")).unlink()
    printed, sent = fetch({}, "-c", EACH, f"{MODEL}@v1", f"{MODEL}@{EARLIER}", offline="1")
    assert printed.splitlines() == [pinned, pinned] and not sent


def test_a_cut_off_shard_is_found_before_any_job_starts(tmp_path):
    weights = checkpoints.write(tmp_path) / "model.safetensors"
    weights.write_bytes(weights.read_bytes()[:-100])
    with pytest.raises(InputError, match="cut off"):
        download.main(["download", str(tmp_path)])
