"""The formats of loggers and agencies, and the two commands that show and rewrite them."""

import csv
import json
from pathlib import Path

import numpy as np
import pytest

from tests.support import needs
from tests.support.commands import TOCSIN, refusal, tocsin
from tests.support.records import facts, hourly, saved, timeline
from tocsin.records.contents import plain_frame, read_contents
from tocsin.records.options import DEFAULTS
from tocsin.records.table import read_table
from tocsin.records.timeline import time_columns
from tocsin.records.writing import write_csv
from tocsin.training.columns import choose_columns
from tocsin.training.request import Request
from tocsin_edge.base.errors import TocsinError

TOA5_HEAD = """"TOA5","Weir","CR300","77","Std.10","CPU:weir.CR300","1","Hourly"
"TIMESTAMP","RECORD","Lvl","Rain_Tot"
"TS","RN","meters","mm"
"","","Smp","Tot"
"""
TOA5 = f"""{TOA5_HEAD}"2024-03-13 00:00:00",7,1.5,0.2
"2024-03-13 01:00:00",8,"NAN",0.4
{TOA5_HEAD}"2024-03-13 02:00:00",0,"INF",0.6
"""
HOBO = """"Plot Title: Weir"
"#","Date Time, GMT+02:00","Temp, °F (LGR S/N: 1, SEN S/N: 5)","Temp, °F (LGR S/N: 1, SEN S/N: 6)"
1,03/13/24 02:00:00 PM,50.1,-888.88
"""
RDB = """# Data provided for site 01
#            TS   parameter     Description
#         69928       00060     Discharge, cubic feet per second
#
agency_cd\tsite_no\tdatetime\ttz_cd\t69928_00060\t69928_00060_cd
5s\t15s\t20d\t6s\t14n\t10s
USGS\t01\t2024-11-03 01:30\tEDT\t5\tP
USGS\t01\t2024-11-03 01:30\tEST\tIce\tP
"""


def summary(found, name):
    return [found["columns"][name][key] for key in ("unit", "kind", "missing", "min", "max")]


@pytest.mark.parametrize("text", [TOA5, TOA5.replace("\n", "\n\n"), TOA5.replace('"', "")])
def test_toa5_files_set_end_to_end(text):
    found = facts(saved(text))
    assert summary(found, "Lvl") == ["m", "level", 2, 1.5, 1.5]
    assert summary(found, "Rain_Tot") == ["mm", "increment", 0, 0.2, 0.6]


def test_two_hobo_sensors_of_one_kind():
    found = facts(saved(HOBO))
    assert found["start"] == "2024-03-13T12:00:00Z"
    assert summary(found, "5 Temp (degF)") == ["degF", "level", 0, 50.1, 50.1]
    assert found["columns"]["6 Temp (degF)"]["missing"] == 1


def test_rdb_as_the_clocks_go_back():
    found = facts(saved(RDB))
    assert (found["start"], found["end"]) == ("2024-11-03T05:30:00Z", "2024-11-03T06:30:00Z")
    assert summary(found, "discharge_cfs") == ["ft3/s", "level", 1, 5, 5]
    assert read_table(saved(RDB)).column("69928_00060") == "discharge_cfs"
    with pytest.raises(TocsinError, match="line 9 starts a second site"):
        facts(saved(RDB + "USGS\t02\t2024-11-03 01:30\tEDT\t5\tP\n"))


# Rows, the first time, and for one column: its name, unit and kind, and its place in a row.
REAL = {
    "toa5_compass_weather_15min.dat": (2612, "2023-08-06T00", "Rain_mm_Tot", "mm", "increment", 4),
    "hobo_usgs_bang_mbw.csv": (12381, "2018-03-26T05", "Sensor Depth (m)", "m", "level", 5),
    "usgs_03287500_instant.rdb": (6871, "2014-01-01T05", "discharge_cfs", "ft3/s", "level", 6),
    "gkd_bayern_isar_level.csv": (2305, "2025-11-30T23", "Wasserstand [cm]", "cm", "level", 1),
    "ea_hebden_bridge_level.csv": (2749, "2025-08-16T00", "level_m", "m", "level", 3),
    "ea_gorple_rain.csv": (2745, "2025-08-16T00", "rainfall_mm", "mm", "increment", 3),
}


def inputs(path):
    table = read_table([path])
    return choose_columns(table, Request([path], "x"), time_columns(table, None))[0]


@pytest.mark.parametrize("file", REAL)
def test_real_files_before_and_after_converting(file):
    rows, start, name, unit, kind, place = REAL[file]
    path = needs.shared(f"data/logger_files/{file}")
    lines = path.read_text(encoding="utf-8").splitlines()[-rows:]
    cells = [row[place] for row in csv.reader(lines, delimiter=max(";\t,", key=lines[0].count))]
    expected = [float(cell.replace(",", ".") or "nan") for cell in cells]
    write_csv(Path("plain.csv"), plain_frame(read_contents([path], DEFAULTS)))
    for form in (path, Path("plain.csv")):
        found = facts([form])
        assert (found["rows"], found["start"][:13]) == (rows, start)
        assert summary(found, name)[:2] == [unit, kind]
        np.testing.assert_array_equal(timeline([form], [name]).channels[name], expected)
    assert inputs(path) == inputs(Path("plain.csv"))
    assert not [n for n in inputs(path) if n in ("#", "RECORD") or n.endswith(("_cd", "_TMx"))]


def test_numbers_that_only_keep_the_books_are_no_inputs():
    few, many = [at % 3 for at in range(30)], [at * at / 7 for at in range(30)]
    codes = ["level_qc", "Quality Code", "flag", "State of value", "Interpolation Type", "QN_8"]
    books = dict.fromkeys([*codes, "RecNo"], few) | {"StationID": [7] * 30, "site_no": [8] * 30}
    text = hourly(**books, n=range(30), level=many, air_quality=many, gate=few)
    assert inputs(saved(text)[0]) == ["level", "air_quality", "gate"]


def test_inspect_shows_gaps_flat_runs_and_increments():
    stuck = hourly(level_m=[1.5] * 14 + [2], rain_mm=[0] * 14 + [1], state=["\x1b[2J"] * 15)
    saved(stuck.replace("state", "\x1b[2J") + "2024-03-14 00:00,,0,wet\n")
    found = json.loads(tocsin("inspect", "0.csv", "--json"))
    assert (found["rows"], found["step_s"], found["end"]) == (16, 3600, "2024-03-14T00:00:00Z")
    assert found["gaps"]["longest"] == [
        {"start": "2024-03-13T14:00:00Z", "end": "2024-03-14T00:00:00Z", "seconds": 36000}
    ]
    assert summary(found, "level_m") == ["m", "level", 1, 1.5, 2]
    assert [found["columns"][n]["flat_runs"]["count"] for n in ("level_m", "rain_mm")] == [1, 0]
    shown = tocsin("inspect", "0.csv")
    assert all(text in shown for text in ("increment", "1, up to 13h", "taken as UTC"))
    assert "\x1b" not in shown


def test_convert_writes_plain_csv_and_never_over_its_input():
    saved("Date;Level (m);note\n01/02/2024 01:00;1,5;=1+1\n01/02/2024 00:00;2;\n")
    assert "--date-order dmy" in refusal(*TOCSIN, "convert", "0.csv", "-o", "out.csv")
    assert "input too" in refusal(*TOCSIN, "convert", "a=0.csv", "-o", "0.csv")
    told = tocsin(
        "convert", "0.csv", "-o", "out.csv", "--date-order", "dmy", "--timezone", "-05:00"
    )
    assert "put the rows in order" in told
    assert Path("out.csv").read_text() == (
        "time,Level (m),note\n2024-02-01T05:00:00Z,2.0,\n2024-02-01T06:00:00Z,1.5,'=1+1\n"
    )
