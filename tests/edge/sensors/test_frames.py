"""Binary frames, and the ultrasonic gauges."""

import random
import struct
from pathlib import Path

import pytest

from tests.support.devices import decoder_for, device
from tests.support.sources import mistakes, packet_decoder, reading
from tocsin_edge.sensors import probe

EXAMPLE = bytes.fromhex("FF 07 A1 A7")  # 1953 mm, in the maker's manual
FIELD = '[[sensor.field]]\nname = "{}"\nat = {}\ntype = "{}"\norder = "{}"\n'


def frame(millimetres):
    data = b"\xff" + millimetres.to_bytes(2, "big")
    return data + bytes([sum(data) & 0xFF])


def distances(decoder, *pieces):
    return [report.readings[0][1] for piece in pieces for report in decoder.feed(piece)]


def test_frames_are_found_from_any_byte_and_in_any_pieces():
    sent = [1953, 255, 511, 2047, 0x0FF1, 1953]  # FF comes as data and as a sum
    data = b"".join(map(frame, sent))
    assert frame(1953) == EXAMPLE
    for start in range(1, len(data) - 4):
        pieces = [bytes([byte]) for byte in data[start:]]
        assert distances(decoder_for("a02yyuw"), *pieces) == sent[(start + 3) // 4 :]


def test_a_bad_sum_a_lost_byte_and_no_echo_give_no_distance():
    decoder = decoder_for("jsn-sr04t")
    data = b"\xff\x07\xa2\xa7" + frame(1) + b"\xff\x07" + frame(2) + frame(0) + frame(3)
    assert distances(decoder, data) == [1, 2, 3]
    assert decoder.counts.last_problem.endswith("it heard no echo")


@pytest.mark.parametrize(
    ("checksum", "end"),
    [("sum8", "dd"), ("xor8", "31"), ("crc16-modbus", "374b"), ("crc16-ccitt", "29b1")],
)
def test_each_checksum_on_the_usual_check_text(checksum, end):
    data = b"\xaa123456789" + bytes.fromhex(end)
    keys = f'start = "AA"\nlength = {len(data)}\nchecksum = "{checksum}"\nchecksum_from = 1\n'
    decoder = packet_decoder("frames", keys + FIELD.format("a", 1, "uint8", "ABCD"))
    assert [report.readings for report in decoder.unpack(data * 2)] == [[("a", 0x31)]] * 2
    assert decoder.unpack(data.replace(b"5", b"6")) == decoder.unpack(data[:-1]) == []


def test_a_packet_with_a_device_a_counter_and_a_little_endian_float():
    keys = 'length = 7\nchecksum = "none"\ndevice_field = "id"\nsequence_field = "n"\n'
    keys += FIELD.format("id", 0, "uint8", "ABCD") + FIELD.format("n", 1, "uint16", "DCBA")
    keys += FIELD.format("level_m", 3, "float32", "DCBA")
    (report,) = packet_decoder("frames", keys).unpack(struct.pack("<BHf", 7, 300, 3.1))
    assert (report.readings, report.sequence) == ([("7_level_m", 3.1)], 300)
    assert "add start" in mistakes("port", "frames", keys)[0]
    assert "outside the frame" in mistakes("port", "frames", keys.replace("= 7", "= 6"))[0]
    assert "hexadecimal" in mistakes("port", "frames", f'start = "0xFF"\n{keys}')[0]


def test_probe_recognises_the_gauge_and_not_noise():
    guess = probe.recognise(EXAMPLE[2:] + EXAMPLE * 5)
    assert (guess.keys, guess.values) == ({"protocol": "a02yyuw"}, {"distance_mm": "1953"})
    assert probe.recognise(frame(0) * 5).advice.endswith("It hears no echo.")
    assert probe.recognise(random.Random(1).randbytes(4000) + EXAMPLE * 2) is None


def test_a_jsn_sr04t_that_must_be_asked_is_probed_and_read():
    def gauge(data, _):
        return EXAMPLE if data == b"\x55" else None

    with device("port", gauge):
        guess = probe.probe(Path("port"), [9600], 1, True, print)
        assert guess.keys["protocol"] == "jsn-sr04t"
        with reading("port", "jsn-sr04t") as heard:
            assert heard.readings(1) == [{"distance_mm": 1953}]
