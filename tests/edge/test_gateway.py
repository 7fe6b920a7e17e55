"""A real gateway process on real ptys, in real time."""

import json
import os
import subprocess
from pathlib import Path

import pytest

from tests.support.commands import EDGE, edge, eventually, refusal
from tests.support.gateways import HIGH, JSON_SENSOR, LOW, RULE, gateway, reseal, write_config
from tocsin.simulation.station import Station


def test_a_rule_sounds_with_no_model_and_its_delays_run_between_readings(port):
    write_config(RULE + 'on_delay = "1s"\noff_delay = "1s"\n')
    with gateway() as running:
        running.await_ports()
        port.send(HIGH)
        running.await_lines(1)
        assert running.changes() == []
        assert running.await_changes(1) == [("high", "raised")]
        assert running.changes()[0]["readings"]["level_m"]["age_s"] >= 1
        status = json.loads(edge("status", "--json"))
        assert status["model"] == {"version": None, "engine": None}
        assert status["channels"]["level_m"]["value"] == 3.5
        assert "high is RAISED" in edge("status")
        port.send(LOW)
        assert running.await_changes(2)[1] == ("high", "cleared")


def test_a_silent_sensor_expires_and_its_alarm_stays_on(port):
    write_config(RULE + '[channel.level_m]\nhold = "1s"\n')
    with gateway() as running:
        running.await_ports()
        port.send(HIGH)
        assert running.await_changes(2) == [("high", "raised"), ("sensor-fault:level_m", "raised")]
        channel = running.status()["channels"]["level_m"]
        assert (channel["value"], channel["quality"]) == (None, "missing")
        assert channel["age_s"] > 1


def test_a_raised_alarm_stays_raised_across_a_kill(port):
    write_config(RULE)
    with gateway() as running:
        running.await_ports()
        port.send(HIGH)
        running.await_stored(1)
        running.process.kill()
    stopped = json.loads(edge("status", "--json"))
    assert (stopped["running"], [a["alarm"] for a in stopped["alarms"]]) == (False, ["high"])
    with gateway() as running:
        assert running.await_changes(1) == [("high", "raised")]
        running.await_ports()
        port.send(LOW)
        assert running.await_changes(2)[1] == ("high", "cleared")


def test_a_port_that_is_absent_or_unplugged_is_opened_when_it_comes():
    write_config(RULE)
    with gateway() as running:
        for count, line in enumerate([HIGH, LOW], 1):
            running.await_ports(connected=False)
            with Station(Path("port")) as port:
                running.await_ports()
                port.send(line + b'{"level_m": 9')
                running.await_changes(count)
        assert running.await_changes(2) == [("high", "raised"), ("high", "cleared")]


def test_two_ports_with_two_protocols(port):
    csv = JSON_SENSOR.replace('"port"', '"other"').replace("json", "csv")
    write_config(RULE, sensors=JSON_SENSOR + csv + 'columns = ["battery_v", "level_m"]\n')
    with Station(Path("other")) as other, gateway() as running:
        running.await_ports()
        port.send(b"\xff noise\n" * 500)
        other.send(b"12.6,3.5\r\n")
        assert running.await_changes(1) == [("high", "raised")]
        eventually(lambda: running.status()["sensors"][0]["bad_lines"] == 500)


def test_an_installed_model_is_taken_up_without_a_restart(port, river):
    write_config(keys=river)
    with gateway() as running:
        running.await_ports()
        edge("install", river / "v1.tocsin")
        eventually(lambda: running.status()["model"]["version"] == 1)
        assert running.status()["model"]["warm_up_s"] == 7 * 86400
        port.send(b'{"level_m": 3.5, "rain_mm": 0}\n')
        running.await_changes(1)
        edge("install", reseal(river, "v2.tocsin", version=2))
        eventually(lambda: running.status()["model"]["version"] == 2)
        assert running.status()["channels"]["level_m"]["value"] == 3.5
        assert [alarm["alarm"] for alarm in running.status()["alarms"]] == ["warning"]
        assert running.await_changes(1) == [("warning", "raised")]


def test_an_unusable_state_folder_does_not_stop_an_alarm(port):
    write_config(RULE)
    Path("state").write_text("a file, where a folder should be")
    with gateway() as running:
        running.await_ports()
        port.send(HIGH)
        eventually(lambda: running.raised() == ["high", "storage-fault"])


def test_a_stalled_reader_of_alarms_does_not_stop_the_sensing(port):
    write_config(RULE)
    with gateway(stdout=subprocess.PIPE) as running:
        running.await_ports()
        port.send((HIGH + LOW) * 2000 + HIGH)
        running.await_lines(4001)
        assert [alarm["alarm"] for alarm in running.status()["alarms"]] == ["high"]
        assert len([running.process.stdout.readline() for _ in range(4001)][-1]) > 0


def test_simulated_time_is_marked_and_a_late_line_clears_nothing(port):
    write_config(RULE, clock="readings")
    with gateway() as running:
        running.await_ports()
        port.send(
            b'{"time": "1999-01-02 00:00", "level_m": 4}\n{"time": "1999-01-01", "level_m": 1}\n'
            + LOW
        )
        eventually(lambda: running.status()["sensors"][0]["bad_lines"] == 1)
        assert running.await_changes(1) == [("high", "raised")]
        assert (
            running.changes()[0].items()
            >= {"time": "1999-01-02T00:00:00Z", "simulated": True}.items()
        )
        assert "simulation" in edge("status")
    write_config(RULE)
    assert json.loads(edge("status", "--json"))["alarms"] == []


def test_one_gateway_to_a_state_folder_however_long_its_path():
    Path("long" * 30).mkdir()
    os.chdir("long" * 30)
    write_config(RULE)
    with gateway() as running:
        eventually(running.status)
        assert "already running" in refusal(*EDGE, "run")
        assert running.status()["running"]


@pytest.mark.parametrize("command", [["run"], ["status"], ["install", "x"], ["replay", "x"]])
def test_a_wrong_key_stops_every_command_by_name(command):
    write_config(RULE.replace("above", "abvoe"))
    assert "gateway.toml: unknown key 'abvoe' in alarm #1" in refusal(*EDGE, *command)
