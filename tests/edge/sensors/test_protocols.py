import json
from collections import Counter
from math import isfinite

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.support import needs
from tests.support.devices import LINE_PROTOCOLS, decoder_for
from tocsin_edge.sensors.lines import MAX_LINE_BYTES
from tocsin_edge.sensors.protocols.buses.sdi12 import parse_values
from tocsin_edge.sensors.protocols.crc import crc_text


def readings(decoder, data, size=None):
    pieces = [data[at : at + (size or len(data))] for at in range(0, len(data), size or len(data))]
    return [dict(report.readings) for piece in pieces for report in decoder.feed(piece)]


@pytest.mark.parametrize("size", [None, 1, 7])
@pytest.mark.parametrize(
    ("protocol", "columns", "data"),
    [
        ("json", (), b'{"a": 123.4, "b": 0}\r\n{"a": "-1e1", "b": null}\n{"a": 12'),
        ("csv", (), b"Station ready\r\na, b\r\n123.4,0\r\n-10,NAN\r\n12"),
        ("csv", ("a", "b"), b"123.4,0\r-10,-9999\r12"),
        ("keyvalue", (), b"a=123.4, b=0\r\n12:00:01 a= -10 m;b=NAN\r\na=12"),
    ],
)
def test_whole_lines_only_however_the_bytes_arrive(protocol, columns, data, size):
    assert readings(decoder_for(protocol, columns=columns), data, size) == [
        {"a": 123.4, "b": 0},
        {"a": -10},
    ]


@pytest.mark.parametrize(
    "value", ["NaN", "Infinity", "1e999", "1e31", "9" * 400, '"1_0"', '"x"', "[1]"]
)
def test_an_unusable_value_is_counted_and_the_rest_of_its_line_is_kept(value):
    decoder = decoder_for("json")
    assert readings(decoder, f'{{"a": {value}, "b": 2}}\n'.encode()) == [{"b": 2}]
    assert decoder.counts.bad_values == 1


@pytest.mark.parametrize("size", [None, 4096])
@pytest.mark.parametrize(
    "line", [b'"a": 1}', b"\xff\xfe", b"12", b"[" * 9000, b"7" * 3 * MAX_LINE_BYTES]
)
def test_a_garbled_line_is_counted_and_the_next_is_read(line, size):
    decoder = decoder_for("json")
    assert readings(decoder, line + b'\n{"a": 1}\n', size) == [{"a": 1}]
    assert decoder.counts.bad_lines == 1


def test_csv_never_shifts_values_or_takes_a_message_for_a_header():
    decoder = decoder_for("csv")
    data = b"1,2\na,b\n1,2\nERROR,low battery\n3\n1,2,3\n4,5\nb,a\n6,7\n"
    found = [row for row in readings(decoder, data) if row]
    assert found == [{"a": 1, "b": 2}, {"a": 4, "b": 5}, {"a": 7, "b": 6}]
    assert decoder.counts.bad_lines == 3


@pytest.mark.parametrize("columns", [(), ("a", "b")])
def test_the_tail_of_a_line_in_progress_is_not_a_reading(columns):
    decoder = decoder_for("csv", columns=columns)
    decoder.feed(b"a,b\n")
    decoder.restart(mid_line=True)
    assert readings(decoder, b"3.4,0\n123.4,0\n") == [{"a": 123.4, "b": 0}]


def test_a_line_cut_off_by_a_long_silence_does_not_join_the_next():
    decoder = decoder_for("csv", columns=("a", "b"))
    decoder.feed(b"12")
    decoder.stalled()
    assert readings(decoder, b"3.4,0\n1,2\n") == [{"a": 1, "b": 2}]
    assert decoder.counts.bad_lines == 1


@pytest.mark.parametrize(
    "line", ["a=1,42", "a=1 42", "a=1.4x", "a=1.4x2", "a=12a=13", "a=1 a=2", "a=inf"]
)
def test_a_doubtful_pair_is_no_reading(line):
    decoder = decoder_for("keyvalue")
    assert not any(readings(decoder, f"{line}\n".encode()))
    assert decoder.counts.bad_lines + decoder.counts.bad_values == 1


def test_other_separators_and_skipped_columns():
    assert readings(decoder_for("csv", columns=("", "a"), separator=";"), b"x1;1,5\n") == [
        {"a": 1.5}
    ]
    assert readings(decoder_for("csv", columns=("a", "b"), separator=" "), b" 1   2\n") == [
        {"a": 1, "b": 2}
    ]
    assert readings(decoder_for("keyvalue", separator=":"), b"a: 1.5m b:2\n") == [
        {"a": 1.5, "b": 2}
    ]


def test_a_pattern_must_match_the_whole_line():
    decoder = decoder_for("regex", pattern=(r"R(?P<distance>\d{4})", "MaxBotix.*"))
    data = b"MaxBotix Inc.\rR1478\rR14x78\rR147\rR14789\rxR1478\rR1479\r"
    assert readings(decoder, data) == [{"distance": 1478}, {"distance": 1479}]
    assert decoder.counts.bad_lines == 4


def test_devices_that_share_a_line_are_told_apart():
    decoder = decoder_for("json", device_field="id", prefix="weir_")
    data = b'{"id": "up", "a": 1}\n{"id": 7, "a": 2}\n{"a": 3}\n'
    assert readings(decoder, data) == [{"weir_up_a": 1}, {"weir_7_a": 2}]
    both = decoder_for("wxt", addresses=("0", "1"))
    assert readings(both, b"0R2,Ta=1.0C\n1R2,Ta=2.0C\n") == [{"0_Ta": 1}, {"1_Ta": 2}]


def capture(protocol, name):
    decoder = decoder_for(protocol)
    return decoder.feed(needs.shared(f"data/serial/{name}").read_bytes()), decoder.counts


def test_a_real_airmar_that_starts_mid_sentence():
    reports, counts = capture("nmea", "nmea_airmar_20241230-142124.nmea")
    assert (counts.lines, counts.bad_lines, counts.bad_values) == (11, 1, 0)
    assert [dict(report.readings) for report in reports[:3]] == [
        {
            "pressure_inhg": 29.5654,
            "pressure_bar": 1.0012,
            "air_temp_c": 20.7,
            "humidity_pct": 54.3,
            "dew_point_c": 11.1,
        },
        {"STNP": 1.0012},
        {"wind_angle_relative": 270.5, "wind_speed_relative": 0.3},
    ]
    assert (reports[1].units["STNP"], reports[2].units["wind_speed_relative"]) == ("bar", "kn")


def test_a_real_boat_with_other_traffic_and_a_faulty_transducer():
    reports, counts = capture("nmea", "nmea_signalk_merrimac.log")
    found = Counter(name for report in reports for name, _ in report.readings)
    assert (found["depth_m"], found["wind_speed_true"], found["AIRTEMP"]) == (284, 141, 141)
    faulty = next(report for report in reports if report.refused)
    assert dict(faulty.readings) == {"AIRTEMP": 10.7, "HEEL": 0.5, "BARO": 1.026}
    assert faulty.refused == ["TRIM", "RUDDER"]
    assert (counts.lines, counts.bad_lines) == (6181, 142)


def test_a_real_vaisala_behind_a_loggers_timestamp():
    reports, counts = capture("keyvalue", "vaisala_ptu307_sikuliaq.log")
    assert (len(reports), counts.bad_lines, counts.bad_values) == (5000, 0, 0)
    assert dict(reports[0].readings) == {"P": 1019.6, "T": 5.4, "RH": 52.6}
    assert reports[0].units == {"P": "hPa", "T": "degC", "RH": "%"}


def test_a_real_wxt():
    reports, counts = capture("wxt", "wxt536_short.txt")
    assert (len(reports), counts.bad_lines, counts.bad_values) == (13, 1, 0)
    assert dict(reports[-1].readings) == {"Ta": 16.1, "Ua": 79.3, "Pa": 959.7}
    assert (reports[0].units["Sm"], reports[1].units["Rc"], reports[1].units["Ri"]) == (
        "m/s",
        "mm",
        "mm/h",
    )


def test_a_wxt_value_that_is_invalid_or_cut_short_is_no_reading():
    decoder = decoder_for("wxt")
    assert readings(decoder, b"0TX,Start-up\n0R1,Dm=000#,Sm=4.1M\n0R2,Ta=16.1C,Pa=95\n") == [
        {"Sm": 4.1}
    ]
    assert (decoder.counts.bad_values, decoder.counts.bad_lines) == (1, 1)


def test_crcs_agree_with_the_makers_examples():
    assert crc_text("0+3.14") == "OqZ"
    assert parse_values("0+0.04+10+14.8+0.0+0+0.0INy", "0", has_crc=True)[:3] == [
        "+0.04",
        "+10",
        "+14.8",
    ]


@pytest.mark.parametrize(
    ("protocol", "line"),
    [("nmea", b"$SDDPT,0.5,0.5,*7B"), ("wxt", b"0r2,Ta=13.8C,Tp=13.9C,Ua=75.2P,Pa=1015.7HGZZ")],
)
def test_no_changed_bit_or_cut_gets_a_wrong_value_past_a_checksum(protocol, line):
    (right,) = readings(decoder_for(protocol), line + b"\n")
    flips = (
        line[:at] + bytes([line[at] ^ 1 << bit]) + line[at + 1 :]
        for at in range(len(line))
        for bit in range(8)
    )
    for damaged in (*flips, *(line[:at] for at in range(len(line)))):
        assert readings(decoder_for(protocol), damaged + b"\n") in ([], [right])


TOKENS = b'{ } "a": "time": , 1e9 1e99 a,b 5 " \n = a= $ * 0R2, Ta=1 C R #'.split(b" ")


@given(
    st.sampled_from(list(LINE_PROTOCOLS)),
    st.lists(st.binary(max_size=6) | st.sampled_from(TOKENS)),
    st.integers(1, 9),
)
def test_any_bytes_give_the_same_finite_readings_however_they_arrive(protocol, pieces, size):
    data, keys = b"".join(pieces) + b"\n", LINE_PROTOCOLS[protocol]
    rows = readings(decoder_for(protocol, **keys), data)
    assert all(isfinite(value) for row in rows for value in row.values())
    assert readings(decoder_for(protocol, **keys), data, size) == rows


@given(
    st.dictionaries(
        st.from_regex(r"[a-s][a-z0-9_]{0,5}", fullmatch=True), st.floats(-9e3, 1e9), min_size=1
    )
)
def test_what_a_sensor_writes_is_what_is_read(row):
    lines = {
        "json": json.dumps(row),
        "keyvalue": " ".join(f"{name}={value}" for name, value in row.items()),
        "csv": ",".join(map(str, row.values())),
    }
    for protocol, line in lines.items():
        assert readings(decoder_for(protocol, columns=tuple(row)), f"{line}\r\n".encode()) == [row]
