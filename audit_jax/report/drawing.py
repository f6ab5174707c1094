"""A drawing with its title and caption."""

import dataclasses
from collections.abc import Iterable, Sequence

from audit_jax.report.plots import Drawing, Panels, Point


@dataclasses.dataclass(frozen=True)
class Figure:
    name: str  # of its file
    title: str
    caption: str
    drawing: Drawing


def notes(points: Iterable[Point]) -> str:
    """For the end of a caption: why a value is missing, or carries a star."""
    numbers = (point.number for point in points if point.number.note)
    return "".join(dict.fromkeys(f" {'n/a:' if one.value is None else '*'} {one.note}" for one in numbers))


def points_of(panels: Panels) -> Sequence[Point]:
    return [point for panel in panels.values() for own in panel.values() for point in own]
