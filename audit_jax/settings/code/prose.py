"""The sentences in which a program's claims are stated."""

from collections.abc import Sequence

from audit_jax.settings.code.labels import SPACES, TIMES
from audit_jax.settings.phrasebook import Phrasebook, Statements


def _each(values: Sequence[str], *patterns: str) -> Statements:
    return {value: [pattern.format(value) for pattern in patterns] for value in values}


BOOK = Phrasebook(
    openers=("Here it is", "Consider this function", "Take a look", "Read the code"),
    statements={
        "time": _each(TIMES, "Time is {}", "It takes {} time", "Runtime is {}"),
        "space": _each(SPACES, "Space is {}", "It needs {} space", "Memory is {}"),
        "algorithm": {
            "formula": ("It applies a formula", "It computes directly"),
            "sorting": ("It sorts items", "It orders the list"),
            "dynamic": ("It is dynamic programming", "It tabulates subproblems"),
            "halving": ("It keeps halving", "It halves the problem"),
            "branching": ("It explores branches", "It tries every branch"),
            "search": ("It searches", "It seeks a match"),
            "transformation": ("It transforms data", "It produces a collection"),
            "reduction": ("It aggregates values", "It accumulates a result"),
        },
        "loops": {
            "none": ("It has no loops", "Nothing loops"),
            "single": ("It has one loop", "One loop suffices"),
            "sequential": ("It has consecutive loops", "Loops run separately"),
            "nested": ("It has nested loops", "Loops are nested"),
        },
        "recursive": {
            False: ("It never recurses", "It avoids recursion"),
            True: ("It calls itself", "It is recursive"),
        },
    },
)
