"""States on disk: one tensorstore array per feature, in a folder named for all that the states depend on."""

import dataclasses
import shutil
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import tensorstore as ts

from audit_jax import files
from audit_jax.errors import InputError
from audit_jax.model import Model
from audit_jax.states.extract import CHUNK_STEPS, Pooled, extract
from audit_jax.states.features import Feature
from audit_jax.states.tokens import Tokens

_MANIFEST = "manifest.json"


class StoredStates:
    """A float32 [steps, width] array that is read a slice at a time. A chunk that is absent or damaged is an error."""

    def __init__(self, folder: Path, shape: tuple[int, int], chunk_steps: int) -> None:
        self.folder, self.shape = folder, shape
        self._array: Any = ts.open(
            {
                "driver": "zarr3",
                "kvstore": {"driver": "file", "path": str(folder.absolute())},
                "fill_missing_data_reads": False,
                "store_data_equal_to_fill_value": True,
                "metadata": {"codecs": [{"name": "bytes", "configuration": {"endian": "little"}}, {"name": "crc32c"}]},
            },
            dtype=ts.float32,
            shape=shape,
            chunk_layout=ts.ChunkLayout(chunk_shape=(min(chunk_steps, shape[0]), shape[1])),
            open=True,
            create=True,
        ).result()
        self._chunk_steps = chunk_steps

    def __getitem__(self, steps: slice) -> Pooled:
        start, stop, _ = steps.indices(self.shape[0])
        try:
            return self._array[start:stop].read().result()
        except ValueError:
            raise InputError(f"{self.folder}: steps {start} to {stop} are missing or damaged. Run again.") from None

    def missing(self) -> set[int]:
        """The first step of each chunk that is absent or fails its checksum."""
        starts = set()
        for start in range(0, self.shape[0], self._chunk_steps):
            try:
                self[start : start + 1]
            except InputError:
                starts.add(start)
        return starts

    def write(self, start: int, values: np.ndarray) -> Any:
        """Starts to write one whole chunk, which is atomic, and returns the future."""
        return self._array[start : start + len(values)].write(values)


def stored_states(
    model: Model,
    tokens: Tokens,
    features: Sequence[Feature],
    root: Path,
    others: Sequence[Path] = (),
    row_tokens: int = 0,
    chunk_steps: int = CHUNK_STEPS,
) -> dict[Feature, StoredStates]:
    """Extracts into `root` whatever is not stored yet, there or, finished, under one of `others`."""
    source = {"checkpoint": model.checkpoint.fingerprint, "dtype": model.dtype, "tokens": tokens.digest()}
    manifests = {feature: source | dataclasses.asdict(feature) | {"chunk_steps": chunk_steps} for feature in features}
    shapes = {feature: (len(tokens), feature.width(model.checkpoint.architecture)) for feature in features}
    stores, missing = {}, {}
    for feature, manifest in manifests.items():
        key = files.key_of([files.FORMAT, manifest])
        home = next((place for place in (root, *others) if (place / key / _MANIFEST).exists()), root)
        stores[feature] = StoredStates(home / key, shapes[feature], chunk_steps)
        if absent := stores[feature].missing():
            missing[feature] = absent
    sizes = (4 * shapes[f][1] * min(chunk_steps, len(tokens) - start) for f in missing for start in missing[f])
    _require_disk(root, sum(sizes))
    starts, writes = sorted(set().union(*missing.values())), []
    try:
        for start, pooled in extract(model, tokens, list(missing), starts, row_tokens, chunk_steps):
            _finish(writes, root)  # the last chunk was written while this one ran
            writes = [stores[f].write(start, x) for f, x in zip(missing, pooled, strict=True) if start in missing[f]]
    finally:
        _finish(writes, root)
    for feature, store in stores.items():
        if not (store.folder / _MANIFEST).exists():
            files.write_json(store.folder / _MANIFEST, manifests[feature])
    return stores


def _require_disk(root: Path, needed: int) -> None:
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
        cause = str(error).partition(" [")[0]
        raise InputError(f"{root}: states could not be written ({cause}). Finished chunks are kept.") from None
