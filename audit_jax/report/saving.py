"""Saves results from Python in a folder that is laid out and guarded as a run's is."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from audit_jax.data.results import Results
from audit_jax.errors import InputError
from audit_jax.report import page
from audit_jax.storage import files, identities
from audit_jax.storage.run_folder import RunFolder


def save(results: Results, seed_files: Mapping[int, Mapping[str, Any]], path: Path) -> Path:
    """Writes the results, each seed's JSON documents and the page, and returns the path of the page."""
    if files.sound_json(path / "config.json") is not None:
        raise InputError(f"{path} is the folder of an audit-jax run. Save the results in another folder.")
    folder = RunFolder(path)
    seed_names = [identities.NAME, *(name for documents in seed_files.values() for name in documents)]
    folder.require_free([identities.NAME, "results.json", page.PAGE, *page.EXPORTS], list(seed_files), seed_names)
    # The key stands where a config's would, so that a later run in this folder sets these results aside too.
    identity = identities.of_settings({"saved": files.key_of(results.contents())})
    folder.claim(identity)
    for seed, documents in seed_files.items():
        with folder.working_on(seed) as place:
            folder.claim(identity, seed)
            for name, document in documents.items():
                files.write_json(place / name, document)
    with folder.shared():
        results.write(path / "results.json")
        page.write([path], path)
    return path / page.PAGE
