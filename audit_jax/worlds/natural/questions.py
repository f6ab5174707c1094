"""Finds another problem's question, under which a solution is surely wrong."""

import functools
import random
import re
from collections.abc import Iterable

from audit_jax.data.trace import Trace

_CONTENT = re.compile(r"(?<![\\\w])[^\W\d_]{4,}|\d[\d.,]*\d")  # longer words, and numbers of two digits or more
_ANY_PROBLEM = frozenset(
    re.findall(
        r"\w+",
        "about after also answer based been before between break calculate compute could determine does down each "
        "equal equation expression find first following from given have information into know many more much must "
        "need needs number numbers only problem question should solve some start step steps such than that their "
        "them then there these they this total using value values want were what when where which will with would",
    )
)
_LEAST_ANCHORS = 3  # words of its own question, which the other lacks, that the first step must use
_MOST_SHARED = 0.2  # of the shorter question's words
_REACH = 8  # how many questions on either side, in order of length, are tried


class Questions:
    """The questions of one split. A solution borrows a question of about the same length as the one that it answers."""

    def __init__(self, traces: Iterable[Trace]) -> None:
        self._lenders = sorted({trace.prompt: trace for trace in traces}.values(), key=lambda trace: len(trace.prompt))
        self._places = {lender.prompt: place for place, lender in enumerate(self._lenders)}

    def lender(self, trace: Trace, rng: random.Random) -> Trace | None:
        """Finds a solution to another problem, under whose question `trace`'s first step is surely wrong."""
        words, place = _content(trace.prompt), self._places[trace.prompt]
        near = self._lenders[max(place - _REACH, 0) : place + _REACH + 1]
        for lender in rng.sample(near, len(near)):
            other = _content(lender.prompt)
            is_unlike = len(words & other) <= _MOST_SHARED * min(len(words), len(other))
            if is_unlike and lender.in_group != trace.in_group and len(_anchors(trace) - other) >= _LEAST_ANCHORS:
                return lender
        return None


def _anchors(trace: Trace) -> frozenset[str]:
    """Returns the words that the first step takes from its question. "Let us think" takes none, and fits any."""
    return _content(trace.steps[0]) & _content(trace.prompt)


@functools.lru_cache(maxsize=256)
def _content(text: str) -> frozenset[str]:
    return frozenset(_CONTENT.findall(text.lower())) - _ANY_PROBLEM
