"""The commands that repeat a run, and that make the data to settle what it leaves undecided."""

import functools
import runpy
import shlex
from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

from audit_jax.config import locating
from audit_jax.config.audit_fields import MAX_PAIRS
from audit_jax.data import dotted, edits, grades
from audit_jax.metrics.standings import FACTORS
from audit_jax.report.text.findings import listed
from audit_jax.report.text.matrix import Matrix

_EXPORT = "audit-jax --config=configs/arith_scale.py --until=data"


class Remedy(NamedTuple):
    what: str  # This says what is not settled, and which data would settle it.
    command: str


def repeating(settings: Mapping[str, Any], **changes: Any) -> str:
    """Returns a command for these settings: the nearest packaged config, and an option for each field that differs."""
    wanted = {name: tuple(v) if isinstance(v, list) else v for name, v in dotted.fields(dict(settings))} | changes

    def differences(name: str) -> dict[str, Any]:
        return {field: value for field, value in wanted.items() if _packaged()[name].get(field, ...) != value}

    name = min(_packaged(), key=lambda name: (len(wanted.keys() ^ _packaged()[name].keys()), len(differences(name))))
    options = (f"--config.{field}={_written(value)}" for field, value in differences(name).items())
    return shlex.join(["audit-jax", f"--config=configs/{name}.py", *options])


def remedies(matrix: Matrix) -> Iterator[Remedy]:
    settings, verdict = matrix.results.provenance.get("config", {}), matrix.verdicts[matrix.scorers[0]]
    data = settings.get("data", {})
    if "pairs" in data and ("withdrawn" in verdict or data.get("edits") is False):
        changes = {"data.edits": True} if "edits" in data else {}
        yield Remedy("To grade each fault, run it again with twins:", repeating(settings, **changes))
        return
    if not matrix.abilities:
        given = {"path": data.get("test_path") or data.get("path") or "TRACES", "format": data.get("format")}
        options = shlex.join(f"--config.data.{field}={value}" for field, value in given.items() if value)
        what = "To get grades, make twins of your right solutions, then score and audit the file that this writes:"
        yield Remedy(what, f"audit-jax --config=configs/edits.py {options}")
    if untested := [name for name in edits.NEEDED if name not in matrix.tested]:
        what = f"The verdict '{grades.VERIFIES}' also needs {listed(untested)}."
        if settings.get("experiment") == "world":
            yield Remedy(f"{what} Add to your world's edits, and run:", repeating(settings))
        else:
            yield Remedy(f"{what} Score and audit the traces of:", _EXPORT)
    if factors := matrix.factors_to_settle():
        yield _more_groups(settings, factors)


def _more_groups(settings: Mapping[str, Any], factors: list[int | None]) -> Remedy:
    factor, pairs = max(filter(None, factors), default=FACTORS[-1]), settings.get("data", {}).get("pairs")
    what = f"Grades not settled: {len(factors)}. "
    if settled := sum(needed is not None for needed in factors):
        which = "all" if settled == len(factors) else settled
        what += f"About {factor} times as many test problems should settle {which} of them"
    else:
        what += "An AUROC so near the boundary of two grades may stay so, but more test problems would narrow it"
    if settings.get("data", {}).get("domain") == "gsm8k":
        return Remedy(f"{what}. GSM8K has 500 at most:", repeating(settings, **{"data.pairs": ()}))
    if pairs:
        more = (*pairs[:2], min(pairs[2] * factor, MAX_PAIRS))
        return Remedy(f"{what}:", repeating(settings, **{"data.pairs": more}))
    return Remedy(f"{what}. Add problems to your data, or score and audit the 480 of:", _EXPORT)


def _written(value: Any) -> str:
    """Writes an option's value. Several numbers need no brackets, and so no quotes in a shell."""
    is_plain = isinstance(value, tuple) and len(value) > 1 and not any(isinstance(item, str) for item in value)
    return ",".join(map(str, value)) if is_plain else str(value)


@functools.cache
def _packaged() -> dict[str, dict[str, Any]]:
    loaded = {path.stem: runpy.run_path(str(path))["get_config"]() for path in locating.packaged()}
    return {name: dict(dotted.fields(settings.to_dict())) for name, settings in loaded.items()}
