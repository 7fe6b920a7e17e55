"""Rows of features, computed by the gateway's own code."""

from array import array
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from tocsin.features.faults import SCENARIOS, Sensor
from tocsin.records.timeline import Timeline, default_hold
from tocsin_edge.core.portable.channels import Channel, ChannelKind
from tocsin_edge.core.portable.features import FeatureSet
from tocsin_firmware.floats import Array

_CHUNK = 50_000
_READINGS_A_ROW = 3  # that a coarsened record keeps
_MOMENTS_PER_OUTAGE = 500
_LONGEST_OUTAGE = 48
_MOMENTS_PER_SPELL = 24
_MOMENTS_PER_PAUSE = 30
_LONGEST_PAUSE = 6
_GAIN_ERROR = 0.27


@dataclass(frozen=True)
class Degradation:
    """What is done to a training copy of a record, besides outages and restarts."""

    most_dropped: float = 0.0  # each spell loses a share of its readings from none to this
    miscalibrated: float = 0.0  # the share of spells in which a level reads too high or too low
    stuck: float = 0.0  # the share of the time for which each sensor is frozen
    pauses: bool = False  # whether the first channel often falls silent for a few readings
    noise: float = 0.0  # the most that is added to a level in a spell, as a share of its range


def measure(
    inputs: FeatureSet, timeline: Timeline, wanted: Array, restarts: Array | None = None
) -> Array:
    """Return the measured features at the `wanted` moments. Every reading counts toward them."""
    rows = np.empty((int(wanted.sum()), len(inputs.measured)))
    restarts = np.zeros_like(wanted) if restarts is None else restarts
    for channel in inputs.channels:
        columns = [at for at, f in enumerate(inputs.measured) if f.channel == channel.name]
        found = _stream(inputs, channel, timeline, wanted, restarts)
        rows[:, columns] = np.frombuffer(found).reshape(-1, len(columns))
    return rows


def complete(inputs: FeatureSet, measured: Array) -> Array:
    """Return the model's inputs: the derived features too, and all rounded to float32."""
    with np.errstate(over="ignore"):
        return np.column_stack([measured, *inputs.derive(list(measured.T))]).astype(np.float32)


def among(moments: Array, chosen: Array) -> Array:
    """Return the moments of the `chosen` rows, where there is a row for each of `moments`."""
    kept = moments.copy()
    kept[moments] = chosen
    return kept


def subsample(chosen: Array, limit: int) -> Array:
    """Return the places of at most `limit` of the chosen rows, evenly spaced."""
    places = np.flatnonzero(chosen)
    return places[:: max(-(-len(places) // limit), 1)]


def coarsened(
    inputs: FeatureSet, timeline: Timeline, wanted: Array
) -> tuple[FeatureSet, Timeline, Array]:
    """Return the features, record and `wanted` moments as they would be with slower sensors. They
    stand in for a fast record where faults are simulated, which would otherwise take minutes."""
    every = len(wanted) // (_READINGS_A_ROW * max(int(wanted.sum()), 1))
    if every < 2:
        return inputs, timeline, wanted
    since = np.arange(len(wanted)) - np.maximum.accumulate(np.arange(len(wanted)) * wanted)
    ends = np.flatnonzero(since % every == 0)
    starts, channels = np.append(0, ends[:-1] + 1), {}
    for channel in inputs.channels:
        values = timeline.channels[channel.name][: ends[-1] + 1]
        last = np.maximum.reduceat(np.where(np.isnan(values), -1, np.arange(len(values))), starts)
        found = values[last]
        if channel.kind is ChannelKind.INCREMENT:
            found = np.add.reduceat(np.nan_to_num(values), starts)
        channels[channel.name] = np.where(last < 0, np.nan, found)
    least_hold = default_hold(timeline.times[ends], np.ones(len(ends)))
    slower = tuple(replace(c, hold=c.hold and max(c.hold, least_hold)) for c in inputs.channels)
    coarse = replace(timeline, times=timeline.times[ends], channels=channels)
    return replace(inputs, channels=slower), coarse, wanted[ends]


def degraded_copies(
    inputs: FeatureSet,
    timeline: Timeline,
    wanted: Array,
    degradations: Sequence[Degradation],
    seed: int,
) -> list[Array]:
    """Measure the `wanted` moments with sensor faults, so that a model learns to do without."""
    random = np.random.default_rng(seed)
    pace = max(len(wanted) // max(int(wanted.sum()), 1), 1)  # moments for each row
    longest = max(map(inputs.span, timeline.channels)) / inputs.step
    copies = []
    for degradation in degradations:
        restarts = random.random(len(wanted)) < 1 / (pace * max(12 * longest, 200))
        degraded = _degraded(inputs, timeline, degradation, pace, random)
        copies.append(measure(inputs, degraded, wanted, restarts))
    return copies


def _degraded(
    inputs: FeatureSet,
    timeline: Timeline,
    degradation: Degradation,
    pace: int,
    random: np.random.Generator,
) -> Timeline:
    count, channels = len(timeline.times), {}
    spell = np.arange(count) // (pace * _MOMENTS_PER_SPELL)
    spells = spell[-1] + 1
    shares = random.uniform(0, degradation.most_dropped, spells)[spell]
    for channel in inputs.channels:
        values = np.where(random.random(count) < shares, np.nan, timeline.channels[channel.name])
        if degradation.miscalibrated and channel.kind is ChannelKind.LEVEL:
            wrong = random.random(spells) < degradation.miscalibrated
            values *= np.where(wrong, random.normal(1.0, _GAIN_ERROR, spells), 1.0)[spell]
        if degradation.stuck:
            sensor = Sensor(channel.name, channel.kind, timeline.times, values)
            values = SCENARIOS["stuck"].fault(sensor, degradation.stuck, random)
        if degradation.noise and channel.kind is ChannelKind.LEVEL and np.isfinite(values).any():
            most = degradation.noise * np.ptp(np.nanquantile(values, [0.001, 0.99]))
            values += random.normal(size=count) * (most * random.random(spells) ** 2)[spell]
        channels[channel.name] = values
        if degradation.pauses and channel is inputs.channels[0]:
            for start in np.flatnonzero(random.random(count) < 1 / (pace * _MOMENTS_PER_PAUSE)):
                values[start : start + pace * random.integers(2, _LONGEST_PAUSE + 1)] = np.nan
        for start in np.flatnonzero(random.random(count) < 1 / (pace * _MOMENTS_PER_OUTAGE)):
            values[start : start + pace * random.integers(2, _LONGEST_OUTAGE)] = np.nan
    return replace(timeline, channels=channels)


def _stream(
    inputs: FeatureSet, channel: Channel, timeline: Timeline, wanted: Array, restarts: Array
) -> "array[float]":
    found, history = array("d"), None
    features = [feature for feature in inputs.measured if feature.channel == channel.name]
    moments = _moments(timeline.times, timeline.channels[channel.name], wanted, restarts)
    for now, value, is_wanted, restart in moments:
        if restart or history is None:
            history = inputs.new_history(channel)
            plan = [(getattr(history, feature.op.value), feature.window) for feature in features]
        if value == value:
            history.add(now, value)
        if is_wanted:
            found.fromlist([compute(now, window) for compute, window in plan])
    return found


def _moments(*columns: Array) -> Iterator[tuple[float, ...]]:
    for start in range(0, len(columns[0]), _CHUNK):
        yield from zip(
            *(column[start : start + _CHUNK].tolist() for column in columns), strict=True
        )
