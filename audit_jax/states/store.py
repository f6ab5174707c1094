"""Stored states: one tensorstore array per feature, in a folder named for all that the states depend on."""

import dataclasses
import json
import shutil
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import tensorstore as ts

from audit_jax.errors import InputError
from audit_jax.model.loading import Model
from audit_jax.runtime import hosts, stopping
from audit_jax.states.extract import CHUNK_STEPS, Pooled, extract
from audit_jax.states.features import Feature
from audit_jax.states.tokens import Tokens
from audit_jax.storage import files

_MANIFEST = "manifest.json"


class StoredStates:
    """A float32 [steps, width] array that is read a slice at a time. A chunk that is absent or damaged is an error."""

    def __init__(self, folder: Path, shape: tuple[int, int], chunk_steps: int) -> None:
        self.folder, self.shape, self._chunk_steps = folder, shape, chunk_steps
        self._metadata = {
            "zarr_format": 3,
            "node_type": "array",
            "shape": list(shape),
            "data_type": "float32",
            "fill_value": 0.0,
            "chunk_grid": {"name": "regular", "configuration": {"chunk_shape": [min(chunk_steps, shape[0]), shape[1]]}},
            "chunk_key_encoding": {"name": "default"},
            "codecs": [{"name": "bytes", "configuration": {"endian": "little"}}, {"name": "crc32c"}],
        }
        self._array = self._opened(files.kvstore(folder))

    def __getitem__(self, steps: slice) -> Pooled:
        start, stop, _ = steps.indices(self.shape[0])
        try:
            return self._array[start:stop].read().result()
        except ValueError as error:
            # tensorstore has one class for all faults. Its status code tells an absent chunk without a second request.
            # Otherwise the bytes are fetched unchecked, which tells a damaged chunk from storage that is failing.
            fetched = self._opened("memory://") if str(error).startswith("NOT_FOUND") else self._fetched(start, stop)
        try:
            return fetched[start:stop].read().result()
        except ValueError:
            raise files.Damaged(f"{self.folder}: steps {start} to {stop} are missing or damaged. Run again.") from None

    def missing(self, among: Iterable[int] | None = None) -> set[int]:
        """Returns the first step of each chunk that is absent or fails its checksum."""
        starts = set()
        for start in range(0, self.shape[0], self._chunk_steps) if among is None else among:
            try:
                self[start : start + 1]
            except files.Damaged:
                starts.add(start)
        return starts

    def write(self, start: int, values: np.ndarray) -> Any:
        """Starts to write one whole chunk, which is atomic, and returns the future."""
        return self._array[start : start + len(values)].write(values)

    def describe(self, manifest: Mapping[str, Any]) -> None:
        """Marks the array as complete. Until then it has no zarr.json, so no other reader takes gaps for zeros."""
        for name, document in {"zarr.json": self._metadata, _MANIFEST: {"format": files.FORMAT, **manifest}}.items():
            content = (json.dumps(document, indent=1) + "\n").encode()
            if files.read(self.folder / name) != content:
                with files.replacing(self.folder / name) as partial:
                    partial.write_bytes(content)

    def _opened(self, kvstore: Any) -> Any:
        spec = {
            "driver": "zarr3",
            "kvstore": kvstore,
            "metadata": self._metadata,
            "fill_missing_data_reads": False,
            "store_data_equal_to_fill_value": True,
        }
        # The layout follows from the folder's key. zarr.json is for other readers, so damage to it costs no chunk.
        return ts.open(spec, open=True, assume_metadata=True).result()

    def _fetched(self, start: int, stop: int) -> Any:
        """Returns a copy of the array in memory, with the unchecked bytes of the chunks that hold these steps."""
        copy = self._opened("memory://")
        for chunk in range(start // self._chunk_steps, -(-stop // self._chunk_steps)):
            try:
                answer = self._array.kvstore.read(key := f"c/{chunk}/0").result()
            except ValueError as error:
                raise files.unreadable(self.folder, error) from None
            if answer.state == "value":
                copy.kvstore.write(key, answer.value).result()
        return copy


def made_from(model: Model, tokens: Tokens) -> dict[str, str]:
    """Returns the entries that the manifests of all features share: keys for the model and for its input."""
    return {"checkpoint": model.checkpoint.fingerprint, "dtype": model.dtype, "tokens": tokens.digest}


def manifests_of(
    model: Model, tokens: Tokens, features: Sequence[Feature], chunk_steps: int
) -> dict[str, dict[str, Any]]:
    """Describes all that each feature's states depend on, under the key that names their folder."""
    source = made_from(model, tokens)
    manifests = (source | dataclasses.asdict(feature) | {"chunk_steps": chunk_steps} for feature in features)
    return {files.key_of([files.FORMAT, manifest]): manifest for manifest in manifests}


def stored_states(
    model: Model,
    tokens: Tokens,
    features: Sequence[Feature],
    root: Path,
    others: Sequence[Path] = (),
    row_tokens: int = 0,
    chunk_steps: int = CHUNK_STEPS,
) -> dict[Feature, StoredStates]:
    """Extracts into `root` whatever is not stored yet, there or, finished, under one of `others`.

    Every host calls this. Host 0 finds the missing chunks, and the hosts take them in turn.
    """
    manifests, team = manifests_of(model, tokens, features, chunk_steps), hosts.team
    keys = list(manifests)
    team.require_same(keys, "the model or the traces")

    def opened(homes: Sequence[Path]) -> dict[Feature, StoredStates]:
        arch, pairs = model.checkpoint.architecture, zip(features, homes, strict=True)
        return {feature: StoredStates(home, (len(tokens), feature.width(arch)), chunk_steps) for feature, home in pairs}

    plan = []
    if team.index == 0:
        homes = [next((p for p in (root, *others) if files.exists(p / key / _MANIFEST)), root) / key for key in keys]
        gaps = {store: sorted(store.missing()) for store in opened(homes).values()}
        sizes = (4 * store.shape[1] * min(chunk_steps, len(tokens) - start) for store in gaps for start in gaps[store])
        _require_disk(root, sum(sizes))
        plan = [(str(store.folder), starts) for store, starts in gaps.items()]
    plan = team.meet(plan)[0]
    stores = opened([files.path_of(home) for home, _ in plan])
    missing = {feature: set(starts) for feature, (_, starts) in zip(features, plan, strict=True) if starts}
    assigned, writes = sorted(set().union(*missing.values()))[team.index :: team.count], []
    try:
        for start, pooled in extract(model, tokens, list(missing), assigned, row_tokens, chunk_steps):
            new = {feature: x for feature, x in zip(missing, pooled, strict=True) if start in missing[feature]}
            with stopping.deferred():
                _finish(writes, root)  # the last chunk was written while this one ran
                writes = [stores[feature].write(start, values) for feature, values in new.items()]
            team.require_alive()
    finally:
        with stopping.deferred():
            _finish(writes, root)
    team.meet()
    if team.index == 0:
        if any(stores[feature].missing(starts.difference(assigned)) for feature, starts in missing.items()):
            raise InputError(
                f"{root}: host 0 can't see the chunks that other hosts wrote. "
                "The --workdir must be on a disk or in a bucket that all hosts share."
            )
        for store, manifest in zip(stores.values(), manifests.values(), strict=True):
            store.describe(manifest)
    return stores


def _require_disk(root: Path, needed: int) -> None:
    if files.in_bucket(root):
        return
    root.mkdir(parents=True, exist_ok=True)
    if needed > (free := shutil.disk_usage(root).free):
        raise InputError(
            f"{root}: the states need {needed / 1e9:.1f} GB, and the disk has {free / 1e9:.1f} GB free. "
            "Sweep fewer layers, or choose another --workdir."
        )


def _finish(writes: Sequence[Any], root: Path) -> None:
    try:
        for write in writes:
            write.result()
    except ValueError as error:
        raise files.unwritable(root, error) from None
