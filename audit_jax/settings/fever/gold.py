"""FEVER with the text of its gold evidence, from CSV."""

import ast
import contextlib
import csv
import io
import re
from collections.abc import Iterator
from pathlib import Path

from audit_jax.errors import InputError
from audit_jax.formats import limits
from audit_jax.settings.fever.record import LABELS, NOT_ENOUGH_INFO, REFUTES, SUPPORTS, Record, sentence

MAX_EVIDENCE = 100_000  # characters in a cell
_COLUMNS = ("label", "claim", "evidence")
_LABELS = {"0": NOT_ENOUGH_INFO, "1": SUPPORTS, "2": REFUTES} | {label: label for label in LABELS}
_STRING = r"""(?:'(?:[^'\\]|\\.)*+'|"(?:[^"\\]|\\.)*+")"""
# Python would read NumPy's ['One.' 'Two.'] as a single sentence.
_LIST = re.compile(rf"\[\s*+(?:{_STRING}\s*+(?:,\s*+|(?=\])))*+\]")


def read(path: Path, name: str) -> list[Record]:
    rows = _rows(path, name)
    origin, first = next(rows, (name, []))
    header = [cell.strip().lower() for cell in first]
    for column in _COLUMNS if header else ():
        if header.count(column) != 1:
            raise InputError(
                f"{origin}: the header {first!r:.80} has {header.count(column)} columns named {column!r}. Start the "
                "file with one each of label, claim and evidence, between commas. If it is not FEVER, move it away."
            )
    records = []
    for origin, row in rows:
        if len(row) != len(header):
            raise InputError(
                f"{origin}: {len(row)} cells, but the header has {len(header)}. "
                "Give one for each column, and put double quotes around any that holds a comma."
            )
        records.append(_record(*(row[header.index(column)].strip() for column in _COLUMNS), origin=origin))
    if not records:
        raise InputError(f"{name} is empty: it holds no records. Give at least one, or remove the file.")
    return records


def _record(written: str, claim: str, evidence: str, origin: str) -> Record:
    if (label := _LABELS.get(written.upper().replace("_", " ").removesuffix(".0"))) is None:
        raise InputError(
            f"{origin}: the label is {written!r:.40}. Use 0 or NOT ENOUGH INFO, 1 or SUPPORTS, 2 or REFUTES."
        )
    sentences = [sentence(own, "a sentence of the evidence", origin) for own in _list(evidence or "[]", origin)]
    # This also catches files that number the labels from SUPPORTS.
    if bool(sentences) == (label == NOT_ENOUGH_INFO):
        raise InputError(
            f"{origin}: the label is {label}, but the evidence is {evidence or 'empty':.40}. "
            "Give SUPPORTS (1) and REFUTES (2) their evidence, and NOT ENOUGH INFO (0) none."
        )
    return Record(sentence(claim, "the claim", origin), tuple(dict.fromkeys(sentences)), label, origin)


def _list(cell: str, origin: str) -> list[str]:
    if len(cell) > MAX_EVIDENCE:
        raise InputError(f"{origin}: the evidence is over the limit of {MAX_EVIDENCE:,} characters. Remove the record.")
    if _LIST.fullmatch(cell):
        with contextlib.suppress(SyntaxError, ValueError):
            return ast.literal_eval(cell)
    raise InputError(f"{origin}: the evidence is {cell!r:.60}. Give a Python list of text, such as ['One.', 'Two.'].")


def _rows(path: Path, name: str) -> Iterator[tuple[str, list[str]]]:
    """The rows that are not blank, each with the line on which it starts."""
    reader, line = csv.reader(io.StringIO(_text(path, name), newline=""), strict=True), 1
    try:
        for row in reader:
            if any(map(str.strip, row)):
                yield f"{name}, line {line}", row
            line = reader.line_num + 1
    except csv.Error as error:
        raise InputError(
            f"{name}, line {line}: not valid CSV: {error}. Check its commas and quotes, and that the file is whole."
        ) from None


def _text(path: Path, name: str) -> str:
    try:
        limits.require_file_size(path.stat().st_size, name)
        return path.read_bytes().decode("utf-8-sig")
    except OSError as error:
        raise InputError(f"{path} can't be read: {error.strerror or error}.") from None
    except UnicodeDecodeError as error:
        line = 1 + error.object.count(b"\n", 0, error.start)
        raise InputError(f"{name}, line {line}: not UTF-8 text. Save the file as UTF-8.") from None
