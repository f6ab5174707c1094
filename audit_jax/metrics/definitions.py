"""What an entry in the table of metrics is, and the names of the fault profile's slices. `table` has the entries."""

from collections.abc import Callable, Mapping
from typing import Any, Literal, NamedTuple, get_args

import numpy as np
from jaxtyping import Float

from audit_jax.errors import InputError

ALL_FAULTS, SAME_OUTCOME, REAL_ERRORS = "faults=all", "faults=same_outcome", "faults=real"
SIDES = ("right", "faulty")

Scores = Float[np.ndarray, " steps"]
Range = tuple[float, float]  # the least and the most that a figure can be
SHARE, GAP = (0.0, 1.0), (-1.0, 1.0)  # a gap is a difference of two shares
Slices = Literal["traces", "faults", "strict"]  # "strict" metrics are only on the slices that `paper_metrics` lists
Kernel = Callable[[Any], Any]  # from `Steps` or a `Fault` to a plan (see `ratios`). None leaves the row out of a fault


class Metric(NamedTuple):
    """One entry of the table. `add_metric` explains the fields."""

    label: str
    definition: str
    range: Range
    chance: float | None
    kernel: Kernel = lambda _: None  # stored results do not hold a metric's code
    slices: Slices = "traces"
    compared: bool = True
    is_standard: bool = False  # the report has a place of its own for it. All other metrics share one table


METRICS: dict[str, Metric] = {}


def add_metric(
    label: str, range: Range = SHARE, chance: float | None = None, **options: Any
) -> Callable[[Kernel], Kernel]:
    """Adds the decorated function to the metrics that every later audit of this process measures and reports.

    The function is the metric's kernel, its name is the metric's name, and its docstring is the metric's definition.
    It gets one scorer's `Steps` on one slice, and returns what their `mean` or `auroc` gives, or a function of those.

    Args:
        label: The heading of the metric's column.
        range: The least and the most that the metric can be, both finite. Intervals stay within it.
        chance: What a random scorer gets, if that is known.
        **options: With `slices="faults"` the kernel gets each `Fault` of the profile in place of `Steps`. With
            `compared=False` scorers get no paired differences in the metric.

    Returns:
        A decorator, which returns the function as it is.

    Example:
        >>> @add_metric("Mean score", chance=0.5)
        ... def mean_score(steps):
        ...     '''The mean score of the valid steps.'''
        ...     return steps.mean(steps.scores, where=steps.valid)
        >>> METRICS.pop("mean_score").definition
        'The mean score of the valid steps.'
    """
    if np.shape(range) != (2,) or not -np.inf < range[0] < range[1] < np.inf:
        raise InputError(f"The range of {label} is {range!r}. Give two finite numbers, the least and the most.")
    if options.get("slices", "traces") not in get_args(Slices):
        raise InputError(f'The slices of {label} are {options["slices"]!r}. Use "traces" or "faults".')

    def add(kernel: Kernel) -> Kernel:
        if (name := kernel.__name__) in METRICS and METRICS[name].is_standard:
            raise InputError(f"{name!r} is the name of a standard metric. Give your function another name.")
        definition = " ".join((kernel.__doc__ or "").split())
        METRICS[name] = Metric(label, definition, (range[0], range[1]), chance, kernel, **options)
        return kernel

    return add


def added_metrics() -> dict[str, dict[str, Any]]:
    """Describes the metrics that are not standard, for the provenance. Results then explain themselves anywhere."""
    stored = ("label", "definition", "range", "chance")
    return {name: {key: getattr(m, key) for key in stored} for name, m in METRICS.items() if not m.is_standard}


def stored_metrics(provenance: Mapping[str, Any]) -> dict[str, Metric]:
    """The added metrics that some results hold, whether or not this process has them in its table."""
    return {name: Metric(**fields) for name, fields in provenance.get("added_metrics", {}).items()}


def bounds_of(metric: str, is_difference: bool = False, table: Mapping[str, Metric] = METRICS) -> Range:
    """The range of a metric, or of two scorers' difference in it. The second paper's metrics are unlisted shares."""
    least, most = table[metric].range if metric in table else SHARE
    return (least - most, most - least) if is_difference else (least, most)


def slice_of(edit: str, side: str | None = None) -> str:
    """The name of an edit's slice. A harmless edit has one slice for each side of the faults' pairs."""
    return f"edit={edit}" if side is None else f"edit={edit},side={side}"


def edit_of(slice: str) -> tuple[str, str | None] | None:
    """The edit and the side that `slice_of` was given, or None for any other slice."""
    edit, _, side = slice.removeprefix("edit=").partition(",side=")
    return (edit, side or None) if slice.startswith("edit=") else None
