"""Made-up files in the layouts that loggers and agencies use, each with its right reading."""

import json
from pathlib import Path

import pytest

from tests.support.records import facts, hourly, minutes, saved
from tocsin.records.contents import plain_frame, read_contents
from tocsin.records.options import DEFAULTS
from tocsin_edge.base.errors import TocsinError

FILES = Path(__file__).with_name("files")


def reading(paths):
    """The first and last time, and each measured column's unit and values."""
    contents = read_contents(paths, DEFAULTS)
    times = minutes(contents.timeline.times)
    columns = {
        name: (contents.table.unit(name), contents.frame[name].to_list())
        for name in contents.timeline.channels
    }
    return f"{times[0][5:]} {times[-1][5:]}", columns


HOURS, DAYS = "03-13T10:00 03-13T12:00", "03-13T00:00 03-15T00:00"
RIGHT = {
    "api_wrapped.json": ("03-13T10:00 03-13T10:15", "value", None, [1.25, 1.5], 1),
    "commented_header_hour24.txt": ("03-13T23:00 03-14T01:00", "RH", "0.1 mm", [0, 4, 11], 1),
    "davis_style.txt": ("03-13T00:10 03-13T00:30", "Temp Out", None, [6.5, 6.4, None], 4),
    "declared_missing_999.txt": (DAYS, "Value", None, [12.5, None, 14.25], 1),
    "disclaimer_footer.csv": (DAYS, "Flow", None, [4.5, 5.5, 6.5], 1),
    "diver_style.mon": ("03-13T09:00 03-13T11:00", "LEVEL", "m", [1.05, 1.15, 1.25], 2),
    "dwd_style.txt": (HOURS, "R1", None, [0.2, None, 1.4], 1),
    "insitu_style.csv": ("03-13T16:00 03-13T16:30", "Depth (ft)", "ft", [3.46, 3.69, 3.92], 2),
    "long_home_assistant.csv": (
        "03-13T10:00 03-13T10:20",
        "sensor.battery",
        None,
        [None, 88, None, 87, None],
        2,
    ),
    "metadata_in_header_row.csv": (DAYS, "Tagesmittelwert", None, [1.25, None, 1.5], 1),
    "nrfa_style.csv": ("03-13T00:00 03-16T00:00", "value", "m3/s", [4.5, 5.25, None, 6.125], 1),
    "solinst_style.xle": (HOURS, "LEVEL", "m", [1.05, 1.15, 1.25], 1),
    "solinst_style_cm.csv": ("03-13T10:00 03-13T10:30", "LEVEL", "cm", [125, 127.5, 131], 2),
    "solinst_style_m.csv": ("03-13T10:45 03-13T11:15", "TEMPERATURE", "degC", [6.5, 6.4, 6.4], 2),
    "three_header_rows.csv": (HOURS, "Niederschlag", "mm", [1.2, None, 0.4], 1),
    "trailing_cells_omitted.csv": (DAYS, "sediment (g/m3)", None, [None, 12, None], 3),
    "xls_low_format_ids.xls": (HOURS, "Level[m]", "m", [1.25, 1.5, 2.75], 1),
    "zone_met_in_header.csv": ("01-13T09:00 01-13T09:20", "level_cm", "cm", [31, 35, 39], 1),
    "zrxp_style.zrx": ("03-13T09:00 03-13T09:30", "value", "m", [1.25, None, 1.31], 1),
}


@pytest.mark.parametrize("file", RIGHT)
def test_files(file):
    span, name, unit, values, count = RIGHT[file]
    found, columns = reading([FILES / file])
    assert (found, columns[name], len(columns)) == (span, (unit, values), count)


def test_units_from_above_the_header_keep_two_files_apart():
    with pytest.raises(TocsinError, match=r"LEVEL is in 'm', and in .* it is in 'cm'"):
        reading([FILES / "solinst_style_cm.csv", FILES / "solinst_style_m.csv"])
    parts = (f"Unit: {unit}\n" + hourly(at, a=[1], b=[2]) for at, unit in enumerate(["m", "cm"]))
    with pytest.raises(TocsinError, match=r"a is in 'cm', and in .* it is in 'm'"):
        reading(saved(*parts))


def series(name, unit, *values):
    rows = [
        {"time": f"2024-03-13T1{at}:00Z", "value": v, "quality": 1} for at, v in enumerate(values)
    ]
    return {"parameterName": name, "unit": unit, "observations": rows}


def zrxp(name, unit, *values):
    rows = "".join(f'202403131{at}0000 {value} 200 "as read"\n' for at, value in enumerate(values))
    return (
        f"#SANR7|*|CNAME{name}|*|CUNIT{unit}|*|\n#LAYOUT(timestamp,value,status,remark)|*|\n{rows}"
    )


LEVEL = {"level": ("m", [1.5, 2.5, 3.5])}
BOTH = LEVEL | {"flow": ("m3/s", [10, 20, 30])}
LAYOUTS = {
    "tables above the table": (
        "Name;Description;Unit\nlevel;hourly;metres\n\nFrom;To;Height;Latitude\n"
        "2001-01-01 00:00;2024-01-01 00:00;12.5;55.1\n\nDate;Time;level;Quality;;Remarks:\n"
        "2024-03-13;10:00;1.5;G;;Checked\n2024-03-13;11:00;2.5;G\n2024-03-13;12:00;3.5;Y\n",
        LEVEL,
    ),
    "a log of notes first": (
        "Date and Time,Note\n3/13/2024 9:00 AM,Started\n\nlevel\n\tUnit\n\t\tm\n,Elapsed,SN#: 1\n"
        "Date and Time,Seconds,level\n"
        + "".join(f"3/13/2024 1{n}:00,{n * 3600},{n + 1.5}\n" for n in range(3)),
        LEVEL,
    ),
    "no header": (
        "Datum since:;Height\n01.01.1976;150,30\nEinheit:;m\nWerte:\n"
        + "".join(f"13.03.2024 1{n}:00;{n + 1},5\n" for n in range(3)),
        {"value": LEVEL["level"]},
    ),
    "settings under the names": (
        "Label,level,flow\nUnits,m,cms\nResolution,0.1,1\n\n"
        + "".join(f"3/13/2024 1{n}:00,{n + 1.5},{n + 1}0\n" for n in range(3)),
        BOTH,
    ),
    "times in parts": (
        "Year,Month,Day,Hour,level,Flag\n,,,,m,\n2024,3,13,10,1.5\n2024,3,13,11,2.5,E\n"
        "Gauge cleaned\n2024,3,13,12,3.5\n\nDISCLAIMER\nProvisional, and may be revised\n",
        LEVEL,
    ),
    "channels described twice": (
        "[Channel 1]\n Identification =level\n Unit =cm\n[CHANNEL 1 from data header]\n"
        " Identification =level\n Unit =m\n[Data]\n3\n"
        + "".join(f"2024/03/13 1{n}:00:00.0    {n + 1.5}\n" for n in range(3)),
        LEVEL,
    ),
    "seconds since 1970": (
        "timestamp,level\nNa,Air\n"
        + "".join(f"{1710324000 + 3600 * n},{n + 1.5}\n" for n in range(3)),
        {"level": (None, [1.5, 2.5, 3.5])},
    ),
    "codes with one name": (
        "time,level (m),Grade,flow (cms),Grade\n"
        + "".join(f"2024-03-13 1{n}:00,{n + 1.5},1,{n + 1}0,2\n" for n in range(3)),
        {"level (m)": BOTH["level"], "flow (cms)": BOTH["flow"]},
    ),
    "long": (
        "time,parameter,value,unit,quality\n"
        + "".join(
            f"2024-03-13 1{n}:00,level,{n + 1.5},m,1\n2024-03-13 1{n}:00,flow,{n + 1}0,m³/s,2\n"
            for n in range(3)
        ),
        BOTH,
    ),
    "long, of one series": (
        "time,parameter,value,unit\n"
        + "".join(f"2024-03-13 1{n}:00,level,{n + 1.5},m\n" for n in range(3)),
        LEVEL,
    ),
    "two stations": (
        "station,time,level_m\n"
        + "".join(f"{s},2024-03-13 1{n}:00,{n + 1.5}\n" for s in "ab" for n in range(3)),
        {"a_level_m": LEVEL["level"], "b_level_m": LEVEL["level"]},
    ),
    "a sensor is replaced": (
        hourly(10, sensor_id=[7, 7, 8], level_m=[1.5, 2.5, 3.5]),
        {"level_m": LEVEL["level"]},
    ),
    "json series": (
        json.dumps(
            {"data": [series("level", "m", 1.5, 2.5, 3.5), series("flow", "cms", 10, 20, 30)]}
        ),
        BOTH,
    ),
    "json rows as lists": (
        json.dumps(
            {
                "ts_unitsymbol": "m",
                "columns": "Timestamp,Value",
                "data": [[f"2024-03-13T1{n}:00", n + 1.5] for n in range(3)],
            }
        ),
        {"Value": LEVEL["level"]},
    ),
    "xml": (
        "<?xml version='1.0'?><all><timeZone>1.0</timeZone><header><units>m</units></header>"
        + "".join(f"<e date='2024-03-13' time='1{n + 1}:00' value='{n + 1.5}'/>" for n in range(3))
        + "</all>",
        {"value": LEVEL["level"]},
    ),
    "zrxp series": (zrxp("level", "m", 1.5, 2.5, 3.5) + zrxp("flow", "m³/s", 10, 20, 30), BOTH),
}


@pytest.mark.parametrize("layout", LAYOUTS)
def test_layouts(layout):
    text, columns = LAYOUTS[layout]
    assert reading(saved(text)) == (HOURS, columns)


def test_a_column_called_value_is_rain_if_the_preamble_says_so():
    found = facts(saved("#parameter_name;Rainfall\n#Timestamp;Value\n2024-03-13 10:00;0.2\n"))
    assert found["columns"]["Value"]["kind"] == "increment"


def test_a_code_is_no_reading_only_where_it_stands_apart():
    found = facts(saved(hourly(a=[1, -999, 9999], b=[-800, -999, 0], c=[6000, 9999, 0])))
    assert [found["columns"][name]["missing"] for name in "abc"] == [2, 0, 0]
    assert "0.csv: took -999 in a to mean no reading" in found["notes"]


def test_convert_says_when_it_finds_no_time():
    contents = read_contents(saved("step,level\n1,2.5\n"), DEFAULTS)
    plain_frame(contents)
    assert "found no time column" in contents.table.notes[0]
