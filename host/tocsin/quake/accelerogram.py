"""One station's record of three axes."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import signal

from tocsin_edge.base.errors import TocsinError
from tocsin_edge.seismic import intensity
from tocsin_edge.seismic.units import LEAST_RATE_HZ, MOST_GAL, MOST_RATE_HZ, rate_of
from tocsin_firmware.floats import Array


@dataclass(frozen=True, eq=False)
class Accelerogram:
    name: str  # its file, within the folder that was given
    times: Array  # in seconds from the first sample
    samples: Array  # a row of z, x and y for each time, in gal
    rate: float

    @classmethod
    def of(cls, name: str, times: Array, samples: Array) -> "Accelerogram":
        """Put samples in order, once each, and leave out those that are blank or garbled."""
        times, firsts = np.unique(times, return_index=True)
        samples, times = samples[firsts], times - times[0]
        usable = (np.abs(samples) <= MOST_GAL).all(axis=1)
        if usable.sum() < max(2, len(times) / 2):
            raise TocsinError("most of its samples are blank, or above 20 g; check their unit")
        return cls(name, times[usable], samples[usable], _rate(times))

    @cached_property
    def motion(self) -> Array:
        """The samples without gravity, offsets and drift: what a record is scored on."""
        return self.high_passed(self.samples - self.samples[: int(self.rate)].mean(axis=0))

    def high_passed(self, series: Array) -> Array:
        return _filtered(intensity.drift_filter(self.rate), series)

    def intensity(self) -> intensity.Intensity:
        velocity = _filtered(intensity.velocity_filter(self.rate), self.motion)
        weighted = np.linalg.norm(_filtered(intensity.jma_filter(self.rate), self.motion), axis=1)
        held = np.sort(weighted)[-intensity.jma_samples(self.rate) :][0]
        return intensity.Intensity.of(self.peak, float(np.abs(velocity).max()), float(held))

    @cached_property
    def peak_so_far(self) -> Array:
        return np.maximum.accumulate(np.abs(self.motion).max(axis=1))

    @property
    def peak(self) -> float:
        return float(self.peak_so_far[-1])

    def first_time(self, rising: Array, levels: Array | float) -> Array:
        """Return when a series that never falls first reaches each level, or infinity."""
        return np.append(self.times, np.inf)[rising.searchsorted(levels)]

    def reaches(self, limit: float) -> float:
        return float(self.first_time(self.peak_so_far, limit))


def _filtered(sections: list[intensity.Section], series: Array) -> Array:
    return np.asarray(signal.sosfilt(np.array(sections), series, axis=0))


def _rate(times: Array) -> float:
    """Measure the rate on the first second alone, so that no alarm depends on later samples."""
    steps = np.diff(times[: max(2, int(times.searchsorted(1.0, "right")))])
    rate = rate_of(steps.tolist())
    if not LEAST_RATE_HZ <= rate <= MOST_RATE_HZ * 1.01:
        raise TocsinError(
            f"its times give {rate:.4g} samples a second, and 25 to {MOST_RATE_HZ:.0f} are needed; "
            "give times in seconds, or name the column like time_ms"
        )
    return rate
