"""The same river, in other units and at other paces, gives the same alarms."""

import pytest

from tests.support.sites import Site, ramp


def flow(metres):
    return 12 * metres**2.2


# For each channel, what it reads at a depth in metres, and what it reads when drowned.
GAUGES = {
    "level_cm": (lambda m: 100 * m, 0),
    "level_mm": (lambda m: 1000 * m, 0),
    "stage_ft": (lambda m: m / 0.3048, 0),
    "level_m": (lambda m: 412 + m, 0),
    "water_level": (lambda m: m, 0),
    "discharge_m3s": (flow, 0),
    "flow_cfs": (lambda m: 35.3 * flow(m), 0),
    "distance_mm": (lambda m: 6000 - 1000 * m, 7650),
}
EACH_GAUGE = pytest.mark.parametrize("name", GAUGES)
EACH_PACE = pytest.mark.parametrize("every", [0.1, 30, 900, 86400])


def river(name, every):
    """A site, and a function that plays depths to it."""
    reads, _ = GAUGES[name]
    side = "above" if reads(1) > reads(0) else "below"
    site = Site(f'[[alarm]]\nname = "high"\nchannel = "{name}"\n{side} = {reads(3.15):.2f}\n')
    return site, lambda depths: site.play([round(reads(m), 2) for m in depths], every, name)


@EACH_GAUGE
@EACH_PACE
def test_a_flood_sounds_at_its_limit_and_clears(name, every):
    site, play = river(name, every)
    assert play(ramp(1.0, 3.2)).endswith("01")
    play(ramp(3.3, 4.5) + ramp(4.4, 1.0))
    assert (site.changes("high"), site.state.pipeline.sounding) == (["raised", "cleared"], [])


@EACH_GAUGE
@EACH_PACE
def test_a_spike_ends_with_the_next_reading_and_a_dam_break_sounds_by_the_second(name, every):
    _, play = river(name, every)
    slow = every > 120
    assert play([1, 1.01, 1, 1.01, 5, 1, 1.01])[-3:] == ("100" if slow else "000")
    assert play([5, 5.1]) == ("11" if slow else "01")


@EACH_GAUGE
@EACH_PACE
def test_a_drowned_sensor_clears_nothing(name, every):
    site, play = river(name, every)
    play(ramp(1.0, 4.5))
    assert site.play([GAUGES[name][1]] * 6, every, name) == "111111"
    assert site.changes(f"sensor-fault:{name}")[-1] == "raised"
