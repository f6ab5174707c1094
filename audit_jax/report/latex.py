"""A table as LaTeX that is legible in a default article. Nothing is shrunk: a wide or long table is split."""

import math
import re
import textwrap
from collections.abc import Iterable, Iterator, Sequence

from audit_jax.report.table import Cell, Line, Number, Table, spelled

# Estimates in points, for \footnotesize in a 10-point article, whose text is 345 wide and 550 high.
_LINE, _PAGE, _CHARACTER, _ROW, _GAP, _NUMBER, _NARROWEST = 340, 440, 4.7, 10, 6, 56, 60
_ESCAPES = str.maketrans(
    {c: f"\\{c}" for c in "#$%&_{}"}
    | {c: f"{{{c}}}" for c in "[]*"}  # after the \\ that ends a row, these would be its arguments
    | {
        "\\": r"\textbackslash{}",
        "~": r"\textasciitilde{}",
        "^": r"\textasciicircum{}",
        "<": r"\textless{}",
        ">": r"\textgreater{}",
        "|": r"\textbar{}",
        '"': r"\texttt{\char34}",
        "`": r"\textasciigrave{}",
        "\N{DAGGER}": r"$^\dagger$",
    }
)
_BEYOND_PDFLATEX = re.compile("[^ -~À-ÏÑ-ÖØ-Ýß-ïñ-öø-ýÿ\N{DAGGER}]")


def of(table: Table, source: str) -> str:
    """One or more tabulars, then the caption and notes as paragraphs. `source` says what made the numbers."""
    labels, widths = _layout(table)
    lines = [r"% Needs \usepackage{booktabs}.", r"\par\begingroup\footnotesize\setlength{\tabcolsep}{3pt}\raggedright"]
    for columns in _blocks(labels, widths):
        for rows in _pages(table.lines, columns, widths):
            lines += _tabular(table, rows, columns, widths)
    cells = (cell for line in table.lines for cell in line.cells)
    caption = f"{table.caption} {source}"
    if any(isinstance(cell, Number) and cell.interval for cell in cells):
        caption += " Brackets are 95% intervals."
    if any(line.reference for line in table.lines) and "\N{DAGGER}" not in caption:
        caption += " A \N{DAGGER} marks a control or a published value."
    lines.append(rf"\noindent {_breakable(caption)}\par")
    lines += [rf"\noindent\textsuperscript{{{mark}}} {_breakable(note)}\par" for note, mark in table.marks.items()]
    return "\n".join([*lines, r"\endgroup"]) + "\n"


def _layout(table: Table) -> tuple[int, list[float]]:
    """How many leading columns name a row, and every column's width."""
    numeric = table.numeric
    labels = min(numeric.index(True), 2) if any(numeric) else 1
    texts = [[_plain(line.cells[i]) for line in table.lines] for i in range(len(numeric))]
    widest = max(_NARROWEST, _LINE / 2 - _GAP if len(numeric) == 2 else 130 / max(labels, 1.3))
    natural = (
        _CHARACTER * max(map(len, [*own, *name.split()])) for own, name in zip(texts, table.columns, strict=True)
    )
    return labels, [_NUMBER if wide else min(own, widest) for own, wide in zip(natural, numeric, strict=True)]


def _blocks(labels: int, widths: Sequence[float]) -> list[list[int]]:
    """The fewest tabulars that fit the line, as even as may be. Each repeats the columns that name a row."""
    rest = list(range(labels, len(widths)))
    for count in range(1, len(rest) + 1):
        size = math.ceil(len(rest) / count)
        blocks = [[*range(labels), *rest[start : start + size]] for start in range(0, len(rest), size)]
        if size == 1 or all(sum(widths[i] + _GAP for i in block) <= _LINE for block in blocks):
            return blocks
    return [list(range(labels))]


def _pages(lines: Sequence[Line], columns: Sequence[int], widths: Sequence[float]) -> Iterator[list[Line]]:
    rows, height = [], 0
    for line in lines:
        own = 4 + _ROW * max(_depth(line.cells[i], widths[i]) for i in columns)
        if rows and height + own > _PAGE:
            yield rows
            rows, height = [], 0
        rows.append(line)
        height += own
    yield rows


def _depth(cell: Cell, width: float) -> int:
    return (
        2 + bool(cell.word) if isinstance(cell, Number) else math.ceil(len(_plain(cell)) * _CHARACTER / max(width, 1))
    )


def _tabular(table: Table, rows: Sequence[Line], columns: Sequence[int], widths: Sequence[float]) -> Iterator[str]:
    numeric, marks = table.numeric, table.marks

    def form(cell: Cell, column: int, mark: str) -> str:
        if isinstance(cell, Number):
            text = cell.text if cell.value is None else f"${cell.text}$"
            text += rf"\textsuperscript{{{marks[cell.note]}}}" if cell.note else ""
            below = [rf"{{\scriptsize ${cell.interval}$}}"] * bool(cell.interval) + [_escaped(cell.word)] * bool(
                cell.word
            )
            return _stacked([text, *below], "r", "t") if below else text
        if len(_plain(cell)) * _CHARACTER <= widths[column]:
            return _escaped(_plain(cell)) + mark
        text = _breakable(_plain(cell), widths[column])
        return rf"\parbox[t]{{{widths[column]:.0f}pt}}{{\raggedright {text}{mark}\strut}}"

    def header(column: int) -> str:
        words = textwrap.wrap(_plain(table.columns[column]), max(int(widths[column] / _CHARACTER + 0.5), 1))
        return _stacked(map(_escaped, words), "r" if numeric[column] else "l", "b")

    yield rf"\noindent\begin{{tabular}}{{{''.join('r' if numeric[i] else 'l' for i in columns)}}}"
    yield from (r"\toprule", " & ".join(map(header, columns)) + r" \\", r"\midrule")
    for line in rows:
        cells = (form(line.cells[i], i, r"$^\dagger$" * (line.reference and i == 0)) for i in columns)
        yield " & ".join(cells) + r" \\ \addlinespace[2pt]"
    yield from (r"\bottomrule", r"\end{tabular}\par\medskip")


def _stacked(lines: Iterable[str], side: str, aligned: str) -> str:
    return rf"\begin{{tabular}}[{aligned}]{{@{{}}{side}@{{}}}}" + r"\\[-0.4ex]".join(lines) + r"\end{tabular}"


def _plain(cell: Cell) -> str:
    """A text cell's characters, with those that pdfLaTeX lacks spelled out."""
    text = f"{cell:,}" if isinstance(cell, int) else cell if isinstance(cell, str) else ""
    return _BEYOND_PDFLATEX.sub(lambda found: spelled(found[0]), text)


def _escaped(text: str) -> str:
    return re.sub("-(?=-)", "-{}", text.translate(_ESCAPES))


def _breakable(text: str, width: float = _LINE) -> str:
    """A word that is wider than its place, such as a path or a hash, may break every few characters."""

    def word(own: str) -> str:
        pieces = re.findall(r"[^_/.]{0,9}.", own) if len(own) * _CHARACTER > width else [own]
        return r"\allowbreak{}".join(map(_escaped, pieces))

    return " ".join(map(word, _plain(text).split(" ")))
