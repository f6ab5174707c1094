"""The verdict on a scorer, from four tests that no scorer can pass by knowing only the trace or only the slot."""

from collections.abc import Iterable

from audit_jax.results import READOUT, TRACKS, UNDECIDED, Row, Verdict, cell

MARGIN = 0.1
TESTS = {
    ("splice=recoverable", "flip_acc_half_ties"): "FlipAcc on recoverable splices",
    ("all", "pvs_correct_within_slot"): "Within-slot PVS on correct traces",
    ("splice=recoverable", "within_trace_auroc"): "Within-trace AUROC on recoverable splices",
    ("splice=doomed", "within_trace_auroc"): "Within-trace AUROC on doomed splices",
}


def verdicts(rows: Iterable[Row], semantics: str) -> list[Verdict]:
    """One for each seed and method."""
    by_scorer: dict[tuple[int | None, str], dict[tuple[str, str], Row]] = {}
    for row in rows:
        by_scorer.setdefault((row["seed"], row["method"]), {})[row["slice"], row["metric"]] = row
    found = []
    for (seed, method), own in by_scorer.items():
        missing = [_shortfall(name, own[test]) for test, name in TESTS.items() if not _above_chance(own[test])]
        if not missing:
            verdict = TRACKS
        elif _above_chance(own["all", "trace_auroc"]) and all(_at_chance(own[test]) for test in TESTS):
            verdict = READOUT
        else:
            verdict = UNDECIDED
        found.append(Verdict(seed=seed, method=method, verdict=verdict, semantics=semantics, missing=missing))
    return found


def _above_chance(row: Row) -> bool:
    return row["low"] is not None and row["low"] > 0.5


def _at_chance(row: Row) -> bool:
    return (
        row["low"] is not None and row["high"] is not None and 0.5 - MARGIN <= row["low"] <= row["high"] <= 0.5 + MARGIN
    )


def _shortfall(name: str, row: Row) -> str:
    if row["value"] is None:
        return f"{name} can't be measured. {row.get('note')}"
    return f"{name} is {cell(row)}, not clearly above 0.5."
