"""PRM800K's alternatives: traces that repeat the first steps of a labeller's solution, and then take another one.

The repeated steps are labelled only in the solution, so that a metric of steps counts each label once. A metric of
whole traces, such as localization, looks their labels up there.
"""

from collections.abc import Sequence

from audit_jax.data.trace import Trace

ALTERNATIVE = "prm800k_alternative"
QUALITY_CONTROL = "prm800k_quality_control"  # the kind of a repeated question's solution, and of its alternatives


def alternative_id(solution: object, position: int, completion: int) -> str:
    return f"{solution}-{position}-{completion}"


def solutions_of(traces: Sequence[Trace]) -> dict[int, int]:
    """Maps the index of each alternative to that of the solution with which it shares all but its last step."""
    ids = {
        index: trace.id.rsplit("-", 2)[0]
        for index, trace in enumerate(traces)
        if trace.kind in (ALTERNATIVE, QUALITY_CONTROL) and trace.id and trace.id.count("-") > 1
    }
    places = {trace.id: index for index, trace in enumerate(traces)} if ids else {}
    return {
        index: places[id]
        for index, id in ids.items()
        if id in places and traces[places[id]].steps[: len(traces[index].steps) - 1] == traces[index].steps[:-1]
    }
