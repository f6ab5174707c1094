"""A table as LaTeX that is legible in a default article. Nothing is shrunk: a wide or long table is split."""

import math
import re
import textwrap
from collections.abc import Iterable, Iterator, Sequence

from audit_jax.report.table import Cell, Line, Number, Table, spelled

# These are estimates in points, for \footnotesize in a 10-point article, whose text is 345 wide and 550 high.
_LINE, _PAGE, _CHARACTER, _ROW, _GAP, _NUMBER, _NARROWEST = 340, 440, 4.7, 10, 6, 56, 60
_ESCAPES = str.maketrans(
    {c: f"\\{c}" for c in "#$%&_{}"}
    | {c: f"{{{c}}}" for c in "[]*"}  # After the \\ that ends a row, these would be taken for its arguments.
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
    """Writes one or more tabulars, and then the caption and notes. `source` says what made the numbers."""
    labels, widths = _layout(table)
    lines = [r"% Needs \usepackage{booktabs}.", r"\par\begingroup\footnotesize\setlength{\tabcolsep}{3pt}\raggedright"]
    for columns in _blocks(labels, widths):
        for rows in _pages(table.lines, columns, widths):
            lines += _tabular(table, rows, columns, widths)
    caption = f"{table.caption} {source}"
    if any(number.interval for number in table.numbers):
        caption += " Brackets are 95% intervals."
    if any(line.reference for line in table.lines) and "\N{DAGGER}" not in caption:
        caption += " A \N{DAGGER} marks a control or a published value."
    lines.append(rf"\noindent {_breakable(caption)}\par")
    lines += [rf"\noindent\textsuperscript{{{mark}}} {_breakable(note)}\par" for note, mark in table.marks.items()]
    return "\n".join([*lines, r"\endgroup"]) + "\n"


def _layout(table: Table) -> tuple[int, list[float]]:
    """Returns how many leading columns name a row, and the width of every column."""
    numeric = table.numeric
    labels = min(numeric.index(True), 2) if any(numeric) else 1
    texts = [[*(_plain(line.cells[i]) for line in table.lines), *name.split()] for i, name in enumerate(table.columns)]
    widest = max(_NARROWEST, _LINE / 2 - _GAP if len(numeric) == 2 else 130 / max(labels, 1.3))
    widths = (min(_CHARACTER * max(map(len, column)), widest) for column in texts)
    return labels, [_NUMBER if is_numeric else width for width, is_numeric in zip(widths, numeric, strict=True)]


def _blocks(labels: int, widths: Sequence[float]) -> list[list[int]]:
    """Splits the columns evenly into the fewest tabulars that fit. Each repeats the columns that name a row."""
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
        needed = 4 + _ROW * max(_depth(line.cells[i], widths[i]) for i in columns)
        if rows and height + needed > _PAGE:
            yield rows
            rows, height = [], 0
        rows.append(line)
        height += needed
    yield rows


def _depth(cell: Cell, width: float) -> int:
    if isinstance(cell, Number):
        return 2 + bool(cell.word)
    return math.ceil(len(_plain(cell)) * _CHARACTER / max(width, 1))


def _tabular(table: Table, rows: Sequence[Line], columns: Sequence[int], widths: Sequence[float]) -> Iterator[str]:
    numeric, marks = table.numeric, table.marks

    def form(cell: Cell, column: int, mark: str) -> str:
        if isinstance(cell, Number):
            text = cell.text if cell.value is None else f"${cell.text}$"
            text += rf"\textsuperscript{{{marks[cell.note]}}}" if cell.note else ""
            below = list(filter(None, [cell.interval and rf"{{\scriptsize ${cell.interval}$}}", _escaped(cell.word)]))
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
    """Returns a cell's text, with the characters that pdfLaTeX lacks spelled out."""
    text = f"{cell:,}" if isinstance(cell, int) else cell if isinstance(cell, str) else ""
    return _BEYOND_PDFLATEX.sub(lambda match: spelled(match[0]), text)


def _escaped(text: str) -> str:
    return re.sub("-(?=-)", "-{}", text.translate(_ESCAPES))


def _breakable(text: str, width: float = _LINE) -> str:
    """Escapes text, and lets a word that is wider than `width`, such as a path, break every few characters."""

    def word(whole: str) -> str:
        pieces = re.findall(r"[^_/.]{0,9}.", whole) if len(whole) * _CHARACTER > width else [whole]
        return r"\allowbreak{}".join(map(_escaped, pieces))

    return " ".join(map(word, _plain(text).split(" ")))
