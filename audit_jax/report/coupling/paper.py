"""The second paper's published figures, beside the nearest measure in these runs."""

from collections.abc import Sequence
from pathlib import Path

from audit_jax import files
from audit_jax.report.coupling.run import Coupling
from audit_jax.report.table import Line, Table

PUBLISHED = files.read_json(Path(__file__).parents[1] / "published.json")["coupling"]
_CAPTION = (
    "The setups are reconstructions from the paper's abstract and figure captions: the data, models and training "
    "differ, and so may the measures. The paper's coupling is a mean over claims, so here it stands beside the head's "
    "mean over claims, not beside the ladder's stricter share with every claim right. Its figures have no intervals."
)


def tables(runs: Sequence[Coupling]) -> dict[str, Table]:
    """Empty if no run has the setting and the variant of a published figure."""
    found = []
    for figure in PUBLISHED["figures"]:
        key = figure["method"], figure["metric"], figure["slice"], None, figure.get("baseline")
        found.append((figure, [run.number(*key) if run.setting in figure["settings"] else None for run in runs]))
    kept = [index for index in range(len(runs)) if any(own[index] for _, own in found)]
    lines = [
        Line([figure["method"], figure["what"], figure["value"], *(own[index] for index in kept), figure["where"]])
        for figure, own in found
        if any(own)
    ]
    columns = [
        "Variant",
        "Measure",
        "Paper",
        *(f"{runs[i].name}, mismatch {runs[i].mismatch:g}" for i in kept),
        "Source",
    ]
    caption = _CAPTION + " Above mismatch 0, the gap is planted." * any(runs[index].mismatch for index in kept)
    return {"paper": Table("paper", "Published figures and these results", caption, columns, lines)} if lines else {}
