"""Draws lines and bars as SVG."""

import io
import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from warnings import catch_warnings, filterwarnings

import matplotlib
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

_STYLE = {
    "svg.fonttype": "none",
    "svg.hashsalt": "tocsin",
    "text.parse_math": False,  # a column's name is text, whatever dollar signs it holds
    "font.size": 9,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "legend.frameon": False,
}
_COLOURS = ("#1f5fa8", "#6b7480", "#009e73", "#d55e00", "#cc79a7", "#56b4e9")
_GUIDE = "#c4cad2"


@dataclass(frozen=True)
class Line:
    title: str
    x: Sequence[float]
    y: Sequence[float]
    colour: int | None  # None for a guide
    dots: bool = False
    band: tuple[Sequence[float], Sequence[float]] | None = None
    marks: Sequence[tuple[float, float]] = ()


@contextmanager
def new_figure(width: float, height: float, panels: int = 1, top: float = 0.1) -> Iterator[Figure]:
    """Make a figure of this size in inches."""
    with matplotlib.rc_context(_STYLE), catch_warnings():  # type: ignore[arg-type]
        filterwarnings("ignore", "Glyph")  # the browser draws the text, with its own fonts
        figure = Figure(figsize=(width, height))
        figure.subplots(1, panels)
        figure.subplots_adjust(
            0.68 / width, 0.45 / height, 1 - 0.14 / width, 1 - top / height, 0.35
        )
        yield figure


def as_svg(figure: Figure) -> str:
    text = io.StringIO()
    figure.savefig(
        text, format="svg", metadata=dict.fromkeys(("Date", "Creator", "Format", "Type"))
    )
    return re.sub(r"(?s)^.*?(?=<svg)", "", text.getvalue())


def lines(drawn: Sequence[Line], x: str, y: str) -> str:
    with new_figure(5.4, 3.2) as figure:
        axes = figure.axes[0]
        _draw(axes, drawn)
        _legend(axes, drawn)
        axes.set(xlabel=x, ylabel=y)
        return as_svg(figure)


def panels(drawn: Mapping[str, Sequence[Line]], y: str, alike: bool, height: float = 2.1) -> str:
    """Draw lines against severity, side by side. `alike` puts them on one scale."""
    with new_figure(10.0, height, len(drawn), top=0.3) as figure:
        for axes, (title, each) in zip(figure.axes, drawn.items(), strict=True):
            _draw(axes, each)
            axes.set_title(title, fontsize=9, y=1.0)
            axes.set_xticks([0, 25, 50], ["0", "25%", "50%"])
            axes.yaxis.set_major_locator(MaxNLocator(4))
        top = max(1.02, *(axes.get_ylim()[1] for axes in figure.axes))
        for axes in figure.axes:
            axes.set_ylim(0, top if alike else max(axes.get_ylim()[1], 1.0))
        figure.axes[0].set_ylabel(y)
        _legend(figure.axes[0], next(iter(drawn.values())))
        return as_svg(figure)


def bars(groups: Sequence[str], heights: Mapping[str, Sequence[float]]) -> str:
    with new_figure(10.0, 2.6, top=0.4) as figure:
        axes, width = figure.axes[0], 0.8 / len(heights)
        for at, (title, each) in enumerate(heights.items()):
            places = np.arange(len(groups)) + (at + 0.5) * width - 0.4
            axes.bar(places, each, width, label=title, color=_COLOURS[(at + 1) % len(heights)])
        axes.set_xticks(range(len(groups)), groups)
        axes.legend(ncols=len(heights), loc="lower center", bbox_to_anchor=(0.5, 1.0))
        return as_svg(figure)


def _draw(axes: Axes, drawn: Sequence[Line]) -> None:
    for line in drawn:
        colour = _GUIDE if line.colour is None else _COLOURS[line.colour]
        if line.band and line.band[0] != line.band[1]:
            axes.fill_between(line.x, *line.band, color=colour, alpha=0.2, linewidth=0)
        axes.plot(
            line.x, line.y, "o-" if line.dots else "-", color=colour, markersize=3, linewidth=1.3
        )
        if line.marks:
            x, y = zip(*line.marks, strict=True)
            axes.scatter(x, y, 60, facecolors="none", edgecolors=colour, linewidths=1.6, zorder=3)


def _legend(axes: Axes, drawn: Sequence[Line]) -> None:
    if named := {line.title: at for line, at in zip(drawn, axes.lines, strict=True) if line.title}:
        axes.legend(list(named.values()), list(named))
