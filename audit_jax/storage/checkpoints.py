"""A tree of arrays on disk or in a bucket. It opens on any devices, and a kill leaves the old tree or the new one.

The folder holds an orbax checkpoint under a fresh name, and `arrays.json`, which is written after it and names it.
Orbax's CheckpointManager is not used for that: it has no checksums, so it could delete the last sound copy in favour of
a damaged one, and its folders are not those of the stored format.
"""

import contextlib
import hashlib
import itertools
import logging
import re
import sys
import tempfile
import uuid
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any, TypeVar

import jax
import numpy as np

from audit_jax.errors import InputError
from audit_jax.storage import files

MANIFEST = "arrays.json"
_COPY = re.compile(r"[0-9a-f]{12}(\.orbax-checkpoint-tmp.*)?")  # the name of a checkpoint, whole or cut short
Tree = TypeVar("Tree")


def save(path: Path, tree: Any, about: Mapping[str, Any] | None = None) -> None:
    """Replaces the tree in the folder `path`. `about` is anything for JSON that must be stored atomically with it.

    The old tree is deleted only once the new one is whole, and other files in the folder stay.
    """
    try:
        if exists(path):
            _manifest(path)
    except files.Damaged:
        set_aside(path)
    leaves = {name: np.asarray(leaf) for name, leaf in _named(tree).items()}
    home = path / uuid.uuid4().hex[:12]
    try:
        with _orbax() as checkpointer, _on_disk(home) as local:
            checkpointer.save(local, {name: leaf for name, leaf in leaves.items() if leaf.size})
            if files.in_bucket(home):
                files.copy(local, home)
    except Exception as error:  # orbax passes on whatever its writers raise
        with contextlib.suppress(Exception):  # if the storage is still down, the next save clears up
            for partial in _copies(path):
                if partial.name.startswith(home.name):
                    files.delete(partial)
        raise files.unwritable(path, error) from None
    manifest = {"folder": home.name, "layout": _layout(leaves), "sha256": _sha256(leaves), "about": dict(about or {})}
    files.write_json(path / MANIFEST, manifest | {"key": files.key_of(manifest)})
    for other in _copies(path):
        if other.name != home.name:
            files.delete(other)


def set_aside(path: Path) -> None:
    """Moves a damaged tree out of the way of later saves, which would delete it."""
    to = next(to for n in itertools.count(1) if not files.exists(to := path.with_name(f"{path.name}.damaged{n}")))
    for part in (*_copies(path), path / MANIFEST):  # the manifest last: after a kill, the rest is still found damaged
        files.move(part, to / part.name)
    print(f"{path} is damaged, so it is made again. Moved what was there to {to}.", file=sys.stderr)


def exists(path: Path) -> bool:
    """Whether a save has ever finished there. The folder alone may be what a killed first save left."""
    return files.exists(path / MANIFEST)


def about(path: Path) -> dict[str, Any]:
    return _manifest(path)["about"]


def load(path: Path, like: Tree) -> Tree:
    """Reads the tree in the folder `path` as NumPy arrays. `like` has its structure, shapes and dtypes.

    Raises:
        files.Damaged: if the folder is incomplete, fails its checksum or holds other arrays.
        InputError: if the disk or the bucket fails, which says nothing about the tree.
    """
    manifest, wanted = _manifest(path), _named(like)
    leaves = {name: np.zeros_like(leaf) for name, leaf in wanted.items()}
    if _layout(leaves) != manifest["layout"]:
        raise files.Damaged(f"{path} holds other arrays than are expected. Delete it, and run its config again.")
    with _on_disk(home := path / manifest["folder"]) as local:
        if files.in_bucket(home):
            _download(home, local)
        try:
            leaves |= _restored(local, leaves, path)
        except files.Damaged:  # orbax's errors do not tell bad bytes from a failing disk
            for file in files.under(local):
                files.checksum(file)
            leaves |= _restored(local, leaves, path)
    if _sha256(leaves) != manifest["sha256"]:
        raise _damaged(path)
    return jax.tree.unflatten(jax.tree.structure(like), [leaves[name] for name in wanted])


def _download(home: Path, local: Path) -> None:
    try:
        files.copy(home, local)
    except Exception as error:  # the bucket's client raises classes of its own, and of its HTTP libraries
        raise error if isinstance(error, InputError) else files.unreadable(home, error) from None


def _restored(local: Path, leaves: Mapping[str, np.ndarray], path: Path) -> dict[str, np.ndarray]:
    try:
        with _orbax() as checkpointer:
            return checkpointer.restore(local, {name: leaf for name, leaf in leaves.items() if leaf.size})
    except MemoryError:
        raise
    except Exception as error:  # orbax passes on whatever its readers raise
        raise _damaged(path) from error


def _copies(path: Path) -> list[Path]:
    return [child for child in files.children(path) if _COPY.fullmatch(child.name)]


def _manifest(path: Path) -> dict[str, Any]:
    try:
        manifest = files.read_json(path / MANIFEST)
    except files.Damaged:
        raise _damaged(path) from None
    if manifest.pop("key", None) != files.key_of(manifest):
        raise _damaged(path)
    return manifest


def _damaged(path: Path) -> files.Damaged:
    return files.Damaged(f"{path} is damaged or incomplete. Copy it again, or run the config that made it again.")


@contextlib.contextmanager
def _orbax() -> Iterator[Any]:
    import orbax.checkpoint as ocp

    logging.disable(logging.ERROR)  # orbax logs a traceback for each failure that it then raises
    try:
        with ocp.Checkpointer(ocp.StandardCheckpointHandler()) as checkpointer:
            yield checkpointer
    finally:
        logging.disable(logging.NOTSET)


@contextlib.contextmanager
def _on_disk(folder: Path) -> Iterator[Path]:
    """Yields the folder, or a scratch one in place of a bucket's: orbax would ask for rights over the whole bucket."""
    if files.in_bucket(folder):
        with tempfile.TemporaryDirectory() as scratch:
            yield Path(scratch, folder.name)
    else:
        yield folder.absolute()


def _named(tree: Any) -> dict[str, Any]:
    leaves = enumerate(jax.tree.leaves_with_path(tree))
    return {f"{index}_{jax.tree_util.keystr(keys, simple=True, separator='_')}": leaf for index, (keys, leaf) in leaves}


def _layout(leaves: Mapping[str, np.ndarray]) -> str:
    return files.key_of({name: [leaf.dtype.name, leaf.shape] for name, leaf in leaves.items()})


def _sha256(leaves: Mapping[str, np.ndarray]) -> str:
    sha = hashlib.sha256()
    for leaf in leaves.values():
        sha.update(np.asarray(leaf).tobytes())
    return sha.hexdigest()
