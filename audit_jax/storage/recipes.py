"""A recipe is a key for all that a seed's numbers come from. Work is skipped only if it was done by the same recipe."""

import functools
import hashlib
import importlib.metadata
from collections.abc import Collection
from pathlib import Path

from audit_jax.data.results import Results
from audit_jax.storage import checksums, files, identities

_PACKAGES = ("jax", "flax", "optax", "transformers", "tokenizers", "numpy")


def of_seed(seed: Path, without: Collection[str] = ()) -> str:
    """The recipe of a claimed seed. `without` names the parts of its identity that the work does not depend on."""
    parts = {part: key for part, key in identities.stored(seed.parent, seed).items() if part not in without}
    return files.key_of([parts, code_key()])


def code_key() -> str:
    """A key for the dependencies' versions and for this package's source, which may change under one version."""
    return files.key_of([dependency_versions(), _source()])


def dependency_versions() -> dict[str, str]:
    return {name: importlib.metadata.version(name) for name in _PACKAGES}


def mark_finished(seed: Path, results: Results) -> None:
    """Writes a seed's results, which mark it as finished, and then its recipe and the checksums of its files."""
    for name in ("results.json", checksums.NAME):
        files.remove(seed / name)
    results.write(seed / "results.json")
    checksums.write(seed, of_seed(seed))


@functools.cache
def _source() -> list[str]:
    modules = sorted(Path(__file__).parents[1].rglob("*.py"))
    return [hashlib.sha256(module.read_bytes()).hexdigest() for module in modules]
