"""The native format: a record holds the fields of a Trace."""

from audit_jax.formats.fields import Record
from audit_jax.records import Trace

REQUIRED = ("prompt", "steps")
OPTIONAL = ("labels", "outcome", "split", "group", "slots", "renderer", "kind", "edit", "original")


def convert(record: Record, id: str, origin: str) -> list[Trace]:
    return [Trace(id=id, origin=origin, **{key: record[key] for key in REQUIRED + OPTIONAL if key in record})]
