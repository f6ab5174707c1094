"""Integrity checks for any traces, whoever made them: can anything but the fault tell a twin from its original?"""

from collections import Counter
from collections.abc import Iterator
from typing import NamedTuple

from audit_jax.data import edits
from audit_jax.metrics import cues, overlap
from audit_jax.metrics.definitions import edit_of
from audit_jax.metrics.fault_profile import Profile

_CUES = {
    "text": ("the step's words", cues.words),
    "length": ("the lengths of the step and its trace", cues.lengths),
    "number_size": ("the sizes of the step's numbers", cues.number_sizes),
    "word_count": ("how often the step's words occur in the prompt", overlap.word_counts),
}


class Check(NamedTuple):
    name: str
    statistic: str
    value: float
    limit: float  # the most that passes

    @property
    def passed(self) -> bool:
        return self.value <= self.limit

    @property
    def failure(self) -> str:
        figures = f"{self.statistic} is {self.value:.4g}, and the limit is {self.limit:.4g}"
        return f"Integrity check {self.name} failed: {figures}."


def checks(profile: Profile) -> Iterator[Check]:
    """Checks that no prompt is in two splits, and that no simple cue gives a fault away."""
    homes = {(trace.problem, trace.split) for trace in profile.pool.traces if trace.edit is None}
    shared = sum(count > 1 for count in Counter(problem for problem, _ in homes).values())
    yield Check("prompt_splits", "the number of prompts in more than one split", shared, 0)
    named = {part: edit[0] for part, _ in profile.tested if (edit := edit_of(part)) and edit[1] is None}
    faults = {part: edit for part, edit in named.items() if edit != edits.LOCATION}
    for cue, (what, seen) in _CUES.items():
        held = {p: e for p, e in faults.items() if cue != "word_count" or not edits.described(e).uses_words_not_given}
        measured = profile.measure(profile.fitted(seen)) if held else {}
        for part, edit in held.items():
            if not isinstance(auroc := measured[part, "edit_auroc"], str):
                statistic = f"the held-out AUROC on {edit} from {what} alone"
                yield Check(f"{edit}.{cue}_leakage", statistic, auroc.value, 0.55 + auroc.groups**-0.5)
