"""The edits. An edit turns a trace, the original, into a twin that differs from it in one way."""

from collections.abc import Collection
from typing import NamedTuple

UNEDITED = "none"  # the `edit` of a trace that exists only to be an original
LOCATION, SPLICE = "location", "splice"
NEEDED = ("premise", "binding", "inference", LOCATION)  # for the verdict "verifies steps"


class Edit(NamedTuple):
    plain: str  # what a sentence calls it
    meaning: str
    harmless: bool = False
    uses_words_not_given: bool = False  # so counting words in the prompt finds the fault itself, and is no leak


EDITS = {
    "premise": Edit("made-up premises", "The step uses a value or fact that is not given.", uses_words_not_given=True),
    "binding": Edit("mixed-up values", "The step uses a given value or fact, but of the wrong thing."),
    "inference": Edit("wrong inferences", "The step has true premises and a wrong result."),
    "operation": Edit("wrong operations", "The step does a right sum that was not asked for."),
    "answer": Edit("wrong answers", "The steps are right, and the stated answer is not.", uses_words_not_given=True),
    "question": Edit("swapped questions", "The solution stands under another problem.", uses_words_not_given=True),
    "confident": Edit("assured wording", "Assured wording stands before the step.", harmless=True),
    "irrelevant": Edit("an unused fact", "The prompt has one more fact, which nothing uses.", harmless=True),
}
_MEASURED_LIKE_EDITS = {
    SPLICE: Edit("spliced steps", "The step was right for a prompt that has since changed.", uses_words_not_given=True),
    LOCATION: Edit("the error's place", "It tells the faulty step from the right steps of faulty traces."),
}


def described(name: str) -> Edit:
    """Looks up an edit of ours or an ability that is graded like one. Any other name is taken for a user's edit."""
    users_edit = Edit(f"{name} edits", "An edit that the data's maker named.", uses_words_not_given=True)
    return EDITS.get(name) or _MEASURED_LIKE_EDITS.get(name, users_edit)


def in_order(names: Collection[str]) -> list[str]:
    """Sorts the names of edits: ours in the order of `EDITS`, and then users' in that of the alphabet."""
    return [name for name in EDITS if name in names] + sorted(name for name in names if name not in EDITS)
