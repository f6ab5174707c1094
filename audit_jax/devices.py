"""How much memory there is, on the host and on the device that JAX computes on."""

import contextlib
from collections.abc import Iterator
from pathlib import Path

import jax
import psutil

from audit_jax.errors import InputError

_CONTAINER_LIMIT = Path("/sys/fs/cgroup/memory.max")


def on_cpu() -> bool:
    return jax.default_backend() == "cpu"


def host_memory() -> int:
    """Bytes that this process can still take, within its container's limit if it has one."""
    free = psutil.virtual_memory().available
    limit = _CONTAINER_LIMIT.read_text().strip() if _CONTAINER_LIMIT.exists() else "max"
    return free if limit == "max" else min(free, int(limit) - psutil.Process().memory_info().rss)


def free_memory() -> int:
    """Bytes free on the default device."""
    stats = jax.local_devices()[0].memory_stats()
    return stats["bytes_limit"] - stats["bytes_in_use"] if stats and not on_cpu() else host_memory()


@contextlib.contextmanager
def out_of_memory(advice: str) -> Iterator[None]:
    """Turns a failed allocation into a message that says what to lower."""
    try:
        yield
    except (MemoryError, jax.errors.JaxRuntimeError) as error:
        if isinstance(error, MemoryError) or "RESOURCE_EXHAUSTED" in str(error) or "Out of memory" in str(error):
            raise InputError(f"Out of memory. {advice}") from None
        raise
