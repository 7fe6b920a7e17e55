"""A graded survey as a map and a list, in one HTML file that needs no network."""

import math
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from html import escape
from importlib.resources import files
from string import Template
from typing import Self

from tocsin_edge.grading.forms import Location
from tocsin_edge.grading.severity import colours
from tocsin_edge.grading.survey import COORDINATES, Building, GradedSurvey

_METRES_A_DEGREE = 111_195
_LEAST_WIDTH_M = 200.0
_ASPECT = 1.5
_STRAY_SHARE = 0.01  # at each edge, that may be left out of the first view
_MAX_LISTED = 2000
_UNGRADED = "#7b3294"


@dataclass(frozen=True)
class MapProjection:
    """Metres east and south of a centre, which is near enough true over a few districts."""

    centre: Location

    @classmethod
    def around(cls, locations: Sequence[Location]) -> Self:
        latitudes, longitudes = map(sorted, zip(*locations, strict=True))
        return cls((latitudes[len(locations) // 2], longitudes[len(locations) // 2]))

    def point(self, location: Location) -> tuple[float, float]:
        east = (location[1] - self.centre[1] + 180) % 360 - 180
        east *= math.cos(math.radians(self.centre[0]))
        return east * _METRES_A_DEGREE, (self.centre[0] - location[0]) * _METRES_A_DEGREE


def render_map(survey: GradedSurvey) -> str:
    buildings = survey.worst_first()
    locations = [each.location for each in buildings if each.location]
    projection, shades = MapProjection.around(locations), colours(survey.classes, survey.ranks)
    points = list(map(projection.point, locations))
    left, top, width, height = view = _first_view(points)
    outside = sum(not (0 <= x - left <= width and 0 <= y - top <= height) for x, y in points)
    notes = [f"{len(buildings):,} buildings, graded by a model."]
    if unplaced := len(buildings) - len(points):
        notes.append(f"With no location, and so not on the map: {unplaced:,}.")
    if outside:
        notes.append(f"Far from the rest, and outside the first view: {outside:,}.")
    listed = buildings[:_MAX_LISTED]
    page = Template(files(__package__).joinpath("map.html").read_text("utf-8"))
    return page.substitute(
        title=escape(survey.title),
        notes=" ".join(notes),
        legend="".join(_legend(survey, shades)),
        view=" ".join(f"{each:.1f}" for each in view),
        centre="{:.4f}, {:.4f}".format(*projection.centre),
        markers="\n".join(_markers(survey, buildings, projection, shades)),
        heading="Worst first" if listed == buildings else f"The worst {_MAX_LISTED:,}",
        header=_cells(
            "th", [survey.id_column, "Grade", "Chance", *COORDINATES, *survey.kept_columns]
        ),
        rows="\n".join(_row(survey, each, at, shades) for at, each in enumerate(listed)),
    )


def _first_view(points: Sequence[tuple[float, float]]) -> tuple[float, float, float, float]:
    """Frame the buildings, less a few that are so far off that they would shrink the rest."""
    ends = []
    for values in map(sorted, zip(*points, strict=True)):
        strays = math.ceil(_STRAY_SHARE * len(values)) if len(values) >= 10 else 0
        low, high = values[strays], values[-1 - strays]
        reach = max(high - low, _LEAST_WIDTH_M)
        near = [value for value in values if low - reach <= value <= high + reach]
        ends.append((near[0], near[-1]))
    (west, east), (north, south) = ends
    width = 1.1 * max(east - west, _ASPECT * (south - north), _LEAST_WIDTH_M)
    height = width / _ASPECT
    return (west + east - width) / 2, (north + south - height) / 2, width, height


def _swatch(grade: str, shades: dict[str, str]) -> str:
    colour = shades.get(grade, _UNGRADED)
    return f'<i style="background: {colour}"></i>{escape(grade or "no grade")}'


def _legend(survey: GradedSurvey, shades: dict[str, str]) -> Iterator[str]:
    counts = Counter(map(survey.grade_of, survey.buildings))
    for grade in ["", *reversed(shades)]:
        if grade or counts[grade]:
            yield f"<span>{_swatch(grade, shades)}: {counts[grade]:,}</span>"


def _markers(
    survey: GradedSurvey,
    buildings: Sequence[Building],
    projection: MapProjection,
    shades: dict[str, str],
) -> Iterator[str]:
    """The worst are drawn last, so that nothing hides them."""
    for at, each in reversed(list(enumerate(buildings))):
        if each.location:
            grade, (x, y) = survey.grade_of(each), projection.point(each.location)
            label = escape(", ".join([f"{each.name}: {grade or 'no grade'}", *each.kept]))
            yield (
                f'<path id="m{at}" d="M{x:.1f} {y:.1f}h0" stroke="{shades.get(grade, _UNGRADED)}">'
                f"<title>{label}</title></path>"
            )


def _row(survey: GradedSurvey, building: Building, at: int, shades: dict[str, str]) -> str:
    chance = f"{max(building.chances):.0%}" if building.is_graded else ""
    where = [f"{degrees:.5f}" for degrees in building.location] if building.location else ["", ""]
    grade = f"<td>{_swatch(survey.grade_of(building), shades)}</td>"
    cells = _cells("td", [building.name]) + grade + _cells("td", [chance, *where, *building.kept])
    return f'<tr data-marker="m{at}">{cells}</tr>'


def _cells(tag: str, texts: Sequence[str]) -> str:
    return "".join(f"<{tag}>{escape(text)}</{tag}>" for text in texts)
