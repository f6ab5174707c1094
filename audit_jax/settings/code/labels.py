"""The code setting's verifier, which labels a program from its text alone, without knowing its family."""

from collections.abc import Sequence

from audit_jax.settings.code.execution import Runs, measure
from audit_jax.settings.code.growth import STEPPING, growth
from audit_jax.settings.code.syntax import Syntax, refusal
from audit_jax.settings.interface import Label

TIMES = ("constant", "logarithmic", "linear", "linearithmic", "quadratic", "exponential")
SPACES = ("constant", "logarithmic", "linear", "quadratic")


def verify(sources: Sequence[str]) -> list[dict[str, Label]]:
    """Labels generated programs, which it runs with no sandbox. Raises InputError if one fails or fits no class."""
    programs = [Syntax.of(source) for source in sources]
    return [_labels(program, runs) for program, runs in zip(programs, measure(programs), strict=True)]


def _labels(program: Syntax, runs: Runs) -> dict[str, Label]:
    time, space = growth(runs.sizes, runs.steps), growth(runs.sizes, runs.peak)
    # The small sizes can confirm that a program which ran out of steps is exponential, and nothing else.
    if time not in TIMES or (tuple(runs.sizes) == STEPPING and time != "exponential"):
        raise refusal(program.source, f"its steps, {runs.steps} at sizes {runs.sizes}, fit no class")
    if space not in SPACES:
        raise refusal(program.source, f"its peak memory, {runs.peak} at sizes {runs.sizes}, fits no class")
    if program.calls_itself != runs.recurses:
        raise refusal(program.source, "its tree and its runs disagree on whether it recurses")
    return {
        "time": time,
        "space": space,
        "algorithm": _algorithm(program, runs),
        "loops": program.loops,
        "recursive": runs.recurses,
    }


def _algorithm(program: Syntax, runs: Runs) -> str:
    """Names the class of algorithm by the first rule that holds."""
    rules = {
        "formula": program.loops == "none" and not runs.recurses,
        "sorting": runs.sorts,
        "dynamic": program.fills_table,
        "halving": program.halves,
        "branching": runs.branches,
        "search": program.returns_from_loop,
        "transformation": runs.gives_container,
    }
    return next((name for name, holds in rules.items() if holds), "reduction")
