"""A table, and its form as CSV. The module `latex` and the page's templates give it its other forms."""

import csv
import dataclasses
import io
import itertools
import unicodedata
from collections.abc import Iterable, Sequence
from typing import Any, Self

from audit_jax.data.results import Row


@dataclasses.dataclass(frozen=True)
class Number:
    """A value with its interval, if it has one. The note says why there is no value, or qualifies it."""

    value: float | None
    low: float | None = None
    high: float | None = None
    note: str = ""
    word: str = ""  # This is the value's grade, if it has one.

    @classmethod
    def of(cls, row: Row, word: str = "") -> Self:
        return cls(row["value"], row["low"], row["high"], row.get("note", ""), word)

    @property
    def text(self) -> str:
        return "n/a" if self.value is None else f"{self.value:z.3f}"

    @property
    def interval(self) -> str:
        return "" if self.value is None or self.low is None else f"[{self.low:z.3f}, {self.high:z.3f}]"


Cell = Number | str | int | None  # None is an empty cell.


@dataclasses.dataclass(frozen=True)
class Line:
    cells: Sequence[Cell]
    reference: bool = False  # Controls and published values are set apart from the scorers.


@dataclasses.dataclass(frozen=True)
class Table:
    name: str  # The table's CSV and LaTeX files have this name.
    title: str
    caption: str
    columns: Sequence[str]
    lines: Sequence[Line]

    @property
    def numeric(self) -> list[bool]:
        """Tells for each column whether it holds Numbers."""
        return [any(isinstance(line.cells[i], Number) for line in self.lines) for i in range(len(self.columns))]

    @property
    def numbers(self) -> list[Number]:
        return [cell for line in self.lines for cell in line.cells if isinstance(cell, Number)]

    @property
    def marks(self) -> dict[str, str]:
        """Gives each distinct note a mark of letters, which a reader can't mistake for a value."""
        notes = dict.fromkeys(number.note for number in self.numbers if number.note)
        return {note: chr(ord("a") + index % 26) * (index // 26 + 1) for index, note in enumerate(notes)}

    def csv(self) -> str:
        """Writes the table at full precision. A column of Numbers becomes four: value, low, high and note."""
        numeric = self.numeric
        suffixes = (("", " low", " high", " note") if wide else ("",) for wide in numeric)
        header = [column + end for column, ends in zip(self.columns, suffixes, strict=True) for end in ends]

        def fields(cell: Cell, wide: bool) -> tuple[Any, ...]:
            if isinstance(cell, Number):
                return cell.value, cell.low, cell.high, cell.note or cell.word
            return (cell, None, None, None) if wide else (cell,)

        body = (itertools.chain(*map(fields, line.cells, numeric)) for line in self.lines)
        return csv_of([header, *body])


Parts = tuple[str, str, str, Sequence[str], Sequence[Line]]
"""The fields of a Table, before its name gets the prefix of a run."""


def visible(text: str, keep: str = "") -> str:
    """Spells out characters that would hide or reorder text, or that UTF-8 can't hold."""
    if text.isprintable():
        return text
    hidden = ("Cc", "Cf", "Cs", "Cn", "Zl", "Zp")
    return "".join(spelled(c) if c not in keep and unicodedata.category(c) in hidden else c for c in text)


def spelled(character: str) -> str:
    return character.encode("unicode_escape").decode()


def clipped(text: str, most: int) -> str:
    """Shortens text in the middle, since a prompt's question and a step's result come last."""
    if len(text) <= most:
        return text
    return f"{text[: most // 2]} [{len(text) - most:,} characters left out] {text[-most // 2 :]}"


def csv_of(rows: Iterable[Iterable[Any]]) -> str:
    """Writes CSV with bare numbers. Text is quoted, and gets a leading apostrophe if a spreadsheet would run it."""

    def field(value: Any) -> Any:
        if not isinstance(value, str):
            return value
        text = visible(value)
        return f"'{text}" if unicodedata.normalize("NFKC", text).lstrip().startswith(tuple("=+-@")) else text

    out = io.StringIO()
    csv.writer(out, quoting=csv.QUOTE_NONNUMERIC, lineterminator="\n").writerows(map(field, row) for row in rows)
    return out.getvalue()
