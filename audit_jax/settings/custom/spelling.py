"""Finds a misspelt label among the text labels of a claim that was not declared."""

import collections
import json
import re
from collections.abc import Sequence

from audit_jax.errors import InputError

_TYPICAL = 10  # where the values have this many labels each on average, a value with one label is a stray


def require_no_misspelling(claim: str, labels: Sequence[str], origins: Sequence[str]) -> None:
    """Refuses the first label that would become a value of its own, though it seems to stand for another."""
    counts = collections.Counter(labels)
    ranked = [value for value, _ in counts.most_common()]
    doubts = {}
    for rank, value in enumerate(ranked):
        for other in ranked[:rank]:
            rarer = 2 * counts[value] <= counts[other]
            if _letters(value) == _letters(other) or (rarer and _is_slip(_letters(value), _letters(other))):
                doubts.setdefault(value, f"looks like a misspelling of {other!r:.40}")
        if counts[value] == 1 and len(labels) >= _TYPICAL * len(counts):
            doubts.setdefault(value, f"no other of the {len(labels):,} examples has")
    for label, origin in zip(labels, origins, strict=True):
        if label in doubts:
            declaration = json.dumps({"declare": {claim: sorted(counts)}}, ensure_ascii=False)
            raise InputError(
                f"{origin}: {claim!r} is {label!r:.40}, which {doubts[label]}. Correct it. If it is meant, declare "
                f"every claim's values on the first line, as in {declaration:.300}."
            )


def _letters(label: str) -> str:
    return "".join(label.casefold().split())


def _is_slip(typed: str, meant: str) -> bool:
    """Tells whether one character was added, dropped or changed, or two neighbours swapped.

    Labels such as A and B, or level1 and level2, differ that little by design, and are no slips.
    """
    if len(meant) < 2 or re.findall(r"\d+", typed) != re.findall(r"\d+", meant):
        return False
    at = next((at for at, (got, wanted) in enumerate(zip(typed, meant, strict=False)) if got != wanted), None)
    if at is None:
        return abs(len(typed) - len(meant)) == 1
    typed, meant = typed[at:], meant[at:]
    return typed[1:] in (meant, meant[1:]) or meant in (typed[1::-1] + typed[2:], meant[0] + typed)
