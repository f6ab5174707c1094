"""Run folders at gs:// paths. The clients read their settings once, so each use is a process of its own."""

import itertools
import os
import re
import subprocess
import sys

import pytest

from audit_jax import InputError
from audit_jax.data.results import Results
from audit_jax.storage import files
from tests import bucket
from tests.conftest import ROOT

RUN = f"gs://{bucket.NAME}/runs/a"
HOLD = """
import sys
from absl import flags
from audit_jax import cli
from audit_jax.storage import files, locks, run_folder
locks.RENEWAL_SECONDS, locks.EXPIRY_SECONDS = 0.2, 3
def main(argv):
    with run_folder.RunFolder(files.path_of(argv[1])).working_on(0):
        print("holding", flush=True)
        sys.stdin.read()
cli.run(main, flags.FLAGS)
"""
TWO_RUNS = """
import sys
from audit_jax import config, experiments, load_verifier
from audit_jax.storage import files
from audit_jax import cli
cli.hide_torch()
settings = config.validity("logic", (6, 3, 3), ("A", "A", "A"), (0,))
settings.update({"model": {"name": sys.argv[2], "dtype": "float32"}, "scorers": {"l2": (0.1,)}, "resamples": 100})
settings.features.chunk_steps = 100
folder = files.path_of(sys.argv[1])
experiments.run(settings, folder)
first = load_verifier(sys.argv[1]).scorer.weights
(chunk,) = folder.glob("seed0/states/*/c/1/0")
whole = chunk.read_bytes()
with files.replacing(chunk) as partial:
    partial.write_bytes(whole[::-1])
settings.resamples = 101
experiments.run(settings, folder, "states")
assert chunk.read_bytes() == whole and (load_verifier(folder / "previous/1").scorer.weights == first).all()
files.copy(folder, files.path_of(sys.argv[3]))
"""
OUTAGE = """
import sys
import gcsfs, numpy as np
from audit_jax import InputError
from audit_jax.storage import checkpoints, files, run_folder
from audit_jax.coupling import training
from audit_jax.states.store import StoredStates
gcsfs.core.GCSFileSystem.retries, files.RETRIES = 1, 1
gcsfs.retry.is_retriable = lambda _: False  # or each request would be tried for half a minute
run = files.path_of(sys.argv[1])
folder, states = run_folder.RunFolder(run), StoredStates(run / "seed0/states/a", (4, 3), 2)
def claim():
    with folder.working_on(0):
        folder.claim({"config": "a", "measurement": "a"}, 0)
        files.write_json(run / "seed0/results.json", {})
claim()
checkpoints.save(run / "checkpoint", [np.ones(2)])
states.write(0, np.ones((2, 3), np.float32)).result()
steps = {
    "restore": lambda: training._restored(run / "checkpoint", (np.zeros(2),))[0].tolist(),
    "save": lambda: checkpoints.save(run / "checkpoint", [np.zeros(2)]),
    "states": states.missing,
    "seeds": lambda: len(folder.finished({"config": "a"})),
    "claim": claim,
}
print("ready", flush=True)
for line in sys.stdin:
    try:
        print(steps[line.strip()](), flush=True)
    except InputError as error:
        print(type(error).__name__, repr(str(error)), flush=True)
"""


@pytest.fixture
def server():
    with bucket.serving() as server:
        yield server


@pytest.fixture
def start(server):
    started = []

    def start(script, *arguments):
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
        line, environment = [sys.executable, "-c", script, *arguments], os.environ | server.environment
        started.append(subprocess.Popen(line, cwd=ROOT, env=environment, text=True, **pipes))
        return started[-1]

    yield start
    for process in started:
        process.kill()


def require_message(process, message):
    assert process.wait(60) == 2
    assert message in (errors := process.stderr.read()) and "Traceback" not in errors


def test_a_run_in_a_bucket_is_whole_mends_a_chunk_and_keeps_displaced_results(start, tiny, tmp_path):
    process = start(TWO_RUNS, RUN, tiny, tmp_path)
    _, errors = process.communicate(timeout=300)
    assert process.returncode == 0, errors
    kept = tmp_path / "previous/1"
    assert Results.read(kept / "results.json").get("local_validity", "pvs")["n"] > 0
    assert (kept / "report.html").exists() and (kept / "figures/figure2.pdf").read_bytes().startswith(b"%PDF")
    assert {path.name for path in tmp_path.glob("[!.]*")} == {"config.json", "identity.json", "previous", "seed0"}
    assert not any((tmp_path / "seed0" / name).exists() for name in ("results.json", "scores.jsonl", "scorers"))


def test_a_bucket_that_fails_is_an_error_and_costs_nothing(start, server):
    job = start(OUTAGE, RUN)

    def answer(step):
        print(step, file=job.stdin, flush=True)
        return job.stdout.readline().strip()

    assert job.stdout.readline() == "ready\n", job.stderr.read()
    before = dict(server.objects)
    outages = [
        ("restore", lambda method, name, query: "/d/" in name),
        ("restore", lambda method, name, query: name.endswith("arrays.json")),
        ("restore", lambda method, name, query: name.endswith("arrays.json") and "alt" in query),
        ("restore", lambda method, name, query: "checkpoint/" in query.get("prefix", "")),
        ("save", lambda method, name, query: method == "POST"),
        ("states", lambda method, name, query: "/c/0/" in name),
        ("seeds", lambda method, name, query: not name),
        ("claim", lambda method, name, query: name.endswith("identity.json")),
        ("claim", lambda method, name, query: name.endswith(".written.json")),
    ]
    for status, (step, fails) in itertools.product((503, 502), outages):
        server.failing = lambda *request, status=status, fails=fails: fails(*request) and status
        assert re.match("InputError .*could not be (read|written)", answer(step)), (status, step)
        assert server.objects == before
    server.failing = lambda *_: None
    assert [answer(step) for step in ("restore", "states", "seeds")] == ["[1.0, 1.0]", "{2}", "1"]


def test_a_lease_keeps_others_out_and_ends_with_its_job(start, server):
    first = start(HOLD, RUN)
    assert first.stdout.readline() == "holding\n"
    require_message(start(HOLD, RUN), f"Another job is working on {RUN}/seed0")
    first.kill()
    heir = start(HOLD, RUN)
    assert heir.stdout.readline() == "holding\n"
    heir.terminate()
    assert heir.wait(60) == 143 and not server.objects


def test_a_job_that_loses_its_lease_stops(start, server):
    holder = start(HOLD, RUN)
    assert holder.stdout.readline() == "holding\n"
    with server.lock:
        server.put("runs/a/seed0/.lock", b"another job")
    require_message(holder, "could not keep its lease")
    assert server.objects["runs/a/seed0/.lock"][1] == b"another job"


def test_a_bucket_that_does_not_exist_is_a_message(start):
    require_message(start(HOLD, "gs://absent/run"), "gs://absent/run/seed0 could not be written")


@pytest.mark.parametrize("address", ["s3://bucket/run", "gs://", "gs://bucket/"])
def test_other_addresses_are_refused(address):
    with pytest.raises(InputError, match="gs://BUCKET/FOLDER"):
        files.path_of(address)
