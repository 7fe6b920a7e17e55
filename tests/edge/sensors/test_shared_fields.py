"""Two devices that send one field are kept apart, and either can sound the alarm."""

import json
from pathlib import Path

from tests.support.gateways import RULE, write_config
from tests.support.sources import table
from tocsin_edge.base.times import ClockTrust, Moment
from tocsin_edge.config import load_config
from tocsin_edge.runtime.sources import Sources
from tocsin_edge.runtime.state import GatewayState
from tocsin_edge.sensors.transports.base import Origin

TWO = table("upper") + table("lower")
RISE = '[[alarm]]\nname = "rise"\nchannel = "level_m"\nrise = 0.5\nwithin = "1h"\n'
RAIN = '[[alarm]]\nname = "wet"\nchannel = "rain_mm"\nabove = 10\nwithin = "1h"\n'


class Site:
    """A gateway's state and sources, on a clock that moves five minutes for each reading."""

    def __init__(self, rules=RULE, sensors=TWO, after=None):
        write_config(rules, sensors=sensors)
        self.time, self.messages = after.time if after else 0.0, []
        config = load_config(Path("gateway.toml"))
        self.state = GatewayState(config, self, lambda message, _: self.messages.append(message))
        self.sources = Sources(self.state)
        if after:
            saved = after.state.saved.dump()
            after.sources.save(saved)
            saved = json.loads(json.dumps(saved))
            self.state.restore(saved)
            self.sources.restore(saved)

    def now(self):
        return self.time

    def time_of(self, _report):
        return self.time

    def remember(self, past):
        pass

    def moment(self):
        return Moment("boot", self.time, 1.8e9 + self.time, ClockTrust.TRUSTED)

    def send(self, sensor, sender="", **fields):
        self.time += 300
        self.sources.all[sensor].packet(json.dumps(fields).encode(), Origin(sender))
        self.state.tick(
            self.sources.tick() | {f"port-fault:{s.sensor.label}": None for s in self.sources.all}
        )

    def alternate(self, field, firsts, seconds):
        for first, second in zip(firsts, seconds, strict=True):
            self.send(0, **{field: first})
            self.send(1, **{field: second})

    def changes(self, name):
        told = (message.to_json() for message in self.messages)
        return [each for each in told if each["alarm"] == name]

    def states(self, name):
        return [each["state"] for each in self.changes(name)]

    def value(self, channel):
        return self.state.pipeline.histories[channel].last


def test_they_are_not_mixed_and_the_fault_names_the_remedy():
    site = Site(RULE + RISE)
    site.alternate("level_m", [1.0] * 4, [2.0] * 4)
    assert (site.value("level_m"), site.value("level_m#2")) == (1.0, 2.0)
    assert site.states("rise") == site.states("high") == []
    (fault,) = site.changes("field-fault")
    assert fault["reason"] == (
        "upper and lower both send 'level_m'; give one of the two sensors a prefix"
    )


def test_either_sounds_the_alarm_and_neither_clears_the_others():
    high, low = [2.8, 3.0, 3.2, 3.2, 3.0, 2.8, 2.6, 2.4, 2.4, 2.4, 2.4], [1.0] * 11
    for firsts, seconds in ((high, low), (low, high)):
        site = Site()
        site.alternate("level_m", firsts[:5], seconds[:5])
        assert site.states("high") == ["raised"]
        assert site.changes("high")[0]["readings"]["level_m"]["value"] == 3.0
        site.alternate("level_m", firsts[5:], seconds[5:])
        assert site.states("high") == ["raised", "cleared"]


def test_a_rise_below_the_other_sensor_sounds_and_two_gauges_rain_is_not_added():
    site = Site(RISE + RAIN)
    site.alternate("level_m", [2.0] * 4, [0.2, 0.4, 0.6, 0.8])
    assert site.states("rise") == ["raised"]
    site.alternate("rain_mm", [2.0] * 4, [2.0] * 4)
    assert site.states("wet") == []
    site.alternate("rain_mm", [0.0], [3.0])
    assert site.states("wet") == ["raised"]


def test_a_restart_keeps_the_owner_and_the_others_alarm():
    before = Site()
    before.alternate("level_m", [1.0] * 2, [3.5] * 2)
    site = Site(after=before)
    for _ in range(6):
        site.send(0, level_m=1.0)
    site.send(1, level_m=3.5)
    assert site.states("high") == ["raised"]
    site = Site(after=site)
    site.send(1, level_m=3.5)
    assert (site.value("level_m"), site.value("level_m#2")) == (1.0, 3.5)


def test_a_prefix_or_a_day_of_silence_ends_the_fault():
    site = Site()
    site.alternate("level_m", [1.0], [2.0])
    mended = Site(sensors=table("upper") + table("lower", more='prefix = "lower_"'), after=site)
    mended.alternate("level_m", [1.0], [2.0])
    assert mended.states("field-fault") == ["raised", "cleared"]
    for _ in range(300):
        site.send(1, level_m=2.0)
    assert site.states("field-fault") == ["raised", "cleared"]
    assert site.value("level_m") == 2.0


def test_senders_on_one_port_clash_but_a_changed_address_does_not():
    site = Site(sensors=table("udp://127.0.0.1:5005"))
    for sender in ("10.0.0.1", "10.0.0.1", "10.0.0.2", "10.0.0.2"):
        site.send(0, sender, level_m=1.0)
    assert site.states("field-fault") == []
    site.send(0, "10.0.0.1", level_m=2.0)
    assert site.changes("field-fault")[0]["reason"].endswith(
        "by_sender = true, or name them in devices"
    )
    assert site.value("level_m") == 1.0
