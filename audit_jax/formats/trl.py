"""TRL's stepwise supervision format. It has no outcome."""

from audit_jax.formats.fields import Record
from audit_jax.records import Trace

REQUIRED = ("prompt", "completions")
OPTIONAL = ("labels",)


def convert(record: Record, id: str, origin: str) -> list[Trace]:
    return [Trace(record["prompt"], record["completions"], id=id, labels=record.get("labels"), origin=origin)]
