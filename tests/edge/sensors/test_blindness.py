"""Sensors that used to go unheard, or be misheard, under default settings."""

import os
import struct
import time

import pytest

from tests.support import needs
from tests.support.commands import eventually
from tests.support.devices import decoder_for, device
from tests.support.gateways import RULE, gateway, write_config
from tests.support.sources import reading, table
from tocsin_edge.sensors.base import Counts
from tocsin_edge.sensors.protocols.crc import modbus_crc
from tocsin_edge.sensors.source import MAX_ASKS_AGAIN


def readings(decoder, data):
    return [dict(report.readings) for report in decoder.feed(data)]


def restarted(decoder):
    return decoder.sensor.decoder(Counts(), decoder.memory)


def test_a_header_that_was_sent_once_outlasts_a_power_cut(port):
    write_config(RULE, sensors=table("port", "csv"))
    with gateway() as running:
        running.await_ports()
        port.send(b"temp_c,level_m\n20,1.0\n")
        running.await_lines(2)
        running.ask("flush")
        running.process.kill()
    with gateway() as running:
        running.await_ports()
        port.send(b"2.0,1.1\n" + b"20,3.5\n" * 2)
        assert running.await_changes(1) == [("high", "raised")]


def test_a_remembered_header_survives_a_banner_and_yields_to_a_new_header():
    first = decoder_for("csv")
    assert readings(first, b"Hello\na,b\n1,2\n") == [{"a": 1, "b": 2}]
    assert readings(restarted(first), b"Starting\n1,2\n3\n") == [{"a": 1, "b": 2}]
    assert readings(restarted(first), b"b,c\n1,2\n") == [{"b": 1, "c": 2}]
    assert readings(restarted(first), b"1,2\n") == [{"b": 1, "c": 2}]


def test_a_row_of_units_is_no_header_and_another_separator_is_named():
    assert readings(decoder_for("csv"), b"level,rain\nm,mm\n,\n1,2\n") == [{"level": 1, "rain": 2}]
    decoder = decoder_for("csv")
    assert readings(decoder, b"level;rain\n1;2\n") == []
    assert decoder.counts.last_problem.endswith('set separator = ";"')


@pytest.mark.parametrize("word", ["nan", "-nan", "NAN", "inf", "-inf", "ovf", " ovf ", "NaN"])
def test_a_field_that_is_no_number_does_not_lose_the_line(word):
    decoder = decoder_for("json")
    line = f'{{"level":4.5,"temp":{word},"ovf":1,"a \\" nan":2}}\n'
    assert readings(decoder, line.encode()) == [{"level": 4.5, "ovf": 1, 'a " nan': 2}]
    assert (decoder.counts.bad_lines, decoder.counts.bad_values) == (0, 1)
    assert readings(decoder, b'{"level":4inf}\n{"level":4.5,"temp":nanx}\n') == []


def xdr(body):
    body = f"WIXDR,{body}"
    return f"${body}*{needs.module('pynmea2').NMEASentence.checksum(body):02X}\n".encode()


def test_transducers_of_different_types_with_one_id_stay_apart():
    depth, heat = xdr("D,1.5,M,0"), xdr("C,21,C,0")
    decoder = decoder_for("nmea")
    assert readings(decoder, depth + heat + depth) == [{"0": 1.5}, {"C_0": 21}, {"0": 1.5}]
    assert readings(restarted(decoder), heat + depth) == [{"C_0": 21}, {"0": 1.5}]
    assert readings(decoder_for("nmea"), xdr("C,21,C,0,D,1.5,M,0")) == [{"0": 21, "D_0": 1.5}]
    listed = decoder_for("nmea", columns=("C_0", "D_0"))
    assert readings(listed, heat + depth) == [{"C_0": 21}, {"D_0": 1.5}]


REGISTERS = "".join(
    f'[[sensor.register]]\nname = "r{n}"\naddress = {n}\ntype = "uint16"\n' for n in range(3)
)
RIGHT = {"r0": 100, "r1": 101, "r2": 102}


class Slave:
    """Register N holds 100 + N. It answers in order, and stalls over its second request."""

    def __init__(self, before=b"", echo=False, stall=0.0):
        self.before, self.echo, self.stall = before, echo, stall
        self.asked, self.queue, self.busy_until = 0, [], 0.0

    def __call__(self, data, master):
        if self.echo:
            os.write(master, data)
        for at in range(0, len(data), 8):
            self.asked += 1
            self.queue.append(struct.unpack_from(">H", data, at + 2)[0])
            if self.asked == 2:
                self.busy_until = time.monotonic() + self.stall
        if not self.queue or time.monotonic() < self.busy_until:
            return None
        frame = struct.pack(">BBBH", 1, 3, 2, 100 + self.queue.pop(0))
        return self.before + frame + modbus_crc(frame)


def modbus(timing, **options):
    return reading("port", "modbus", f"{timing}\n{REGISTERS}", **options)


@pytest.mark.parametrize(("before", "echo"), [(b"\0", False), (b"\0", True), (b"\xff\1\3\2", True)])
def test_stray_bytes_before_a_modbus_answer_are_passed_over(before, echo):
    with device("port", Slave(before, echo)), modbus('interval = "10ms"') as heard:
        assert heard.readings(2)[:2] == [RIGHT, RIGHT]
        assert heard.counts.bad_lines == 0


@pytest.mark.parametrize("stall", [0.15, 0.25, 0.55, 0.95])
def test_a_late_modbus_answer_is_never_another_registers_value(stall):
    timing = 'interval = "10ms"\ntimeout = "100ms"'
    with device("port", Slave(stall=stall)), modbus(timing) as heard:
        eventually(lambda: RIGHT in heard.readings(1))
        assert all(each.items() <= RIGHT.items() for each in heard.readings(4))


def test_a_bus_is_asked_again_while_a_reading_is_in_doubt_but_not_for_ever():
    slave = Slave()
    with device("port", slave), modbus('interval = "1h"', doubts=lambda _: True) as heard:
        heard.readings(1 + MAX_ASKS_AGAIN)
        time.sleep(0.2)
    assert slave.asked == 3 * (1 + MAX_ASKS_AGAIN)


@pytest.mark.parametrize(("doubted", "asked"), [({9}, 2), ({9, 1}, 1 + MAX_ASKS_AGAIN)])
def test_a_polled_line_is_asked_again_with_the_same_request(doubted, asked):
    requests = []

    def gauge(data, _):
        if data:
            requests.append(data)
        return data and (b'{"a": 9}\n' if len(requests) == 1 else b'{"a": 1}\n')

    keys = 'poll = ["A\\n", "B\\n"]\ninterval = "1h"'
    with device("port", gauge), reading("port", more=keys, doubts=lambda r: r["a"] in doubted) as h:
        h.readings(asked)
        time.sleep(0.2)
    assert requests == [b"A\n"] * asked
