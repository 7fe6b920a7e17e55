"""Whatever has happened to a gateway, it goes on, sounds for a flood, and clears after it."""

import json
import random
from contextlib import suppress

import pytest

from tests.edge.safety.test_wrong_readings import FLOW, MODEL
from tests.support import needs
from tests.support.sites import GUIDE, RAIN, RISE, Site, ramp
from tocsin_edge.base.errors import TocsinError
from tocsin_edge.base.times import ClockTrust
from tocsin_edge.runtime import operator_actions

CONFIG = f"""{GUIDE}{RISE}{RAIN}
[channel.{FLOW}]
source = "level_m"
rating = [[0.0, 0.0], [2.0, 40.0], [4.0, 260.0]]
[[alarm]]
name = "quake"
channel = "magnitude"
above = 5
[channel.rain_mm]
"""
GAUGES = ["", "counter = true", "counter = true\nscale = 0.2\nwrap = 256", "on_change = true"]
VALUES = [0, 0.3, 1.0, 1.01, 2.0, 3.3, 3.31, 6.0, 12.5, 45, 640, 999, 9999, -5, 1e29]
GAPS = [0, 0.1, 3, 30, 30, 600, 600, 3600, 20000]
WRONG_BY = [0, 0, 0, 0, -30, -3600, 3600, -1e6, -8e8, 1e8]
TRUSTS = [ClockTrust.TRUSTED, ClockTrust.UNTRUSTED]


def mishap(site, chance):
    """Do one thing at random, and return the site, which is a new one after a restart."""
    roll, raised = chance.random(), site.state.pipeline.sounding
    if roll < 0.04:
        return site.rebooted(chance.choice([5, 600, 1e6]), chance.choice(TRUSTS))
    if roll < 0.06:
        site.clock.trust = ClockTrust.TRUSTED
    elif roll < 0.1:
        site.state.set_model(*chance.choice([MODEL, (None,)]))
    elif roll < 0.2 and raised:
        name = chance.choice(raised).name
        with suppress(TocsinError):  # an alarm whose cause is still there cannot be cleared
            site.acknowledge(name, clear=chance.random() < 0.5)
            operator_actions.shelve(site.state, name, "me", chance.choice([0, 600]))
    else:
        names = chance.sample(["level_m", "rain_mm", "magnitude", "other"], chance.randint(1, 3))
        fields = {name: chance.choice(VALUES) for name in names}
        site.wait(chance.choice(GAPS))
        if chance.random() < 0.6:
            fields["time"] = site.stamp() + chance.choice(WRONG_BY)
        site.take(**fields)
    return site


@pytest.mark.parametrize("seed", range(needs.cycles(7, 500)))
def test_after_any_mishaps_a_flood_sounds_and_a_calm_river_clears(seed):
    chance, gauge = random.Random(seed), GAUGES[seed % len(GAUGES)]
    site = Site(CONFIG + gauge, MODEL)
    for _ in range(80):
        site = mishap(site, chance)
    site.state.set_model(*MODEL)

    def live(levels, every):
        for level in levels:
            site.line(every, time=site.stamp(-every), level_m=level, rain_mm=0)

    calm = [1.0, 1.01, 1.02, 1.03]
    live(calm * 9, 6 * 3600)
    assert not site.state.pipeline.sounding
    live(calm + ramp(1.1, 3.3), 600)
    assert {"high", "rising"} <= set(site.state.hazards())
    assert len(json.dumps(site.state.saved.dump())) < 20_000
