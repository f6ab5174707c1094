"""Reads FEVER's CSV files, which hold the text of the evidence that its annotators chose."""

from pathlib import Path

from audit_jax.errors import InputError
from audit_jax.formats import containers, csv_text
from audit_jax.formats.fields import Part
from audit_jax.settings.fever.record import LABELS, NOT_ENOUGH_INFO, REFUTES, SUPPORTS, Record, sentence

MAX_EVIDENCE = 100_000  # characters in a cell
_COLUMNS = ("label", "claim", "evidence")
_LABELS = {"0": NOT_ENOUGH_INFO, "1": SUPPORTS, "2": REFUTES} | {label: label for label in LABELS}


def read(path: Path, name: str) -> list[Record]:
    """Reads one file, which messages call `name`. The columns' names may be in any case."""
    records = []
    for _, origin, row in containers.records_in([Part(name, containers.read_file(path, name))]):
        if not isinstance(row, csv_text.Row):
            raise InputError(f"{name} is not CSV. If it is not FEVER, move it away.")
        header, cells = [column.lower() for column in row], [(cell or "").strip() for cell in row.values()]
        for column in _COLUMNS:
            if header.count(column) != 1:
                raise InputError(
                    f"{name}: the header {list(row)!r:.80} has {header.count(column)} columns named {column!r}. Start "
                    "the file with one each of label, claim and evidence. If it is not FEVER, move it away."
                )
        records.append(_record(*(cells[header.index(column)] for column in _COLUMNS), origin=origin))
    return records


def _record(written: str, claim: str, evidence: str, origin: str) -> Record:
    if (label := _LABELS.get(written.upper().replace("_", " ").removesuffix(".0"))) is None:
        raise InputError(
            f"{origin}: the label is {written!r:.40}. Use 0 or NOT ENOUGH INFO, 1 or SUPPORTS, 2 or REFUTES."
        )
    sentences = [sentence(entry, "a sentence of the evidence", origin) for entry in _list(evidence or "[]", origin)]
    # This also catches files that number the labels from SUPPORTS.
    if bool(sentences) == (label == NOT_ENOUGH_INFO):
        raise InputError(
            f"{origin}: the label is {label}, but the evidence is {evidence or 'empty':.40}. "
            "Give SUPPORTS (1) and REFUTES (2) their evidence, and NOT ENOUGH INFO (0) none."
        )
    return Record(sentence(claim, "the claim", origin), tuple(dict.fromkeys(sentences)), label, origin)


def _list(cell: str, origin: str) -> list[object]:
    if len(cell) > MAX_EVIDENCE:
        raise InputError(f"{origin}: the evidence is over the limit of {MAX_EVIDENCE:,} characters. Remove the record.")
    if isinstance(sentences := csv_text.value_of(cell), list):
        return sentences
    raise InputError(f"{origin}: the evidence is {cell!r:.60}. Give a Python list of text, such as ['One.', 'Two.'].")
