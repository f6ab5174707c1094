"""The commands that repeat a run, and that make the data to settle what it leaves undecided."""

import functools
import math
import runpy
import shlex
from collections.abc import Iterator, Mapping
from typing import TYPE_CHECKING, Any, NamedTuple

from audit_jax.config import locating
from audit_jax.config.audit_fields import MAX_PAIRS
from audit_jax.data import dotted, edits, grades
from audit_jax.metrics.definitions import slice_of
from audit_jax.report.text.findings import listed
from audit_jax.report.text.matrix import Matrix

if TYPE_CHECKING:
    from audit_jax.data.results import Row

_FACTORS = (2, 4, 8, 16)
_EXPORT = "audit-jax --config=configs/arith_scale.py --until=data"


class Remedy(NamedTuple):
    what: str  # is not settled, and which data would settle it
    command: str


def repeating(settings: Mapping[str, Any], **changes: Any) -> str:
    """The packaged config that is nearest to a run's settings, with an option for each field that differs."""
    own = {name: tuple(v) if isinstance(v, list) else v for name, v in dotted.fields(dict(settings))} | changes

    def differences(name: str) -> dict[str, Any]:
        return {field: value for field, value in own.items() if _packaged()[name].get(field, ...) != value}

    name = min(_packaged(), key=lambda name: (len(own.keys() ^ _packaged()[name].keys()), len(differences(name))))
    options = (f"--config.{field}={_written(value)}" for field, value in differences(name).items())
    return shlex.join(["audit-jax", f"--config=configs/{name}.py", *options])


def remedies(matrix: Matrix) -> Iterator[Remedy]:
    settings, verdict = matrix.results.provenance.get("config", {}), matrix.verdicts[matrix.scorers[0]]
    data = settings.get("data", {})
    is_generated = "pairs" in data
    untested = [name for name in edits.NEEDED if name not in matrix.tested]
    if is_generated and ("withdrawn" in verdict or data.get("edits") is False):
        changes = {"data.edits": True} if "edits" in data else {}
        yield Remedy("To grade each fault, run it again with twins:", repeating(settings, **changes))
        return
    if not matrix.abilities:
        given = {"path": data.get("test_path") or data.get("path") or "TRACES", "format": data.get("format")}
        options = shlex.join(f"--config.data.{field}={value}" for field, value in given.items() if value)
        what = "To get grades, make twins of your right solutions, then score and audit the file that this writes:"
        yield Remedy(what, f"audit-jax --config=configs/edits.py {options}")
    if untested and settings.get("experiment") == "world":
        what = f"The verdict '{grades.VERIFIES}' also needs {listed(untested)}. Add to your world's edits, and run:"
        yield Remedy(what, repeating(settings))
    elif untested:
        what = f"The verdict '{grades.VERIFIES}' also needs {listed(untested)}. Score and audit the traces of:"
        yield Remedy(what, _EXPORT)
    cells = (matrix.row(m, "edit_auroc", slice_of(name)) for m in matrix.scorers for name in matrix.abilities)
    measured = [row for row in cells if row and row["value"] is not None]
    if open_rows := [row for row in measured if grades.grade(row["low"], row["high"]) == grades.UNDECIDED]:
        yield _more_groups(settings, [factor_that_settles(row) for row in open_rows])


def factor_that_settles(row: "Row") -> int | None:
    """How many times the test groups would give a grade, if the AUROC stayed. None if it lies on a boundary."""
    value, low, high = (row[key] or 0 for key in ("value", "low", "high"))
    for factor in _FACTORS:
        if grades.grade(*(value + (end - value) / math.sqrt(factor) for end in (low, high))) != grades.UNDECIDED:
            return factor
    return None


def _more_groups(settings: Mapping[str, Any], factors: list[int | None]) -> Remedy:
    factor, pairs = max(filter(None, factors), default=_FACTORS[-1]), settings.get("data", {}).get("pairs")
    what = f"Grades not settled: {len(factors)}. "
    if settled := sum(one is not None for one in factors):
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
    """Several numbers need no brackets, and so no quotes in a shell."""
    is_plain = isinstance(value, tuple) and len(value) > 1 and not any(isinstance(one, str) for one in value)
    return ",".join(map(str, value)) if is_plain else str(value)


@functools.cache
def _packaged() -> dict[str, dict[str, Any]]:
    loaded = {path.stem: runpy.run_path(str(path))["get_config"]() for path in locating.packaged()}
    return {name: dict(dotted.fields(own.to_dict())) for name, own in loaded.items()}
