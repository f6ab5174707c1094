"""The second paper's published figures, beside the nearest measure in these runs."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from audit_jax.report.coupling import words
from audit_jax.report.coupling.finished_study import Coupling, conditions_of
from audit_jax.report.table import Line, Number, Table
from audit_jax.storage import files

PUBLISHED = files.read_json(Path(__file__).parents[1] / "published.json")["coupling"]
_CAPTION = (
    "The setups are reconstructions from the paper's abstract and figure captions: the data, models and training "
    "differ, and so may the measures. The paper's coupling is a mean over claims, so here it stands beside the head's "
    "mean over claims, not beside the ladder's stricter share with every claim right. Its figures have no intervals."
)


def tables(runs: Sequence[Coupling]) -> dict[str, Table]:
    """Makes the table, unless no run has the setting and the variant of a published figure."""
    compared = [(figure, [_beside(figure, run) for run in runs]) for figure in PUBLISHED["figures"]]
    kept = [index for index in range(len(runs)) if any(numbers[index] for _, numbers in compared)]
    lines = [
        Line([figure["method"], figure["what"], figure["value"], *(numbers[index] for index in kept), figure["where"]])
        for figure, numbers in compared
        if any(numbers)
    ]
    names = (words.listed(runs[i].name, runs[i].setting.form, f"mismatch {runs[i].mismatch:g}") for i in kept)
    columns = ["Variant", "Measure", "Paper", *names, "Source"]
    caption = _CAPTION + words.PLANTED * any(runs[index].mismatch for index in kept)
    return {"paper": Table("paper", "Published figures and these results", caption, columns, lines)} if lines else {}


def value(run: Coupling, method: str, metric: str, slice: str) -> str:
    """Returns the first figure that the paper gives for this measure in the run's setting, or an empty text."""
    given = (figure for figure in PUBLISHED["figures"] if _is_about(figure, run))
    return next((f["value"] for f in given if (f["method"], f["metric"], f["slice"]) == (method, metric, slice)), "")


def _beside(figure: dict[str, Any], run: Coupling) -> Number | None:
    if not _is_about(figure, run):
        return None
    return run.at(figure["method"], figure["metric"], baseline=figure.get("baseline"), **conditions_of(figure["slice"]))


def _is_about(figure: dict[str, Any], run: Coupling) -> bool:
    return run.config["data"]["setting"] in figure["settings"]
