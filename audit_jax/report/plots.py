"""Two kinds of plot, each as SVG and PDF. Text is placed by hand: layout passes and ticks cost more than drawing."""

import contextlib
import dataclasses
import io
import math
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import matplotlib
from matplotlib import font_manager
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.transforms import Affine2D

from audit_jax.report.table import Number, spelled, visible

INK, GREY, FAINT = "#1f2933", "#66707a", "#e1e4e8"
COLOURS = ("#8a6bb1", "#d1780f", "#0b6aa8", "#1a9470")
_WIDTH, _ROW = 360, 14  # in points, as are all positions here
_STYLE: Any = {
    "font.size": 9,
    "font.sans-serif": ["DejaVu Sans", "Verdana"],
    "text.parse_math": False,
    "svg.fonttype": "none",
    "svg.hashsalt": "audit_jax",
    "pdf.fonttype": 42,  # many publishers refuse Type 3. Embedding a font is slow, so nothing is bold
}


class Drawing(NamedTuple):
    svg: bytes
    pdf: bytes


@dataclasses.dataclass(frozen=True)
class Point:
    label: str
    number: Number
    colour: str
    beside: Number | None = None  # drawn as a hollow diamond
    text: str = ""  # printed in place of the number's own

    @property
    def starred(self) -> bool:
        """Whether a note qualifies its value."""
        return bool(self.number.note) and self.number.value is not None


Panels = Mapping[str, Mapping[str, Sequence[Point]]]  # by title, then by method


def forest(
    groups: Mapping[str, Sequence[Point]], ticks: Sequence[float], mark: float | None, legend: str, longest: int = 18
) -> Drawing:
    """One row for each point, with its interval and value. A dashed line is drawn at `mark`.

    A label of more than `longest` characters loses its middle.
    """
    left, right = 26 + 5 * longest, _WIDTH - 46
    top = 34 + _ROW * sum(len(points) + 1.3 for points in groups.values())

    def x(value: float) -> float:
        return left + (right - left) * (value - ticks[0]) / (ticks[-1] - ticks[0])

    with _sheet(top + 4) as sheet:
        for tick in ticks:
            sheet.line([x(tick)] * 2, [34, top], **({"color": GREY, "ls": (0, (3, 3))} if tick == mark else {}))
            sheet.text(x(tick), 23, f"{tick:g}", ha="center", color=GREY)
        sheet.text(_WIDTH / 2, 6, legend, ha="center", color=GREY, size=8)
        y = top
        for title, points in groups.items():
            y -= _ROW
            sheet.text(4, y, title, size=10.5)
            for point in points:
                y -= _ROW
                number = point.number
                sheet.text(10, y, sheet.shortened(point.label, longest), color=GREY)
                sheet.text(_WIDTH - 4, y, "*" * point.starred + (point.text or number.text), ha="right")
                if point.beside and point.beside.value is not None:
                    sheet.line([x(point.beside.value)], [y + 3], color=INK, marker="D", ms=6, mfc="none", mew=0.8)
                if number.low is not None and number.high is not None:
                    sheet.line([x(number.low), x(number.high)], [y + 3] * 2, color=point.colour, lw=1.6)
                if number.value is not None:
                    sheet.line([x(number.value)], [y + 3], color=point.colour, marker="o", ms=4)
            y -= 0.3 * _ROW
        return sheet.drawing()


def curves(axis: str, ticks: Mapping[Any, str], panels: Panels, covered: Sequence[float] = ()) -> Drawing:
    """One panel above another, with a curve for each method.

    `ticks` gives each point a place and a label. Every panel's range holds the values `covered`.
    """
    left, right, height, gap = 36, _WIDTH - 14, 76, 34
    colours = {name: points[0].colour for panel in panels.values() for name, points in panel.items()}
    across = 3 if max(map(len, colours)) <= 16 else 2
    legend = 12 * math.ceil(len(colours) / across)
    top = legend + 42 + len(panels) * (height + gap)
    first, reach = min(ticks), max(ticks) - min(ticks) or 1
    xs = [left + 14 + (right - left - 24) * (place - first) / reach for place in ticks]
    with _sheet(top) as sheet:
        for index, (title, panel) in enumerate(panels.items(), 1):
            base = top - index * (height + gap)
            sheet.text(4, base + height + 10, title, size=10.5)
            low, high = _span([point.number for points in panel.values() for point in points], covered)
            for share in (0, 0.5, 1):
                sheet.line([left, right], [base + height * share] * 2)
                sheet.text(
                    left - 5, base + height * share - 3, f"{low + share * (high - low):.2f}", ha="right", color=GREY
                )
            for shift, (name, points) in enumerate(panel.items()):
                own, numbers = [x + 1.5 * (shift - (len(panel) - 1) / 2) for x in xs], [p.number for p in points]
                ends = [end for number in numbers for end in (number.low, number.high, None)]
                for at, values, style in (
                    (own, [number.value for number in numbers], {"marker": "o", "ms": 2.5, "lw": 1.1}),
                    ([x for x in own for _ in range(3)], ends, {"alpha": 0.6}),
                ):
                    ys = [math.nan if y is None else base + height * (y - low) / (high - low) for y in values]
                    sheet.line(at, ys, color=colours[name], **style)
        last = -_WIDTH
        for x, label in zip(xs, ticks.values(), strict=True):
            if x - last > 22:
                sheet.text(last := x, legend + 30, label, ha="center", color=GREY)
        sheet.text((left + right) / 2, legend + 18, axis, ha="center", color=GREY)
        for index, (name, colour) in enumerate(colours.items()):
            x, y = 10 + (_WIDTH - 10) / across * (index % across), legend - 6 - 12 * (index // across)
            sheet.line([x, x + 8], [y + 3] * 2, color=colour, lw=2)
            starred = any(point.starred for panel in panels.values() for point in panel.get(name, ()))
            sheet.text(x + 12, y, sheet.shortened(name, 28) + "*" * starred)
        return sheet.drawing()


def _span(numbers: Sequence[Number], covered: Sequence[float]) -> tuple[float, float]:
    """Whole tenths that hold every value and interval."""
    ends = [end for one in numbers for end in (one.value, one.low, one.high) if end is not None]
    ends = [*ends, *covered] or [0, 1]
    low = min(math.floor(10 * min(ends)), 9)
    return low / 10, max(math.ceil(10 * max(ends)), low + 1) / 10


class _Sheet:
    """A figure whose coordinates are points."""

    def __init__(self, height: float) -> None:
        self.figure = Figure(figsize=(_WIDTH / 72, height / 72), dpi=72)
        self.points = Affine2D().scale(1 / 72) + self.figure.dpi_scale_trans
        self.font = font_manager.get_font(font_manager.findfont("DejaVu Sans"))

    def line(self, x: Sequence[float], y: Sequence[float], **style: Any) -> None:
        self.figure.add_artist(Line2D(x, y, transform=self.points, **({"color": FAINT, "lw": 0.7} | style)))

    def text(self, x: float, y: float, text: str, **style: Any) -> None:
        self.figure.text(x, y, self.drawable(text), {"color": INK} | style, transform=self.points)

    def drawable(self, text: str) -> str:
        return "".join(c if self.font.get_char_index(ord(c)) else spelled(c) for c in visible(text))

    def shortened(self, text: str, longest: int) -> str:
        text = self.drawable(text)
        return text if len(text) <= longest else f"{text[: longest // 2 - 1]}…{text[-longest // 2 :]}"

    def drawing(self) -> Drawing:
        svg, pdf = io.BytesIO(), io.BytesIO()
        self.figure.savefig(svg, format="svg", metadata=dict.fromkeys(("Date", "Creator", "Format", "Type")))
        self.figure.savefig(pdf, format="pdf", metadata={"CreationDate": None})
        return Drawing(svg.getvalue(), pdf.getvalue())


@contextlib.contextmanager
def _sheet(height: float) -> Iterator[_Sheet]:
    with matplotlib.rc_context():
        matplotlib.rcdefaults()  # the user's own style must not change the page
        matplotlib.rcParams.update(_STYLE)
        yield _Sheet(height)
