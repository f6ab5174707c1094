"""How much memory a job has, and how extraction divides it."""

import types

import jax
import numpy as np
import psutil
import pytest

from audit_jax import InputError, Trace, step_states
from audit_jax.runtime import devices, host_memory
from audit_jax.states import forward
from audit_jax.states.budget import Budget
from audit_jax.states.features import Feature
from audit_jax.states.tokens import Spanned
from audit_jax.states.tree import Tree
from tests import accelerators

GIB = 2**30
JOB = "slurm/uid_5/job_41"
NO_LIMIT_IN_VERSION_1 = 9223372036854771712


@pytest.fixture
def node(tmp_path, monkeypatch):
    """A node with 500 GiB free, on which this process holds 1 GiB. Gives the GiB left under these control groups."""
    monkeypatch.setattr(psutil, "virtual_memory", lambda: types.SimpleNamespace(available=500 * GIB))
    monkeypatch.setattr(psutil.Process, "memory_info", lambda _: types.SimpleNamespace(rss=GIB))
    monkeypatch.setattr(host_memory, "_PROCESS_GROUPS", tmp_path / "own")
    monkeypatch.setattr(host_memory, "_GROUPS", tmp_path)
    for unit in ("NODE", "CPU", "GPU"):
        monkeypatch.delenv(f"SLURM_MEM_PER_{unit}", raising=False)

    def left(files):
        for name, text in files.items():
            (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / name).write_text(f"{text}\n")
        return host_memory.host_memory() / GIB

    return left


GROUPS = {
    "no control groups": ({}, 500),
    "version 2, in a container": ({"own": "0::/", "memory.max": 8 * GIB}, 7),
    "version 2, with no limit": ({"own": "0::/user.slice", "user.slice/memory.max": "max"}, 500),
    "version 2, where the job's other tasks count and its cached files do not": (
        {
            "own": f"0::/{JOB}/step_0/user/task_0",
            f"{JOB}/step_0/user/task_0/memory.max": "max",
            f"{JOB}/step_0/memory.max": 64 * GIB,
            f"{JOB}/memory.max": 32 * GIB,
            f"{JOB}/memory.stat": f"anon {3 * GIB}\nfile {20 * GIB}\nshmem {GIB}\nanon_thp {GIB}",
        },
        28,
    ),
    "version 1, under Slurm": (
        {
            "own": f"7:cpu,cpuacct:/other\n4:memory:/{JOB}/step_0\n1:name=systemd:/other\n0::/",
            "memory/memory.limit_in_bytes": NO_LIMIT_IN_VERSION_1,
            "memory/other/memory.limit_in_bytes": 2 * GIB,
            f"memory/{JOB}/step_0/memory.limit_in_bytes": NO_LIMIT_IN_VERSION_1,
            f"memory/{JOB}/memory.limit_in_bytes": 32 * GIB,
            f"memory/{JOB}/memory.stat": f"rss 0\ntotal_cache {20 * GIB}\ntotal_rss {2 * GIB}\ntotal_shmem 0",
        },
        30,
    ),
    "version 1, in a container": ({"own": "4:memory:/docker/0123", "memory/memory.limit_in_bytes": 8 * GIB}, 7),
}


@pytest.mark.parametrize("name", GROUPS)
def test_the_tightest_control_group_sets_the_memory(node, name):
    files, expected = GROUPS[name]
    assert node(files) == expected


@pytest.mark.parametrize(
    ("variables", "expected"),
    [
        ({"MEM_PER_NODE": "32768"}, 31),
        ({"MEM_PER_NODE": "0"}, 500),
        ({"MEM_PER_CPU": "2048", "CPUS_ON_NODE": "8"}, 15),
        ({"MEM_PER_GPU": "20480", "GPUS_ON_NODE": "2"}, 39),
    ],
)
def test_a_slurm_job_without_control_groups_keeps_to_what_it_asked_for(node, monkeypatch, variables, expected):
    for name, value in variables.items():
        monkeypatch.setenv(f"SLURM_{name}", value)
    assert node({}) == expected


def test_memory_never_holds_two_caches(tiny_model, monkeypatch):
    """JAX's own list of arrays is counted after each layer of each row. The model has four layers."""
    counts, layer = [], forward._layer

    def counted(*arguments, **static):
        x, cached = layer(*arguments, **static)
        counts.append(sum(array.shape == cached.k.shape for array in jax.live_arrays()))
        return x, cached

    monkeypatch.setattr(forward, "_layer", counted)
    traces = [Trace("Count.", [f"{i} plus {i} is {2 * i}." for i in range(20)])]
    step_states(tiny_model, traces, layers=3, row_tokens=64)
    assert len(counts) >= 6 and set(counts) == {3 * 2}


@pytest.fixture
def budget(monkeypatch):
    """Qwen3-4B's budget on an accelerator with so many bytes free, for 16,384 tokens in traces of a given length."""
    monkeypatch.setattr(jax, "default_backend", lambda: "gpu")
    model = types.SimpleNamespace(decoder=types.SimpleNamespace(arch=accelerators.architecture()), dtype="bfloat16")

    def of(free, tokens, layer=36):
        monkeypatch.setattr(devices, "free_memory", lambda: int(free))
        traces = [Spanned(np.full(tokens, own, np.int32), np.array([[0, 1]])) for own in range(16384 // tokens)]
        return Budget.of(model, [Tree.of(traces)], [Feature((layer,))])

    return of


def test_rows_grow_with_free_memory_and_make_way_for_the_cache(budget):
    short, long = ([budget(free, tokens).row_length() for free in (4e9, 8e9, 70e9)] for tokens in (256, 16384))
    assert short[0] < short[1] < short[2] == long[2] == 16384
    assert long[0] < short[0] and long[1] < short[1]


def test_a_cache_that_cannot_fit_is_refused_with_advice_that_helps(budget):
    """20,480 places, of 36 layers with 4,096 bytes each, are 3.02 GB."""
    with pytest.raises(InputError, match=r"16,384 tokens needs 3\.0 GB .* 2\.0 GB is free") as refusal:
        budget(2e9, 16384)
    assert "row_tokens" not in str(refusal.value) and "MEM_FRACTION=0.95" in str(refusal.value)
    assert "shorter traces" in str(refusal.value) and budget(2e9, 4096).row_length() >= 64
    assert "earlier layers" in str(refusal.value) and budget(2e9, 16384, layer=18).row_length() >= 64


def test_after_a_failed_allocation_the_advice_names_what_takes_the_memory(budget):
    assert "keys and values" in budget(4e9, 16384).advice(128)
    assert "keys and values" not in budget(4e9, 256).advice(4096)
    assert "row_tokens" in budget(4e9, 256).advice(4096) and "row_tokens" not in budget(4e9, 256).advice(64)
