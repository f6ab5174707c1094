"""Reads CSV with a header. A cell has no type, so it stays text until a reader that knows its field parses it."""

import ast
import contextlib
import csv
import itertools
import json
import re
import warnings
from collections.abc import Container, Iterator
from typing import Any, BinaryIO

from audit_jax.errors import InputError
from audit_jax.formats import limits, lines
from audit_jax.formats.fields import require_distinct

_WORDS = {"true": True, "false": False, "null": None}
_STARTS_A_VALUE = re.compile(r"[\[{\d-]")
# This matches a quoted text, a word, a number or a closing bracket, and captures the next character but for spaces.
_ENTRY = re.compile(r"""(?:'(?:[^'\\]|\\.)*+'?|"(?:[^"\\]|\\.)*+"?|[\w.+-]++|[\]}])(?=\s*+(.?))""", re.DOTALL)


class Row(dict[str, Any]):
    """A record whose values are the texts of its cells, or None for an empty one."""

    def values_but(self, text: Container[str]) -> dict[str, Any]:
        """Parses each cell with `value_of`, except in the columns that hold text."""
        return {column: cell if cell is None or column in text else value_of(cell) for column, cell in self.items()}


def read(file: BinaryIO, name: str) -> Iterator[tuple[str, Row]]:
    """Yields each row after its first line. The separator is whichever of `,`, `;` and tab the header has most of."""
    csv.field_size_limit(max(csv.field_size_limit(), limits.MAX_RECORD_BYTES))
    ahead, texts = itertools.tee(_texts(file, name))
    separator = max(",;\t", key=next(filter(str.strip, ahead), "").count)
    del ahead  # While it lives, `tee` keeps every line for it.
    rows = csv.reader(texts, delimiter=separator, strict=True)
    header, start = None, 1
    try:
        for cells in rows:
            origin, start = f"{name}, line {start}", rows.line_num + 1
            if not any(cell.strip() for cell in cells):
                continue
            if header is None:
                header = [cell.strip() for cell in cells]
                require_distinct([column for column in header if column], origin)
            elif len(cells) != len(header):
                raise InputError(
                    f"{origin}: {len(cells)} cells, but the header has {len(header)}. "
                    "Put the header first, and quote each cell that holds the separator."
                )
            else:  # A column without a name, such as a data frame's index, is left out.
                yield origin, Row((column, cell or None) for column, cell in zip(header, cells, strict=True) if column)
    except csv.Error as error:
        raise InputError(f"{name}, line {start}: not valid CSV ({error}). Correct it, or save it again.") from None


def value_of(cell: str) -> Any:
    """Parses a list, object, number or truth value as JSON, Python or NumPy prints it. Other text is left as it is."""
    text = cell.strip()
    if text.lower() in _WORDS:
        return _WORDS[text.lower()]
    if not _STARTS_A_VALUE.match(text):
        return cell
    with contextlib.suppress(ValueError, RecursionError):
        return json.loads(text)
    if text[0] in "[{":
        # NumPy prints no commas, and Python would join its ['a' 'b'] into one text.
        text = _ENTRY.sub(lambda entry: entry[0] if entry[1] in ",:]}" else entry[0] + ",", text)
        with (
            contextlib.suppress(ValueError, TypeError, SyntaxError, MemoryError, RecursionError),
            warnings.catch_warnings(action="error"),  # An unknown escape shows that Python did not write this.
        ):
            return ast.literal_eval(text)
    return cell


def _texts(file: BinaryIO, name: str) -> Iterator[str]:
    for line, data in lines.numbered(file, name):
        limits.require_record_size(len(data), f"{name}, line {line}")
        for piece in data.splitlines(keepends=True):  # Old spreadsheets end a line with a carriage return alone.
            yield lines.decode(piece, name, line)
