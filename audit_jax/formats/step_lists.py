"""Reads the formats whose records hold a prompt and a list of steps. They differ only in their columns' names."""

from audit_jax.data.trace import Trace
from audit_jax.formats import labels
from audit_jax.formats.fields import Record, require_steps
from audit_jax.formats.mapping import MAPPABLE, Format


def _convert(fields: Record, record: Record, origin: str) -> list[Trace]:
    steps = fields.setdefault("steps", [])
    first, errors = fields.pop("first_error", None), fields.pop("errors_from_1", None)
    if isinstance(steps, list) and steps:  # Trace refuses any other steps.
        if first is not None:
            fields["labels"] = labels.of_first_error(first, len(steps), origin)
        elif errors is not None:
            fields["labels"] = labels.of_errors_from_1(errors, len(steps), origin)
        elif "labels" in fields:
            fields["labels"] = labels.of_signs(fields["labels"])
    return [Trace(fields.pop("prompt", None), origin=origin, **fields)]


def _convert_published(fields: Record, record: Record, origin: str) -> list[Trace]:
    """Converts a record from others' data, which may lack steps, or mean something else by `original`."""
    require_steps(fields.get("steps", []))
    if "edit" not in fields:
        fields.pop("original", None)
    return _convert(fields, record, origin)


NATIVE = Format({}, MAPPABLE[:2], MAPPABLE[2:], _convert)
MAPPED = NATIVE._replace(convert=_convert_published)
TRL = MAPPED._replace(columns={"steps": "completions"})
PROCESSBENCH = MAPPED._replace(columns={"prompt": "problem", "first_error": "label", "outcome": "final_answer_correct"})
