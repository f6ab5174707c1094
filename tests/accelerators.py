"""Lowers the product's programs at Qwen3-4B's shapes for a GPU or a TPU, on a machine that has neither.

JAX is told that it has such devices, so the product chooses its kernels as it would there. Each of the product's jitted
functions is then lowered where it would have been run, and gives shapes in place of arrays. Four CPU devices stand for
several accelerators, and they must be asked for before JAX starts. So this file is a program, which prints a report.
"""

import contextlib
import dataclasses
import functools
import json
import re
import sys
import tempfile
import types
import weakref
from pathlib import Path
from unittest import mock

import jax
import jax.numpy as jnp
import numpy as np
from flax import nnx
from jax._src.cudnn import fused_attention_stablehlo
from jax.sharding import AxisType, Mesh, NamedSharding, PartitionSpec

from audit_jax.coupling import network, optimizer
from audit_jax.coupling.objective import Batch
from audit_jax.coupling.row_layout import RowLayout, VariantArrays
from audit_jax.coupling.variants import VARIANTS
from audit_jax.model.architecture import Architecture
from audit_jax.model.decoder import Decoder
from audit_jax.runtime import devices, products
from audit_jax.scorers import design, fit, solver
from audit_jax.scorers.losses import Targets
from audit_jax.states import forward, partition
from audit_jax.states.budget import Budget
from audit_jax.states.features import LOG_PROB, Feature
from audit_jax.states.tokens import Spanned

QWEN3_4B = {
    "model_type": "qwen3",
    "vocab_size": 151936,
    "hidden_size": 2560,
    "intermediate_size": 9728,
    "num_hidden_layers": 36,
    "num_attention_heads": 32,
    "num_key_value_heads": 8,
    "head_dim": 128,
    "max_position_embeddings": 262144,
    "rope_theta": 5000000,
    "tie_word_embeddings": True,
}
WEIGHTS = 2 * 4_022_468_096  # bytes in bfloat16
# The platform that JAX lowers for, the backend that it reports, the kind of device, and NVIDIA's compute capability.
CHIPS = {
    "A100": ("cuda", "gpu", "NVIDIA A100-SXM4-40GB", "8.0"),
    "T4": ("cuda", "gpu", "Tesla T4", "7.5"),
    "v5e": ("tpu", "tpu", "TPU v5 lite", None),
}
PLACEMENTS = ("one", "copies", "shares")  # one device; four with a copy of the weights each; four with a share each
FEATURES = [Feature((33, 34, 35, 36)), LOG_PROB]
JITTED = type(jax.jit(abs))


@functools.cache
def architecture():
    with tempfile.TemporaryDirectory() as folder:
        (path := Path(folder, "config.json")).write_text(json.dumps(QWEN3_4B))
        return Architecture.read(path)


class Shape(jax.ShapeDtypeStruct):
    """Stands for an array on the device. Unlike its base class, it can be referred to weakly."""


class Machine:
    """Within the block, the jitted functions of `modules` are lowered for `chip` and not run.

    `programs` has the last lowering of each. With `measure`, XLA also compiles each for the CPU, and `peak` is the most
    bytes that were held at once: the results of earlier programs that Python still holds, and the running program's.
    """

    def __init__(self, chip, count, modules, free=40e9, measure=False):
        self.platform, backend, kind, capability = CHIPS[chip]
        self.programs, self.traced, self.peak, self._measure = {}, {}, 0, measure
        self._held, self._known = weakref.WeakValueDictionary(), {}
        self.mesh = Mesh(np.array(jax.devices("cpu")[:count]), (devices.AXIS,), axis_types=(AxisType.Auto,))
        memory = {"bytes_limit": int(free), "bytes_in_use": 0}
        device = types.SimpleNamespace(device_kind=kind, compute_capability=capability, memory_stats=lambda: memory)
        self._changes = [
            (jax, "default_backend", lambda: backend),
            (jax, "local_devices", lambda: [device] * count),
            (jax, "local_device_count", lambda: count),
            (devices, "mesh", lambda: self.mesh),
            (fused_attention_stablehlo, "cuda_versions", types.SimpleNamespace(cudnn_get_version=lambda: 91000)),
        ]
        for module in modules:
            jitted = {name: value for name, value in vars(module).items() if isinstance(value, JITTED)}
            self._changes += [(module, name, self._lowering(name, function)) for name, function in jitted.items()]
        self._tracing = False

    def __enter__(self):
        self._stack = contextlib.ExitStack()
        for change in self._changes:
            self._stack.enter_context(mock.patch.object(*change))
        jax.clear_caches()
        products.widens.cache_clear()
        return self

    def __exit__(self, *_):
        self._stack.close()

    def _lowering(self, name, function):
        def lower(*arguments, **static):
            if self._tracing:  # one jitted function within another
                return function(*arguments, **static)
            leaves = jax.tree.leaves(arguments)
            key = (name, str(static), *(getattr(leaf, "shape", None) for leaf in leaves))
            if key not in self._known:
                with mock.patch.object(self, "_tracing", True):
                    self.traced[name] = traced = function.trace(*arguments, **static)
                self.programs[name] = traced.lower(lowering_platforms=(self.platform,))
                self._known[key] = self.programs[name], self._measure and traced.lower().compile().memory_analysis()
            program, memory = self._known[key]
            if memory:
                running = memory.temp_size_in_bytes + memory.output_size_in_bytes - memory.alias_size_in_bytes
                self.peak = max(self.peak, running + sum(x.size * x.dtype.itemsize for x in self._held.values()))
                for leaf, argument in zip(leaves, jax.tree.leaves(program.args_info), strict=True):
                    if argument.donated:
                        del self._held[id(leaf)]
            return jax.tree.map(self._result, program.out_info)

        return lower

    def _result(self, info):
        shape = Shape(info.shape, info.dtype)
        self._held[id(shape)] = shape
        return shape

    def placed(self, weights, shared=False):
        """As the loader leaves them: on several devices, either copied or with each matrix split by its rows."""

        def place(weight):
            spec = PartitionSpec(devices.AXIS) if shared and weight.ndim > 1 else PartitionSpec()
            return jax.ShapeDtypeStruct(weight.shape, weight.dtype, sharding=NamedSharding(self.mesh, spec))

        return jax.tree.map(place, weights) if self.mesh.size > 1 else weights

    def texts(self):
        return {name: program.as_text() for name, program in self.programs.items()}


@functools.cache
def abstract_decoder(dtype):
    return nnx.eval_shape(lambda: Decoder(architecture(), dtype, nnx.Rngs(0)))


def abstract_model(machine, dtype, shared=False):
    decoder = machine.placed(abstract_decoder(dtype), shared)
    return types.SimpleNamespace(decoder=decoder, head=decoder.embed.embedding.get_value(), dtype=dtype)


def extract(model, lengths):
    """Starts every row of traces with these numbers of tokens, which share nothing, and returns the rows' length."""
    traces = [Spanned(np.full(size, i, np.int32), np.array([[size - 9, size]])) for i, size in enumerate(lengths)]
    trees, _ = partition.split(traces, jax.local_device_count())
    length, since = Budget.of(model, trees, FEATURES).row_length(), [np.zeros(len(traces), np.int32)] * len(FEATURES)
    for _ in forward.launch(model, trees, np.cumsum([0, *(len(tree.last) for tree in trees)]), FEATURES, since, length):
        pass
    return length


def extraction(chip, dtype, placement):
    with Machine(chip, 1 if placement == "one" else 4, [forward]) as machine:
        extract(abstract_model(machine, dtype, placement == "shares"), [500] * 8)
        report = {"programs": machine.texts()}
        if chip == "v5e" and dtype == "bfloat16" and placement != "one":
            # XLA adds collectives when it partitions a program, and that step is the same on every platform.
            compiled = {name: traced.lower().compile().as_text() for name, traced in machine.traced.items()}
            pattern = r" (all-gather|all-reduce|all-to-all|collective-permute|reduce-scatter)(?:-start)?\("
            report["collectives"] = {name: sorted(set(re.findall(pattern, text))) for name, text in compiled.items()}
        return report


def fitting(chip, count):
    """One iteration, for 15 scorers on 100,000 steps. The solver's own loop needs values, so it can't be followed."""
    width, steps, columns, flips = QWEN3_4B["hidden_size"], 25 * design.BLOCK, 15, 8000

    def floats(*shape):
        return jax.ShapeDtypeStruct(shape, jnp.float32)

    with Machine(chip, count, [design, solver, fit]) as machine:
        block, targets = floats(design.BLOCK, width), Targets(*(floats(columns, n) for n in (steps, steps, flips)))
        covariance = design._add_transposed_times(floats(width, width), block, block, 0)
        problem, search = solver._start(targets, np.zeros((flips, 2), np.int32), floats(columns), covariance)
        design._add_transposed_times(floats(columns, width), block, search.residuals, 0)
        search, direction, weights, _ = solver._direct(problem, search, floats(width, columns))
        design._times(block, weights)
        solver._advance(problem, search, direction, floats(steps, columns))
        fit._losses(search.logits, targets, problem.flips)
        return {"programs": machine.texts()}


def training(chip, dtype, count):
    """A step of coupling on the first two layers, with a vocabulary of 4,096 words."""
    arch = dataclasses.replace(architecture(), vocabulary=4096, windows=(None, None))
    layout = RowLayout(prose=64, claims=96, sizes=(2, 3), scalar=(False, False))
    batch = Batch(np.full((8, layout.length), 9, np.int32), np.zeros((8, 2), np.float32), np.ones(8, np.float32))
    with Machine(chip, count, [optimizer]) as machine:
        made = machine.placed(nnx.eval_shape(lambda: network.initial(arch, layout, False, dtype, 0)))
        variant = VariantArrays.of(VARIANTS["consistency"])
        optimizer.update(made, optimizer.fresh_optimizer(made), batch, variant, np.float32(1e-3), 8)
        return {"programs": machine.texts()}


def long_trace(free):
    """Only the last two rows of 16,384 tokens are started. They see the most keys, and so take the most memory."""
    all_rows = partition.rows_for_devices
    with (
        Machine("v5e", 1, [forward], free, measure=True) as machine,
        mock.patch.object(partition, "rows_for_devices", lambda *arguments: list(all_rows(*arguments))[-2:]),
    ):
        return {"row": extract(abstract_model(machine, "bfloat16"), [16384]), "peak": machine.peak}


def main():
    report = {}
    for chip in ("A100", "v5e"):
        for dtype in ("bfloat16", "float32"):
            report |= {f"extract {chip} {dtype} {where}": extraction(chip, dtype, where) for where in PLACEMENTS}
        report |= {f"fit {chip} {count}": fitting(chip, count) for count in (1, 4)}
    report["extract T4 bfloat16 one"] = extraction("T4", "bfloat16", "one")
    for chip, dtype, count in (("A100", "bfloat16", 4), ("v5e", "float32", 1)):
        report[f"train {chip} {dtype} {count}"] = training(chip, dtype, count)
    report["long trace"] = long_trace(16e9 - WEIGHTS)
    json.dump(report, sys.stdout)


if __name__ == "__main__":
    main()
