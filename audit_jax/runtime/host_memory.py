"""How much memory this process can still take: what the machine has free, within its container's or job's limits."""

import os
from collections.abc import Iterator
from pathlib import Path, PurePosixPath

import psutil

_PROCESS_GROUPS, _GROUPS = Path("/proc/self/cgroup"), Path("/sys/fs/cgroup")
# For each version of Linux's control groups: its folder, the file with a group's limit, and the entries of memory.stat
# that count what the kernel can't take back. The group's total use would also count files that were merely read.
_VERSION_1 = ("memory", "memory.limit_in_bytes", ("total_rss", "total_shmem"))
_VERSION_2 = ("", "memory.max", ("anon", "shmem"))


def host_memory() -> int:
    """Bytes that this process can still take."""
    resident = psutil.Process().memory_info().rss
    return max(min([psutil.virtual_memory().available, *_left_in_groups(resident), *_left_in_slurm_job(resident)]), 0)


def _left_in_groups(resident: int) -> Iterator[int]:
    """Yields the bytes left in each control group above this process. Slurm limits the job's, a few levels up."""
    for line in _PROCESS_GROUPS.read_text().splitlines() if _PROCESS_GROUPS.exists() else ():
        _, controllers, group = line.split(":", 2)
        if controllers and "memory" not in controllers.split(","):
            continue
        (mount, limit_file, held), path = _VERSION_1 if controllers else _VERSION_2, PurePosixPath(group.lstrip("/"))
        # A container may see its own group at the top, and none of the folders that the path names.
        for folder in (_GROUPS / mount / level for level in (path, *path.parents)):
            if (folder / limit_file).exists() and (limit := (folder / limit_file).read_text().strip()) != "max":
                yield int(limit) - _held(folder / "memory.stat", held, resident)


def _held(statistics: Path, entries: tuple[str, ...], resident: int) -> int:
    """Returns the bytes that a group's processes hold. If a sandbox hides that, only this process's are known."""
    if not statistics.exists():
        return resident
    return sum(int(size) for name, size in map(str.split, statistics.read_text().splitlines()) if name in entries)


def _left_in_slurm_job(resident: int) -> Iterator[int]:
    """Yields the bytes left of what the job asked Slurm for. Without control groups, Slurm kills a job past that."""
    for unit, count in (("NODE", "1"), *((unit, os.environ.get(f"SLURM_{unit}S_ON_NODE")) for unit in ("CPU", "GPU"))):
        mebibytes = os.environ.get(f"SLURM_MEM_PER_{unit}", "")
        if mebibytes.isdecimal() and int(mebibytes) and count:  # --mem=0 asks for the whole node
            yield int(mebibytes) * int(count) * 2**20 - resident
