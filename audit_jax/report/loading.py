"""Reads run folders, and refuses those that are damaged or can't share a page."""

import itertools
import math
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

from audit_jax.config import AUDITS
from audit_jax.data.results import Results, Row
from audit_jax.errors import InputError
from audit_jax.report.audit.finished_audit import Audit
from audit_jax.report.coupling import setting_notes, verdict_words
from audit_jax.report.coupling.finished_study import CURVES, SOURCES, Coupling
from audit_jax.storage import files


def load(folders: Sequence[Path]) -> list[Audit] | list[Coupling]:
    if not folders:
        raise InputError("Give at least one run folder.")
    loaded = [_results(folder) for folder in folders]
    for index, (folder, results) in enumerate(zip(folders, loaded, strict=True)):
        for other, earlier in zip(folders, loaded[:index], strict=False):
            if results == earlier:
                raise InputError(f"{other} and {folder} are the same run. Give each run once.")
            if _is_coupling(results) != _is_coupling(earlier):
                coupling, audit = (folder, other) if _is_coupling(results) else (other, folder)
                raise InputError(
                    f"{coupling} is a coupling run and {audit} is an audit, so they have no metric in common. "
                    "Put them on separate pages."
                )
            semantics, theirs = (run.provenance.get("semantics") for run in (results, earlier))
            if semantics != theirs:
                raise InputError(
                    f"{other} has {theirs} semantics and {folder} has {semantics}, "
                    "so their numbers mean different things. Put them on separate pages."
                )
    prefixes = [f"run{index + 1}-" if folders[1:] else "" for index in range(len(folders))]
    fields = folders, _names(folders), prefixes, loaded
    return list(map(_coupling, *fields)) if _is_coupling(loaded[0]) else list(map(_audit, *fields))


def _audit(folder: Path, name: str, prefix: str, results: Results) -> Audit:
    path = folder / f"seed{results.seeds[0]}" / "examples.json"
    return Audit(name, prefix, results, files.read_json(path) if path.exists() else {})


def _coupling(folder: Path, name: str, prefix: str, results: Results) -> Coupling:
    def is_point(point: Any) -> bool:
        return type(point["epoch"]) is int and all(_is_number(point[metric]) for metric in CURVES)

    def is_sample(sample: Any) -> bool:
        texts = all(isinstance(sample[key], str) for key in ("input", "reference", "prose"))
        return texts and all(isinstance(sample[key], dict) for key in ("verdict", *SOURCES))

    curves = [point for seed in results.seeds for point in _listed(folder / f"seed{seed}", "curves", is_point)]
    return Coupling(name, prefix, results, curves, _listed(folder / f"seed{results.seeds[0]}", "samples", is_sample))


def _listed(folder: Path, name: str, is_sound: Callable[[Any], bool]) -> list[dict[str, Any]]:
    """Reads the entries of curves.json or samples.json. Without the file, the page goes without that part."""
    path = folder / f"{name}.json"
    entries: Any = files.read_json(path).get(name) if path.exists() else []
    if not _holds(lambda: all("method" in item and item["mismatch"] >= 0 and is_sound(item) for item in entries)):
        raise InputError(f"{path} does not hold a coupling run's {name}. Run its experiment again.")
    return entries


def _names(folders: Sequence[Path]) -> list[str]:
    """Names each run by the shortest end of its path that no other path has."""
    if len(folders) == 1:
        return ["This run"]
    paths = [folder.resolve().parts for folder in folders]

    def shortest_end(path: tuple[str, ...]) -> tuple[str, ...]:
        return next(path[-n:] for n in range(1, len(path) + 1) if sum(p[-n:] == path[-n:] for p in paths) == 1)

    return [Path(*shortest_end(path)).as_posix() for path in paths]


def _results(folder: Path) -> Results:
    if not files.exists(folder) or not (files.in_bucket(folder) or folder.is_dir()):
        raise InputError(f"{folder} is not a folder. Give the --workdir of a finished run.")
    path, config = folder / "results.json", folder / "config.json"
    experiment = files.read_json(config).get("experiment") if config.exists() else None
    if experiment not in (None, "coupling", *AUDITS):
        raise InputError(f"{folder} is a {experiment} run, which has no audit to show. Leave it out.")
    if not path.exists():
        raise InputError(f"{folder} has no results.json. Give the --workdir of a finished run.")
    results = Results.read(path)
    if not _holds(lambda: _is_whole(results)):
        kind = "a coupling run" if experiment == "coupling" or _holds(lambda: _is_coupling(results)) else "an audit"
        raise InputError(f"{path} does not hold {kind}'s results. Run its experiment again.")
    return results


def _is_whole(results: Results) -> bool:
    rows, provenance = (*results.rows, *results.differences), results.provenance
    if not (
        results.seeds
        and provenance["seeds"]
        and all(facts["counts"] for facts in provenance["seeds"].values())
        and all(row.keys() >= Row.__required_keys__ for row in rows)
        and all(_is_number(row[key]) for row in rows for key in ("value", "low", "high"))
    ):
        return False
    if _is_coupling(results):
        data, claims = provenance["config"]["data"], [claim["name"] for claim in provenance["claims"]]
        return bool(setting_notes.of(data).name and claims and verdict_words.of(results)) and 0 <= data["mismatch"] <= 1
    judged = {(verdict["seed"], verdict["method"]) for verdict in results.verdicts}
    due = itertools.product((*results.seeds, results.headline_seed), results.methods)
    return bool(provenance["semantics"] and results.scorers) and judged.issuperset(due)


def _is_coupling(results: Results) -> bool:
    return results.provenance.get("config", {}).get("experiment") == "coupling"


def _is_number(value: Any) -> bool:
    return value is None or math.isfinite(value)


def _holds(check: Callable[[], bool]) -> bool:
    """Runs a check of stored data. A missing field, or one of the wrong type, counts as failing it."""
    try:
        return check()
    except (TypeError, KeyError, AttributeError):
        return False
