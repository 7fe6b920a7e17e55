"""One file, in each form that it may come in."""

import bz2
import gzip
import io
import json
import lzma
import tarfile
import zipfile
from datetime import date, datetime, time
from pathlib import Path

import numpy as np
import polars as pl
import pytest

from tests.support import needs
from tests.support.records import facts, hourly, minutes, saved, timeline
from tocsin.records.formats import limits
from tocsin.records.options import ReadOptions
from tocsin.records.table import read_table
from tocsin.records.writing import write_csv
from tocsin_edge.base.errors import TocsinError

HEADER = "time,level_m,rain_mm\n"
ROWS = ["2024-03-13 00:00,1.5,0.2\n", "2024-03-13 01:00,,0.4\n", "2024-03-13 13:00,-2.25,0\n"]
BODY = "".join(ROWS)
CLEAN = HEADER + BODY
FRAME = pl.read_csv(CLEAN.encode(), try_parse_dates=True)
JSON_LINES = pl.read_csv(CLEAN.encode()).write_ndjson()


def zipped(**members):
    with zipfile.ZipFile(content := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        for name, text in members.items():
            archive.writestr(name, text)
    return content.getvalue()


def tarred(text):
    with tarfile.open(fileobj=(content := io.BytesIO()), mode="w:gz") as archive:
        member = tarfile.TarInfo("a.csv")
        member.size = len(text)
        archive.addfile(member, io.BytesIO(text.encode()))
    return content.getvalue()


def parquet(frame):
    frame.write_parquet(content := io.BytesIO())
    return content.getvalue()


def workbook(**sheets):
    book = needs.module("openpyxl").Workbook()
    for name, rows in sheets.items():
        sheet = book.create_sheet(name)
        for row in rows:
            sheet.append(row)
    book.save(content := io.BytesIO())
    return content.getvalue()


def assert_clean(content, **options):
    found = timeline(saved(content), ["level_m", "rain_mm"], **options)
    assert minutes(found.times) == [f"2024-03-13T{hour:02}:00" for hour in (0, 1, 13)]
    np.testing.assert_array_equal(found.channels["level_m"], [1.5, np.nan, -2.25])
    np.testing.assert_array_equal(found.channels["rain_mm"], [0.2, 0.4, 0])


FORMS = {
    "clean": CLEAN,
    "windows": "\ufeff" + CLEAN.replace("\n", "\r\n"),
    "old mac": CLEAN.replace("\n", "\r").rstrip(),
    "doubled returns": CLEAN.replace("\n", "\r\r\n"),
    "utf-16": CLEAN.replace(",", "\t").encode("utf-16"),
    "padded by a card": CLEAN + "\0" * 100,
    "bars": CLEAN.replace(",", "|"),
    "spaces": CLEAN.replace(",,", ",NA,").replace(",", "   "),
    "decimal commas": CLEAN.replace(",", ";").replace(".", ","),
    "excel's hint": "sep=;\n" + CLEAN.replace(",", ";").replace(".", ","),
    "titles with commas": "Weir, upper\nRiver, Aire\n" + CLEAN.replace(",", ";").replace(".", ","),
    "quoted commas": CLEAN.replace("1.5", '"1,5"').replace("-2.25", '"-2,25"'),
    "all quoted": "".join(f'"{row}"\n'.replace(",", '", "') for row in CLEAN.splitlines()),
    "stray spaces": CLEAN.replace(",", " , ").upper(),
    "trailing separators": CLEAN.replace("\n", ",\n"),
    "on rows alone": HEADER + BODY.replace("\n", ",\n"),
    "on one row": CLEAN.replace("0.4", "0.4,,"),
    "on the header alone": HEADER.replace("\n", ",\n") + BODY,
    "unit in brackets": CLEAN.replace("level_m", "Level (metres)"),
    "row of units": "time,level,rain\n,m,mm\n" + BODY,
    "units in cells": CLEAN.replace("1.5", "1.5 m").replace("-2.25", "\u22122.25m"),
    "preamble": "Station,Weir\nNumber,27041,1\nFrom,2024-03-13\n\n" + CLEAN,
    "long preamble": "Key: some words here\n" * 40 + "Gauge,27041\n" * 30 + CLEAN,
    "full-width title": "Weir,River Aire,Leeds\n" + CLEAN,
    "comments": '# 5" gauge, a, b\n' + CLEAN.replace(ROWS[1], f'# a, b, c, 5"\n{ROWS[1]}#x\n'),
    "commented header": "# saved by numpy\n# " + CLEAN,
    "blank rows": "Weir 1,,\n\n" + CLEAN.replace(ROWS[1], f"\n{ROWS[1]},,\n \n{HEADER}"),
    "footer": CLEAN + "\nEnd of data\n",
    "totals": CLEAN + "Total,,0.6\nMax,1.5,0.4\n\nSource: the agency, 2024\n3 rows exported\n",
    "remarks": CLEAN.replace(ROWS[1], f"Gauge cleaned, and reset\n{ROWS[1]}<clock set>\n"),
    "windows-1252": ("Pegel München, °C\n" + CLEAN).encode("cp1252"),
    "a trace of rain": CLEAN.replace(",0\n", ",T\n"),
    "error code": CLEAN.replace(",,", ",-999.0,"),
    "declared code": "# No data: -50\n" + CLEAN.replace(",,", ",-50,"),
    "notes beside": CLEAN.replace("0.4", "0.4,Checked by Ann"),
    "json under a key": json.dumps({"n": 3, "rows": pl.read_csv(CLEAN.encode()).to_dicts()}),
    "json columns": json.dumps({"hourly": pl.read_csv(CLEAN.encode()).to_dict(as_series=False)}),
    "zip with metadata": zipped(**{"Metadaten_1.txt": CLEAN[:40], "produkt_1.txt": CLEAN}),
    "index": "," + "".join(f"{row}\n{n}," for n, row in enumerate(CLEAN.splitlines()))[:-2],
    **{m: CLEAN.replace(",,", f",{m},") for m in ("NAN", '"NAN"', "NA", "#N/A", "-9999.0", " ")},
    "unsorted and repeated": HEADER + "".join([*ROWS[::-1], ROWS[0]]),
    "gzip": gzip.compress(CLEAN.encode()),
    "bzip2": bz2.compress(CLEAN.encode()),
    "xz": lzma.compress(CLEAN.encode()),
    "zip": zipped(**{"a.csv": CLEAN, "__MACOSX/._a.csv": "", "README.txt": "Data"}),
    "tar": tarred(CLEAN),
    "json lines": "// exported\n" + JSON_LINES.replace("null", "NaN").replace("\n", "\n\n"),
    "json": json.dumps([json.loads(line) for line in JSON_LINES.splitlines()], indent=1),
    "parquet": parquet(FRAME.cast({"rain_mm": pl.Float32})),
    "parquet with a zone": parquet(
        FRAME.with_columns(pl.col("time").dt.convert_time_zone("Asia/Kathmandu"))
    ),
}


@pytest.mark.parametrize("form", FORMS)
def test_files_as_people_save_them_give_the_clean_result(form):
    assert_clean(FORMS[form])


def test_workbooks():
    rows = [FRAME.columns, *FRAME.rows()]
    assert_clean(workbook(About=[["Weir 1"], ["By", "Ann"]], Data=[["Levels"], [], *rows]))
    split = [[date(2024, 3, 13), time(row[0].hour), *row[1:]] for row in rows[1:]]
    assert_clean(workbook(Data=[["Date", "Time", "level_m", "rain_mm"], *split]))
    two = workbook(Old=[rows[0], [datetime(2020, 1, 1), 9, 9]], New=rows)
    assert_clean(two, sheet="new")
    with pytest.raises(TocsinError, match=r"'Old', 'New' each hold a table; .* --sheet"):
        assert_clean(two)
    with pytest.raises(TocsinError, match="row 6: level_m is 'dry'"):
        assert_clean(workbook(Data=[[], *rows, [datetime(2024, 3, 14), "dry", 0]]))
    small = workbook(Data=[["a", "b"], [1.5e-12, 0.1234567890123]])
    assert [read_table(saved(small)).numbers(n)[0] for n in "ab"] == [1.5e-12, 0.1234567890123]


def test_options_settle_what_a_file_leaves_open():
    assert_clean(("時刻、\n" + CLEAN).encode("cp932"), encoding="cp932")
    assert_clean(CLEAN.replace(",,", ",ERR,"), missing=["err"])
    assert_clean(CLEAN.replace(",,", ",-50.0,"), missing=["-50"])
    assert_clean(
        CLEAN.replace("time", "seen")
        .replace(",rain_mm", ",rain_mm,time")
        .replace("0.2\n", "0.2,5\n")
        .replace("0.4\n", "0.4,6\n")
        .replace(",0\n", ",0,7\n"),
        time="seen",
    )


@pytest.mark.parametrize(
    ("text", "values", "options"),
    [
        ('q,x\n"1,250.5",a\n"2,000",b\n950,c\n', [1250.5, 2000, 950], {}),
        ('q,x\n"1,250",1.5\n950,2\n', [1250, 950], {}),
        ("q;x\n1.250,5;a\n2.000;b\n", [1250.5, 2000], {}),
        ("q;x\n1.250;1,5\n950;2\n", [1250, 950], {}),
        ("q;x\n1,250;1\n1,300;2\n", [1.25, 1.3], {}),
        ("q;x\n1.250;1\n1.300;2\n", [1.25, 1.3], {}),
        ("q;x\n1 250,5;1\n1'300;2\n", [1250.5, 1300], {}),
        ('q,x\n"1,250",1\n"1,300",2\n', [1250, 1300], {"decimal": "point"}),
        ('q,x\n"1,250",1\n"1,300",2\n', [1.25, 1.3], {"decimal": "comma"}),
        ("q;x\n1.250;1\n1.300;2\n", [1250, 1300], {"decimal": "comma"}),
    ],
)
def test_decimal_marks_and_thousands(text, values, options):
    assert read_table(saved(text), ReadOptions(**options)).numbers("q").tolist() == values


REFUSALS = [
    ("", "it is empty"),
    (HEADER, "a header and no rows"),
    ("1,2,3\n4,5,6\n", "line 1 holds values"),
    (CLEAN.replace("time", "時刻、").encode("cp932"), r"not a table in UTF-8.* --encoding"),
    ("<!DOCTYPE html><p>Not found, sorry", "it is not a table"),
    (CLEAN.replace("level_m", "level"), "no column 'level_m'; did you mean 'level'"),
    (CLEAN.replace("level_m", "level_cm"), "level_cm is in 'cm', but level_m is wanted in 'm'"),
    (CLEAN.replace("rain_mm", "level_m"), "no column 'level_m'; it could be any of level_m 1"),
    ("id,roof,roof\n1,tin,tile\n", "names 'roof' twice"),
    (CLEAN.replace("-2.25", "225 cm"), "line 4: level_m is '225 cm'"),
    (CLEAN.replace("-2.25", "inf"), "line 4: level_m is 'inf'"),
    (CLEAN.replace("1.5", "ERR"), "line 2: level_m is 'ERR'.* --missing"),
    (CLEAN.replace("-2.25", '"2,250"'), "line 4: level_m is '2,250'.* --decimal"),
    (CLEAN.replace("-2.25", '"2,25"'), "line 4: level_m is '2,25'"),
    (CLEAN.replace("-2.25", "2,25"), "line 4 has 4 values for 3 columns"),
    (CLEAN.replace("1.5", "1,5"), "line 2 has 4 values for 3 columns"),
    (CLEAN.replace("-2.25,0", "-2"), "line 4 has 2 values"),
    (CLEAN + CLEAN.replace("level_m", "flow"), "line 5 starts another table"),
    ("Unit: m\n" + CLEAN + "Unit: cm\n" + CLEAN, "line 6 starts another table"),
    ("<?xml version='1.0'?><a><b>", "not whole XML"),
    ('{"a":' * 5000, "nested too deeply"),
    (CLEAN + "2024-03-13 1", "line 5 has 1 value"),
    (CLEAN.replace("1.5", '"1.5'), "line 2 has a stray quotation mark"),
    (CLEAN.replace("1.5", '"1.5\n"').replace("-2.25", "x"), "line 5: level_m is 'x'"),
    (CLEAN.replace("2024-03-13 00:00", "noon"), "line 2: time is 'noon'"),
    (CLEAN.replace("13:00", "00:00"), r"line 4: level_m has a second, .* after 0.csv: line 2"),
    (JSON_LINES + '\n{"time": ', "line 5 is not one whole JSON object"),
    (JSON_LINES.replace("-2.25", "Infinity"), "line 3: level_m is 'Infinity'"),
    (gzip.compress(CLEAN.encode())[:-9], "it cannot be unpacked"),
    (zipped(a=CLEAN, b=CLEAN), "it holds 2 files"),
    (parquet(FRAME)[:-20], "damaged Parquet"),
    (b"\xd0\xcf\x11\xe0" + bytes(600), "damaged, locked or no workbook"),
    (CLEAN + "1" * (2 << 20), "line 5 is over 1 MiB long"),
    (",".join(f"c{n}" for n in range(10_001)), "10,001 columns, and the limit is 10,000"),
]


@pytest.mark.parametrize(("text", "message"), REFUSALS, ids=[r[1] for r in REFUSALS])
def test_anything_else_is_an_error_that_names_the_place(text, message):
    with pytest.raises(TocsinError, match=f"0.csv: .*{message}"):
        assert_clean(text)


def test_a_file_past_the_size_limit_is_refused_unread(monkeypatch):
    with Path("huge.csv").open("wb") as file:
        file.truncate(limits.MAX_FILE_BYTES + 1)
    with pytest.raises(TocsinError, match="over 2 GiB"):
        read_table([Path("huge.csv")])
    monkeypatch.setattr(limits, "MAX_FILE_BYTES", 5000)
    for packed in (gzip.compress(CLEAN.encode() * 99), zipped(a=CLEAN * 99)):
        with pytest.raises(TocsinError, match="the limit; split it"):
            read_table(saved(packed))


def test_whatever_is_skipped_is_told():
    text = "Weir 1\n" + HEADER + ROWS[2] + "# moved\n" + CLEAN + "End of data\n"
    assert facts(saved(text))["notes"] == [
        "0.csv: skipped 1 line above the table",
        "0.csv: skipped 1 remark, from line 4",
        "0.csv: skipped 1 repeated header line, from line 5",
        "0.csv: skipped 1 footer line, from line 9",
        "put the rows in order of time",
        "merged 1 row with others of the same time",
    ]


def test_a_table_of_text_keeps_every_row_and_spelling():
    text = 'Year,2024\nname,id,note\n#12,007,NA\nOld mill,1.0,"a, ""b""\nc"\nx,8,5" pipe\n'
    table = read_table(saved(text))
    assert table.text("name").to_list() == ["#12", "Old mill", "x"]
    assert table.text("id").to_list() == ["007", "1.0", "8"]
    assert table.labels("id").tolist() == ["007", "1", "8"]
    assert table.labels("note").tolist() == ["", 'a, "b"\nc', '5" pipe']


def test_a_survey_with_some_dates_keeps_every_row_but_its_total():
    rows = [f"{n},{f'2024-03-1{n}' if n > 2 else ''},site {n % 2},{'ab'[n > 4]}" for n in range(9)]
    table = read_table(saved("\n".join(["building,visited,site,roof", *rows, "Total,,,"])))
    assert (table.names, len(table)) == (["building", "visited", "site", "roof"], 9)
    remarks = "".join(f"{n},seen on 2024-03-13 by Ann\n" for n in range(9))
    assert read_table(saved("building,remark\n" + remarks)).names == ["building", "remark"]


def test_no_row_passes_for_the_header():
    table = read_table(
        saved("town,roof,age\nLeeds,tin,unknown\nYork,tile,5\nHull,tin,6\nBath,tin,7\n")
    )
    assert (table.names, len(table)) == (["town", "roof", "age"], 4)
    table = read_table(saved("time,level,sun,salt\n,m,W/m2,uS/cm\n2024-01-02,1,2,3\n"))
    assert list(map(table.unit, table.names)) == [None, "m", "W/m2", "uS/cm"]


def test_a_sensor_that_mostly_failed_is_not_taken_for_text():
    with pytest.raises(TocsinError, match="line 2: x is 'ERR'"):
        facts(saved(hourly(x=["ERR"] * 30 + [at / 7 for at in range(20)])))


def test_names_that_polars_would_take_for_patterns():
    assert len(facts(saved(hourly(**{"*": [1, 2], "^a.*$": ["x", "y"]})))["columns"]) == 2


def test_a_column_of_decimals_keeps_its_spelling_and_a_late_word_is_found():
    rows = "".join(f"{at},{at}.10\n\n" for at in range(400))
    table = read_table(saved(f"n,plot\n{rows}"))
    assert (table.text("plot")[399], table.numbers("plot")[399]) == ("399.10", 399.1)
    assert np.isnan(read_table(saved(f"n,plot\n{rows}0,NA\n")).numbers("plot")[400])
    with pytest.raises(TocsinError, match="line 802: plot is 'x'"):
        read_table(saved(f"n,plot\n{rows}0,x\n")).numbers("plot")


def test_text_stays_text_in_a_spreadsheet_and_comes_back():
    cells = ["=1+1", "@x", "-2.5", "-x", None, "ok"]
    write_csv(Path("out.csv"), pl.DataFrame({"=a": cells, "b": range(6)}))
    assert pl.read_csv("out.csv")["'=a"].to_list() == ["'=1+1", "'@x", "-2.5", "'-x", None, "ok"]
    assert read_table([Path("out.csv")]).text("=a").to_list() == cells
