"""Decides each scorer's grades and verdict from its rows."""

from collections.abc import Iterable, Mapping, Sequence

from audit_jax.data import edits, grades
from audit_jax.data.results import Row, Verdict
from audit_jax.metrics.controls import COPY_CHECK
from audit_jax.metrics.definitions import ALL_FAULTS, SAME_OUTCOME, edit_of, slice_of

Rows = Mapping[tuple[str, str], Row]  # one scorer's, by slice and metric


def verdicts(rows: Iterable[Row], semantics: str, data: str, leaks: Sequence[str]) -> list[Verdict]:
    """Judges each method among the rows, which are all of one seed. `leaks` names the integrity checks that failed."""
    by_method: dict[str, dict[tuple[str, str], Row]] = {}
    for row in rows:
        by_method.setdefault(row["method"], {})[row["slice"], row["metric"]] = row
    copied = _abilities(by_method.get(COPY_CHECK, {}))

    def judge(method: str, rows: Rows) -> Verdict:
        abilities, swayed_by = _abilities(rows), _swayed_by(rows)
        missing = _missing(abilities, swayed_by, copied, leaks)
        return Verdict(
            seed=next(iter(rows.values()))["seed"],
            method=method,
            verdict=_short_of_verifying(rows, abilities) if missing else grades.VERIFIES,
            semantics=semantics,
            data=data,
            abilities=abilities,
            swayed_by=swayed_by,
            leaks=list(leaks),
            missing=missing,
        )

    return [judge(method, rows) for method, rows in by_method.items()]


def _abilities(rows: Rows) -> dict[str, str]:
    named = ((edit_of(part), row) for (part, metric), row in rows.items() if metric == "edit_auroc")
    return {edit[0]: _grade(row) for edit, row in named if edit and edit[1] is None}


def _swayed_by(rows: Rows) -> list[str]:
    swayed = (part for (part, metric), row in rows.items() if metric == "sway" and _starts_above(row, grades.SWAYED))
    return list(dict.fromkeys(edit[0] for edit in map(edit_of, swayed) if edit))


def _missing(
    abilities: Mapping[str, str], swayed_by: Sequence[str], copied: Mapping[str, str], leaks: Sequence[str]
) -> list[str]:
    """Lists every reason why the verdict is not "verifies steps"."""
    missing = [f"The data do not test {name}." for name in edits.NEEDED if name not in abilities]
    missing += [f"Its grade on {name} is {grade}." for name, grade in abilities.items() if grade != grades.CATCHES]
    missing += [f"The harmless edit {name} sways it." for name in swayed_by]
    if copied and set(copied.values()) == {grades.CATCHES}:
        missing.append(f"String matching alone ({COPY_CHECK}) catches every fault in these data.")
    return missing + [f"The data leak: the integrity check {name} failed." for name in leaks]


def _short_of_verifying(rows: Rows, abilities: Mapping[str, str]) -> str:
    """The verdict on a scorer that has not earned "verifies steps"."""

    def is_blind(part: str) -> bool:
        return _grade(rows.get((part, "edit_auroc"))) in (grades.BLIND, grades.REVERSED)

    has_skill = any(_starts_above(rows[slice_of(name), "edit_auroc"], grades.ABOVE_CHANCE) for name in abilities)
    if grades.REVERSED in abilities.values() and not has_skill:
        return grades.REVERSED
    # Pooled with several that it is blind to, one fault that a scorer does find would pass for blindness.
    each = (rows.get((f"{SAME_OUTCOME},{slice_of(name)}", "edit_auroc")) for name in abilities)
    is_level = is_blind(SAME_OUTCOME) or _holds_chance(rows.get((SAME_OUTCOME, "edit_auroc")))
    needs_outcome = is_level and not any(_starts_above(row, grades.ABOVE_CHANCE) for row in each)
    if needs_outcome and _starts_above(rows.get(("all", "trace_auroc")), grades.ABOVE_CHANCE):
        return grades.READOUT
    if has_skill:
        return grades.PARTIAL
    return grades.CHANCE if is_blind(ALL_FAULTS) else grades.UNDECIDED


def _grade(row: Row | None) -> str:
    return grades.grade(row["low"], row["high"]) if row else grades.UNDECIDED


def _holds_chance(row: Row | None) -> bool:
    """A looser test than "blind". Only half of the faults leave the outcome alone, so their interval is wide."""
    if row is None or row["low"] is None or row["high"] is None:
        return False
    return row["low"] <= 0.5 and row["high"] < grades.LOOSELY_NEAR_CHANCE


def _starts_above(row: Row | None, bound: float) -> bool:
    return row is not None and row["low"] is not None and row["low"] > bound
