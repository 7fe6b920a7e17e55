"""More records to learn from: each as other sensors would have seen it, and made-up disturbances.

Earthquakes and noise usually come from different sensors. Without these copies, a model would tell
them apart by sample rate, resolution and noise floor, and fail on the next sensor.
"""

from collections.abc import Iterator
from fractions import Fraction

import numpy as np
from scipy import signal
from scipy.spatial.transform import Rotation

from tocsin.quake.accelerogram import Accelerogram
from tocsin_edge.seismic.units import GRAVITY
from tocsin_firmware.floats import Array

_RATES = (25.0, 31.25, 50.0, 100.0, 100.0, 125.0, 200.0)
_EVENTFUL_GAL = 12.0
_FLOORS = (0.02, 2.5)  # in gal: from a good MEMS sensor to a poor phone


def copies(
    record: Accelerogram, is_quake: bool, random: np.random.Generator
) -> Iterator[Accelerogram]:
    """Noise in which something happens is scarce, so it gets more copies."""
    is_scarce = not is_quake and record.peak > _EVENTFUL_GAL
    for _ in range(9 if is_scarce else 3):
        yield _quake_copy(record, random) if is_quake else _noise_copy(record, random)


def _quake_copy(record: Accelerogram, random: np.random.Generator) -> Accelerogram:
    """Return it a little stronger or weaker, on another sensor."""
    return _on_another_sensor(record, _between(random, 0.7, 1.4), random)


def _noise_copy(record: Accelerogram, random: np.random.Generator) -> Accelerogram:
    """Return it at another strength and pace, in another direction, on another sensor."""
    rest = record.samples[: int(record.rate)].mean(axis=0)
    turned = Rotation.random(rng=random).apply(record.samples - rest) + rest
    slowed = _between(random, 0.6, 1.35)
    record = Accelerogram(record.name, record.times * slowed, turned, record.rate / slowed)
    return _on_another_sensor(record, _between(random, 0.1, 3.0), random)


def _on_another_sensor(
    record: Accelerogram, strength: float, random: np.random.Generator
) -> Accelerogram:
    rest = record.samples[: int(record.rate)].mean(axis=0)
    ratio = Fraction(random.choice(_RATES) / record.rate).limit_denominator(40)
    moving = signal.resample_poly(record.samples - rest, ratio.numerator, ratio.denominator)
    rate = record.rate * float(ratio)
    samples = rest + _with_floor(moving * strength, random)
    return Accelerogram(record.name, np.arange(len(samples)) / rate, samples, rate)


def _with_floor(samples: Array, random: np.random.Generator) -> Array:
    floor = _between(random, *_FLOORS)
    step = floor * _between(random, 0.3, 3.0)
    return np.asarray(np.round(random.normal(samples, floor) / step) * step)


def disturbances(count: int, random: np.random.Generator) -> Iterator[Accelerogram]:
    """Make records of knocks, footsteps and nudges, on a sensor that was at rest."""
    for number in range(count):
        rate = float(random.choice(_RATES))
        times = np.arange(int(20 * rate)) / rate
        start = random.uniform(3, 10)
        make = (_knocks, _footsteps, _nudge)[number % 3]
        samples = _with_floor(make(times - start, random), random)
        samples[:, 0] += GRAVITY
        yield Accelerogram(f"made-up/{number}", times, samples, rate)


def _knocks(times: Array, random: np.random.Generator) -> Array:
    blows = np.cumsum(random.uniform(0.6, 1.4, random.integers(1, 7))) * _between(random, 0.15, 0.8)
    return _ringing(times, blows, _between(random, 10, 1500), random.normal(size=3), random)


def _footsteps(times: Array, random: np.random.Generator) -> Array:
    steps = np.cumsum(random.uniform(0.9, 1.1, 20)) * random.uniform(0.3, 0.7)
    passing = np.exp(-(((times - steps[10]) / random.uniform(1.5, 5)) ** 2))
    direction = np.array([1.0, *random.normal(0, 0.3, 2)])
    rings = _ringing(times, steps, _between(random, 5, 80), direction, random)
    return np.asarray(rings * passing[:, None])


def _ringing(
    times: Array, blows: Array, size: float, direction: Array, random: np.random.Generator
) -> Array:
    hertz, decay_s = _between(random, 6, 50), _between(random, 0.02, 0.25)
    since = np.maximum(times[:, None] - blows, 0)
    rings = np.exp(-since / decay_s) * np.sin(2 * np.pi * hertz * since)
    return np.outer(rings @ random.uniform(0.6, 1.4, len(blows)), size * direction)


def _nudge(times: Array, random: np.random.Generator) -> Array:
    """A hand moves the sensor, and leaves it at another angle."""
    turned = np.sin(np.pi / 2 * np.clip(times / _between(random, 0.2, 3), 0, 1)) ** 2
    angle = np.radians(_between(random, 0.5, 90)) * turned
    tilt = GRAVITY * np.column_stack([np.cos(angle) - 1, np.sin(angle), np.zeros(len(times))])
    held = (times > 0) & (times < random.uniform(0.5, 5))
    tremor = random.normal(0, _between(random, 1, 30), tilt.shape) * held[:, None]
    return np.asarray(tilt + tremor)


def _between(random: np.random.Generator, low: float, high: float) -> float:
    """Draw a number whose logarithm is uniform."""
    return float(np.exp(random.uniform(np.log(low), np.log(high))))
