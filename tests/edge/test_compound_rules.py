"""Rules over several parts, and what they do when a part is missing."""

import json
from itertools import product
from pathlib import Path

import numpy as np
import pytest

from tests.support import stations
from tests.support.commands import EDGE, edge, json_lines, refusal
from tests.support.gateways import write_config
from tests.support.outputs import SetClock
from tocsin.evaluation.floods.events import Floods
from tocsin_edge.base.readings import to_report
from tocsin_edge.base.times import parse_recorded_time, parse_time
from tocsin_edge.config import load_config, read_config
from tocsin_edge.core.alarms.compound_rules import Truth, combine
from tocsin_edge.core.portable.alarms import Demand
from tocsin_edge.core.settings.rules import IfMissing
from tocsin_edge.runtime import operator_actions
from tocsin_edge.runtime.state import GatewayState
from tocsin_edge.sensors.base import Counts
from tocsin_edge.wording.composer import Composer
from tocsin_edge.wording.notice import Notice

LEVEL = '{ channel = "level_m", above = 2.0 }'
RAIN = '{ channel = "rain_mm", above = 30, within = "3h" }'
BOTH = f"all_of = [{LEVEL}, {RAIN}]"
TWO_OF_THREE = "at_least = 2\nof = [{}]".format(
    ", ".join(f'{{ channel = "{name}_m", above = 2.0 }}' for name in "abc")
)
PEER = """
[[sensor]]
port = "radio"
baud = 9600
protocol = "tocsin"
[[sensor.peer]]
name = "upper"
key = "key.link"
receive_alarms = ["high"]
"""


def configure(rule, before=""):
    write_config(f'{before}\n[[alarm]]\nname = "flood"\n{rule}\n')
    return Path("gateway.toml")


class Site:
    """A gateway that is given one row an hour."""

    def __init__(self, rule, before=""):
        self.config, self.clock, self.said = load_config(configure(rule, before)), SetClock(), []
        self.state = GatewayState(self.config, self.clock, lambda m, _: self.said.append(m))

    def hour(self, **readings):
        """Returns the changes of the alarm."""
        self.clock.monotonic += 3600
        self.said.clear()
        self.state.take([to_report({"battery_v": 12.0, **readings})], Counts())
        return [message.change for message in self.said if message.alarm.name == "flood"]

    def hours(self, count, **readings):
        return [change for _ in range(count) for change in self.hour(**readings)]

    @property
    def details(self):
        return next(each.details for each in self.said if each.alarm.name == "flood")


def test_a_missing_part_never_stops_what_full_sight_could_sound_once_one_part_is_met():
    for truths, needed in product(product(Truth, repeat=3), (1, 2, 3)):
        met = truths.count(Truth.MET)
        could_be = 3 - truths.count(Truth.NOT_MET) >= needed
        for if_missing in IfMissing:
            found = combine(truths, needed, if_missing)
            assert (found is Truth.NOT_MET) == (not could_be)
            if if_missing is IfMissing.WAIT or not met:
                assert (found is Truth.MET) == (met >= needed)
            elif Truth.AWAITED not in truths:
                assert (found is Truth.MET) == could_be


def test_upstream_above_2_m_and_30_mm_in_3_h():
    site = Site(BOTH)
    assert site.hours(3, level_m=1.9, rain_mm=12) == []
    assert site.hour(level_m=2.1, rain_mm=12) == ["raised"]
    assert site.details.conditions == "level_m has reached 2, and rain_mm has reached 30 in 3h"
    assert (list(site.details.readings), site.details.limit) == (["level_m", "rain_mm"], 2)
    assert site.hour(level_m=2.2, rain_mm=0) == ["cleared"]
    assert site.details.reason is None  # with one, it would not be worded as an all-clear


def test_any_of_and_nested_groups():
    site = Site(f'any_of = [{{ {BOTH} }}, {{ channel = "level_m", above = 2.5 }}]')
    assert site.hours(2, level_m=2.3, rain_mm=0) == []
    assert site.hour(level_m=2.6, rain_mm=0) == ["raised"]
    assert site.hour(level_m=2.3, rain_mm=31) == []
    falling = [site.hour(level_m=level, rain_mm=0) for level in (2.28, 2.25, 2.2)]
    assert falling == [[], [], ["cleared"]]


def test_two_of_three_becomes_one_of_two_when_a_gauge_is_lost():
    site = Site(TWO_OF_THREE)
    assert site.hours(2, a_m=2.1, b_m=1.8, c_m=1.8) == []
    assert site.hours(2, a_m=2.1, b_m=1.8) == ["raised"]
    assert site.details.conditions == "a_m has reached 2, and c_m is missing"


def test_lost_parts_alone_sound_nothing_and_wait_is_obeyed():
    site = Site(TWO_OF_THREE)
    assert site.hours(2, a_m=1.8, b_m=1.8, c_m=1.8) + site.hours(5, a_m=1.8) + site.hours(5) == []
    assert Site(f'{BOTH}\nif_missing = "wait"').hours(9, level_m=2.5) == []


def test_a_part_is_not_lost_before_it_has_had_time_to_report():
    site = Site(BOTH)
    assert site.hours(2, level_m=2.5) == []
    assert site.hour(level_m=2.5) == ["raised"]


@pytest.mark.parametrize("rule", [BOTH, f'{BOTH}\nif_missing = "wait"'])
def test_no_all_clear_while_any_part_is_missing(rule):
    site = Site(rule)
    assert site.hours(2, level_m=2.5, rain_mm=16) == ["raised"]
    assert site.hours(2, rain_mm=16) + site.hours(9, rain_mm=0) == []
    assert operator_actions.acknowledge(site.state, "flood", "ana")["blind"]
    assert site.hours(2, level_m=1.9, rain_mm=0)[-1] == "cleared"


def test_an_acknowledgement_ends_when_one_more_part_is_met():
    site = Site(f'any_of = [{LEVEL}, {RAIN}]\nack_for = "1d"')
    site.hour(level_m=2.1, rain_mm=10)
    operator_actions.acknowledge(site.state, "flood", "ana")
    assert site.hour(level_m=2.1, rain_mm=10) == []
    assert site.hour(level_m=2.1, rain_mm=11) == ["raised"]
    operator_actions.acknowledge(site.state, "flood", "ana")
    assert site.hour(level_m=2.9, rain_mm=10) == ["raised"]


def test_the_alarm_and_its_windows_outlast_a_restart():
    site = Site(BOTH)
    site.hours(2, level_m=2.5, rain_mm=16)
    saved = json.loads(json.dumps(site.state.saved.dump()))
    site.state = GatewayState(site.config, site.clock, lambda m, _: site.said.append(m))
    site.state.restore(saved)
    assert site.hour(level_m=2.5, rain_mm=1) == []
    assert site.state.hazards() == ["flood"]
    assert site.hour(level_m=2.5, rain_mm=1) == ["cleared"]


def test_a_peer_and_an_alarm_here_confirm_each_other_and_a_lost_peer_clears_nothing():
    own = '[[alarm]]\nname = "own"\nchannel = "level_m"\nabove = 2.0'
    site = Site('all_of = [{ alarm = "own" }, { peer = "upper", alarm = "high" }]', PEER + own)
    peer = site.state.pipeline.peer_alarms
    peer["upper", "high"] = Demand.ON
    assert site.hour(level_m=1.9) == []
    assert site.hour(level_m=2.1) == ["raised"]
    assert site.details.conditions == "own is raised, and high at upper is raised"
    peer["upper", "high"] = Demand.UNKNOWN
    assert site.hours(5, level_m=1.8) == []
    peer["upper", "high"] = Demand.OFF
    assert site.hour(level_m=1.8) == ["cleared"]


def test_the_text_is_about_the_part_that_is_met():
    def text(rule, before="", **readings):
        site = Site(rule, before)
        site.state.pipeline.peer_alarms["upper", "high-water"] = Demand.ON
        site.hour(**readings)
        composer = Composer(site.config.messages, site.config, lambda: None)
        return composer.text(Notice(site.said[0], site.clock.moment()))

    assert "32 mm in 3 h" in text(f"any_of = [{LEVEL}, {RAIN}]", level_m=1.0, rain_mm=32)
    assert "2.1 m (limit 2 m)" in text(f"any_of = [{RAIN}, {LEVEL}]", level_m=2.1, rain_mm=0)
    peer = PEER.replace("high", "high-water") + 'receive = ["level_m"]'
    upstream = 'channel = "upper_level_m"\nabove = 2'
    assert "Water level (upper) 2.1 m" in text(upstream, peer, upper_level_m=2.1)
    follows = f'any_of = [{LEVEL}, {{ peer = "upper", alarm = "high-water" }}]'
    assert text(follows, peer, level_m=0.5).endswith(
        "UTC. Move away from the river to high ground."
    )


@pytest.mark.parametrize(
    ("rule", "mistake"),
    [
        ("", "watches nothing"),
        ("all_of = []", "watches nothing"),
        (f'channel = "level_m"\n{BOTH}', "both channel and all_of"),
        (f"{BOTH}\nabove = 2", "move it to the part"),
        (f"of = [{LEVEL}]", "at_least and of go together"),
        (f"at_least = 3\nof = [{LEVEL}, {RAIN}]", "from 1 to 2"),
        (f"at_least = 2\nof = [{LEVEL}, {LEVEL}]", "same part twice"),
        ('all_of = [{ channel = "level_m" }]', "alarm #1.all_of #1: it has no limit"),
        ('all_of = [{ channel = "level_m", abov = 2 }]', "did you mean 'above'"),
        ('all_of = [{ channel = "level_m", above = 2, latch = true }]', "move it to the [[alarm]]"),
        ('all_of = [{ channel = "level_m", above = 2, within = "1h" }]', "'flood#1' has 'within'"),
        ('all_of = [{ alarm = "flood" }]', "must come before it"),
        ('peer = "uper"\nalarm = "high"', "did you mean 'upper'"),
        ('peer = "upper"\nalarm = "low"', "receive_alarms"),
        ('peer = "upper"\nchannel = "level_m"\nabove = 2', 'channel = "upper_level_m"'),
    ],
)
def test_a_mistake_is_named(rule, mistake):
    assert mistake in read_config(configure(rule, PEER))[1][0]


def test_replay_scores_rules_as_training_scores_models():
    record = stations.river(2000)
    record.write_csv("river.csv")
    configure('all_of = [{ channel = "level_m", above = 1.9 }, ' + RAIN.replace("30", "9") + "]")
    asked = ("replay", "river.csv", "--warn", "level_m >= 3", "--within", "6h")
    (score,) = json.loads(edge(*asked, "--json"))["alarms"]
    times = np.array([parse_recorded_time(time) for time in record["time"]])
    alarm = np.zeros(len(times), bool)
    for change in json_lines(edge("replay", "river.csv")):
        alarm[times >= parse_time(change["time"])] = change["state"] == "raised"
    floods = Floods(times, record["level_m"].to_numpy() >= 3, 21600)
    assert vars(floods.score(alarm)).items() <= score.items()
    ahead = np.array(floods.warning_times(alarm))[floods.warned(alarm)]
    assert score["median_warning_s"] == np.median(ahead)
    assert 0 < score["warned"] < score["floods"]
    assert "--within" in refusal(*EDGE, *asked[:4])
