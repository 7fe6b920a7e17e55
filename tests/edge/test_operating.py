"""`ack`, `shelve`, `check` and `probe`, as an engineer runs them."""

import json
import os
import subprocess
import termios
from pathlib import Path
from types import SimpleNamespace

import pytest

from tests.support import needs
from tests.support.commands import EDGE, edge, eventually, refusal
from tests.support.devices import device
from tests.support.gateways import HIGH, JSON_SENSOR, LOW, RULE, gateway, write_config
from tocsin_edge.config import load_config
from tocsin_edge.sensors import probe
from tocsin_edge.sensors.lines import LineDecoder
from tocsin_edge.sensors.transports import devices
from tocsin_edge.sensors.transports.base import SerialPort

SIREN = '[[output]]\ntype = "command"\ncommand = ["true"]\n'


def test_acknowledging_a_fault_leaves_the_hazard_and_only_an_operator_clears_a_blind_alarm(port):
    write_config(RULE + '[channel.level_m]\nhold = "1s"\n')
    assert "no gateway is running" in refusal(*EDGE, "ack", "high")
    with gateway() as running:
        running.await_ports()
        assert "is not raised" in refusal(*EDGE, "ack", "high")
        port.send(HIGH)
        running.await_changes(2)
        assert "did you mean 'high'" in refusal(*EDGE, "ack", "hihg")
        edge("ack", "sensor-fault:level_m")
        assert [a["acknowledged"] for a in running.status()["alarms"]] == [False, True]
        assert "--clear" in edge("ack", "high")
        assert running.raised() == ["high", "sensor-fault:level_m"]
        assert edge("ack", "high", "--clear") == "high is cleared.\n"
        assert running.await_changes(5)[3:] == [("high", "acknowledged"), ("high", "cleared")]
        assert running.changes()[-1]["reason"] == "cleared by an operator"


def test_a_latch_and_a_shelf_outlast_a_kill_and_the_shelf_expires(port):
    write_config(RULE + "latch = true\n")
    with gateway() as running:
        running.await_ports()
        assert "at most 7d" in refusal(*EDGE, "shelve", "high", "--for", "30d")
        edge("shelve", "high", "--for", "1h")
        port.send(HIGH + LOW)
        running.await_stored(2)
        running.process.kill()
    with gateway() as running:
        assert running.await_changes(1) == [("high", "suppressed")]
        assert 3500 < running.status()["shelved"]["high"] < 3600
        edge("shelve", "high", "--for", "200ms")
        assert [state for _, state in running.await_changes(4)[2:]] == ["unshelved", "raised"]
        assert edge("ack", "high") == "high is cleared.\n"


def findings():
    done = subprocess.run([*EDGE, "check", "--json"], capture_output=True, text=True)
    found = json.loads(done.stdout)
    assert bool(done.returncode) == bool(found["mistakes"])
    return found


def test_check_names_every_mistake_at_once(river):
    write_config(keys=river)
    edge("install", river / "v1.tocsin")
    write_config(
        RULE
        + 'off_dealy = "1s"\n[channel.level_m]\nhold = 30\n[model_alarm.warnign]\nlatch = true\n'
        + '[[output]]\ntype = "gpio"\npin = 17\n'
        + '[[output]]\ntype = "command"\ncommand = "aplay a.wav"\nalarms = ["high", "hgih"]\n',
        keys=river,
        sensors=JSON_SENSOR + 'columns = ["level_m", "rainmm"]\n',
    )
    expected = [
        "unknown key 'off_dealy' in alarm #1; did you mean 'off_delay'",
        "channel.level_m.hold: '30' is not a duration",
        "missing key 'active' in output #1",
        "model_alarm.warnign is no alarm of the model",
        "there is no shell",
        "no sensor supplies 'rain_mm', which the model needs; did you mean 'rainmm'",
        "the alarm 'warning' drives no output",
        "follows 'hgih', which is no alarm",
    ]
    mistakes = findings()["mistakes"]
    assert [sum(text in mistake for mistake in mistakes) for text in expected] == [1] * 8
    assert len(mistakes) == 8


def test_check_learns_what_an_undeclared_sensor_sends(port, river):
    write_config(SIREN, keys=river)
    edge("install", river / "v1.tocsin")
    assert "nothing shows yet that a sensor supplies level_m, rain_mm" in findings()["notes"][0]
    with gateway() as running:
        running.await_ports()
        port.send(LOW)
        running.await_lines(1)
    assert "no sensor supplies 'rain_mm'" in findings()["mistakes"][0]
    with gateway() as running:
        running.await_ports()
        port.send(b'{"rain_mm": 0}\n')
        running.await_lines(1)
    lone = "note: if the output 'command' fails, its fault reaches nobody; add a second one\n"
    assert edge("check") == f"{lone}gateway.toml is sound.\n"


def test_a_model_is_never_fed_another_unit_or_installed_without_its_channels(river):
    write_config('[channel.level_m]\nunit = "cm"\n', keys=river)
    assert "is in cm, and the model was trained on m" in refusal(
        *EDGE, "install", river / "v1.tocsin"
    )
    write_config(keys=river, sensors=JSON_SENSOR + 'columns = ["level_m"]\n')
    assert "no sensor supplies 'rain_mm'" in refusal(*EDGE, "install", river / "v1.tocsin")
    write_config(keys=river)
    edge("install", river / "v1.tocsin")
    write_config('[channel.level_m]\nunit = "ft"\n', keys=river)
    status = json.loads(edge("status", "--json"))
    assert (status["model"]["version"], status["alarms"][0]["alarm"]) == (None, "model-fault")


def test_probe_finds_the_speed_and_its_config_works():
    def sensor(_, master):
        right = termios.tcgetattr(master)[5] == termios.B4800
        return b"$SDDPT,0.5,0.5,*7B\r\n" * 3 if right else os.urandom(90)

    with device("port", sensor):
        pasted = edge("probe", "port")
        assert "baud = 4800" in pasted
        assert "# depth_m: 0.5 m" in pasted
        write_config(sensors=pasted)
        with gateway() as running:
            eventually(lambda: running.status().get("channels", {}).get("depth_m"))
            assert "stop that first" in refusal(*EDGE, "probe", "port")


def test_probe_says_what_to_try_on_a_silent_port(port):
    assert "--ask" in refusal(*EDGE, "probe", "port", "--seconds", "0.1")


def with_parity(data):
    return bytes(byte | byte.bit_count() % 2 << 7 for byte in data)


@pytest.mark.parametrize(
    ("source", "protocol", "field"),
    [
        ("nmea_airmar_20241230-142442.nmea", "nmea", "air_temp_c"),
        ("nmea_signalk_merrimac.log", "nmea", "depth_m"),
        ("vaisala_ptu307_sikuliaq.log", "keyvalue", "RH"),
        ("wxt536_short.txt", "wxt", "Rc"),
        (b'1}\n{"level_m": 1.4}\n{"le', "json", "level_m"),
        (b"\nlevel;rain\n1,5;0\n1,6;0\n", "csv", "rain"),
        (b"4,0\r\n1.4,0\r\n1.5,0\r\n", "csv", "value_2"),
        (b"\rHRXL-MaxSonar\rR1478\rR1479\rR1480\r", "regex", "value_1"),
        (b"\nLevel: 1.4 Temp: 20\nLevel: 1.4 Temp: 20\n", "keyvalue", "Temp"),
        (with_parity(b"\r\nT=5.4 RH=52\r\nT=5.4 RH=53\r\n"), "keyvalue", "T"),
    ],
)
def test_probe_knows_each_protocol(source, protocol, field):
    data = (
        source
        if isinstance(source, bytes)
        else needs.shared(f"data/serial/{source}").read_bytes()[:8000]
    )
    guess = probe.recognise(data)
    guess.keys = {"port": "port", "baud": 9600} | guess.keys
    write_config(sensors=guess.toml() + "\n")
    (sensor,) = load_config(Path("gateway.toml")).sensor
    assert (sensor.protocol, sensor.framing) == (protocol, "8N1" if data.isascii() else "7E1")
    reports = LineDecoder(sensor).feed(bytes(byte & 0x7F for byte in data))
    assert any(field in dict(report.readings) for report in reports)


def test_an_adapter_is_found_by_its_identity_under_any_name_and_twins_are_not_guessed(monkeypatch):
    def adapter(name, number, socket):
        return SimpleNamespace(
            device=name, vid=0x403, pid=0x6001, serial_number=number, location=socket
        )

    plugged = [
        adapter("ttyUSB4", "A1", "1-1"),
        adapter("ttyUSB0", "B", "1-2"),
        adapter("ttyUSB1", "B", "1-3"),
    ]
    monkeypatch.setattr(devices, "attached", lambda: plugged)

    def find(identity):
        return devices.find_device(SerialPort(port=Path("site", identity), baud=9600))

    identities = [devices.usb_identity(one, plugged) for one in plugged]
    assert identities == ["usb:0403:6001:A1", "usb:0403:6001:B@1-2", "usb:0403:6001:B@1-3"]
    assert list(map(find, identities)) == ["ttyUSB4", "ttyUSB0", "ttyUSB1"]
    with pytest.raises(OSError, match="add @1-2 or @1-3"):
        find("usb:0403:6001:B")
