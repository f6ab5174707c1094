"""The command line in processes of its own: on several devices and hosts, killed, and stopped."""

import glob
import json
import os
import random
import shutil
import signal
import socket
import subprocess
import sys
import time

import numpy as np
import psutil
import pytest
import tensorstore as ts
from jax._src.clusters import cloud_tpu_cluster

from audit_jax import InputError, Trace
from audit_jax.data.results import Results
from audit_jax.runtime import distributed_process, hosts
from audit_jax.scorers.fit import METHODS
from audit_jax.states.extract import extract
from audit_jax.states.features import LOG_PROB
from audit_jax.states.tokens import Tokens
from benchmarks.kills import Bench, chunks
from tests.checkpoints import error, reference_states
from tests.conftest import ROOT

FOUR = {"XLA_FLAGS": "--xla_force_host_platform_device_count=4"}
GPU = {"JAX_PLATFORMS": "cuda", "XLA_PYTHON_CLIENT_PREALLOCATE": "false"}
A_CHUNK = "seed0/states/*/c/0/0"
needs_gpu = pytest.mark.skipif(not glob.glob("/dev/nvidia[0-9]*"), reason="there is no GPU")


@pytest.fixture(scope="module")
def bench(tiny, tmp_path_factory):
    return Bench(tiny, tmp_path_factory.mktemp("bench"))


def states(workdir):
    """As any zarr reader would open them."""
    folders = sorted(workdir.glob("seed0/*states/*"))
    assert [folder.parent.name for folder in folders] == ["states", "twin_states"]
    return np.concatenate(
        [ts.open({"driver": "zarr3", "kvstore": f"file://{f}/"}).result().read().result() for f in folders]
    )


def require_agreement(workdir, whole):
    assert error(states(workdir), states(whole)) < 1e-4
    found, expected = (Results.read(folder / "results.json") for folder in (workdir, whole))
    for method in METHODS:
        assert found.get(method, "pvs")["value"] == pytest.approx(expected.get(method, "pvs")["value"], abs=2e-3)


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


def two_hosts(timeout=120):
    shared = [f"--coordinator=127.0.0.1:{free_port()}", "--hosts=2", f"--host_timeout={timeout}"]
    return [[*shared, f"--host={host}"] for host in range(2)]


def require_message(job, message):
    status, output = job.end()
    assert status == 2 and message in output.splitlines()[-1], output
    assert "Traceback" not in output and "Terminating" not in output


@pytest.mark.parametrize("flags", [[], ["--shard_weights"]])
def test_four_devices_agree_with_one(bench, tmp_path, flags):
    require_agreement(bench.run(tmp_path, *flags, **FOUR, KEEP_PROGRAMS_PAST="0"), bench.whole)


def test_weights_are_sharded_when_copies_would_not_fit_and_give_hugging_faces_states(tiny, tiny_model, tmp_path):
    """Two of the traces take several rows, and at least one of the four devices has nothing to do."""
    script = """
import json, sys
import numpy as np
from audit_jax import cli
cli.hide_torch()
from audit_jax import Trace, load_model
from audit_jax.runtime import devices
from audit_jax.states.extract import extract
from audit_jax.states.features import LOG_PROB, Feature
from audit_jax.states.tokens import Tokens
free, devices.free_memory = devices.free_memory, lambda: 1_000_000  # the weights take 430 kB
model, devices.free_memory = load_model(sys.argv[1], "float32"), free
tokens = Tokens.of(model, [Trace(*given) for given in json.loads(sys.argv[2])])
((_, pooled),) = extract(model, tokens, [Feature((4,)), LOG_PROB], row_tokens=64)
np.savez(sys.argv[3], *pooled, model.decoder.layers[0].up.kernel[...].addressable_shards[0].data.shape[0])
"""
    given = [("p", ["a", "b" * 150]), ("p", ["a", "c" * 70, "e"]), ("q", ["d"])]
    line = [sys.executable, "-c", script, tiny, json.dumps(given), tmp_path / "found.npz"]
    done = subprocess.run(
        line, cwd=ROOT, env=os.environ | FOUR | {"JAX_PLATFORMS": "cpu"}, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stderr
    found_states, found_logs, rows_on_a_device = np.load(tmp_path / "found.npz").values()
    traces = [Trace(*own) for own in given]
    ((_, (logs,)),) = extract(tiny_model, Tokens.of(tiny_model, traces), [LOG_PROB], row_tokens=64)
    assert rows_on_a_device == 48 / 4
    assert error(found_states, reference_states(tiny, traces)[4]) < 1e-4
    np.testing.assert_allclose(found_logs, logs, rtol=1e-4)


def test_two_hosts_share_the_chunks_and_end_with_one_hosts_bytes(bench, tmp_path):
    jobs = [bench.start(tmp_path, *flags) for flags in two_hosts()]
    (status, output), (other_status, other_output) = (job.end() for job in jobs)
    assert (status, other_status) == (0, 0), output + other_output
    assert "Fault profile" in output and "Fault profile" not in other_output
    bench.require_same(tmp_path)


def test_a_host_that_never_arrives_is_a_message_on_either_side(bench, tmp_path):
    for job in [bench.start(tmp_path, *two_hosts(timeout=3)[host]) for host in range(2)]:  # each at its own port
        require_message(job, "Not every host arrived at 127.0.0.1")


@pytest.mark.parametrize("dead", [0, 1])
def test_a_host_that_dies_is_a_message_and_one_host_finishes_the_job(bench, tmp_path, dead):
    many = "--config.features.chunk_steps=3"  # so that the kill comes long before the last chunk
    jobs = [bench.start(tmp_path, many, *flags) for flags in two_hosts(timeout=12)]
    jobs[dead].reach(tmp_path, f"seed0/states/*/c/{dead}/0")
    children = psutil.Process(jobs[dead].process.pid).children()
    jobs[dead].end(0)
    require_message(jobs[1 - dead], "lost contact with another host")
    assert [child.status() for child in children if child.is_running()] in ([], [psutil.STATUS_ZOMBIE])
    before = chunks(tmp_path)
    assert before and before.items() < chunks(bench.run(tmp_path, many, "--until=states")).items()
    assert error(states(tmp_path), states(bench.whole)) < 1e-4


def test_hosts_with_different_configs_are_refused(bench, tmp_path):
    jobs = [bench.start(tmp_path, *flags, f"--config.seeds=({host},)") for host, flags in enumerate(two_hosts())]
    for job in jobs:
        require_message(job, "Hosts 0 and 1 differ in the config")


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (("127.0.0.1:1", 2, None, None), "Give all of"),
        (("127.0.0.1:1", 2, 0, "slurm"), "--cluster alone"),
        (("127.0.0.1", 2, 0, None), "a free port"),
        (("127.0.0.1:1", 2, 2, None), "numbered from 0"),
    ],
)
def test_impossible_host_flags_are_refused(flags, message):
    with pytest.raises(InputError, match=message):
        hosts.options(*flags)


@pytest.mark.parametrize("cluster", ["tpu", "slurm"])
def test_a_worker_of_a_tpu_pod_keeps_to_its_own_chips(monkeypatch, cluster):
    """The machine's metadata is a stand-in, and so is jax.distributed's child. Nothing is asked of the network."""
    metadata = {"tpu-env": "ACCELERATOR_TYPE: 'v4-32'\nCHIPS_PER_HOST_BOUNDS: '2,2,1'\nHOST_BOUNDS: '1,1,4'\n"}
    monkeypatch.setattr(cloud_tpu_cluster, "get_metadata", lambda key: (metadata[key], 200))
    monkeypatch.setattr(os, "environ", {"TPU_PROCESS_BOUNDS": "1,1,4"})
    options, start = hosts.options(None, None, None, cluster), subprocess.Popen
    line = [shutil.which("echo"), json.dumps([3, 4, distributed_process.chips(options)])]
    monkeypatch.setattr(subprocess, "Popen", lambda _, **settings: start(line, **settings))
    with hosts.joined(options, 20) as team:
        assert (team.index, team.count) == (3, 4)
    chips = {"TPU_CHIPS_PER_PROCESS_BOUNDS": "2,2,1", "TPU_CHIPS_PER_HOST_BOUNDS": "2,2,1"} if cluster == "tpu" else {}
    assert os.environ == {"TPU_PROCESS_BOUNDS": "1,1,1", "TPU_HOST_BOUNDS": "1,1,1"} | chips


@pytest.mark.parametrize("stage", ["later chunks", "saving scorers", "results and report"])
def test_a_killed_run_ends_with_the_unbroken_runs_bytes(bench, tmp_path, stage):
    bench.kill_and_resume(tmp_path / "run", stage, random.Random(stage))


def test_sigterm_ends_the_job_promptly_and_it_resumes_on_other_devices(bench, tmp_path):
    job = bench.start(tmp_path)
    job.reach(tmp_path, A_CHUNK)
    os.kill(job.process.pid, signal.SIGTERM)
    asked, (status, output) = time.monotonic(), job.end()
    assert status == 143 and output.endswith("Stopped by SIGTERM. Run the same command to continue.\n")
    assert time.monotonic() - asked < 10 and "Traceback" not in output and not list(tmp_path.rglob("*.__lock"))
    before = chunks(tmp_path)
    bench.run(tmp_path, "--until=states", **FOUR)
    assert before.items() <= chunks(tmp_path).items() and error(states(tmp_path), states(bench.whole)) < 1e-4


@needs_gpu
def test_a_gpu_agrees_with_the_cpu_and_its_finished_run_opens_on_the_cpu(bench, tmp_path):
    require_agreement(bench.run(tmp_path / "gpu", **GPU), bench.whole)
    moved = shutil.copytree(tmp_path / "gpu", tmp_path / "cpu")
    status, output = bench.start(moved).end()
    assert status == 0 and "finished already" in output
    require_agreement(moved, bench.whole)


@needs_gpu
@pytest.mark.parametrize("environment", [GPU, {}], ids=["on the GPU", "on the CPU"])
def test_a_run_killed_on_a_gpu_resumes(bench, tmp_path, environment):
    job = bench.start(tmp_path, **GPU)
    job.reach(tmp_path, A_CHUNK)
    assert job.end(0)[0] == -9
    before = chunks(tmp_path)
    require_agreement(bench.run(tmp_path, **environment), bench.whole)
    assert before.items() <= chunks(tmp_path).items()
