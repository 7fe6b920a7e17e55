import pytest

from tests.support.records import minutes, saved, timeline
from tocsin_edge.base.errors import TocsinError


def read(header, *stamps, **options):
    rows = "".join(f"{stamp};{at}\n" for at, stamp in enumerate(stamps))
    found = timeline(saved(f"{header};x\n{rows}"), ["x"], **options)
    return minutes(found.times[found.moment_of_row])


@pytest.mark.parametrize(
    ("header", "first", "second"),
    [
        ("time", "2024-03-04", "2024-03-13 14:30:00.000"),
        ("time", "2024-03-03 24:00", "2024/3/13 2:30 pm"),
        ("when", "2024-03-04T00:00:00Z", "2024-03-13T20:15+05:45"),
        ("time", "2024-03-03 19:00 EST", "2024-03-13 10:30:00 -0400"),
        ("time", "04/03/2024 00:00", "13/03/2024 14:30"),
        ("time", "3/4/24 12:00:00 AM", "3/13/24 2:30:00 PM"),
        ("Datum", "04.03.2024 00:00", "13.03.2024 14.30"),
        ("time", "04-Mar-24 00:00", "13-MAR-24 14:30"),
        ("time", "March 4th, 2024", "Wed, 13 Mar 2024 14:30:00 GMT"),
        ("time", "2024年3月4日 00:00", "20240313T143000Z"),
        ("time", "202403040000", "202403131430"),
        ("timestamp", "1709510400", "1710340200.0"),
        ("epoch_ms", "1709510400000", "1710340200000"),
        ("ts", "1709510400000000000", "1710340200000000000"),
        ("Date;Time", "2024-03-04;0:00", "2024-03-13;14:30"),
        ("Time;Date", "00:00;20240304", "14:30;20240313"),
        ("date;time", "2024-03-04;0", "2024-03-13;1430"),
        ("Tag;Uhrzeit", "04.03.2024;00:00", "13.03.2024;14:30"),
        ("date;dateTime", "2024-03-04;2024-03-04T00:00", "2024-03-13;2024-03-13T14:30"),
        ("Year;Month;Day;Hour;Minute", "2024;3;4;0;0", "2024;3;13;14;30"),
        ("Time (UTC+1)", "2024-03-04 01:00", "2024-03-13 15:30"),
        ("time;tz", "2024-03-03 16:00;PST", "2024-03-13 07:30;PDT"),
        ("Time (CET/CEST)", "2024-03-04 01:00", "2024-03-13 15:30"),
        ("Time Zone;Korea Standard Time\ntime", "2024-03-04 09:00", "2024-03-13 23:30"),
        ("Time Zone: Central Daylight Time\ntime", "2024-03-03 19:00", "2024-03-13 09:30"),
        ("# All times are in UTC+1.\ntime", "2024-03-04 01:00", "2024-03-13 15:30"),
        ("Data;Ora", "04/03/2024;00.00", "13/03/2024;14.30"),
        ("Datum", "04-Mrz-2024 00:00", "13 mars 2024 14:30"),
        ("MESS_DATUM", "202403040000", "202403131430"),
        ("Date;Time", "3/04/24;12:00 a", "3/13/24;2:30 p"),
        ("time", "00:00:00 04/03/2024", "14:30:00 13/03/2024"),
        ("Datum;Tid (UTC)", "2024-03-04;00:00:00", "2024-03-13;14:30:00"),
        ("YY;MM;DD;hh;mm", "2024;03;04;00;00", "2024;03;13;14;30"),
        ("Year;DOY;hhmm", "2024;64;0", "2024;73;1430"),
        ("date_start;date_obs", "2024-01-01;2024-03-04", "2024-01-01;2024-03-13 14:30"),
        ("# Time zone: Asia/Seoul\ntime", "2024-03-04 09:00", "2024-03-13 23:30"),
    ],
)
def test_spellings(header, first, second):
    assert read(header, first, second) == ["2024-03-04T00:00", "2024-03-13T14:30"]


def test_a_file_may_show_the_order_of_day_and_month():
    assert read("Date (dd/mm/yyyy)", "01/02/2024") == ["2024-02-01T00:00"]
    assert read("Date format: MM/DD/YYYY\ndate", "01/02/2024") == ["2024-01-02T00:00"]
    assert read("time", "01/02/2024 23:00", "02/02/2024 00:00")[0] == "2024-02-01T23:00"
    assert read("time", "01/02/2024 23:00", "01/03/2024 00:00")[0] == "2024-01-02T23:00"


def test_a_logger_with_a_windows_zone_may_or_may_not_change_its_clock():
    head, utc = "Time Zone: Mountain Standard Time\ntime", ["2024-03-10T08:00", "2024-03-10T09:00"]
    assert read(head, "2024-03-10 01:00", "2024-03-10 03:00") == utc
    assert read(head, "2024-03-10 01:00", "2024-03-10 02:00") == utc


def test_an_unknown_zone_in_a_name_is_not_taken_for_utc():
    with pytest.raises(TocsinError, match="'IST' is unknown"):
        read("Time (IST)", "2024-03-04 05:30")
    assert read("Time (IST)", "2024-03-04 05:30", timezone="+05:30") == ["2024-03-04T00:00"]


def test_a_month_starts_on_its_first_day():
    assert read("date", "2024-03") == ["2024-03-01T00:00"]


def test_a_date_and_an_hour():
    assert read("date;hour", "2024-03-04;1", "2024-03-04;24")[1] == "2024-03-05T00:00"


@pytest.mark.parametrize("stamp", ["01/02/2024", "01.02.2024", "1-2-24"])
def test_day_and_month_are_never_guessed(stamp):
    with pytest.raises(TocsinError, match=r"line 2: .* --date-order dmy or --date-order mdy"):
        read("time", stamp)
    assert read("time", stamp, date_order="dmy") == ["2024-02-01T00:00"]
    assert read("time", stamp, date_order="mdy") == ["2024-01-02T00:00"]


@pytest.mark.parametrize(
    ("stamps", "message"),
    [
        (["24/03/04", "24/03/05"], "day first or year first"),
        (["13/03/2024", "03/14/2024"], "line 3: time is '03/14/2024'"),
        (["2024-02-28", "2024-02-30"], "line 3: time is '2024-02-30'"),
        (["2024-02-28", ""], "line 3: time is ''"),
        (["45364.5"], "line 2: .* a spreadsheet's count of days"),
        (["1709510400", "17"], "line 3: time is '17'"),
        (["2024-03-04 01:00 IST"], "line 2: time is"),
        (["2024-03-04 01:00+01:00", "2024-03-04 02:00"], "line 3: this time states no zone"),
    ],
)
def test_times_that_cannot_be_read_are_named(stamps, message):
    with pytest.raises(TocsinError, match=message):
        read("time", *stamps)


def test_the_hour_that_comes_twice():
    local = [
        f"2024-10-27 {clock}" for clock in ("01:30", "02:00", "02:30", "02:00", "02:30", "03:00")
    ]
    utc = ["2024-10-26T23:30"]
    utc += [f"2024-10-27T{clock}" for clock in ("00:00", "00:30", "01:00", "01:30", "02:00")]
    assert read("time", *local, timezone="Europe/Rome") == utc
    assert read("time", *local[::-1], timezone="Europe/Rome") == utc[::-1]
    with pytest.raises(TocsinError, match=r"line 5: x has a second.* --timezone"):
        read("time", *local)
    with pytest.raises(TocsinError, match="not in the order that they were logged"):
        read("time", *sorted(local), timezone="Europe/Rome")


def test_the_hour_that_never_comes():
    spring = read("time", "2024-03-31 01:30", "2024-03-31 03:00", timezone="Europe/Rome")
    assert spring == ["2024-03-31T00:30", "2024-03-31T01:00"]
    with pytest.raises(TocsinError, match="line 2: the clocks of Europe/Rome skipped this time"):
        read("time", "2024-03-31 02:30", timezone="Europe/Rome")
    with pytest.raises(TocsinError, match="'Europe/Rom' is unknown"):
        read("time", "2024-03-31 02:30", timezone="Europe/Rom")


def test_a_stated_zone_wins_over_the_option():
    assert read("time", "2024-03-04 00:00Z", timezone="+09:00") == ["2024-03-04T00:00"]
