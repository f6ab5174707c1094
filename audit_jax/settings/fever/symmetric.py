"""Reads Symmetric FEVER, whose statements are supported by one sentence and refuted by an edit of that sentence."""

import dataclasses
import re
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from audit_jax.errors import InputError
from audit_jax.formats.containers import read_records
from audit_jax.formats.fields import typed, whole
from audit_jax.settings.fever.record import REFUTES, SUPPORTS, Record, connected, sentence
from audit_jax.settings.fever.selection import Sieve
from audit_jax.settings.interface import Example

_EDITED = re.compile(r"000000[234]\Z")  # what an edit's id adds to its original's


class Row(NamedTuple):
    record: Record
    original: str  # the id of the FEVER record that it was made from


def read(path: Path) -> Iterator[Row]:
    for origin, fields in read_records(path):
        evidence = "evidence" if fields.get("evidence_sentence") is None else "evidence_sentence"  # v0.2, or v0.1
        for name in ("id", "label", "claim", evidence):
            if fields.get(name) in (None, ""):
                raise InputError(f"{origin}: there is no {name!r}. Give each record an id, label, claim and evidence.")
        if (label := typed(fields["label"], str, "the label", origin).strip().upper()) not in (SUPPORTS, REFUTES):
            raise InputError(f"{origin}: the label is {fields['label']!r:.40}. Use SUPPORTS or REFUTES.")
        identity = typed(fields["id"], str, "the id", origin) if (number := whole(fields["id"])) is None else number
        sentences = (sentence(fields[evidence], "the evidence", origin),)
        record = Record(sentence(fields["claim"], "the claim", origin), sentences, label, origin)
        yield Row(record, _EDITED.sub("", str(identity).strip()))


def flips(rows: Sequence[Row]) -> tuple[list[Example], dict[str, int]]:
    """Returns the examples whose statement has evidence each way, and how many rows were left out for each reason."""
    groups = connected([(f"id {row.original}", *row.record.keys) for row in sorted(rows)])
    sieve = Sieve([row.record for row in rows])
    group_of = {record.key: group for record, group in zip(sieve.records, groups, strict=True)}
    sieve.keep_agreed(lambda record: record.keys)
    sieve.keep("too_long", lambda record: record.short)
    sieve.keep_first(lambda record: record.keys)
    present = {(record.key, record.label) for record in sieve.records}
    sieve.keep("unpaired", lambda record: {(record.key, SUPPORTS), (record.key, REFUTES)} <= present)
    # Flips are found by equal inputs, so a statement that was spelt in two ways takes one of them.
    spelling = {record.key: record.statement for record in sieve.records}
    respelt = [dataclasses.replace(record, statement=spelling[record.key]) for record in sieve.records]
    examples = [record.example("symmetric", f"symmetric {group_of[record.key]}") for record in respelt]
    return examples, sieve.left_out
