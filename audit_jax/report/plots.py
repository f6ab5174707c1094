"""Draws three kinds of plot as SVG and PDF. Text is placed by hand, since Matplotlib's layout is slow."""

import colorsys
import dataclasses
import io
import math
import textwrap
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, NamedTuple

import matplotlib.colors
import matplotlib.figure
import matplotlib.style
from matplotlib import font_manager
from matplotlib.lines import Line2D
from matplotlib.patches import Rectangle
from matplotlib.transforms import Affine2D

from audit_jax.report.table import Cell, Number, spelled, visible

INK, GREY, FAINT = "#1f2933", "#66707a", "#e1e4e8"
COLOURS = ("#8a6bb1", "#d1780f", "#0b6aa8", "#1a9470")
_WIDTH, _ROW, _LINE = 360, 14, 11  # These are in points, as are all positions here.
_LONGEST_LABEL = 28  # A label with more characters is wrapped, and never cut.
_STYLE: Any = {
    "font.size": 9,
    "font.sans-serif": ["DejaVu Sans", "Verdana"],
    "text.parse_math": False,
    "svg.fonttype": "none",
    "svg.hashsalt": "audit_jax",
    "pdf.fonttype": 42,  # Many publishers refuse Type 3. Embedding a font is slow, so nothing is bold.
}
_in_fixed_style = matplotlib.style.context(["default", _STYLE])  # A user's settings must not change the page.


class Drawing(NamedTuple):
    svg: bytes
    pdf: bytes


@dataclasses.dataclass(frozen=True)
class Figure:
    name: str  # The figure's PDF file has this name.
    title: str
    caption: str
    drawing: Drawing


@dataclasses.dataclass(frozen=True)
class Point:
    label: str
    number: Number
    colour: str
    beside: Number | None = None  # It is drawn as a hollow diamond.
    text: str = ""  # If given, it is printed in place of the number.

    @property
    def starred(self) -> bool:
        """Tells whether a note qualifies the point's value."""
        return bool(self.number.note) and self.number.value is not None


Panels = Mapping[str, Mapping[str, Sequence[Point]]]  # The keys are a panel's title, and then a method.


def notes(points: Iterable[Point]) -> str:
    """Returns the end of a caption, which says why a value is missing or carries a star."""
    numbers = (point.number for point in points if point.number.note)
    return "".join(dict.fromkeys(f" {'n/a:' if n.value is None else '*'} {n.note}" for n in numbers))


def points_of(panels: Panels) -> Sequence[Point]:
    return [point for panel in panels.values() for curve in panel.values() for point in curve]


def colour(index: int) -> str:
    """Gives any number of scorers a colour each. Past the first four, hues are a golden angle apart."""
    if index < len(COLOURS):
        return COLOURS[index]
    hue, lightness = (index - len(COLOURS)) * 0.381966 % 1, 0.28 + 0.12 * (index % 3)
    return matplotlib.colors.to_hex(colorsys.hls_to_rgb(hue, lightness, 0.7))


@_in_fixed_style
def forest(groups: Mapping[str, Sequence[Point]], ticks: Sequence[float], mark: float | None, legend: str) -> Drawing:
    """Draws a row for each point, with its interval and value, and a dashed line at `mark`."""
    labels = {point.label: _wrapped(point.label, _LONGEST_LABEL) for points in groups.values() for point in points}
    left, right = 26 + 5 * max(18, *(len(line) for lines in labels.values() for line in lines)), _WIDTH - 46
    rows = [_ROW + _LINE * (len(labels[point.label]) - 1) for points in groups.values() for point in points]
    top = 18 + sum(rows) + 1.3 * _ROW * len(groups)

    def x(value: float) -> float:
        return left + (right - left) * (value - ticks[0]) / (ticks[-1] - ticks[0])

    sheet = _Sheet(top + 4, legend)
    for tick in ticks:
        sheet.line([x(tick)] * 2, [18, top], **({"color": GREY, "ls": (0, (3, 3))} if tick == mark else {}))
        sheet.text(x(tick), 7, f"{tick:g}", ha="center", color=GREY)
    y = top
    for title, points in groups.items():
        y -= _ROW
        sheet.text(4, y, title, size=10.5)
        for point in points:
            y -= _ROW
            number = point.number
            sheet.lines(10, y, labels[point.label], color=GREY)
            sheet.text(_WIDTH - 4, y, "*" * point.starred + (point.text or number.text), ha="right")
            if point.beside and point.beside.value is not None:
                sheet.line([x(point.beside.value)], [y + 3], color=INK, marker="D", ms=6, mfc="none", mew=0.8)
            if number.low is not None and number.high is not None:
                sheet.line([x(number.low), x(number.high)], [y + 3] * 2, color=point.colour, lw=1.6)
            if number.value is not None:
                sheet.line([x(number.value)], [y + 3], color=point.colour, marker="o", ms=4)
            y -= _LINE * (len(labels[point.label]) - 1)
        y -= 0.3 * _ROW
    return sheet.drawing()


@_in_fixed_style
def grid(columns: Sequence[str], rows: Mapping[str, Sequence[Cell]], tones: Mapping[str, str], legend: str) -> Drawing:
    """Draws each row's name above its cells. `tones` gives the colour of a cell by its grade."""
    size = max((_WIDTH - 8) / len(columns), 48)
    width, height = 8 + size * len(columns), 34
    heads = [_wrapped(column, int(size / 4.6)) for column in columns]
    names = [_wrapped(name, int(width / 5.4)) for name in rows]
    head = _LINE * max(map(len, heads))
    y = 4 + head + sum(height + 6 + _LINE * len(name) for name in names)
    sheet = _Sheet(y + 2, legend, width)
    for index, lines in enumerate(heads):
        sheet.lines(4 + size * (index + 0.5), y - _LINE, lines, ha="center", size=8)
    y -= head
    for name, cells in zip(names, rows.values(), strict=True):
        sheet.lines(4, y - _LINE - 2, name)
        y -= height + 6 + _LINE * len(name)
        for index, cell in enumerate(cells):
            if isinstance(cell, Number):
                x = 4 + size * index
                sheet.box(x + 1, y, size - 2, height, tones.get(cell.word, "#eef0f2"))
                sheet.text(x + size / 2, y + 23, f"{cell.value:z.2f}", ha="center")
                interval = f"{cell.low:z.2f}, {cell.high:z.2f}"
                sheet.lines(x + size / 2, y + 14, [f"[{interval}]", cell.word], 9.5, ha="center", size=7)
    return sheet.drawing()


@_in_fixed_style
def curves(axis: str, ticks: Mapping[Any, str], panels: Panels, footer: str, covered: Sequence[float] = ()) -> Drawing:
    """Draws one panel above another, with a curve for each method.

    `ticks` gives each point a place and a label. Every panel's range holds the values `covered`.
    """
    left, right, height, gap = 36, _WIDTH - 14, 76, 34
    colours = {name: points[0].colour for panel in panels.values() for name, points in panel.items()}
    across = 3 if max(map(len, colours)) <= 16 else 2
    labels = {name: _wrapped(name, _LONGEST_LABEL) for name in colours}
    entry = 1 + _LINE * max(map(len, labels.values()))
    legend = entry * math.ceil(len(colours) / across)
    top = legend + 42 + len(panels) * (height + gap)
    first, reach = min(ticks), max(ticks) - min(ticks) or 1
    xs = [left + 14 + (right - left - 24) * (place - first) / reach for place in ticks]
    sheet = _Sheet(top, footer)
    for index, (title, panel) in enumerate(panels.items(), 1):
        base = top - index * (height + gap)
        sheet.text(4, base + height + 10, title, size=10.5)
        low, high = _span([point.number for points in panel.values() for point in points], covered)
        for share in (0, 0.5, 1):
            sheet.line([left, right], [base + height * share] * 2)
            sheet.text(left - 5, base + height * share - 3, f"{low + share * (high - low):.2f}", ha="right", color=GREY)
        for shift, (name, points) in enumerate(panel.items()):
            shifted, numbers = [x + 1.5 * (shift - (len(panel) - 1) / 2) for x in xs], [p.number for p in points]
            ends = [end for number in numbers for end in (number.low, number.high, None)]
            for at, values, style in (
                (shifted, [number.value for number in numbers], {"marker": "o", "ms": 2.5, "lw": 1.1}),
                ([x for x in shifted for _ in range(3)], ends, {"alpha": 0.6}),
            ):
                ys = [math.nan if y is None else base + height * (y - low) / (high - low) for y in values]
                sheet.line(at, ys, color=colours[name], **style)
    last = -_WIDTH
    for x, label in zip(xs, ticks.values(), strict=True):
        if x - last > 22:
            sheet.text(last := x, legend + 30, label, ha="center", color=GREY)
    sheet.text((left + right) / 2, legend + 18, axis, ha="center", color=GREY)
    for index, (name, tone) in enumerate(colours.items()):
        x, y = 10 + (_WIDTH - 10) / across * (index % across), legend - 6 - entry * (index // across)
        sheet.line([x, x + 8], [y + 3] * 2, color=tone, lw=2)
        starred = any(point.starred for panel in panels.values() for point in panel.get(name, ()))
        sheet.lines(x + 12, y, [*labels[name][:-1], labels[name][-1] + "*" * starred])
    return sheet.drawing()


def _span(numbers: Sequence[Number], covered: Sequence[float]) -> tuple[float, float]:
    """Returns the range, in whole tenths, that holds every value and interval."""
    ends = [end for number in numbers for end in (number.value, number.low, number.high) if end is not None]
    ends = [*ends, *covered] or [0, 1]
    low = min(math.floor(10 * min(ends)), 9)
    return low / 10, max(math.ceil(10 * max(ends)), low + 1) / 10


def _wrapped(text: str, characters: int) -> list[str]:
    """Breaks text into lines, and spells out the characters that the font lacks."""
    font = font_manager.get_font(font_manager.findfont("DejaVu Sans"))
    drawable = "".join(c if font.get_char_index(ord(c)) else spelled(c) for c in visible(text))
    return textwrap.wrap(drawable, characters) or [""]


class _Sheet:
    """A figure whose coordinates are points. The footer, which says what made its numbers, lies below 0."""

    def __init__(self, height: float, footer: str, width: float = _WIDTH) -> None:
        lines = _wrapped(footer, int(width / 4.3))
        below = 9.5 * len(lines) + 6
        self.figure = matplotlib.figure.Figure(figsize=(width / 72, (height + below) / 72), dpi=72)
        self.points = Affine2D().translate(0, below).scale(1 / 72) + self.figure.dpi_scale_trans
        self.lines(4, -11, lines, 9.5, color=GREY, size=7.5)

    def box(self, x: float, y: float, width: float, height: float, colour: str) -> None:
        self.figure.add_artist(Rectangle((x, y), width, height, transform=self.points, fc=colour, lw=0))

    def line(self, x: Sequence[float], y: Sequence[float], **style: Any) -> None:
        self.figure.add_artist(Line2D(x, y, transform=self.points, **({"color": FAINT, "lw": 0.7} | style)))

    def text(self, x: float, y: float, text: str, **style: Any) -> None:
        self.lines(x, y, _wrapped(text, 10_000), **style)

    def lines(self, x: float, y: float, lines: Sequence[str], apart: float = _LINE, **style: Any) -> None:
        for index, line in enumerate(lines):
            self.figure.text(x, y - apart * index, line, {"color": INK} | style, transform=self.points)

    def drawing(self) -> Drawing:
        svg, pdf = io.BytesIO(), io.BytesIO()
        self.figure.savefig(svg, format="svg", metadata=dict.fromkeys(("Date", "Creator", "Format", "Type")))
        self.figure.savefig(pdf, format="pdf", metadata={"CreationDate": None})
        return Drawing(svg.getvalue(), pdf.getvalue())
