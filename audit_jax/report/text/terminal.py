"""The fault profile on one screen of a terminal."""

import textwrap

from tabulate import tabulate

from audit_jax.data.results import Results
from audit_jax.metrics.controls import COPY_CHECK
from audit_jax.report.text import commands, findings, full_tables
from audit_jax.report.text.full_tables import printable
from audit_jax.report.text.matrix import Cell, Matrix

MOST_LINES = 27  # The command prints a few lines more.
LEGEND = f"Figures are AUROC, where 0.5 is chance. {COPY_CHECK} is a control that only matches strings."
_WIDTH = 120
_MOST_SCORERS = 8
_UNGRADED = ("trace_auroc", "step_auroc", "localization_f1")
_BASELINES = ("text_only", "length_only", "position_only")


def of(results: Results) -> str:
    """Returns the profile of as many of the best scorers as there is room for."""
    matrix, text = Matrix(results), ""
    for count in range(min(len(matrix.scorers), _MOST_SCORERS), 0, -1):
        text = _screen(matrix, [name for name in matrix.scorers if name in matrix.ranking[:count]])
        if text.count("\n") < MOST_LINES:
            break
    return text


def title(matrix: Matrix) -> str:
    return f"Fault profile on {matrix.verdicts[matrix.scorers[0]]['data']}, {full_tables.scope(matrix.results)}"


def sentences(matrix: Matrix, shown: list[str]) -> list[str]:
    """Returns the findings on each scorer shown, then which is best, and then the cautions."""
    said = [f"{name}: {matrix.verdicts[name]['verdict']}. {findings.of_scorer(matrix, name)}" for name in shown]
    return list(filter(None, [*said, findings.of_best(matrix), *findings.cautions(matrix)]))


def _screen(matrix: Matrix, shown: list[str]) -> str:
    some = f": the best {len(shown)} of {len(matrix.scorers)} scorers" if len(shown) < len(matrix.scorers) else ""
    table = (_graded if matrix.abilities else ungraded)(matrix, shown)
    lines = [printable(title(matrix) + some), "", table, "", *map(_wrapped, sentences(matrix, shown))]
    for remedy in commands.remedies(matrix):
        lines += [_wrapped(remedy.what), f"  {printable(remedy.command)}"]
    return "\n".join(lines)


def _graded(matrix: Matrix, shown: list[str]) -> str:
    def table(between: str) -> str:
        def text(cell: Cell | None) -> str:
            return "n/a" if cell is None else f"{cell.row['value']:z.2f}{between}{cell.word}"

        methods = (*shown, COPY_CHECK)
        body = [[printable(m), *(text(matrix.cell(m, column)) for column in matrix.columns)] for m in methods]
        return tabulate(body, ["", *(column.name for column in matrix.columns)], "plain", disable_numparse=True)

    fits = max(map(len, table(" ").splitlines())) <= _WIDTH
    return table(" " if fits else "\n") + f"\n{LEGEND}"


def ungraded(matrix: Matrix, shown: list[str]) -> str:
    """Tabulates what data without twins can measure, for the scorers and for the simplest controls."""
    rows = (matrix.row(method, metric) for method in (*shown, *_BASELINES) for metric in _UNGRADED)
    return full_tables.table(filter(None, rows), ["method"], _UNGRADED)


def _wrapped(text: str) -> str:
    return textwrap.fill(printable(text), _WIDTH, subsequent_indent="  ", break_on_hyphens=False)
