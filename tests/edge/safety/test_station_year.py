"""A station's year: real floods, and a mix of faults, acknowledgements, restarts and updates.

The siren is a mock pin and the phones are behind a modem on a pty. All else is the gateway's
own, under default settings.
"""

import csv
import random
from dataclasses import dataclass, field

import numpy as np
import pytest
from gpiozero import Device
from gpiozero.pins.mock import MockFactory

from tests.support import needs
from tests.support.devices import Modem, device
from tests.support.outputs import PLACE, Bench, output, rule, table
from tocsin_edge.base.readings import to_report
from tocsin_edge.base.times import ClockTrust
from tocsin_edge.core.portable.channels import Channel, ChannelKind
from tocsin_edge.core.portable.features import Feature, FeatureSet, Op
from tocsin_edge.core.portable.spec import Condition, Forecast, ModelAlarm, ModelSpec, Operator
from tocsin_edge.sensors.base import Counts

HOURS, DATUM = 8760, 1.0
RESIDENT, BARRED, OFFICER = "+15550110", "+15550111", "+15550100"
BLIND = ("silent", "codes", "drowned", "frozen")
RIVERS = ("lambro_molteno_it", "lambro_costa_it", "lambro_lesmo_it", "lambro_caslino_it")


def a_real_year(chance):
    """The levels, the rain and a flood level."""
    text = needs.shared(f"data/rivers/{chance.choice(RIVERS)}.csv").read_text().splitlines()
    start = chance.randrange(1, len(text) - HOURS)
    rows = list(csv.DictReader([text[0], *text[start : start + HOURS]]))
    levels, rain = (np.array([float(r[n] or "nan") for r in rows]) for n in ("level_m", "rain_mm"))
    return levels + DATUM, np.nan_to_num(rain), round(np.nanquantile(levels, 0.99) + DATUM, 2)


def model(limit, name):
    spec = ModelSpec(
        FeatureSet(
            3600.0,
            (Channel("level_m", ChannelKind.LEVEL, 21600.0),),
            (Feature("level_m", Op.VALUE), Feature("level_m", Op.CHANGE, 3600.0)),
        ),
        ("0", "1"),
        (ModelAlarm(name, "1", 0.5, 0.0, 10800.0, ("level_m",)),),
        Forecast(Condition("level_m", Operator.AT_LEAST, limit), 21600.0),
    )
    return spec, lambda row: (0.1, 0.9) if row[0] + 2 * row[1] >= limit else (0.9, 0.1)


def faults_of(levels, limit, chance):
    """The sensor's state at each hour. Half of the spells begin at a flood."""
    states, floods = ["sound"] * HOURS, np.flatnonzero(levels >= limit).tolist()
    for _ in range(24):
        kind = chance.choice(BLIND)
        start = chance.choice(floods) if chance.random() < 0.5 else chance.randrange(200, HOURS)
        start, length = (start - 30, 60) if kind == "frozen" else (start, chance.randint(8, 40))
        if start > 200 and set(states[start - 48 : start + length + 48]) == {"sound"}:
            states[start : start + length] = [kind] * len(states[start : start + length])
    for hour in chance.sample(range(200, HOURS - 1), 25):
        if set(states[hour - 3 : hour + 4]) == {"sound"}:
            states[hour] = "spike"
    return states


@dataclass
class Year:
    """What happened in each hour."""

    seen: list = field(default_factory=list)  # the sound level that a running gateway was sent
    siren: list = field(default_factory=list)
    fault: list = field(default_factory=list)
    texts: list = field(default_factory=list)  # (hour, number, text)


def live(levels, rain, limit, states, chance, modem, pin):
    phones = output("sms", port="modem") + table("output.group", name="all", to=[BARRED, RESIDENT])
    phones += table("output.group", name="officers", to=[OFFICER], officers=True)
    config = PLACE + rule("high", limit, off_delay="10min") + rule("wet", 999, channel="rain_mm")
    config += output("gpio", pin=17, active="high") + phones
    bench, year, last, lines = Bench(config, model=model(limit, "a"), doubt=True), Year(), 1.0, []
    announced = 0
    clock_error = chance.choice([0, 7200, -20700, 946684800 - bench.clock.wall()])
    for hour, (level, state) in enumerate(zip(levels.tolist(), states, strict=True)):
        away = 0.0
        if chance.random() < (0.05 if level >= limit else 0.001):
            away = chance.uniform(5, 3000)
            bench = bench.restarted(away, chance.choice(list(ClockTrust)[:2]))
        if chance.random() < (0.05 if level >= limit else 0.001):
            bench.model = model(limit + chance.choice([0, 0.5]), chance.choice("ab"))
            bench.state.set_model(*bench.model)
        bench.clock.monotonic += 3600 - away
        bench.state.tick({})
        wrong = {"codes": 9999, "drowned": 0, "frozen": last, "silent": None}
        sent = wrong.get(state, level)
        if state == "spike":
            sent = chance.choice([9999, 500, 0, -999, limit + 2])
        elif state == "sound" and level == level:
            last = level
        stamp = round(bench.clock.wall() + clock_error)
        amount = -7999 if chance.random() < 0.002 else rain[hour].item()
        lines.append(to_report({"time": stamp, "level_m": sent, "rain_mm": amount}))
        repeats = chance.choices(lines[-12:], k=2) if chance.random() < 0.05 else []
        bench.state.take([lines[-1], *repeats], Counts())
        if bench.state.announced != announced or away:  # else it would only probe the modem
            bench.run()
        announced = bench.state.announced
        year.seen.append(level if state == "sound" else np.nan)
        year.siren.append(bool(pin.state))
        year.fault.append(any("sensor-fault:l" in id.name for id in bench.state.pipeline.sounding))
        year.texts += [(hour, *text) for text in modem.texts[len(year.texts) :]]
        for name in bench.state.hazards():
            if chance.random() < 0.5:
                bench.acknowledge(name)
    for queue in bench.outputs.queues:
        queue.close()
    return year


def spells(hours, apart=1):
    """The first and last of each run of these hours."""
    breaks = np.flatnonzero(np.diff(hours) > apart) + 1
    return [(int(run[0]), int(run[-1])) for run in np.split(hours, breaks) if len(run)]


@pytest.mark.parametrize("seed", range(needs.cycles(2, 40)))
def test_a_year_of_faults_misses_no_flood_clears_none_and_hides_no_blindness(seed, monkeypatch):
    chance, modem = random.Random(seed), Modem()
    monkeypatch.setattr(Device, "pin_factory", pins := MockFactory())
    modem.unreachable.add(BARRED)
    levels, rain, limit = a_real_year(chance)
    states = faults_of(levels, limit, chance)
    with device("modem", modem):
        year = live(levels, rain, limit, states, chance, modem, pins.pin(17))

    floods = spells(np.flatnonzero(np.array(year.seen) >= limit), apart=48)
    assert floods
    for first, _ in floods:
        assert any(year.siren[first - 2 : first + 1]), first  # an acknowledgement lasts 2 h
        for number in (RESIDENT, OFFICER):
            told = [t for hour, to, t in year.texts if to == number and hour <= first]
            told = [text for text in told if "FAULT" not in text and " at weir" not in text]
            assert told[-1].startswith(("FLOOD", "STILL NOT SAFE", "LATE")), (first, told[-3:])

    # An all-clear that falls due between two readings is sent at the second, in this simulation.
    for hour, _, text in year.texts:
        if "ALL CLEAR" in text or "FALSE ALARM" in text:
            assert not min(levels[hour - 1 : hour + 1]) >= limit, (hour, text)

    for kind in BLIND:
        for first, last in spells(np.flatnonzero(np.array(states) == kind)):
            soaked = rain[first : last - 2].sum() >= 15
            if kind != "frozen" or soaked:
                assert any(year.fault[first : (last if kind == "frozen" else first + 6) + 1]), first
                assert any(to == OFFICER and "FAULT" in t for h, to, t in year.texts if h <= last)
