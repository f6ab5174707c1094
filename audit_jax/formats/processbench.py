"""ProcessBench: `label` is the first wrong step, counted from 0, or -1. The steps after it were not judged."""

from audit_jax.errors import InputError
from audit_jax.formats.fields import Record, whole
from audit_jax.records import Trace

REQUIRED = ("problem", "steps")
OPTIONAL = ("label", "final_answer_correct")


def convert(record: Record, id: str, origin: str) -> list[Trace]:
    steps, label, labels = record["steps"], record.get("label"), None
    if label is not None and isinstance(steps, list) and steps:  # Trace refuses any other steps.
        first = whole(label)
        if first is None or not -1 <= first < len(steps):
            raise InputError(
                f"{origin}: the label is {label!r:.40}, with {len(steps)} steps. "
                f"Give the first wrong step, from 0 to {len(steps) - 1}, or -1 if there is none."
            )
        labels = [1] * len(steps) if first == -1 else [1] * first + [0] + [None] * (len(steps) - first - 1)
    outcome = record.get("final_answer_correct")
    return [Trace(record["problem"], steps, id=id, labels=labels, outcome=outcome, origin=origin)]
