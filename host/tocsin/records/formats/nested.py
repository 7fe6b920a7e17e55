"""JSON, XML and ZRXP: documents in which the rows sit somewhere in a tree.

The rows are the largest list of like objects. What stands around them is their preamble or, where
it differs between several such lists, further columns.
"""

import re
import shlex
from collections.abc import Iterator
from dataclasses import replace
from typing import Any
from xml.etree import ElementTree

import numpy as np
import polars as pl

from tocsin.records.formats import limits
from tocsin.records.formats.header import is_time
from tocsin.records.formats.preamble import with_preamble
from tocsin.records.metadata_columns import value_column
from tocsin.records.sheet import Heading, Sheet, heading
from tocsin.records.times.columns import find_time_columns, is_time_name
from tocsin.records.times.parse import is_epoch
from tocsin_edge.base.errors import TocsinError

Fields = dict[str, str]  # by their dotted paths
Series = tuple[list[dict[str, Any]], Fields]  # rows, and what stands around them

_ZRXP_KEYS = {"SANR": "station_no", "CNAME": "parameter", "CUNIT": "unit", "TZ": "timezone"}
_ZRXP_KEYS |= {"RINVAL": "missing", "REXCHANGE": "series", "TSPATH": "series", "LAYOUT": "columns"}


def read_tree(tree: Any, form: str) -> Sheet:
    found: dict[str, list[Series]] = {}
    for path, series in _lists(tree, "", {}):
        found.setdefault(path, []).append(series)
    if not found and isinstance(tree, dict) and any(map(is_time, _fields(tree).values())):
        found[""] = [([tree], {})]
    if not found:
        raise TocsinError("it holds no list of rows; export it as CSV")
    path = max(found, key=lambda path: _rank(path, found[path]))
    parts = found[path]
    shared = {k: v for k, v in parts[0][1].items() if all(o.get(k) == v for _, o in parts)}
    rows = []
    are_distinct = len({str(around) for _, around in parts}) == len(parts)
    for number, (items, around) in enumerate(parts, 1):
        own = {key: value for key, value in around.items() if key not in shared}
        if not are_distinct:
            own["series"] = str(number)
        rows += [own | _fields(item) for item in items]
    names = list(dict.fromkeys(name for row in rows for name in row))
    limits.check_shape(len(rows), len(names))
    headings = {name: _heading(name, shared) for name in names}
    cells = {h.name: [row.get(name) for row in rows] for name, h in headings.items()}
    if len(cells) < len(names):
        raise TocsinError("two of its keys differ only in their spaces; rename one")
    frame = pl.DataFrame(cells, dict.fromkeys(cells, pl.String))
    sheet = Sheet(frame, np.arange(1, len(rows) + 1), {h.name: h for h in headings.values()}, form)
    around = {**{k: v for _, o in parts for k, v in o.items() if v.startswith("-")}, **shared}
    sheet = with_preamble(
        sheet,
        [[" ".join(key.split(".")[-n:]), value] for key, value in around.items() for n in (1, 2)],
    )
    if form == "XML" and not find_time_columns(sheet, None):
        raise TocsinError("it holds no list of rows with times; export it as CSV")
    inner = [other.rpartition(".")[2] for other in found if other.startswith(f"{path}[]")]
    notes = [f"skipped {name!r}, which holds a list in each row" for name in inner]
    return replace(sheet, counted_in="item", notes=tuple(notes))


def _lists(node: Any, path: str, around: Fields) -> Iterator[tuple[str, Series]]:
    """Yield each list that may be the rows, with its path."""
    if isinstance(node, list):
        if items := [item for item in node if isinstance(item, dict)]:
            yield path, (items, around)
        for item in items if items and _has_lists(items) else ():
            yield from _lists(item, f"{path}[]", around)
    elif isinstance(node, dict):
        around = around | _fields(node)
        columns = {k: v for k, v in node.items() if v and isinstance(v, list) and _is_plain(v[0])}
        if len(columns) > 1 and len({len(cells) for cells in columns.values()}) == 1:
            rows = zip(*columns.values(), strict=True)
            yield path, ([dict(zip(columns, row, strict=True)) for row in rows], around)
        for key, child in node.items():
            yield from _lists(_with_names(child, node.get("columns")), f"{path}.{key}", around)


def _with_names(rows: Any, names: Any) -> Any:
    """Turn rows that are lists into objects, where their columns are named or start with a time."""
    if not isinstance(rows, list) or not rows or not all(isinstance(r, list) and r for r in rows):
        return rows
    if not names and len(rows[0]) == 2 and (is_time(first := str(rows[0][0])) or is_epoch(first)):
        names = "time,value"
    names = names.split(",") if isinstance(names, str) else names
    if not isinstance(names, list):
        return rows
    return [dict(zip(map(str, names), row, strict=False)) for row in rows]


def _is_plain(value: Any) -> bool:
    return not isinstance(value, dict | list)


def _has_lists(items: list[dict[str, Any]]) -> bool:
    return not all(_is_plain(value) for item in items[:100] for value in item.values())


def _rank(path: str, parts: list[Series]) -> tuple[bool, int]:
    """Readings come first, and the most of them. A survey's rows are the outermost list."""
    first = _fields(parts[0][0][0])
    timed = any(is_time_name(name) or is_time(cell) for name, cell in first.items())
    if timed or (value_column(list(first)) and any(map(is_time, parts[0][1].values()))):
        return True, sum(len(items) for items, _ in parts)
    return False, len(parts[0][0]) if "[]" not in path else 0


def _fields(node: dict[str, Any], prefix: str = "") -> Fields:
    """Flatten an object's plain values into text. Lists are left out."""
    fields: Fields = {}
    for key, value in node.items():
        if isinstance(value, dict):
            fields |= _fields(value, f"{prefix}{key}.")
        elif value is not None and not isinstance(value, list):
            fields[prefix + key] = str(value).lower() if isinstance(value, bool) else str(value)
    return fields


def _heading(name: str, around: Fields) -> Heading:
    """Name a column, which may be described apart: in Ch1_data_header, or in hourly_units."""
    about = {k.lower(): v for k, v in around.items() if name.lower() in k.lower()}
    described = f"{name.lower()}_data_header."
    units = (v for k, v in about.items() if k == f"{described}unit" or k.endswith(f"units.{name}"))
    return heading(about.get(f"{described}identification", name) or "value", next(units, ""))


def parse_xml(text: bytes) -> Any:
    """Return the tree as JSON would give it."""

    def convert(element: ElementTree.Element) -> Any:
        groups: dict[str, list[Any]] = {}
        for child in element:
            groups.setdefault(child.tag.rpartition("}")[2], []).append(convert(child))
        node = {key.rpartition("}")[2]: value for key, value in element.attrib.items()}
        content = (element.text or "").strip()
        if not node and not groups:
            return content
        children = {tag: group if len(group) > 1 else group[0] for tag, group in groups.items()}
        return node | children | ({"value": content} if content else {})

    try:
        return convert(ElementTree.fromstring(text.decode().lstrip()))
    except ElementTree.ParseError as error:
        raise TocsinError(f"it is not whole XML ({error}); copy it again") from None


def parse_zrxp(text: bytes) -> Any:
    """Return a list of series. Each has a head of #KEYvalue|*| pairs, and then its rows."""
    series: list[dict[str, Any]] = []
    for number, line in enumerate(text.decode().splitlines(), 1):
        if not line.strip() or line.startswith("##"):
            continue
        if not series or (line.startswith("#") and series[-1]["data"]):
            series.append(
                {"columns": "timestamp,value,status,remark", "missing": "-777", "data": []}
            )
        if line.startswith("#"):
            for key, value in re.findall(rf"(?:#|\*[|;])({'|'.join(_ZRXP_KEYS)})([^|;]*)", line):
                series[-1][_ZRXP_KEYS[key]] = value.strip("() ")
            continue
        try:
            series[-1]["data"].append(shlex.split(line) if '"' in line else line.split())
        except ValueError:
            raise TocsinError(f"line {number} has a stray quotation mark; correct it") from None
    return series
