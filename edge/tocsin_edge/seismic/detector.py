"""One device's samples in, and the start and end of each earthquake out. It does no I/O.

Time here is counted in samples, so a record gives the same result at any speed.
"""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from tocsin_edge.seismic.features import Thresholds, features, levels_of
from tocsin_edge.seismic.motion import Motion
from tocsin_edge.seismic.stream import Axes

# Gives the model's answer to each row, or none at all if there is no model.
Ask = Callable[[list[list[float]]], Sequence[Sequence[float]]]

CALM_S = 15.0  # an earthquake is over after this long with no call and little shaking
_LITTLE = 0.125  # of the limit
_LONGEST_CODA_S = 120.0  # after the last call, in case something else keeps the sensor moving
_LULL_S = 5.0  # a call after such a lull is a new shock


class Frame(NamedTuple):
    sample: int  # counted from the detector's first
    peak: float
    shaking: float
    row: list[float] | None  # the model's features, if the ground may be moving


@dataclass
class Earthquake:
    first_call: int  # each of these is a sample's number
    last_call: int
    last_moving: int
    expected_gal: float | None  # if the model called before the limit was reached
    shocks: int = 1


class Detector:
    def __init__(self, rate: float, first: Sequence[float]) -> None:
        self.rate, self.motion, self.samples = rate, Motion(), 0
        self.earthquake: Earthquake | None = None
        self.motion.start(rate, *first)

    def take(self, axes: Axes, thresholds: Thresholds, ask: Ask) -> None:
        if frames := self.frames(axes):
            self._judge(frames, thresholds, ask)
        if quake := self.earthquake:
            is_calm = self.samples - quake.last_moving > CALM_S * self.rate
            if is_calm or self.samples - quake.last_call > _LONGEST_CODA_S * self.rate:
                self.earthquake = None

    def frames(self, axes: Axes) -> list[Frame]:
        """Filter the samples, and return the frames in which the sensor was moving."""
        motion, frames = self.motion, []
        screen = motion.screen
        for number, ends_frame in enumerate(map(motion.add, *axes), self.samples):
            if ends_frame and screen.triggered:
                row = features(levels_of(motion)) if screen.plausible else None
                frames.append(Frame(number, motion.peak, screen.shaking, row))
        self.samples += len(axes[0])
        return frames

    def _judge(self, frames: list[Frame], thresholds: Thresholds, ask: Ask) -> None:
        calls: list[tuple[int, float | None]] = [
            (frame.sample, None) for frame in frames if thresholds.is_reached(frame.shaking)
        ]
        asked = [frame for frame in frames if frame.row]
        if asked and not calls:  # shaking at the limit does not wait for the model
            answers = ask([frame.row for frame in asked if frame.row])
            for frame, (log_peak, chance) in zip(asked, answers, strict=False):
                if thresholds.is_coming(log_peak, chance):
                    calls.append((frame.sample, float(round(math.exp(min(log_peak, 10))))))
        for sample, expected in calls:
            self._call(sample, expected)
        if quake := self.earthquake:
            moving = [f.sample for f in asked if f.peak > _LITTLE * thresholds.limit]
            quake.last_moving = max(quake.last_moving, quake.last_call, *moving)

    def _call(self, sample: int, expected: float | None) -> None:
        if self.earthquake is None:
            self.earthquake = Earthquake(sample, sample, sample, expected)
        elif sample - self.earthquake.last_call > _LULL_S * self.rate:
            self.earthquake.shocks += 1
        self.earthquake.last_call = sample
