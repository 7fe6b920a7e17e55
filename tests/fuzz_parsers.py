"""./run fuzz [-max_total_time=SECONDS]: coverage-guided fuzzing of what reads a serial line."""

import sys
from contextlib import suppress
from functools import reduce
from math import isfinite
from operator import xor

import atheris

with atheris.instrument_imports(include=["tocsin_edge"]):
    from tests.support.devices import LINE_PROTOCOLS, decoder_for
    from tocsin_edge.base.clocks import ReadingsClock
    from tocsin_edge.base.errors import TocsinError
    from tocsin_edge.sensors import probe
    from tocsin_edge.sensors.protocols.buses.sdi12 import parse_values
    from tocsin_edge.sensors.protocols.crc import crc_text


def sealed(protocol, body):
    """With a right checksum, which a fuzzer would seldom find."""
    if protocol == "nmea":
        kinds = [b"MDA", b"MWV", b"XDR", b"DPT", b"DBT"]
        body = b"WI" + kinds[len(body) % len(kinds)] + b"," + body
        return b"$%b*%02X\n" % (body, reduce(xor, body))
    if protocol == "wxt":
        return b"0r0," + body + crc_text("0r0," + body.decode("latin-1")).encode() + b"\n"
    return {"json": b'{"time":%b}\n', "keyvalue": b"a=%b\n"}.get(protocol, b"a,time\n%b\n") % body


def one_input(data):
    for protocol, keys in LINE_PROTOCOLS.items():
        stream = data + b"\n" + sealed(protocol, data)
        whole, halves = decoder_for(protocol, **keys), decoder_for(protocol, **keys)
        reports = whole.feed(stream)
        assert repr(reports) == repr(halves.feed(stream[:7]) + halves.feed(stream[7:]))
        for report in reports:
            assert all(type(value) is float and isfinite(value) for _, value in report.readings)
            with suppress(TocsinError):
                assert isfinite(ReadingsClock().time_of(report))
    with suppress(ValueError):
        values = parse_values(data.decode(errors="replace"), "0", has_crc=len(data) % 2)
        assert all(float(value) == float(value) for value in values)
    probe.recognise(data)


atheris.Setup([sys.argv[0], "-max_total_time=60", "-max_len=200", *sys.argv[1:]], one_input)
atheris.Fuzz()
