"""What a GPU or a TPU would be given to run, at Qwen3-4B's shapes. `accelerators.py` lowers it, and nothing is run."""

import itertools
import json
import os
import re
import subprocess
import sys

import jax
import pytest

from audit_jax.model.architecture import Architecture
from tests import accelerators
from tests.accelerators import PLACEMENTS, WEIGHTS
from tests.conftest import ROOT

EXTRACTIONS = list(itertools.product(("A100", "v5e"), ("bfloat16", "float32"), PLACEMENTS))
EXTRACTIONS.append(("T4", "bfloat16", "one"))
STAGES = {"_zeros", "_embed", "_layer", "_norm", "_span_sums", "_log_probs"}


@pytest.fixture(scope="module")
def report():
    four = {"XLA_FLAGS": "--xla_force_host_platform_device_count=4", "JAX_PLATFORMS": "cpu"}
    line = [sys.executable, "-m", "tests.accelerators"]
    done = subprocess.run(line, cwd=ROOT, env=os.environ | four, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout)


def products(text):
    """Each matrix product's type of operands, and whether it asks for the highest precision."""
    lines = [line for line in text.splitlines() if "stablehlo.dot_general" in line]
    return {(re.search(r": \(tensor<(?:\d+x)*(\w+)>", line)[1], "HIGHEST" in line) for line in lines}


def test_the_shapes_are_those_of_the_published_model(shared_data):
    folder = shared_data / "model_configs/Qwen3-4B-Instruct-2507"
    assert accelerators.architecture() == Architecture.read(folder / "config.json")
    assert sum(weight.size for weight in jax.tree.leaves(accelerators.abstract_decoder("bfloat16"))) == WEIGHTS / 2


@pytest.mark.parametrize(("chip", "dtype", "placement"), EXTRACTIONS)
def test_every_stage_of_extraction_lowers_with_the_chips_own_kernels(report, chip, dtype, placement):
    programs = report[f"extract {chip} {dtype} {placement}"]["programs"]
    assert set(programs) == STAGES
    assert all(f"num_partitions = {1 if placement == 'one' else 4}" in text for text in programs.values())
    assert ("__cudnn$fmha" in programs["_layer"]) == (chip == "A100" and dtype == "bfloat16")
    assert "x9728x" in programs["_layer"] and "151936x2560" in programs["_log_probs"]
    expected = {("bf16", False)} if dtype == "bfloat16" else {("f32", True)}
    assert products(programs["_layer"]) == products(programs["_log_probs"]) == expected
    assert products(programs["_span_sums"]) == {("f32", True)}


def test_devices_exchange_nothing_but_sharded_weights(report):
    assert report["extract v5e bfloat16 copies"]["collectives"] == {stage: [] for stage in STAGES}
    gathering = dict.fromkeys(("_embed", "_layer", "_log_probs"), ["all-gather"])  # noqa: RUF024
    assert report["extract v5e bfloat16 shares"]["collectives"] == {stage: [] for stage in STAGES} | gathering


@pytest.mark.parametrize("count", [1, 4])
@pytest.mark.parametrize(("chip", "eigenvectors"), [("A100", "@cusolver_syevd"), ("v5e", "@Eigh")])
def test_the_fit_lowers_for_one_device_and_keeps_float32_whole(report, chip, eigenvectors, count):
    programs = report[f"fit {chip} {count}"]["programs"]
    assert set(programs) == {"_times", "_add_transposed_times", "_start", "_direct", "_advance", "_losses"}
    assert eigenvectors in programs["_start"]
    assert all("num_partitions = 1" in text for text in programs.values())
    assert all(products(text) == {("f32", True)} for text in programs.values())


@pytest.mark.parametrize(("chip", "dtype", "count"), [("A100", "bfloat16", 4), ("v5e", "float32", 1)])
def test_couplings_training_step_lowers(report, chip, dtype, count):
    programs = report[f"train {chip} {dtype} {count}"]["programs"]
    assert set(programs) == {"fresh_optimizer", "_zeros", "_add", "_apply"}
    assert f"num_partitions = {count}" in programs["_add"]
    found = products(programs["_add"])
    assert found == {("f32", True)} if dtype == "float32" else ("bf16", False) in found


def test_no_program_needs_float64_or_calls_back_to_the_host(report):
    texts = [text for case in report.values() for text in case.get("programs", {}).values()]
    assert len(texts) > 100
    assert not [found for text in texts for found in re.findall(r"[<x]f64>|@\w*(?:callback|lapack)\w*", text)]


def test_a_trace_of_16384_tokens_fits_beside_the_weights_on_a_chip_of_16_gb(report):
    """The peak is by XLA's own analysis of the programs, as its CPU compiler lays them out."""
    keys_and_values = 16384 * 36 * 2 * 8 * 128 * 2  # tokens, layers, two, heads, their size, bytes: 2.4 GB
    assert keys_and_values < report["long trace"]["peak"] < 2 * keys_and_values < 16e9 - WEIGHTS
    assert report["long trace"]["row"] >= 512
