"""The earthquake watch, from packets to alarms, with no thread, port or model."""

import json
import random
import time
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
from scipy.spatial.transform import Rotation

from tests.support import needs, shaking
from tests.support.gateways import write_config
from tests.support.outputs import SetClock, rule
from tests.support.shaking import earthquake, openeew_messages, quiet, shake_packets
from tests.support.sources import mistakes, table
from tocsin_edge.base.readings import to_report
from tocsin_edge.config import load_config
from tocsin_edge.runtime import operator_actions
from tocsin_edge.runtime.earthquakes import watch
from tocsin_edge.runtime.state import GatewayState
from tocsin_edge.seismic.archive import Archive, Recording
from tocsin_edge.seismic.waveform import Waveform
from tocsin_edge.sensors.base import Counts
from tocsin_edge.wording.composer import Composer
from tocsin_edge.wording.notice import Notice

COVER = "Drop, take cover and hold on."
UDP = "udp://127.0.0.1:8888"
ONCE = [("earthquake", "raised"), ("earthquake", "cleared")]


class Site:
    def __init__(self, monkeypatch, protocol, more="", extra=""):
        write_config(extra, sensors=table(UDP, protocol, f'name = "floor"\n{more}'))
        self.config, self.clock, self.messages = load_config(Path("gateway.toml")), SetClock(), []
        monkeypatch.setattr(
            watch, "time", SimpleNamespace(monotonic=self.clock.now, time=time.time)
        )
        self.state = GatewayState(self.config, self.clock, lambda m, _: self.messages.append(m))
        self.watch, self.counts = watch.Watch(self.state), Counts()
        self.decoder = self.config.sensor[0].decoder(self.counts, {})

    def send(self, packets, every=0.0, stream=False):
        for packet in packets:
            blocks = (self.decoder.feed if stream else self.decoder.unpack)(packet)
            self.watch.inlets["floor"](blocks, self.counts)
            self.wait(every)

    def wait(self, seconds):
        self.clock.monotonic += seconds
        self.watch.tick()

    @property
    def changes(self):
        return [(message.alarm.name, message.change) for message in self.messages]

    @property
    def felt(self):
        return self.messages[-1].details.shaking


@pytest.fixture
def site(monkeypatch):
    return lambda *arguments, **keys: Site(monkeypatch, *arguments, **keys)


def whole(rate=100.0, **keys):
    return earthquake(rate=rate, after=32.0, **keys)


def peak_of(samples):
    return pytest.approx(np.abs(samples - samples[0]).max(), rel=0.08)


def lines(samples, form):
    return [form(at, *row).encode() + b"\n" for at, row in enumerate(samples.tolist())]


def in_g(at, z, x, y):
    return json.dumps({"ax": x / 980.665, "ay": y / 980.665, "az": z / 980.665, "millis": 20 * at})


FORMS = {
    "shake": ("raspberryshake", 100, shake_packets),
    "openeew": ("openeew", 31.25, openeew_messages),
    "traces": ("openeew", 31.25, lambda s: openeew_messages(s, shape=lambda a: {"traces": a})),
    "list": ("openeew", 125, lambda s: openeew_messages(s, 125, shape=lambda a: {"traces": [a]})),
    "witmotion": ("witmotion", 50, shaking.witmotion_frames),
    "json in g": ("accelerometer", 50, lambda s: lines(s, in_g)),
    "bare csv": ("accelerometer", 25, lambda s: lines(s / 100, "{2},{3},{1}".format)),
    "header": (
        "accelerometer",
        25,
        lambda s: [b"Z (gal);X (gal);Y (gal)\n", *lines(s, "{1};{2};{3}".format)],
    ),
}


@pytest.mark.parametrize("form", FORMS)
def test_each_protocol_finds_its_rate_and_unit_and_sounds_once(site, form):
    protocol, rate, packets_of = FORMS[form]
    here, samples = site(protocol), whole(rate)
    packets = list(packets_of(samples))
    here.send(packets, len(samples) / rate / len(packets), stream=form == "witmotion")
    assert here.changes == ONCE
    assert here.felt.pga_gal == peak_of(samples)
    assert here.watch.status().accelerometers[0].rate_hz == rate
    assert here.counts.bad_lines == 0
    assert not here.state.new_rows()


def test_lost_repeated_late_and_garbled_packets_leave_one_alarm(site):
    here, chance, packets = site("raspberryshake"), random.Random(0), []
    for packet in shake_packets(whole()):
        packets += [packet] * chance.choice([0, 2, 2, *[1] * 17])
    for at in range(30, len(packets) - 9, 23):
        packets.insert(at + 9, packets.pop(at))
    packets[100:100] = [b"{'ENZ', 1, nan}", b"{'ENZ'", b"\xff", b"{'ENE', x, 1}"]
    here.send(packets, 1 / 16)
    assert here.changes == ONCE
    assert here.counts.bad_lines == 4
    here.send(packets[-400:])
    assert here.changes == ONCE


@pytest.mark.parametrize("clock", [lambda t: 0.96 * t, lambda t: 7.0, lambda t: t % 13, str])
def test_a_clock_that_is_slow_stuck_or_set_back_does_not_stop_the_alarm(site, clock):
    here = site("openeew")
    messages = map(json.loads, openeew_messages(whole(31.25), start=0))
    here.send((json.dumps(m | {"device_t": clock(m["device_t"])}).encode() for m in messages), 1)
    assert here.changes == ONCE


def test_a_clock_that_is_set_back_a_little_does_not_hide_the_shaking(site):
    here, samples = site("openeew"), earthquake(rate=31.25, s_minus_p=1, after=5)
    here.send(openeew_messages(samples[:256]), 1)
    here.send(openeew_messages(samples[256:], start=1.8e9 - 1), 1)
    assert here.changes == ONCE[:1]


def test_a_sensor_on_a_wall_that_drifts_and_clips_still_sounds(site):
    samples = Rotation.from_euler("y", 80, degrees=True).apply(earthquake(900, after=50))
    samples += np.linspace(0, 40, len(samples))[:, None]
    here = site("raspberryshake", "sensitivity = 384500")
    here.send(shake_packets(np.clip(samples, samples[0] - 300, samples[0] + 300)), 1 / 16)
    assert here.changes == ONCE


def test_an_aftershock_sounds_again_even_if_the_first_is_only_acknowledged(site):
    here, first = site("raspberryshake"), earthquake(after=11.0)
    samples = np.vstack([first, earthquake(before=0, s_minus_p=1, after=30), whole(seed=2)])
    packets = list(shake_packets(samples))
    here.send(packets[: len(first) * 4 // 25], 1 / 16)
    operator_actions.acknowledge(here.state, "earthquake", "Ana")
    here.send(packets[len(first) * 4 // 25 :], 1 / 16)
    states = [state for _, state in here.changes]
    assert states == ["raised", "acknowledged", "raised", "cleared", "raised", "cleared"]


def ringing(times, blows, gal, hertz=22, decay_s=0.05):
    since = np.maximum(times[:, None] - np.array(blows), 0)
    rings = (np.exp(-since / decay_s) * np.sin(2 * np.pi * hertz * since)).sum(axis=1)
    return np.outer(gal * rings, [1, 0.3, 0.2])


def turned(times):
    angle = np.clip(times - 8, 0, 1) * 0.7
    return 981 * np.column_stack([np.cos(angle) - 1, np.sin(angle), 0 * angle])


DISTURBANCES = {
    "a knock": lambda t: ringing(t, [8], 1500),
    "hammering": lambda t: ringing(t, np.arange(6, 12, 0.5), 600),
    "a drill": lambda t: np.outer((t > 6) * np.sin(2 * np.pi * 47 * t), [400, 200, 200]),
    "turning it": turned,
    "a wild sample": lambda t: np.outer(t == 8, [15000, 0, 1e9]),
}


@pytest.mark.parametrize("name", DISTURBANCES)
def test_what_is_not_the_ground_does_not_sound(site, name):
    here, samples = site("raspberryshake"), quiet(16)
    here.send(shake_packets(samples + DISTURBANCES[name](np.arange(1600) / 100)))
    assert here.changes == []


@pytest.mark.parametrize("hertz", [0.4, 0.7, 2, 8])
@pytest.mark.parametrize(("gal", "changes"), [(70, []), (90, ONCE[:1])])
def test_steady_shaking_sounds_at_the_limit_with_no_model(site, hertz, gal, changes):
    here, samples, times = site("raspberryshake"), quiet(10), np.arange(1000) / 100
    samples[:, 1] += gal * np.sin(2 * np.pi * hertz * times) * np.clip(times - 5, 0, 1)
    here.send(shake_packets(samples))
    assert here.changes == changes


@pytest.mark.parametrize(
    ("gal", "turning", "changes"), [(70, 0, []), (120, 0, ONCE[:1]), (120, 120, [])]
)
def test_shaking_that_began_before_the_gateway_sounds_unless_it_is_carried(
    site, gal, turning, changes
):
    here, samples, times = site("raspberryshake"), quiet(8), np.arange(800) / 100
    samples[:, 1] += gal * np.sin(2 * np.pi * 2 * times)
    samples[:, 2] += turning * times
    here.send(shake_packets(samples))
    assert here.changes == changes


def test_a_dead_sensor_raises_a_fault_and_leaves_the_alarm_raised(site):
    here = site("raspberryshake")
    here.send(shake_packets(earthquake(after=3)), 1 / 16)
    here.wait(12)
    assert here.changes == [("earthquake", "raised"), ("sensor-fault:floor", "raised")]
    here.send(shake_packets(quiet(20), start=1.9e9), 1 / 16)
    assert here.changes[2:] == [("sensor-fault:floor", "cleared"), ("earthquake", "cleared")]


def test_a_sensor_that_comes_back_much_later_does_not_sound_for_the_old_earthquake(site):
    here = site("raspberryshake")
    here.send(shake_packets(earthquake(after=3)), 1 / 16)
    here.wait(3600)
    operator_actions.acknowledge(here.state, "earthquake", "Ana", clear=True)
    here.send(shake_packets(quiet(5), start=1.9e9), 1 / 16)
    assert here.changes.count(("earthquake", "raised")) == 1


@pytest.mark.parametrize(
    ("samples", "every", "reason"),
    [
        (quiet(35) * [1, 0, 1], 1 / 16, "it is stuck: x stayed the same"),
        (np.vstack([quiet(12), quiet(12) + np.array([-30, 240, 0])]), 1 / 16, "it has been moved"),
        (quiet(10), 1 / 4, "only 2"),
        (quiet(3) - np.array([980, 0, 0]), 1 / 16, "gravity does not show its unit"),
        (quiet(0), 0, "no samples have come"),
    ],
)
def test_a_sensor_that_cannot_be_relied_on_raises_a_fault(site, samples, every, reason):
    here = site("raspberryshake")
    here.send(shake_packets(samples), every)
    here.wait(1 if len(samples) else 61)
    assert here.changes == [("sensor-fault:floor", "raised")]
    assert here.messages[0].details.reason.startswith(reason)


@pytest.mark.parametrize(
    ("others", "changes"),
    [([whole(31.25, seed=3), quiet(47, 31.25)], ONCE), ([quiet(47, 31.25)] * 2, []), ([], ONCE)],
)
def test_two_must_agree_unless_the_others_are_dead(site, others, changes):
    here = site("openeew", extra="[earthquake]\nat_least = 2\n")
    records = enumerate([whole(31.25), *others])
    for together in zip(*(openeew_messages(r, device=f"d{at}") for at, r in records), strict=True):
        here.send(together)
        here.wait(1)
    assert here.changes == changes


def test_a_stuck_sensor_cannot_withhold_its_agreement(site):
    here = site("openeew", extra="[earthquake]\nat_least = 2\n")
    shaken = earthquake(rate=31.25, before=33)
    stuck = openeew_messages(quiet(len(shaken) / 31.25, 31.25, floor=0), device="stuck")
    for together in zip(openeew_messages(shaken), stuck, strict=True):
        here.send(together)
        here.wait(1)
    assert here.changes == [("sensor-fault:floor", "raised"), ("earthquake", "raised")]


def test_a_rule_can_ask_a_neighbour_to_confirm(site):
    parts = '[{ alarm = "earthquake" }, { alarm = "next-door" }]'
    rules = rule("next-door", 3.0) + f'[[alarm]]\nname = "confirmed"\nall_of = {parts}\n'
    here = site("raspberryshake", extra=rules)
    here.state.take([to_report({"level_m": 4.0})], Counts())
    here.send(shake_packets(earthquake()))
    assert [name for name, _ in here.changes] == ["next-door", "earthquake", "confirmed"]


def test_the_texts_give_the_intensities_afterwards(site):
    here = site("raspberryshake")
    here.send(shake_packets(whole()), 1 / 16)
    composer = Composer(here.config.messages, here.config, lambda: None)
    raised, cleared = (composer.text(Notice(message, None, 0.0)) for message in here.messages)
    assert raised == "EARTHQUAKE EMERGENCY: weir, 4 Jan 01:30 UTC. Strong shaking. " + COVER
    assert f"MMI {here.felt.mmi:g}, JMA {here.felt.jma:g}. Aftershocks may follow." in cleared


@pytest.mark.parametrize("rate", [31.25, 125])
def test_obspy_reads_the_waveform_with_its_gap_and_its_late_packet(site, rate):
    obspy = needs.module("obspy")
    here, samples = site("openeew"), whole(rate)
    messages = list(openeew_messages(samples, rate))
    del messages[3]
    messages[5], messages[6] = messages[6], messages[5]
    here.send(messages, 32 / rate)
    here.watch._save()
    (file,) = Archive(Path("state")).export(Path("out"))
    before, after = obspy.read(file).select(component="1")
    assert (before.stats.starttime.timestamp, after.stats.sampling_rate) == (1.8e9, rate)
    assert after.stats.starttime.timestamp == pytest.approx(1.8e9 + 128 / rate, abs=1e-3)
    assert len(after) > 25 * rate
    assert after.data == pytest.approx(samples[128 : 128 + len(after), 1], abs=1e-3)


def test_the_oldest_waveforms_make_room():
    archive, waveform = Archive(Path("state")), Waveform(100.0)
    waveform.put(0, quiet(1).T.tolist())
    for day in range(5):
        archive.save(Recording("../roof", 86400.0 * day, 0.0, waveform), max_bytes=30_000)
    names = [path.name for path in archive.files()]
    assert names == ["19700104T000000Z-..-roof.mseed", "19700105T000000Z-..-roof.mseed"]


@pytest.mark.parametrize(
    ("protocol", "more", "words"),
    [
        ("witmotion", "rate = 10", "from 25 to"),
        ("accelerometer", 'unit = "furlong"', "unit must be"),
        ("accelerometer", 'columns = ["x", "y"]', "each axis once"),
        ("openeew", '[earthquake]\nlimit = "80"', "write it like 80gal"),
        ("openeew", '[earthquake]\nlimit = "1g"', "outside 25 to 250"),
        ("json", "[earthquake]\nat_least = 2", "needs a [[sensor]] that is an accelerometer"),
    ],
)
def test_mistakes_in_the_config_are_named(protocol, more, words):
    assert words in mistakes(UDP, protocol, more)[0]
