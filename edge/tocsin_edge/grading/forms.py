"""The columns and answers of a survey, as KoBoToolbox and ODK export them.

KoBo joins a question to its groups with "/" and splits a geopoint into `_gps_latitude` and the
like. ODK Central and Briefcase join with "-", and write `gps-Latitude`.
"""

import re
from collections.abc import Iterable, Sequence
from unicodedata import normalize

from tocsin_edge.base.errors import TocsinError
from tocsin_edge.base.readings import NUMBER, bare_name, columns_called

Location = tuple[float, float]  # latitude and longitude, in degrees

_FORM_IDS = ("_uuid", "key", "meta-instanceid", "meta/instanceid", "instanceid")
_BUILDING_ID = re.compile(
    r"(building|house|household|structure|dwelling|parcel)(id|no|number|code)"
)
_METADATA = re.compile(
    r"start|end|today|deviceid|subscriberid|simserial|phonenumber|username|email|audit"
    r"|_id|_uuid|_index|_notes|_status|_tags|_submission_time|_submitted_by|_validation_status"
    r"|_*version_.*|meta[/-].*|instanceID|instanceName|.*_URL|start[-_]geopoint.*|_start[-_]geo.*"
    r"|SubmissionDate|KEY|Submitter(ID|Name)|Attachments(Present|Expected)|Status|ReviewState"
    r"|DeviceID|Edits|FormVersion|(.*/)?_.*_(altitude|precision)|.*-(Altitude|Accuracy)"
)
_LATITUDE = re.compile(r"(?i)(.*[\W_])?lat(itude)?")
_LONGITUDE = re.compile(r"(?i)(.*[\W_])?(lon|lng|longitude)|long")
_GEOPOINT = re.compile(r"(?i)(.*[\W_])?(gps|geopoint|location|coordinates)")
_TRUTH = {"1": "1", "0": "0", "true": "1", "yes": "1", "false": "0", "no": "0"}
_LONGEST_CODE = 2  # in so short a category, a capital may mean something


def form_id(header: Sequence[str]) -> str | None:
    """Return the column that names each submission, if this is the export of a form."""
    columns = {name.lower(): name for name in header}
    if not columns_called("SubmissionDate", header):
        columns.pop("key", None)
    return next((columns[name] for name in _FORM_IDS if name in columns), None)


def survey_id(header: Sequence[str]) -> str | None:
    """Return the column that names each building, if the header is plainly that of a survey."""
    own = (name for name in header if _BUILDING_ID.fullmatch(bare_name(_parts(name, "/-")[-1])))
    return next(own, form_id(header))


def id_column(trained: str | None, header: Sequence[str]) -> str | None:
    """Return the column that named the buildings in training, or else the survey's own."""
    found = find_columns([trained], header) if trained else {}
    return next(iter(found.values()), survey_id(header))


def form_metadata(header: Sequence[str]) -> dict[str, str]:
    """Return the columns of a form's export that tell a model nothing, each with the reason."""
    if not form_id(header):
        return {}
    found = {name: "the form added it" for name in header if _METADATA.fullmatch(name)}
    split = {name.rpartition("/")[0] for name in header}
    return found | {name: "each choice has its own column" for name in header if name in split}


def is_geopoint(cell: str) -> bool:
    """Such as "27.71 85.32 1310 4.8": latitude, longitude, altitude and accuracy."""
    return bool(re.fullmatch(r"-?\d+\.\d+,? -?\d+\.\d+( \S+){0,2}", cell))


def find_columns(names: Iterable[str], header: Sequence[str]) -> dict[str, str]:
    """Return the header's column for each name that it has, with more groups before it or fewer."""
    found, rest, names = {}, [], list(names)
    coordinates = dict(zip(coordinate_columns(names), coordinate_columns(header), strict=False))
    for name in names:
        if same := columns_called(name, header):
            found[name] = header[same[0]]
            if len(same) > 1:
                raise _ambiguous(name, [header[at] for at in same])
        elif name in coordinates:
            found[name] = coordinates[name]
        else:
            rest.append(name)
    # Outside a form's export, "owner-age" is a name of its own, and no age in a group.
    marks, taken = "/-" if form_id(header) else "/", set(found.values())
    for name in rest:
        path = _parts(name, "/-")
        alike = [c for c in header if c not in taken and _ends_alike(path, _parts(c, marks))]
        if len(alike) > 1:
            raise _ambiguous(name, alike)
        for other, column in found.items():
            if [column] == alike:
                raise TocsinError(
                    f"the column {column!r} could be {other!r} or {name!r}; rename it"
                )
        if alike:
            found[name] = alike[0]
    return found


def _parts(name: str, marks: str) -> list[str]:
    return [bare_name(part) for part in re.split(f"[{marks}]", name)]


def _ends_alike(one: list[str], other: list[str]) -> bool:
    shared = min(len(one), len(other))
    return one[-shared:] == other[-shared:]


def _ambiguous(name: str, columns: Sequence[str]) -> TocsinError:
    return TocsinError(f"{name!r} could be the column {columns[0]!r} or {columns[1]!r}; rename one")


def coordinate_columns(header: Sequence[str]) -> list[str]:
    """Return the columns of latitude and longitude, or none."""
    header = [name for name in header if not name.lstrip("_").startswith("start")]
    found = [next(filter(each.fullmatch, header), None) for each in (_LATITUDE, _LONGITUDE)]
    return [name for name in found if name] if all(found) else []


def location_columns(header: Sequence[str]) -> list[str]:
    """Return the columns of latitude and longitude, or else that of a geopoint, or none."""
    return coordinate_columns(header) or list(filter(_GEOPOINT.fullmatch, header))[:1]


def read_location(cells: Sequence[str]) -> Location | None:
    """Read a latitude and a longitude, or one geopoint. A phone with no fix may write zeros."""
    parts = re.split(r",?\s+|,", cells[0].strip())[:2] if len(cells) == 1 else cells
    parts = [part.replace(",", ".") for part in parts]
    if len(parts) != 2 or not all(map(NUMBER.fullmatch, parts)):
        return None
    latitude, longitude = map(float, parts)
    if abs(latitude) > 90 or abs(longitude) > 180 or latitude == longitude == 0:
        return None
    return latitude, longitude


def truth_value(cell: str) -> float | None:
    """Return 1 for TRUE, yes or 1, and 0 for their opposites, and None for anything else."""
    digit = _TRUTH.get(cell.lower())
    return None if digit is None else float(digit)


def plain_answer(text: str) -> str:
    """Return what all spellings of one answer share: "Mud mortar" and "mud_mortar", TRUE and 1."""
    plain = normalize("NFKC", text)
    if plain.lower() in _TRUTH:
        return _TRUTH[plain.lower()]
    if NUMBER.fullmatch(plain):
        return re.sub(r"\.0+$", "", plain)
    if len(plain) <= _LONGEST_CODE:
        return plain
    return " ".join(plain.casefold().replace("_", " ").rstrip(".").split())


class CategoryCodes:
    """Finds an answer among the categories that a model knows, however it is spelled."""

    def __init__(self, known: Sequence[str]) -> None:
        self._exact = {text: code for code, text in enumerate(known)}
        self._alike: dict[str, int | None] = {}
        for text, code in self._exact.items():
            key = plain_answer(text).casefold()
            self._alike[key] = None if key in self._alike else code

    def find(self, text: str) -> int | None:
        if text in self._exact:
            return self._exact[text]
        return self._alike.get(plain_answer(text).casefold())
