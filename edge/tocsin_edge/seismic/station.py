"""One accelerometer, from its blocks to its earthquakes, its health and its waveform. No I/O."""

import math
from collections.abc import Callable

from tocsin_edge.base.times import format_roughly, format_time
from tocsin_edge.core.alarms.messages import Shaking
from tocsin_edge.seismic.archive import Recording
from tocsin_edge.seismic.detector import Ask, Detector, Earthquake
from tocsin_edge.seismic.features import Thresholds
from tocsin_edge.seismic.health import DEAD_S, Health
from tocsin_edge.seismic.intensity import IntensityMeter
from tocsin_edge.seismic.stream import Block, Placed, SampleStream
from tocsin_edge.seismic.waveform import BEFORE_S, Waveform

_READY_S = 2.0  # of samples, before its silence means that the ground is still
_LONG_AWAY_S = 60.0  # after this the filters start afresh, since what they last saw is over
_SAVING_S = 10.0  # during an earthquake, since the power may fail before it ends
_DATES = (1e9, 4e9)  # any other time on a sensor's clock only counts from when it was switched on


class Station:
    def __init__(
        self,
        name: str,
        stream: SampleStream,
        on_change: Callable[[], None],
        save: Callable[[Recording], None],
    ) -> None:
        """`on_change` is called as soon as an earthquake starts or ends, before slower work."""
        self.name, self.stream, self._on_change, self._save = name, stream, on_change, save
        self.heard_at = -math.inf
        self.earthquake: Earthquake | None = None
        self.shaking: Shaking | None = None  # in that earthquake, or else in the last one
        self._filters: tuple[Detector, Health] | None = None
        self._waveform = Waveform(0.0)
        self._meter: IntensityMeter | None = None
        self._detected = self._start = 0.0  # of the earthquake and its waveform, since 1970
        self._saved_at = 0

    def take(self, block: Block, now: float, wall: float, thresholds: Thresholds, ask: Ask) -> None:
        if self._filters and now - self.heard_at > DEAD_S:
            self._filters[1].resume(now)
        for placed in self.stream.take(block, now):
            if not self._filters or self._filters[0].rate != self.stream.rate:
                self._begin(placed, Health(self.stream.rate, now))
            elif now - self.heard_at > _LONG_AWAY_S and not placed.is_late:
                self._begin(placed, self._filters[1])
            if not self.earthquake:
                self._waveform.forget_before(placed.number - int(BEFORE_S * self.stream.rate))
            self._waveform.put(placed.number, placed.axes)
            if not placed.is_late:
                self.heard_at = now
                self._detect(placed, wall, thresholds, ask)

    def _begin(self, placed: Placed, health: Health) -> None:
        self._end()
        rate = self.stream.rate
        self._filters = Detector(rate, [axis[0] for axis in placed.axes]), health
        self._waveform = Waveform(rate, placed.number)

    def _detect(self, placed: Placed, wall: float, thresholds: Thresholds, ask: Ask) -> None:
        assert self._filters
        detector, health = self._filters
        motion, before = detector.motion, detector.samples
        detector.take(placed.axes, thresholds, ask)
        health.take(placed.axes, (motion.z.rest, motion.x.rest, motion.y.rest))
        if (quake := detector.earthquake) is None:
            self._end()
        elif quake is not self.earthquake:
            self._start_earthquake(quake, placed, quake.first_call - before, wall)
        else:
            self._measure(placed)

    def _start_earthquake(self, quake: Earthquake, placed: Placed, at: int, wall: float) -> None:
        """`at` is the place in `placed` of the sample that decided it."""
        waveform, time = self._waveform, placed.time
        if time is None or not _DATES[0] < time < _DATES[1]:
            time = wall - (len(placed.axes[0]) - 1) / waveform.rate
        self._detected = time + at / waveform.rate
        self._start = time - (placed.number - waveform.first) / waveform.rate
        self.earthquake, self._saved_at = quake, len(waveform) - 1
        self.shaking = Shaking(self.name, format_time(self._detected), quake.expected_gal)
        self._on_change()

    def _measure(self, placed: Placed) -> None:
        """It starts a block after the alarm, since catching up would hold up the siren's thread."""
        assert self.shaking
        waveform, spans = self._waveform, [placed.axes]
        if self._meter is None:
            spans = [[axis[span] for axis in waveform.axes] for span in waveform.unbroken()]
            first_second = [axis[: int(waveform.rate)] for axis in spans[0]]
            self._meter = IntensityMeter(waveform.rate, [sum(a) / len(a) for a in first_second])
        for axes in spans:
            self._meter.add(axes)
        self.shaking = Shaking(**vars(self.shaking) | vars(self._meter.intensity))
        if len(waveform) - self._saved_at > _SAVING_S * waveform.rate:
            self.keep_waveform()

    def _end(self) -> None:
        if self.earthquake:
            self.keep_waveform()
            self.earthquake = self._meter = None
            self._on_change()

    def keep_waveform(self) -> None:
        """Have the present earthquake's waveform saved, if it has grown."""
        if self.earthquake and len(self._waveform) != self._saved_at:
            self._saved_at = len(self._waveform)
            self._save(Recording(self.name, self._detected, self._start, self._waveform.copy()))

    def is_listening(self, now: float) -> bool:
        """Return whether it would detect an earthquake now."""
        is_ready = self._filters and self._filters[0].samples >= _READY_S * self._filters[0].rate
        return bool(is_ready or self.earthquake) and now - self.heard_at <= DEAD_S

    def trouble(self, now: float) -> str | None:
        if self.stream.problem or not self._filters:
            return self.stream.problem
        if now - self.heard_at > DEAD_S:
            return f"no samples have come for {format_roughly(now - self.heard_at)}"
        return self._filters[1].trouble(now)
