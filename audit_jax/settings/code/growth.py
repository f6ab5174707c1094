"""Names the order of growth that exact counts at four input sizes show."""

import itertools
from collections.abc import Sequence

DOUBLING = (8, 16, 32, 64)
STEPPING = (4, 6, 8, 10)  # for programs that run out of steps at the doubling sizes
TOLERANCE = 0.08


def growth(sizes: Sequence[int], counts: Sequence[int]) -> str | None:
    """Returns the counts' class of growth, or None. It takes differences, since lower terms would blur a ratio."""
    gains = [after - before for before, after in itertools.pairwise(counts)]
    if not any(gains):
        return "constant"
    if min(gains) <= 0:
        return None
    return {DOUBLING: _when_doubling, STEPPING: _when_stepping}[tuple(sizes)](*gains)


def _when_doubling(first: int, second: int, third: int) -> str | None:
    if first == second == third:
        return "logarithmic"
    # A linear term's gain doubles, so it cancels here. What is left of n log n doubles, and of n squared quadruples.
    early, late = second - 2 * first, third - 2 * second
    if early <= 0:
        return "linear" if early == late and second > first else None
    return "linearithmic" if _near(late / early, 2) else "quadratic" if _near(late / early, 4) else None


def _when_stepping(first: int, second: int, third: int) -> str | None:
    if first == second == third:
        return "linear"
    if third - second == second - first > 0:
        return "quadratic"
    return "exponential" if second > 2 * first and _near(third / second, second / first) else None


def _near(ratio: float, expected: float) -> bool:
    return abs(ratio / expected - 1) <= TOLERANCE
