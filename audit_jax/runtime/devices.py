"""This host's devices: their mesh, how work is spread over them, and how much memory they have."""

import concurrent.futures
import contextlib
import functools
import os
import threading
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any, TypeVar

import jax
import numpy as np
from jax.sharding import AxisType, Mesh, NamedSharding, PartitionSpec

from audit_jax.errors import InputError
from audit_jax.runtime.host_memory import host_memory

_FRACTION, _OLD_FRACTION = "XLA_CLIENT_MEM_FRACTION", "XLA_PYTHON_CLIENT_MEM_FRACTION"
_OOM = "Out of memory"
AXIS = "devices"
Tree = TypeVar("Tree")
Started = TypeVar("Started")

shard_weights = False
"""Whether to shard even a model that fits on one device. --shard_weights sets it."""


def mesh() -> Mesh:
    """This host's devices, along one axis."""
    return Mesh(np.array(jax.local_devices()), (AXIS,), axis_types=(AxisType.Auto,))


def spread(tree: Tree) -> Tree:
    """Splits each array's leading axis over the devices. One that does not divide evenly is copied to them all."""
    if jax.local_device_count() == 1:
        return tree  # passing it to a jitted call is the faster way to move it
    devices = mesh()

    def sharding(array: jax.Array) -> NamedSharding:
        divides = np.ndim(array) and len(array) % devices.size == 0
        return NamedSharding(devices, PartitionSpec(AXIS) if divides else PartitionSpec())

    return jax.device_put(tree, jax.tree.map(sharding, tree))


def replicated(tree: Tree) -> Tree:
    """Copies each array to every device."""
    return jax.device_put(tree, NamedSharding(mesh(), PartitionSpec()))


def on_each(function: Callable[..., Any], whole: int = 0, **options: Any) -> Callable[..., Any]:
    """Compiles `function` so that each device runs it alone, on its own share of every array's leading axis.

    The first `whole` arguments reach every device whole, and are gathered for the call if they are sharded. Keyword
    arguments must be static. `options` go to `jax.jit`. A `vmap` over devices would not serve: JAX's batching rule for
    cuDNN's attention rejects a mask that the heads share.
    """

    @functools.wraps(function)
    def each(*arguments: Any, **static: Any) -> Any:
        bound = functools.partial(function, **static)
        if jax.local_device_count() > 1:
            specs = (PartitionSpec(),) * whole + (PartitionSpec(AXIS),) * (len(arguments) - whole)
            bound = jax.shard_map(bound, mesh=mesh(), in_specs=specs, out_specs=PartitionSpec(AXIS), check_vma=False)
        return bound(*arguments)

    return jax.jit(each, **options)


def on_cpu() -> bool:
    return jax.default_backend() == "cpu"


def streams() -> int:
    """The number of threads that feed work to one device. On a CPU, two let their small operations overlap.

    It does not depend on the number of cores, because the rounding of the results would then depend on that too.
    """
    return 2 if on_cpu() and jax.local_device_count() == 1 else 1


def side_by_side(work: Sequence[Iterator[object]]) -> None:
    """Exhausts each iterator in a separate thread, since JAX runs a thread's work in order. A failure stops all."""
    stopped = threading.Event()

    def drain(stream: Iterator[object]) -> None:
        try:
            for _ in stream:
                if stopped.is_set():
                    return
        except BaseException:
            stopped.set()
            raise

    with concurrent.futures.ThreadPoolExecutor(len(work)) as pool:
        try:
            others = pool.map(drain, work[1:])
            drain(work[0])
            list(others)
        finally:
            stopped.set()


def one_ahead(work: Iterable[Started]) -> Iterator[Started]:
    """Starts the next piece of work before the caller waits for this one."""
    waiting = []
    for started in work:
        yield from waiting
        waiting = [started]
    yield from waiting


def free_memory() -> int:
    """Bytes free on the default device."""
    stats = jax.local_devices()[0].memory_stats()
    return stats["bytes_limit"] - stats["bytes_in_use"] if stats and not on_cpu() else host_memory()


def advice_on_share() -> str:
    """Returns a sentence on how JAX can take more of a GPU's memory, ending in a space. It is empty without a GPU."""
    if jax.default_backend() != "gpu":
        return ""
    # JAX refuses to start if both the old name and the new one are set.
    variable = _OLD_FRACTION if os.environ.get(_OLD_FRACTION) else _FRACTION
    share = os.environ.get(variable) or "0.75 by default"
    return f"JAX takes only a share of each GPU's memory ({share}): set {variable}=0.95 for more. "


@contextlib.contextmanager
def out_of_memory(advice: str) -> Iterator[None]:
    """Turns a failed allocation into a message that says what to lower."""
    try:
        yield
    except (MemoryError, jax.errors.JaxRuntimeError) as error:
        # An allocation that fails while a program runs can arrive with the code INTERNAL, so only its text tells.
        if isinstance(error, MemoryError) or error.error_code_string == "RESOURCE_EXHAUSTED" or _OOM in str(error):
            raise InputError(f"Out of memory. {advice}") from None
        raise
