"""Reads Lean's answer about one theorem. A theorem counts as proved, or as faulty, only if the answer shows it."""

import re
from collections.abc import Mapping
from typing import Any

PROVED = "none"
GAVE_UP = "gave up"

_STANDARD_AXIOMS = ("propext", "Classical.choice", "Quot.sound")
_LIMITS = (
    r"runtime\.max|\(deterministic\) timeout|deterministic timeout|maximum recursion depth|maximum number of"
    r"|deep recursion|excessive memory|out of memory|stack overflow|exceeds the threshold|interrupted"
)
_ERRORS = {  # by how a message starts
    "unknown name": r"Unknown (identifier|constant)|Invalid field `[^`]*`: The environment does not contain",
    "type mismatch": (
        r"(Application t|T)ype mismatch|Function expected|Not a definitional equality"
        r"|Invalid (field notation|projection|rewrite argument|`⟨\.\.\.⟩` notation)"
    ),
    "unsolved goals": r"unsolved goals",
    "tactic failed": r"Tactic `|omega could not prove|`\w+` made no progress|No goals to be solved",
    "syntax error": r"unexpected |unterminated |expected |unknown tactic",
}
VERSION = (1, _STANDARD_AXIOMS, _LIMITS, _ERRORS)  # for the cache: raise the number when `fault` changes


def fault(answer: Mapping[str, Any]) -> str | None:
    """Returns PROVED, the kind of the first error, GAVE_UP if Lean met a limit, or None if none of these shows."""
    messages = answer["messages"]
    if any(re.search(_LIMITS, f"{message['kind']} {message['data']}") for message in messages):
        return GAVE_UP
    if errors := [message["data"] for message in messages if message["severity"] == "error"]:
        return next((kind for kind, pattern in _ERRORS.items() if re.match(pattern, errors[0])), None)
    if "sorryAx" in answer["axioms"] or any(message["kind"] == "hasSorry" for message in messages):
        return "sorry"
    if set(answer["axioms"]).difference(_STANDARD_AXIOMS):
        return "extra axiom"
    return PROVED if answer["theorems"] else None
