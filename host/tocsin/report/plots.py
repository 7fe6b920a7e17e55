"""Draws lines, bars and hydrographs as SVG."""

import io
import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from warnings import catch_warnings, filterwarnings

import matplotlib
import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.dates import AutoDateLocator, ConciseDateFormatter
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from tocsin.evaluation.flood_events import FloodView
from tocsin_edge.base.times import format_duration
from tocsin_firmware.floats import Array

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
_WATER, _RULE, _ALARM, _LIMIT, _GUIDE = *_COLOURS[:2], "#f2a33c", "#b3261e", "#c4cad2"
_MAX_POINTS = 1500
_DAY_S = 86400.0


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
def _figure(width: float, height: float, panels: int = 1, top: float = 0.1) -> Iterator[Figure]:
    """Make a figure of this size in inches."""
    with matplotlib.rc_context(_STYLE), catch_warnings():  # type: ignore[arg-type]
        filterwarnings("ignore", "Glyph")  # the browser draws the text, with its own fonts
        figure = Figure(figsize=(width, height))
        figure.subplots(1, panels)
        figure.subplots_adjust(
            0.68 / width, 0.45 / height, 1 - 0.14 / width, 1 - top / height, 0.35
        )
        yield figure


def _svg(figure: Figure) -> str:
    text = io.StringIO()
    figure.savefig(
        text, format="svg", metadata=dict.fromkeys(("Date", "Creator", "Format", "Type"))
    )
    return re.sub(r"(?s)^.*?(?=<svg)", "", text.getvalue())


def whole_record(view: FloodView) -> str:
    with _figure(10.0, 2.4) as figure:
        axes = _hydrograph_axes(figure, view)
        _hydrograph(axes, view, slice(None), 0.0)
        axes.margins(x=0)
        ticks = AutoDateLocator(minticks=2, maxticks=14)  # type: ignore[no-untyped-call]
        axes.xaxis.set_major_locator(ticks)
        axes.xaxis.set_major_formatter(ConciseDateFormatter(ticks))  # type: ignore[no-untyped-call]
        return _svg(figure)


def around_floods(
    view: FloodView, starts: Sequence[float], before: float, after: float
) -> list[str]:
    """Draw a chart for each start, all on one figure, which halves the time."""
    charts, within = [], view.forecast.within
    with _figure(3.3, 1.8) as figure:
        axes = _hydrograph_axes(figure, view)
        axes.axvline(0, color=_GUIDE, linewidth=0.8, zorder=0)
        labels = [
            f"\u2212{format_duration(2 * within)}",
            "start",
            f"+{format_duration(2 * within)}",
        ]
        axes.set_xticks(np.array([-2, 0, 2]) * within / _DAY_S, labels)
        axes.set_xlim(-before / _DAY_S, after / _DAY_S)
        axes.yaxis.set_major_locator(MaxNLocator(4))
        for start in starts:
            rows = slice(*view.floods.times.searchsorted([start - before, start + after + 1]))
            drawn = _hydrograph(axes, view, rows, start)
            charts.append(_svg(figure))
            for artist in drawn:
                artist.remove()
    return charts


def _hydrograph_axes(figure: Figure, view: FloodView) -> Axes:
    axes = figure.axes[0]
    axes.axhline(view.forecast.condition.limit, color=_LIMIT, linewidth=0.9, linestyle="--")
    axes.set_ylabel(view.forecast.condition.channel)
    return axes


def _hydrograph(axes: Axes, view: FloodView, rows: slice, zero: float) -> list[Artist]:
    days, step = (view.floods.times[rows] - zero) / _DAY_S, view.floods.step / _DAY_S
    condition, across = view.forecast.condition, axes.get_xaxis_transform()

    def spells(alarm: Array) -> list[tuple[float, float]]:
        edges = np.flatnonzero(np.diff(alarm[rows], prepend=False, append=False))
        starts, ends = days[edges[::2]], days[edges[1::2] - 1] + step
        return list(zip(starts, ends - starts, strict=True))

    # Thinned by taking each stretch's worst value, so that no peak is lost.
    starts = np.arange(0, len(days), -(-len(days) // _MAX_POINTS))
    worst = condition.sign * np.fmax.reduceat(condition.sign * view.values[rows], starts)
    worst[np.diff(days[starts], append=days[-1]) > 20 * step * len(days) / len(starts)] = np.nan
    low, high = np.nanmin([*worst, condition.limit]), np.nanmax([*worst, condition.limit])
    margin = (high - low) or 1.0
    axes.set_ylim(low - 0.14 * margin, high + 0.05 * margin)
    return [
        axes.broken_barh(
            spells(view.alarm),
            (0.07, 0.93),
            transform=across,
            color=_ALARM,
            alpha=0.45,
            linewidth=0.6,
        ),
        axes.broken_barh(
            spells(view.rule_alarm), (0.01, 0.045), transform=across, color=_RULE, linewidth=0.6
        ),
        *axes.plot(days[starts], worst, color=_WATER, linewidth=1.1),
    ]


def lines(
    drawn: Sequence[Line], x: str, y: str, right: float | None = None, counts: bool = False
) -> str:
    with _figure(5.4, 3.2) as figure:
        axes = figure.axes[0]
        _draw(axes, drawn)
        _legend(axes, drawn)
        axes.set(xlabel=x, ylabel=y)
        if right:
            axes.set_xlim(-0.02 * right, right)
        if counts:
            axes.yaxis.set_major_locator(MaxNLocator(6, integer=True, min_n_ticks=1))
        return _svg(figure)


def panels(drawn: Mapping[str, Sequence[Line]], y: str, alike: bool, height: float = 2.1) -> str:
    """Draw lines against severity, side by side. `alike` puts them on one scale."""
    with _figure(10.0, height, len(drawn), top=0.3) as figure:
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
        return _svg(figure)


def bars(groups: Sequence[str], heights: Mapping[str, Sequence[float]]) -> str:
    with _figure(10.0, 2.6, top=0.4) as figure:
        axes, width = figure.axes[0], 0.8 / len(heights)
        for at, (title, each) in enumerate(heights.items()):
            places = np.arange(len(groups)) + (at + 0.5) * width - 0.4
            axes.bar(places, each, width, label=title, color=_COLOURS[(at + 1) % len(heights)])
        axes.set_xticks(range(len(groups)), groups)
        axes.legend(ncols=len(heights), loc="lower center", bbox_to_anchor=(0.5, 1.0))
        return _svg(figure)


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
