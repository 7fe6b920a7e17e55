"""`tocsin inspect`: the facts of a table, and those facts as text."""

from typing import Any

import numpy as np
import polars as pl

from tocsin.records.channel_kind import kind_of
from tocsin.records.contents import Contents
from tocsin.records.sheet import count_of
from tocsin.records.timeline import usual_step
from tocsin_edge.base.text import printable
from tocsin_edge.base.times import format_duration, format_time
from tocsin_edge.core.portable.channels import ChannelKind
from tocsin_firmware.floats import Array

Facts = dict[str, Any]

_GAP = 1.5  # usual steps
_FLAT_READINGS = 12
_LISTED = 5


def inspect(contents: Contents) -> Facts:
    table, timeline = contents.table, contents.timeline
    zones = timeline.zones if timeline and not table.id_column else [None] * len(table.sheets)
    facts: Facts = {"rows": contents.frame.height, "start": None, "end": None}
    facts |= {"step_s": None, "gaps": None, "time_columns": contents.time_columns}
    if timeline:
        times = timeline.times
        facts |= {"start": format_time(times[0]), "end": format_time(times[-1]), **_spacing(times)}
    return facts | {
        "columns": {column.name: _column(contents, column) for column in contents.frame},
        "files": [
            {"path": str(sheet.path), "form": sheet.form, "rows": len(sheet), "zone": zone}
            for sheet, zone in zip(table.sheets, zones, strict=True)
        ],
        "joined_on": table.id_column,
        "notes": table.notes,
    }


def _column(contents: Contents, cells: pl.Series) -> Facts:
    name, timeline = cells.name, contents.timeline
    facts: Facts = {
        "kind": "number",
        "unit": contents.table.unit(name),
        "missing": cells.null_count(),
    }
    if cells.dtype == pl.String:
        why = contents.bookkeeping.get(name)
        facts |= {"kind": "bookkeeping" if why else "text", "min": None, "max": None}
        return facts | {"distinct": cells.drop_nulls().n_unique(), "reason": why}
    facts |= {"min": cells.min(), "max": cells.max()}
    if timeline is None:
        return facts
    values = timeline.channels[name]
    kind, counter = kind_of(contents.table, name, timeline.times, values)
    present = ~np.isnan(values)
    times, values = timeline.times[present], values[present]
    facts |= {
        "kind": kind.value,
        "increment": kind is ChannelKind.INCREMENT,
        "running_total": counter,
    }
    still_is_normal = (
        (values == 0) | counter if kind is not ChannelKind.LEVEL else np.zeros(len(values), bool)
    )
    return facts | _spacing(times) | {"flat_runs": _flat_runs(times, values, still_is_normal)}


def _spacing(times: Array) -> Facts:
    if len(times) < 2:
        return {"step_s": None, "gaps": _spans(times[:0], times[:0])}
    step = usual_step(times)
    before = np.flatnonzero(np.diff(times) > _GAP * step)
    return {"step_s": step, "gaps": _spans(times[before], times[before + 1])}


def _flat_runs(times: Array, values: Array, normal: Array) -> Facts:
    """Where a sensor may have stuck. A dry spell is no such run."""
    starts = np.flatnonzero(np.diff(values, prepend=np.nan) != 0)
    ends = np.append(starts[1:], len(values))[: len(starts)] - 1
    flat = (ends - starts + 1 >= _FLAT_READINGS) & ~normal[starts]
    return _spans(times[starts[flat]], times[ends[flat]])


def _spans(starts: Array, ends: Array) -> Facts:
    longest = [
        {
            "start": format_time(starts[at]),
            "end": format_time(ends[at]),
            "seconds": float(ends[at] - starts[at]),
        }
        for at in np.argsort(starts - ends, kind="stable")[:_LISTED]
    ]
    return {"count": len(starts), "longest": longest}


def as_text(facts: Facts) -> str:
    lines = []
    for file in facts["files"]:
        zone = (
            f"times in {file['zone']}" if file["zone"] else "no time zone stated, so taken as UTC"
        )
        form = f"{file['path']}: {file['form']}, {count_of(file['rows'], 'row')}"
        lines.append(f"{form}, {zone}" if facts["start"] else form)
    rows = count_of(facts["rows"], "row")
    if facts["start"]:
        step = f", usually {format_duration(facts['step_s'])} apart" if facts["step_s"] else ""
        lines.append(f"{rows} from {facts['start']} to {facts['end']}{step}")
        lines.append(f"Time: {', '.join(facts['time_columns'])}")
        lines.append(f"Gaps: {_brief(facts['gaps']) or 'none'}")
        lines += [
            f"  {g['start']} to {g['end']}, {_roughly(g['seconds'])}"
            for g in facts["gaps"]["longest"]
        ]
    else:
        joined = f", joined on {facts['joined_on']}" if facts["joined_on"] else ""
        lines.append(f"{rows} with no times{joined}")
    lines += ["", *_grid([_cells(name, column) for name, column in facts["columns"].items()])]
    if facts["notes"]:
        lines += ["", *(f"Note: {note}" for note in facts["notes"])]
    return printable("\n".join(lines))


def _cells(name: str, column: Facts) -> dict[str, str]:
    kind = "increment, from a running total" if column.get("running_total") else column["kind"]
    if column.get("reason"):
        kind = f"unused: {column['reason']}"
    elif kind == "text":
        kind = f"text, {count_of(column['distinct'], 'value')}"
    return {
        "Column": name,
        "Unit": column["unit"] or "",
        "Taken as": kind,
        "Missing": f"{column['missing']:,}",
        "Min": "" if column["min"] is None else f"{column['min']:.7g}",
        "Max": "" if column["max"] is None else f"{column['max']:.7g}",
        "Step": format_duration(column["step_s"]) if column.get("step_s") else "",
        "Gaps": _brief(column.get("gaps")),
        "Flat runs": _brief(column.get("flat_runs")),
    }


def _brief(spans: Facts | None) -> str:
    if not spans or not spans["count"]:
        return ""
    return f"{spans['count']:,}, up to {_roughly(spans['longest'][0]['seconds'])}"


def _roughly(seconds: float) -> str:
    units = ((172800, 86400, "d"), (3600, 3600, "h"), (60, 60, "min"), (0, 1, "s"))
    return next(f"{round(seconds / n, 1):g}{unit}" for least, n, unit in units if seconds >= least)


def _grid(rows: list[dict[str, str]]) -> list[str]:
    titles = [title for title in rows[0] if any(row[title] for row in rows)]
    rows = [{title: title for title in titles}, *rows]
    widths = {title: max(len(row[title]) for row in rows) for title in titles}
    sides = {title: ">" if title in ("Missing", "Min", "Max") else "<" for title in titles}
    return ["  ".join(f"{row[t]:{sides[t]}{widths[t]}}" for t in titles).rstrip() for row in rows]
