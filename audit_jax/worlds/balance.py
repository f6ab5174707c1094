"""Chooses among the possible twins of one edit, so that over a split half of the pairs end at the edit, and half of
the faults leave the outcome alone.

Where a world can't draw wrong steps just as it draws right ones, each choice also leans against the imbalance of the
choices so far, such as one operator being the more common among right steps.
"""

import functools
import itertools
from collections import Counter
from collections.abc import Hashable, Sequence

from audit_jax.metrics.cues import TOKEN, sizes_of
from audit_jax.worlds.drafts import Draft

_SLACK = 4  # how far one outcome may lead before the other is insisted on


class Balance:
    def __init__(self, fewest: int | None) -> None:
        """`fewest` is None for unbiased draws. Otherwise a group's twins beyond that many must not add imbalance."""
        self._fewest = fewest
        self._excess = Counter[Hashable]()  # how much more often right steps have had each cue than wrong ones
        self._ended = 0  # how many more pairs have ended at the edit than have gone on
        self._doomed = 0  # how many more faults have led to a wrong answer than to the right one

    def choose(self, drafts: Sequence[Draft], count: int) -> list[tuple[int, bool]]:
        """Returns the indices of up to `count` drafts, each with whether its pair goes on for a step after the edit."""
        left, chosen = {index: {} if self._fewest is None else _cues(draft) for index, draft in enumerate(drafts)}, []

        def cost(index: int) -> tuple[bool, bool, int]:
            draft, lean = drafts[index], sum(self._excess[cue] * n for cue, n in left[index].items())
            return self._ended > 1 and not draft.can_go_on, self._doomed * _doom(draft) > _SLACK, lean

        while left and len(chosen) < count:
            best = min(left, key=cost)
            if len(chosen) >= (self._fewest or count) and cost(best)[-1] > 0:
                break
            goes_on = self._ended > 0 and drafts[best].can_go_on
            self._excess.update(left.pop(best))
            self._ended += -1 if goes_on else 1
            self._doomed += _doom(drafts[best])
            chosen.append((best, goes_on))
        return chosen


def _cues(draft: Draft) -> dict[Hashable, int]:
    """Counts how much more of each cue, such as a word or a number's size, the right step has than the wrong."""
    cues, in_prompt = Counter[Hashable](), _counted(draft.prompt)
    for sign, text in ((1, draft.right[draft.at]), (-1, draft.wrong[draft.at])):
        tokens = TOKEN.findall(text)
        sizes = [(place, round(2 * size)) for place, size in enumerate(sizes_of(text))]
        given = [("in the prompt", min(in_prompt[token], 3)) for token in tokens]
        for cue in (*tokens, *itertools.pairwise(tokens), *sizes, *given):
            cues[cue] += sign
    return {cue: count for cue, count in cues.items() if count}


def _doom(draft: Draft) -> int:
    return -1 if draft.outcome else 1


@functools.lru_cache(maxsize=16)
def _counted(prompt: str) -> Counter[str]:
    return Counter(TOKEN.findall(prompt))
