"""The ways in which `evaluate --stress` damages a record. A new one is an entry in `SCENARIOS`.

The first three are those of Alsafasfeh et al. (2026). Only the readings are damaged: the right
answers stay those of the clean record.
"""

import re
import zlib
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace

import numpy as np

from tocsin.records.timeline import Timeline
from tocsin_edge.core.portable.channels import ChannelKind
from tocsin_firmware.floats import Array

SEVERITIES = (0.1, 0.2, 0.3, 0.4, 0.5)
SEEDS = 5

_DRIFT_PERIOD_S = 30 * 86400.0
_SPELL_S = 2 * 86400.0
_MIN_SPELLS = 20
_STORM_SPREAD = 0.1  # of the increase, from one reading to the next
_NOT_STORM_DRIVEN = re.compile(r"temp|press|baro|volt|batt|evap|(^|[\W_])p?et($|[\W_])", re.I)
_PERCENTAGE = re.compile(r"humid|(^|[\W_])rh($|[\W_])", re.I)


@dataclass(frozen=True, eq=False)
class Sensor:
    name: str
    kind: ChannelKind
    times: Array
    values: Array


Fault = Callable[[Sensor, float, np.random.Generator], Array]


@dataclass(frozen=True)
class Scenario:
    title: str
    severity: str  # what the percentage measures
    fault: Fault
    needs_time: bool = True

    def apply(
        self, timeline: Timeline, kinds: Mapping[str, ChannelKind], severity: float, seed: int
    ) -> Timeline:
        """A channel's damage depends on its name and not on the others, so that two runs with
        different inputs meet the same rows."""
        channels = dict(timeline.channels)
        for name, values in timeline.channels.items():
            if not np.isnan(values).all():
                random = np.random.default_rng([seed, zlib.crc32(name.encode())])
                sensor = Sensor(name, kinds[name], timeline.times, values)
                channels[name] = self.fault(sensor, severity, random)
        return replace(timeline, channels=channels)


def _failure(sensor: Sensor, severity: float, random: np.random.Generator) -> Array:
    return np.where(random.random(len(sensor.values)) < severity, np.nan, sensor.values)


def _noise(sensor: Sensor, severity: float, random: np.random.Generator) -> Array:
    values = sensor.values
    if sensor.kind is ChannelKind.EVENT and not np.nan_to_num(values % 1).any():  # a count
        return values
    elapsed = sensor.times - sensor.times[0]
    drift = np.sin(2 * np.pi * (elapsed / _DRIFT_PERIOD_S + random.random())) / 2
    noisy = values + severity * np.nanstd(values) * (random.normal(size=len(values)) + drift)
    return np.asarray(np.maximum(noisy, 0.0) if np.nanmin(values) >= 0 else noisy)


def _storm(sensor: Sensor, severity: float, random: np.random.Generator) -> Array:
    if sensor.kind is ChannelKind.EVENT or _NOT_STORM_DRIVEN.search(sensor.name):
        return sensor.values
    increase = severity * random.normal(1.0, _STORM_SPREAD, len(sensor.values))
    scaled = sensor.values * (1 + increase)
    capped = _PERCENTAGE.search(sensor.name) and np.nanmax(sensor.values) <= 100
    return np.minimum(scaled, 100.0) if capped else scaled


def _spells(sensor: Sensor, severity: float, random: np.random.Generator) -> Array:
    elapsed = sensor.times - sensor.times[0]
    length = min(_SPELL_S, elapsed[-1] / _MIN_SPELLS) or 1.0
    spell = np.unique((elapsed / length + random.random()).astype(int), return_inverse=True)[1]
    return np.asarray((random.permutation(spell[-1] + 1) < severity * (spell[-1] + 1))[spell])


def _outage(sensor: Sensor, severity: float, random: np.random.Generator) -> Array:
    return np.where(_spells(sensor, severity, random), np.nan, sensor.values)


def _stuck(sensor: Sensor, severity: float, random: np.random.Generator) -> Array:
    stuck = _spells(sensor, severity, random) & ~np.isnan(sensor.values)
    if sensor.kind is ChannelKind.INCREMENT:  # a blocked funnel
        return np.where(stuck, 0.0, sensor.values)
    return np.where(stuck, forward_fill(np.where(stuck, np.nan, sensor.values)), sensor.values)


def forward_fill(values: Array) -> Array:
    """Fill each gap with the last value before it, however old."""
    places = np.where(np.isnan(values), 0, np.arange(len(values)))
    return np.asarray(values[np.maximum.accumulate(places)])


SCENARIOS = {
    "failure": Scenario(
        "Sensor failure", "that share of the readings is lost", _failure, needs_time=False
    ),
    "noise": Scenario(
        "Noise and drift", "noise as that share of a sensor's spread", _noise, needs_time=False
    ),
    "extreme": Scenario("Extreme weather", "weather and water are that much higher", _storm),
    "outage": Scenario("Long outages", "each sensor is silent for that share of the time", _outage),
    "stuck": Scenario("Stuck sensors", "each sensor is frozen for that share of the time", _stuck),
}
