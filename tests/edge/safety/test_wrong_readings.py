"""One wrong reading, under default settings."""

import csv
import random

import numpy as np
import pytest

from tests.support import needs
from tests.support.sites import GUIDE, RAIN, RISE, Site, ramp
from tocsin_edge.base.readings import Report, to_report
from tocsin_edge.core.portable.channels import Channel, ChannelKind
from tocsin_edge.core.portable.features import Feature, FeatureSet, Op
from tocsin_edge.core.portable.spec import Condition, Forecast, ModelAlarm, ModelSpec, Operator
from tocsin_edge.core.processor import Processor
from tocsin_edge.core.settings.policy import Policy
from tocsin_edge.core.settings.rules import Rule
from tocsin_edge.sensors.base import Counts

FAULT = "sensor-fault:level_m"
BARE = '[[alarm]]\nname = "high"\nchannel = "level_m"\nabove = 3.2\n'
FLOW = "discharge_m3s"
SPEC = ModelSpec(
    FeatureSet(
        3600.0,
        (Channel(FLOW, ChannelKind.LEVEL, 21600.0),),
        (Feature(FLOW, Op.VALUE), Feature(FLOW, Op.CHANGE, 10800.0)),
    ),
    ("0", "1"),
    (ModelAlarm("warning", "1", 0.5, 0.0, 36000.0, (FLOW,)),),
    Forecast(Condition(FLOW, Operator.AT_LEAST, 150.0), 21600.0),
)
MODEL = SPEC, lambda row: (0.1, 0.9) if abs(row[1]) > 40 else (0.9, 0.1)


@pytest.mark.parametrize("config", [GUIDE, BARE])
@pytest.mark.parametrize("wrong", [9999, 500, 65535, 9.0, 3.5, 0, -999, -99.9])
def test_a_fast_sensors_wrong_reading_sounds_nothing(config, wrong):
    site = Site(config + RISE)
    assert "1" not in site.play([1.5] * 5 + [wrong] + [1.5] * 5)
    assert not site.state.pipeline.sounding


@pytest.mark.parametrize("settings", ["", f"[channel.{FLOW}]\nrange = [0, 1000]\nmax_rate = 300\n"])
def test_a_slow_sensors_possible_leap_sounds_and_is_withdrawn_with_its_windows(settings):
    site = Site(settings, MODEL)
    assert site.play([3] * 5 + [500] + [3] * 5, 3600, FLOW) == "00000100000"
    raised, cleared = site.details("warning")
    assert (raised.unconfirmed, cleared.withdrawn) == (True, True)


@pytest.mark.parametrize("wrong", [9999, 65535, -999, 4000, 0])
def test_a_slow_sensors_impossible_reading_sounds_nothing(wrong):
    assert "1" not in Site("", MODEL).play([60] * 5 + [wrong] + [60] * 5, 3600, FLOW)


def test_lines_that_come_at_once_are_scored_at_the_last_and_wherever_the_limit_is_met():
    scored = []
    site = Site("", (SPEC, lambda row: scored.append(row[0]) or (0.9, 0.1)))
    site.play([140], 3600, FLOW)
    site.state.take([to_report({FLOW: flow}) for flow in (142, 151, 148, 145, 144)], Counts())
    assert (scored, site.changes("warning")) == ([140, 151, 144], ["raised"])


def test_a_withdrawal_releases_a_latch_and_leaves_an_off_delay_running():
    assert Site(BARE + "latch = true\n").play([1, 1, 6, 1], 3600) == "0010"
    site = Site(BARE + 'off_delay = "4h"\n')
    assert site.play([3.3, 3.1, 3.1, 9, 3.1, 3.1, 3.1], 3600) == "1111100"
    assert not site.details("high")[-1].withdrawn


@pytest.mark.parametrize("every", [30, 3600])
@pytest.mark.parametrize("dip", [0, 1.2])
def test_one_low_reading_trips_no_rise_rule(every, dip):
    assert "1" not in Site(RISE).play([2.0] * 5 + [dip] + [2.0] * 5, every)


@pytest.mark.parametrize("after", [[6.0, 6.1], [6.0, 6.0], [5.0, 9.0], [11.9, 11.7], [16, 16.2]])
def test_a_dam_break_sounds_within_two_readings(after):
    assert Site(BARE).play([1.0] * 5 + after) == "0000001"


def test_a_leap_waits_two_minutes_at_the_most_and_the_sensor_is_asked_again():
    site = Site()
    site.play([1.0] * 5, every=110)
    assert not site.line(110, level_m=1.01)
    assert site.line(110, level_m=6.0)
    site.wait(119)
    assert site.changes("high") == []
    site.wait(2)
    assert site.details("high")[0].unconfirmed


@pytest.mark.parametrize("every", [30, 600, 3600])
@pytest.mark.parametrize("drowned", [[0], [0.3, 0.31, 0.29], [0.01, 0.02, 0]])
@pytest.mark.parametrize("rise", [ramp(1.0, 4.5), [1.0, 1.0, 4.5, 4.5], [4.5, 4.5]])
def test_a_drowned_sensor_clears_nothing_and_is_a_fault(rise, drowned, every):
    site = Site()
    site.play(rise + drowned * 40, every)
    assert (site.changes("high"), site.changes(FAULT)) == (["raised"], ["raised"])
    site.play(ramp(4.4, 2.0, 0.05), every)
    assert site.changes("high") == site.changes(FAULT) == ["raised", "cleared"]


def test_a_drowned_sensor_clears_nothing_after_a_reboot_either():
    site = Site()
    site.play(ramp(1.0, 4.5))
    site = site.rebooted(3600)
    site.play([0] * 100)
    assert site.changes("high") == ["raised"]


def test_an_operator_can_clear_it_and_the_new_level_is_then_believed():
    site = Site()
    site.play(ramp(1.0, 4.5) + [0.4] * 3)
    assert site.acknowledge("high", clear=True)["state"] == "cleared"
    assert site.play([0.4, 0.41, 5, 5]) == "0001"
    assert site.changes(FAULT)[-1] == "cleared"


def test_a_bucket_test_clears():
    assert Site(BARE).play([1, 1, 4, 4, 4, 1, 1]) == "0001110"


def test_a_shifted_gauge_is_believed_again_once_it_has_lived_there():
    site = Site()
    site.play([2.5] * 5 + [0.5, 0.51, 0.52] * 30, every=300)
    assert site.changes(FAULT) == ["raised", "cleared"]


def test_a_switch_and_a_gust_are_believed_at_once():
    switch = BARE.replace("level_m", "contact").replace("3.2", "1")
    assert Site(switch).play([0, 1, 0, 1, 1, 0], name="contact") == "010110"
    gust = BARE.replace("level_m", "wind_ms").replace("3.2", "20")
    assert Site(gust).play([3, 4, 25, 0], name="wind_ms") == "0010"


@pytest.mark.parametrize("wrong", [-999, -7999, -0.2, 9999, 65535, 800])
def test_impossible_rain_is_not_summed(wrong):
    assert Site(RAIN).play([0, 10, wrong, 10, 10], 600, "rain_mm") == "00001"


@pytest.mark.parametrize("every", [30, 3600])
@pytest.mark.parametrize("totals", [[0, 0, 640, 640, 640], [12, 12, 65535, 65535, 12, 12]])
def test_a_counter_invents_no_cloudburst(totals, every):
    assert "1" not in Site("[channel.rain_mm]\ncounter = true\n" + RAIN).play(
        totals, every, "rain_mm"
    )


def test_a_counter_that_resets_in_a_storm_still_sounds():
    site = Site("[channel.rain_mm]\ncounter = true\n" + RAIN)
    assert site.play([40, 40, 0, 15, 30, 45], 300, "rain_mm")[-2:] == "11"


def test_what_a_counter_gathered_in_an_outage_counts_in_a_long_sum_and_not_in_a_short_one():
    day = RAIN.replace("wet", "soaked").replace("30", "65").replace("1h", "1d")
    site = Site("[channel.rain_mm]\ncounter = true\n" + RAIN + day)
    site.play([10, 12, 14, 16], 600, "rain_mm")
    site.line(4 * 3600, rain_mm=76)
    site.line(600, rain_mm=76)
    assert (site.changes("wet"), site.details("soaked")[0].total) == ([], 66)


def test_a_gauge_that_saturates_just_past_its_range_sounds():
    assert Site(GUIDE.replace("12.0", "4.0")).play([1, 1, 1, 4.3, 4.3]) == "00001"


def test_a_gauge_that_sends_only_error_codes_is_a_fault_after_three():
    site = Site()
    site.play([1, 1, 9999, 9999])
    assert site.changes(FAULT) == []
    site.play([9999])
    assert "impossible values, such as 9999" in site.details(FAULT)[0].reason


def wavering(level, count, size=0.01, seed=0):
    chance = random.Random(seed)
    return [round(level + chance.uniform(-size, size), 3) for _ in range(count)]


def test_a_frozen_gauge_is_a_fault_and_clears_nothing():
    site = Site(GUIDE + RISE)
    site.play(wavering(1.0, 100) + ramp(1.0, 2.0) + [2.0] * 240, every=60)
    assert (site.changes("rising"), site.changes(FAULT)) == (["raised"], ["raised"])
    assert site.details(FAULT)[0].reason == "its value has stopped changing"


def test_a_gauge_that_is_often_still_is_frozen_only_if_rain_does_not_move_it():
    site = Site(GUIDE + RAIN)
    for hour, rain in enumerate([0] * 100 + [6] * 5):
        site.line(3600, level_m=1.0 + min(hour, 50) // 20 / 100, rain_mm=rain)
        assert site.changes(FAULT) == []
    site.line(3600, level_m=1.02, rain_mm=0)
    assert site.changes(FAULT) == ["raised"]


@pytest.mark.parametrize(("size", "most"), [(0.02, 1), (0.1, 5)])
def test_a_ripple_at_the_limit_does_not_chatter(size, most):
    site = Site(BARE)
    site.play(wavering(3.2, 400, size))
    assert 1 <= len(site.changes("high")) <= most
    assert site.play(ramp(3.1, 2.7))[-1] == "0"


RIVERS = ["lambro_molteno_it", "sieve_fornacina_it", "andes/cha_01", "andes/pau_02"]


def test_no_real_flood_sounds_later_for_being_doubted():
    folder = needs.shared("data/rivers")
    paths = needs.cycles([folder / f"{name}.csv" for name in RIVERS], list(folder.rglob("*.csv")))
    for path in paths:
        rows = list(csv.DictReader(path.read_text().splitlines()))[: needs.cycles(20_000, None)]
        name = next(key for key in rows[0] if key.startswith(("level", "flow", "discharge")))
        values = np.array([float(row[name] or "nan") for row in rows])
        limit = float(np.nanquantile(values, 0.99))
        processor = Processor(Policy(alarm=(Rule("high", name, above=limit),)))
        alarm = processor.pipeline.monitors[0].alarm
        for hour in np.flatnonzero(values == values).tolist():
            processor.take(hour * 3600.0, Report(None, [(name, values[hour].item())], [], {}), None)
            assert alarm.sounding or values[hour] < limit, (path.name, hour)
