"""Limits how much a file may hold. All of PRM800K and all of Math-Shepherd each fit several times over."""

from typing import Any

from audit_jax.errors import InputError

MAX_FILE_BYTES = 4 * 2**30
MAX_RECORD_BYTES = 64 * 2**20
MAX_RECORDS = 5_000_000
MAX_DEPTH = 100
MAX_STEPS = 50_000_000


def require_file_size(size: int, name: str) -> None:
    if size > MAX_FILE_BYTES:
        raise InputError(f"{name}: the data is over the limit of {MAX_FILE_BYTES:,} bytes. Split the file.")


def require_record_size(size: int, origin: str) -> None:
    if size > MAX_RECORD_BYTES:
        raise InputError(f"{origin}: the record is over the limit of {MAX_RECORD_BYTES:,} bytes. Shorten it.")


def require_record_count(count: int, origin: str) -> None:
    if count > MAX_RECORDS:
        raise InputError(f"{origin}: over the limit of {MAX_RECORDS:,} records. Split the data.")


def require_step_count(count: int, origin: str) -> None:
    if count > MAX_STEPS:
        raise InputError(f"{origin}: over the limit of {MAX_STEPS:,} steps in all. Split the data.")


def require_shallow(record: Any, origin: str) -> None:
    level = [record] if isinstance(record, dict | list) else []
    for _ in range(MAX_DEPTH):
        children = (node.values() if isinstance(node, dict) else node for node in level)
        level = [child for siblings in children for child in siblings if isinstance(child, dict | list)]
        if not level:
            return
    raise too_deep(origin)


def too_deep(origin: str) -> InputError:
    return InputError(f"{origin}: the record is nested past the limit of {MAX_DEPTH} levels. Flatten it.")
