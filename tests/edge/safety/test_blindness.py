"""A gateway that cannot warn says so, and one that restarts remembers."""

import time
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.edge.safety.test_wrong_readings import FAULT, FLOW, MODEL
from tests.support.sites import GUIDE, RAIN, RISE, Site, ramp
from tocsin_edge.base import clocks
from tocsin_edge.base.times import ClockTrust, format_time
from tocsin_edge.cli.replay import replay
from tocsin_edge.config import load_config

STORM = RAIN.replace("30", "50").replace("1h", "3h")


@pytest.mark.parametrize("every", [10, 60, 600])
def test_a_dead_sensor_is_a_fault_within_six_readings(every):
    site = Site()
    site.play([1.0] * 5, every)
    site.wait(5 * every)
    assert site.changes(FAULT) == []
    site.wait(every + 1)
    assert "fallen silent" in site.details(FAULT)[0].reason
    site.play([1.0])
    assert site.changes(FAULT) == ["raised", "cleared"]


def test_an_off_delay_does_not_run_out_on_a_dead_sensors_last_word():
    site = Site()
    site.play(ramp(3.4, 3.0), 10)
    site.wait(86400)
    assert site.changes("high") == ["raised"]


def test_a_config_that_leaves_a_hazard_with_no_output_is_a_fault():
    siren = '[[output]]\ntype = "command"\ncommand = "true"\n'
    for more, changes in (("", []), ('severity = "emergency"\n', ["raised"])):
        site = Site(GUIDE + siren + more)
        site.state.set_model(None)
        site.wait(1)
        assert site.changes("routing-fault") == changes
    assert "'high' drives no output" in site.details("routing-fault")[0].reason


def test_a_name_that_only_holds_magnitude_is_no_event():
    site = Site('[[alarm]]\nname = "fast"\nchannel = "velocity_magnitude"\nabove = 3\n')
    site.line(velocity_magnitude=1)
    site.wait(7200)
    assert site.changes("sensor-fault:velocity_magnitude") == ["raised"]


def test_an_alarm_clears_though_the_hold_is_under_the_sensors_interval():
    site = Site(GUIDE.replace("range", 'hold = "30min"\nrange').replace("10min", "2h"))
    assert site.play([3.3] * 5 + [3.1, 3.0, 3.0, 3.0], 3600)[-4:] == "1100"
    assert len(site.changes(FAULT)) == 6  # until its pace is known


@pytest.mark.parametrize("counter", [False, True])
@pytest.mark.parametrize("readings_before_ntp", [0, 1])
def test_windows_come_back_when_the_clock_is_set(counter, readings_before_ntp):
    site = Site("[channel.rain_mm]\ncounter = true\n" * counter + STORM)
    site.play([100, 115, 130, 145] if counter else [0, 15, 15, 15], 600, "rain_mm")
    site = site.rebooted(590, ClockTrust.UNTRUSTED)
    after = [148, 151] if counter else [3, 3]
    site.play(after[:readings_before_ntp], 5, "rain_mm")
    site.clock.trust = ClockTrust.TRUSTED
    assert site.play(after[readings_before_ntp:], 600, "rain_mm")[-1] == "1"
    assert site.details("wet")[0].total == 51


def test_the_models_history_comes_back_behind_what_has_come_since():
    steady, site = Site("", MODEL), Site("", MODEL)
    for each in (steady, site):
        each.play([20, 30, 45, 55], 3600, FLOW)
    site = site.rebooted(0, ClockTrust.UNTRUSTED)
    for each in (steady, site):
        each.play([65], 3600, FLOW)
        each.clock.trust = ClockTrust.TRUSTED
        each.play([90], 3600, FLOW)
    assert site.state.pipeline.model.row == steady.state.pipeline.model.row == [90, 45]


def test_a_sensors_own_clock_tells_the_time_away():
    site = Site(STORM)
    site.clock.trust = ClockTrust.UNTRUSTED
    for _ in range(3):
        site.line(600, time=site.stamp(-600), rain_mm=15)
    for away, changes in ((600, ["raised"]), (86400, [])):
        after = site.rebooted(away, ClockTrust.UNTRUSTED)
        after.line(time=after.stamp(), rain_mm=15)
        assert after.changes("wet") == changes


def test_a_clock_that_was_set_stays_trusted_until_it_jumps(monkeypatch):
    clock, again = clocks.SystemClock(), clocks.SystemClock()
    clock._adjtimex = lambda _: 0
    assert clock.moment().trust is ClockTrust.TRUSTED
    clock._adjtimex = again._adjtimex = lambda _: 5  # as nine hours later
    again.remember(clock.moment())
    assert clock.moment().trust is again.moment().trust is ClockTrust.TRUSTED
    now = time.time()
    monkeypatch.setattr(time, "time", lambda: now + 1000)
    assert clock.moment().trust is ClockTrust.UNTRUSTED


LEVELS = st.sampled_from([1.0, 1.05, 2.0, 3.0, 3.15, 3.2, 3.4, 6.0, 0.0, 9999.0, None])
ROWS = st.tuples(st.sampled_from([7, 60, 600, 3600]), LEVELS, st.sampled_from([0, 0, 12, -999]))
TIMES = st.sampled_from(["0s", "45s", "20min", "1h"])


@settings(max_examples=60)
@given(st.lists(ROWS, min_size=1, max_size=25), TIMES, TIMES, TIMES.filter(lambda t: t != "0s"))
def test_replay_agrees_with_a_live_gateway_on_any_record(rows, on_delay, off_delay, hold):
    config = GUIDE.replace('"10min"', f'"{off_delay}"\non_delay = "{on_delay}"')
    site = Site(config.replace("range", f'hold = "{hold}"\nrange') + RISE + RAIN)
    text, live = "time,level_m,rain_mm\n", []
    announce = site.state.processor.announce
    site.state.processor.announce = lambda now, events: (
        live.extend((format_time(now + site.clock.offset), e.id.name, e.change) for e in events),
        announce(now, events),
    )
    for number, (gap, level, rain) in enumerate(rows):
        for _ in range(7 * bool(number)):  # the ticker, at moments of its own
            site.wait(gap / 8)
        site.clock.monotonic += gap / 8
        text += f"{format_time(site.stamp())},{'' if level is None else level},{rain}\n"
        site.take(level_m=level, rain_mm=rain)
    Path("record.csv").write_text(text)
    replayed = replay(Path("record.csv"), load_config(Path("gateway.toml")))
    assert [(c["time"][:19], c["alarm"], c["state"]) for c in replayed] == [
        (when[:19], *rest) for when, *rest in live
    ]
