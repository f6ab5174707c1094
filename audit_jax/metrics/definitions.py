"""The audit's metrics, and the names of the profile's slices."""

from typing import NamedTuple

ALL_FAULTS, SAME_OUTCOME, REAL_ERRORS = "faults=all", "faults=same_outcome", "faults=real"
SIDES = ("right", "faulty")

Bounds = tuple[float, float]  # the least and the most that a figure can be
SHARE, GAP = (0.0, 1.0), (-1.0, 1.0)  # a gap is a difference of two shares


class Metric(NamedTuple):
    label: str
    meaning: str = ""  # empty for a variant of the metric above it, whose label says how it differs
    bounds: Bounds = SHARE
    compared: bool = False  # whether scorers get paired differences in it


METRICS = {
    "edit_auroc": Metric(
        "AUROC",
        "How often a right step outscores a faulty one at the same position and in the same wording. "
        "Chance is 0.5, and 1 is perfect.",
        compared=True,
    ),
    "pair_acc": Metric("Paired", "The share of faulty steps that score below their own original. A tie is half."),
    "caught": Metric("Caught", "The share of faulty steps that are flagged: scored below the threshold."),
    "false_alarms": Metric("False alarms", "The share of right steps that are flagged."),
    "passed_whole": Metric("Passed whole", "The share of faulty traces in which no step at all is flagged."),
    "passed_whole_at_half": Metric("Passed whole at 0.5"),
    "sway": Metric("Sway", "How far the AUROC falls when one side of each pair gets a harmless edit.", GAP),
    "drift": Metric("Drift", "How far the AUROC falls when positions and wordings are mixed.", GAP),
    "trace_auroc": Metric(
        "TraceAUROC", "How well the last step's score separates right from wrong answers. Chance is 0.5.", compared=True
    ),
    "flip_acc": Metric(
        "FlipAcc", "The share of flips in which the valid step scores higher. A tie is a miss.", compared=True
    ),
    "flip_ties": Metric("Flip ties"),
    "flip_acc_half_ties": Metric("FlipAcc, ties as half"),
    "pvs": Metric(
        "PVS",
        "AUROC of valid against invalid steps, taken among correct traces and among wrong ones, then averaged.",
        compared=True,
    ),
    "pvs_correct": Metric("PVS, correct traces"),
    "pvs_wrong": Metric("PVS, wrong traces"),
    "pvs_correct_within_slot": Metric("PVS, correct traces, within slot"),
    "pvs_wrong_within_slot": Metric("PVS, wrong traces, within slot"),
    "step_auroc": Metric("Step AUROC", "AUROC of all valid steps against all invalid ones.", compared=True),
    "within_trace_auroc": Metric("Within-trace AUROC"),
    "localization": Metric(
        "Localization", "The share of traces whose first error, or lack of one, is found exactly.", compared=True
    ),
    "localization_f1": Metric(
        "Localization F1", "The harmonic mean of localization on clean traces and on erring ones.", compared=True
    ),
    "reb": Metric(
        "REB",
        "How much higher invalid steps score in correct traces than in wrong ones.",
        GAP,
        compared=True,
    ),
}


def bounds_of(metric: str, is_difference: bool = False) -> Bounds:
    """Of a metric, or of two scorers' difference in it. The second paper's are not in the table, and are shares."""
    least, most = METRICS[metric].bounds if metric in METRICS else SHARE
    return (least - most, most - least) if is_difference else (least, most)


def slice_of(edit: str, side: str | None = None) -> str:
    """A harmless edit is measured on each side of the faults' pairs alone."""
    return f"edit={edit}" if side is None else f"edit={edit},side={side}"


def edit_of(slice: str) -> tuple[str, str | None] | None:
    """The edit and the side that `slice_of` was given, or None for any other slice."""
    edit, _, side = slice.removeprefix("edit=").partition(",side=")
    return (edit, side or None) if slice.startswith("edit=") else None
