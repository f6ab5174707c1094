"""The fault profile on one screen of a terminal."""

import textwrap
from typing import TYPE_CHECKING

from tabulate import tabulate

from audit_jax.metrics.controls import COPY_CHECK
from audit_jax.report.text import commands, findings, full_tables
from audit_jax.report.text.matrix import Cell, Matrix

if TYPE_CHECKING:
    from audit_jax.data.results import Results

MOST_LINES = 27  # a command adds its own few
_WIDTH = 120
_MOST_SCORERS = 8
_UNGRADED = ("trace_auroc", "step_auroc", "localization_f1")
_BASELINES = ("text_only", "length_only", "position_only")


def of(results: "Results") -> str:
    """With more scorers than there is room for, it shows the best."""
    matrix, text = Matrix(results), ""
    for count in range(min(len(matrix.scorers), _MOST_SCORERS), 0, -1):
        text = _screen(matrix, [name for name in matrix.scorers if name in matrix.ranking[:count]])
        if text.count("\n") < MOST_LINES:
            break
    return text


def _screen(matrix: Matrix, shown: list[str]) -> str:
    title = f"Fault profile on {matrix.verdicts[shown[0]]['data']}, {full_tables.scope(matrix.results)}"
    if len(shown) < len(matrix.scorers):
        title += f": the best {len(shown)} of {len(matrix.scorers)} scorers"
    said = [f"{name}: {matrix.verdicts[name]['verdict']}. {findings.of_scorer(matrix, name)}" for name in shown]
    lines = [full_tables.printable(title), "", *(_grades if matrix.abilities else _figures)(matrix, shown), ""]
    lines += map(_wrapped, filter(None, [*said, findings.of_best(matrix), *findings.cautions(matrix)]))
    for remedy in commands.remedies(matrix):
        lines += [_wrapped(remedy.what), f"  {full_tables.printable(remedy.command)}"]
    return "\n".join(lines)


def _grades(matrix: Matrix, shown: list[str]) -> list[str]:
    def table(between: str) -> str:
        def text(cell: Cell | None) -> str:
            return "n/a" if cell is None else f"{cell.row['value']:z.2f}{between}{cell.word}"

        methods = (*shown, COPY_CHECK)
        body = [[full_tables.printable(m), *(text(matrix.cell(m, one)) for one in matrix.columns)] for m in methods]
        return tabulate(body, ["", *(column.name for column in matrix.columns)], "plain", disable_numparse=True)

    legend = f"Figures are AUROC, where 0.5 is chance. {COPY_CHECK} is a control that only matches strings."
    return [table(" " if max(map(len, table(" ").splitlines())) <= _WIDTH else "\n"), legend]


def _figures(matrix: Matrix, shown: list[str]) -> list[str]:
    """With no fault to grade, the metrics that natural data support, beside the controls."""
    rows = (matrix.row(method, metric) for method in (*shown, *_BASELINES) for metric in _UNGRADED)
    return [full_tables.table(filter(None, rows), ["method"], _UNGRADED)]


def _wrapped(text: str) -> str:
    return textwrap.fill(full_tables.printable(text), _WIDTH, subsequent_indent="  ", break_on_hyphens=False)
