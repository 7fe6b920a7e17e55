"""LoRaWAN and Meshtastic messages, and nested JSON, in the shapes that their docs give."""

import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.support.devices import decoder_for
from tests.support.sources import mistakes, packet_decoder

TIME = "2027-01-15T08:00:00.123456789Z"
TTN = {
    "end_device_ids": {"device_id": "upper", "application_ids": {"application_id": "valley"}},
    "received_at": "2027-01-15T08:00:00.4Z",
    "uplink_message": {
        "f_port": 1,
        "f_cnt": 7,
        "frm_payload": "AQID",
        "decoded_payload": {"level_m": 1.42, "air": {"temp_c": 9}},
        "rx_metadata": [{"rssi": -110, "snr": -4.5}, {"rssi": -80}, {"packet_broker": {}}],
        "received_at": TIME,
        "last_battery_percentage": {"f_cnt": 3, "value": 52.5},
    },
}
CHIRPSTACK = {
    "time": TIME,
    "deviceInfo": {"deviceName": "upper", "devEui": "0101010101010101"},
    "fCnt": 7,
    "fPort": 1,
    "data": "AQID",
    "object": {"level_m": 1.42},
    "rxInfo": [{"gatewayId": "0016c001f153a14c", "rssi": -80, "snr": 10.5}],
}
MESHTASTIC = {
    "channel": 0,
    "from": 0xFEFEEE00,
    "sender": "!00000001",
    "to": 0xFFFFFFFF,
    "id": 452664778,
    "timestamp": 1800000000,
    "type": "telemetry",
    "rssi": -80,
    "snr": 6.25,
    "payload": {"distance": 1420, "voltage": 12.5},
}


def unpack(decoder, message, **changes):
    return decoder.unpack(json.dumps(message | changes, indent=1).encode())


def values(decoder, message, **changes):
    return [dict(report.readings) for report in unpack(decoder, message, **changes)]


def test_the_things_stack():
    decoder = packet_decoder("ttn")
    (report,) = unpack(decoder, TTN)
    assert dict(report.readings) == {
        "upper_level_m": 1.42,
        "upper_air_temp_c": 9,
        "upper_rssi_dbm": -80,
        "upper_snr_db": 0,
        "upper_battery_pct": 52.5,
    }
    assert (report.time, report.sequence, report.device.split()[0]) == (TIME, 7, "upper")
    first = {"decoded_payload": {"level_m": 0}}
    assert unpack(decoder, TTN, uplink_message=first)[0].sequence == 0
    assert unpack(decoder, {"end_device_ids": TTN["end_device_ids"], "join_accept": {}}) == []
    assert decoder.counts.bad_lines == 0
    assert unpack(decoder, TTN, uplink_message={"f_port": 1, "frm_payload": "AQID"}) == []
    assert decoder.counts.last_problem.endswith("give it an uplink formatter")
    assert unpack(decoder, CHIRPSTACK) == []
    assert decoder.counts.last_problem.endswith("not a ttn message")


def test_uplinks_also_come_as_lines_and_can_be_renamed_and_picked_by_path():
    decoder = packet_decoder("ttn", 'devices = {upper = "weir"}\npaths = {t = "air.temp_c"}')
    (report,) = decoder.feed(json.dumps(TTN).encode() + b"\n")
    assert {"weir_t", "weir_rssi_dbm"} <= dict(report.readings).keys()
    assert "weir_level_m" not in dict(report.readings)
    assert unpack(decoder, TTN, end_device_ids={"device_id": "stranger"}) == []


def test_devices_and_columns_declare_the_channels():
    sensor = packet_decoder("ttn", 'devices = {upper = "weir"}\ncolumns = "level_m"').sensor
    assert {"weir_level_m", "weir_battery_pct", "weir_rssi_dbm"} <= set(sensor.channels())
    assert packet_decoder("ttn", 'columns = "level_m"').sensor.channels() is None


def test_chirpstack():
    decoder = packet_decoder("chirpstack")
    (report,) = unpack(decoder, CHIRPSTACK)
    assert dict(report.readings) == {
        "upper_level_m": 1.42,
        "upper_rssi_dbm": -80,
        "upper_snr_db": 10.5,
    }
    assert (report.time, report.sequence) == (TIME, 7)
    event = {"time": TIME, "deviceInfo": CHIRPSTACK["deviceInfo"]}
    assert values(decoder, event, margin=6, batteryLevel=75.5) == [{"upper_battery_pct": 75.5}]
    assert values(decoder, event, margin=6, batteryLevel=0, externalPowerSource=True) == []
    assert values(decoder, event, devAddr="00189440") == []
    assert decoder.counts.bad_lines == 0
    assert values(decoder, CHIRPSTACK, object=None) == []
    assert decoder.counts.last_problem.endswith("give its profile a codec")


def test_meshtastic():
    decoder = packet_decoder("meshtastic")
    signal = {"fefeee00_rssi_dbm": -80, "fefeee00_snr_db": 6.25}
    measured = {"fefeee00_distance": 1420, "fefeee00_voltage": 12.5}
    assert values(decoder, MESHTASTIC) == [signal | measured]
    assert values(decoder, MESHTASTIC, sender="!00000002", timestamp=1800000001) == []
    own = {"battery_level": 101, "voltage": 4.1, "uptime_seconds": 5}
    assert values(decoder, MESHTASTIC, id=2, payload=own) == [
        signal | {"fefeee00_battery_pct": 100, "fefeee00_battery_v": 4.1}
    ]
    text = MESHTASTIC | {"type": "text", "from": 0xFEFEEE00 - 2**32, "timestamp": 0}
    assert values(decoder, text, id=3, payload={"text": "hello"}) == []
    (report,) = unpack(decoder, text, id=4, payload={"level_m": 2})
    assert (dict(report.readings), report.time) == (signal | {"fefeee00_level_m": 2}, None)
    named = packet_decoder("meshtastic", 'devices = {"!fefeee00" = "upper"}')
    assert values(named, MESHTASTIC)[0]["upper_distance"] == 1420


def test_nested_json_by_path():
    paths = 'level_m = "data.sensors[-1].value"\ntime = "meta.at"\nid = "meta.id"\nn = "meta.n"'
    keys = f'device_field = "id"\nsequence_field = "n"\n[sensor.paths]\n{paths}\nlost = "x.y"'
    decoder = packet_decoder("json", keys)
    message = {"meta": {"at": TIME, "id": "up", "n": 4}, "data": {"sensors": [0, {"value": 1.5}]}}
    (report,) = unpack(decoder, message)
    assert (report.readings, report.time, report.sequence) == ([("up_level_m", 1.5)], TIME, 4)
    assert len(decoder.unpack(json.dumps([message, message]).encode())) == 2
    assert unpack(decoder, {"data": 3}) == []
    assert "nothing at any of the 'paths'" in decoder.counts.last_problem
    assert "joined by dots" in mistakes("port", more='paths = {a = "b..c"}')[0]


ANY = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | st.text(max_size=3),
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(st.just("rssi"), inner),
    max_leaves=3,
)


@pytest.mark.parametrize(
    ("protocol", "message"), [("ttn", TTN), ("chirpstack", CHIRPSTACK), ("meshtastic", MESHTASTIC)]
)
@given(data=st.data())
def test_any_value_anywhere_gives_numbers_or_a_refusal(protocol, message, data):
    spoiled = part = json.loads(json.dumps(message))
    key = data.draw(st.sampled_from(list(part)))
    while isinstance(part[key], dict) and data.draw(st.booleans()):
        part = part[key]
        key = data.draw(st.sampled_from(list(part)))
    part[key] = data.draw(ANY)
    for report in unpack(decoder_for(protocol), spoiled):
        assert all(abs(value) <= 1e30 for _, value in report.readings)
