"""Writes a graded survey, worst first: as CSV, GeoJSON or a map, by the file's suffix."""

import json
from pathlib import Path

from tocsin_edge.base.errors import TocsinError
from tocsin_edge.base.files import write_atomically
from tocsin_edge.base.plain_csv import as_text, writing
from tocsin_edge.grading.map import render_map
from tocsin_edge.grading.survey import COORDINATES, GradedSurvey


def is_geographic(output: Path | None) -> bool:
    return output is not None and output.suffix.lower() in _RENDERERS


def write_grades(output: Path | None, survey: GradedSurvey) -> None:
    """With no `output`, write CSV to standard output."""
    if output is None or not is_geographic(output):
        _write_csv(output, survey)
    elif survey.located:
        write_atomically(output, _RENDERERS[output.suffix.lower()](survey).encode(errors="replace"))
    else:
        raise TocsinError(
            f"{survey.title}: no building has a location, which {output.name} needs; give the "
            "survey columns called latitude and longitude, in degrees, or a geopoint called gps"
        )


def _write_csv(output: Path | None, survey: GradedSurvey) -> None:
    has_locations = survey.located > 0
    header = [survey.id_column, "prediction", *(f"p_{label}" for label in survey.classes)]
    if has_locations:
        header += COORDINATES
    with writing(output) as write:
        write(map(as_text, [*header, *survey.kept_columns]))
        for each in survey.worst_first():
            row: list[object] = [as_text(each.name), as_text(survey.grade_of(each))]
            row += [f"{chance:.9g}" if each.is_graded else "" for chance in each.chances]
            if has_locations:
                row += each.location or ("", "")
            write([*row, *map(as_text, each.kept)])


def _geojson(survey: GradedSurvey) -> str:
    """RFC 7946 puts the longitude first, and lets a feature have no geometry."""
    features = []
    for each in survey.worst_first():
        properties: dict[str, object] = {survey.id_column: each.name}
        properties["prediction"] = survey.grade_of(each) or None
        for label, chance in zip(survey.classes, each.chances, strict=True):
            properties[f"p_{label}"] = round(chance, 4) if each.is_graded else None
        properties.update(zip(survey.kept_columns, each.kept, strict=True))
        point = each.location and {"type": "Point", "coordinates": each.location[::-1]}
        feature = {"type": "Feature", "geometry": point, "properties": properties}
        features.append(json.dumps(feature, ensure_ascii=False))
    return '{"type": "FeatureCollection", "features": [\n' + ",\n".join(features) + "\n]}\n"


_RENDERERS = {".geojson": _geojson, ".html": render_map}
SUFFIXES = (".csv", *_RENDERERS)
