"""A lock on a folder that dies with its job: the operating system's on a disk, and a lease in a bucket."""

import contextlib
import os
import sys
import threading
import time
import uuid
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import filelock

from audit_jax.storage import files

RENEWAL_SECONDS, EXPIRY_SECONDS = 10.0, 90.0
_NAME = ".lock"


def held(folder: Path, wait: bool) -> contextlib.AbstractContextManager[bool]:
    """Yields whether the lock was taken. With `wait`, it always is."""
    return _leased(folder, wait) if files.in_bucket(folder) else _locked(folder, wait)


@contextlib.contextmanager
def _locked(folder: Path, wait: bool) -> Iterator[bool]:
    folder.mkdir(parents=True, exist_ok=True)
    with contextlib.ExitStack() as stack:
        try:
            stack.enter_context(filelock.FileLock(folder / _NAME, timeout=-1 if wait else 0))
        except filelock.Timeout:
            taken = False
        else:
            taken = True
        yield taken


@contextlib.contextmanager
def _leased(folder: Path, wait: bool) -> Iterator[bool]:
    import tensorstore as ts

    store, owner = ts.KvStore.open(files.kvstore(folder)).result(), uuid.uuid4().hex.encode()
    done = threading.Event()
    renewer = threading.Thread(target=_renew, args=(store, owner, done, folder), daemon=True)
    try:
        try:
            taken = _take(store, owner, wait, folder)
        except (ValueError, TimeoutError) as error:
            raise files.unwritable(folder, error) from None
        if taken:
            renewer.start()
        yield taken
    finally:
        done.set()
        if renewer.is_alive():
            renewer.join()
        with contextlib.suppress(ValueError, TimeoutError):  # then it expires
            _rewrite(store, owner, None)


def _take(store: Any, owner: bytes, wait: bool, folder: Path) -> bool:
    """Tries to take the lease. Another job's has expired once it has stayed unchanged, by this job's clock."""
    watched, since, told = None, 0.0, False
    while (seen := _answer(store.read(_NAME))).value != owner:
        generation, free = seen.stamp.generation, seen.state == "missing"
        if generation != watched:
            if watched is not None and not free and not wait:
                return False
            watched, since = generation, time.monotonic()
        if free or time.monotonic() - since > EXPIRY_SECONDS:
            _answer(store.write(_NAME, owner, if_equal=generation))
            continue
        if not told:
            print(f"{folder} is leased. If its job is dead, that ends in {EXPIRY_SECONDS:.0f} s.", file=sys.stderr)
            told = True
        time.sleep(RENEWAL_SECONDS / 10)
    return True


def _renew(store: Any, owner: bytes, done: threading.Event, folder: Path) -> None:
    with contextlib.suppress(ValueError, TimeoutError):
        while not done.wait(RENEWAL_SECONDS) and _rewrite(store, owner, owner):
            pass
    if not done.is_set():
        lost = f"Error: This job could not keep its lease on {folder}. Finished work is kept: run it again."
        print(lost, file=sys.stderr, flush=True)
        os._exit(2)  # at once, as in a kill: another job may be writing there


def _rewrite(store: Any, owner: bytes, value: bytes | None) -> bool:
    """Renews or deletes the lease, if it is still this job's."""
    seen = _answer(store.read(_NAME))
    if seen.value == owner:
        _answer(store.write(_NAME, value, if_equal=seen.stamp.generation))
    return seen.value == owner


def _answer(future: Any) -> Any:
    """Waits so briefly that a holder who can't reach the bucket finds out before its lease expires."""
    return future.result(timeout=EXPIRY_SECONDS / 3)
