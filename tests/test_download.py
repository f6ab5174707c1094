"""Downloading ahead, with the hub's real client against a stand-in hub on loopback."""

import contextlib
import hashlib
import http.server
import json
import os
import subprocess
import sys
import threading
from urllib.parse import urlsplit

import pytest

from audit_jax import download
from audit_jax.errors import InputError
from tests import checkpoints
from tests.conftest import ROOT

MODEL, COMMIT = "lab/tiny", "a" * 40


@contextlib.contextmanager
def hub(folder):
    """Serves a folder as one model, and yields the address."""
    files = {path.name: path.read_bytes() for path in folder.iterdir()}
    tree = [{"type": "file", "path": n, "size": len(b), "oid": hashlib.sha1(b).hexdigest()} for n, b in files.items()]
    pages = {f"/{MODEL}/resolve/{COMMIT}/{name}": content for name, content in files.items()} | {
        f"/api/models/{MODEL}/revision/main": json.dumps({"id": MODEL, "sha": COMMIT}).encode(),
        f"/api/models/{MODEL}/tree/{COMMIT}": json.dumps(tree).encode(),
    }

    class Handler(http.server.BaseHTTPRequestHandler):
        def do_HEAD(self):
            page = pages.get(urlsplit(self.path).path, b"")
            self.send_response(200 if page else 404)
            self.send_header("Content-Length", str(len(page)))
            self.send_header("ETag", hashlib.sha1(page).hexdigest())
            self.send_header("X-Repo-Commit", COMMIT)
            self.end_headers()
            return page

        def do_GET(self):
            self.wfile.write(self.do_HEAD())

    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}"
        finally:
            server.shutdown()


def test_a_model_downloaded_ahead_runs_offline(command, tmp_path, monkeypatch):
    served = checkpoints.write(tmp_path / "served", shard="100KB")
    (served / "pytorch_model.bin").write_bytes(b"not needed")
    monkeypatch.setenv("HF_HOME", str(tmp_path / "home"))
    monkeypatch.setenv("HF_HUB_CACHE", str(tmp_path / "home/hub"))
    with hub(served) as address:
        monkeypatch.setenv("HF_ENDPOINT", address)
        online = os.environ | {"HF_HUB_OFFLINE": "0", "HF_HUB_DISABLE_TELEMETRY": "1", "NO_PROXY": "127.0.0.1"}
        line = [sys.executable, "-m", "audit_jax.download", MODEL]
        done = subprocess.run(line, cwd=ROOT, env=online, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    assert not list((tmp_path / "home").rglob("*.bin"))

    small = [f"--config.model.name={MODEL}", "--config.data.pairs=2,2,2", "--until=states"]
    done = command("--config=configs/quickstart.py", f"--workdir={tmp_path / 'run'}", *small)  # with HF_HUB_OFFLINE=1
    assert done.returncode == 0, done.stderr
    assert list((tmp_path / "run/seed0/states").glob("*/manifest.json"))


def test_a_cut_off_shard_is_found_before_any_job_starts(tmp_path):
    weights = checkpoints.write(tmp_path) / "model.safetensors"
    weights.write_bytes(weights.read_bytes()[:-100])
    with pytest.raises(InputError, match="cut off"):
        download.main(["download", str(tmp_path)])
