"""The FEVER setting: a statement, its evidence from Wikipedia, and the verdict that people gave it."""

import warnings

from audit_jax.config.coupling_fields import FeverData
from audit_jax.formats.limits import MAX_RECORDS
from audit_jax.settings.fever import gold, selection, sources, splitting, symmetric, text
from audit_jax.settings.fever.pages import Pages
from audit_jax.settings.fever.record import LABELS
from audit_jax.settings.interface import Claim, Setting, checked
from audit_jax.settings.sizes import split_sizes


def make(data: FeverData, seed: int) -> Setting:
    sizes = split_sizes(data.examples, MAX_RECORDS)
    files = sources.gold_files(data.path)
    records = [record for name, path in files.items() for record in gold.read(path, name)]
    symmetric_files = sources.symmetric_files(data.path, data.symmetric_path)
    rows = [row for path in symmetric_files.values() for row in symmetric.read(path)]
    flips, rows_left_out = symmetric.flips(rows)
    if rows and not flips:
        warnings.warn(
            f"No statement in {', '.join(symmetric_files)} has short evidence for both SUPPORTS and REFUTES, "
            "so there are no strict flips. Give all of Symmetric FEVER's files.",
            stacklevel=1,
        )
    reserved = [row.record for row in rows]
    pages = Pages([*records, *reserved])
    usable, left_out = selection.usable(records, reserved, pages)
    examples = splitting.assign(usable, pages.groups(records), sizes, seed)
    left_out |= {"not_dealt": len(usable) - len(examples)}
    notes = {
        "fever": {"files": list(files), "records": len(records), "left_out": left_out},
        "symmetric": {"files": list(symmetric_files), "records": len(rows), "left_out": rows_left_out},
        "limits": {"statement": text.STATEMENT_LIMIT._asdict(), "evidence": text.EVIDENCE_LIMIT._asdict()},
    }
    return checked(Setting([Claim("label", LABELS)], [*examples, *flips], notes=notes))
