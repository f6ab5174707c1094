"""The native format: a record holds the fields of a Trace."""

from audit_jax.formats.fields import Record, whole
from audit_jax.records import Trace

REQUIRED = ("prompt", "steps")
OPTIONAL = ("labels", "outcome", "split", "group", "slots", "renderer", "kind", "edit", "original")


def convert(record: Record, id: str, origin: str) -> list[Trace]:
    fields = {key: record[key] for key in REQUIRED + OPTIONAL if key in record}
    if (number := whole(fields.get("original"))) is not None:
        fields["original"] = number
    return [Trace(id=id, origin=origin, **fields)]
