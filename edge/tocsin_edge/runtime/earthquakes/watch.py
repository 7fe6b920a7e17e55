"""A running gateway's earthquake watch. Samples go through it, and never to the river's pipeline.

Each source's thread filters its own blocks, outside the gateway's lock. That is taken only to
change an alarm. The model's keeper and the waveforms' writer have a thread each.
"""

import threading
import time
from collections.abc import Sequence
from functools import partial
from typing import cast

from tocsin_edge.base.errors import describe
from tocsin_edge.base.readings import Report
from tocsin_edge.core.portable.alarms import Demand
from tocsin_edge.runtime.earthquakes.model import ModelKeeper
from tocsin_edge.runtime.state import GatewayState
from tocsin_edge.seismic.alarm import MODEL_FAULT, STORAGE_FAULT, demand_of, sensor_fault
from tocsin_edge.seismic.archive import Archive, Recording
from tocsin_edge.seismic.station import Station
from tocsin_edge.seismic.stream import MAX_DEVICES, Block, SampleStream
from tocsin_edge.sensors.base import Counts
from tocsin_edge.sensors.protocols.accelerometers.base import Accelerometer
from tocsin_edge.sensors.source import Deliver
from tocsin_edge.status import AccelerometerStatus, EarthquakeStatus

_FIRST_SAMPLES_S = 60.0  # a sensor may start later than its gateway
_REVIEW_S = 1.0


class Watch:
    def __init__(self, state: GatewayState) -> None:
        assert state.earthquake
        self._state, self._monitor, self._settings = (
            state,
            state.earthquake,
            state.config.earthquake,
        )
        self._model, self._archive = (
            ModelKeeper(state.config),
            Archive(state.config.gateway.state_dir),
        )
        self._sensors = {s.label: cast(Accelerometer, s) for s in state.config.accelerometers}
        self._stations: dict[str, dict[str, Station]] = {label: {} for label in self._sensors}
        self._started = self._reviewed = time.monotonic()
        self._shaken: list[Station] = []  # those that felt the present earthquake, or the last
        self._shocks = 0
        self._unsaved: dict[str, Recording] = {}
        self._has_unsaved = threading.Event()
        self._storage_problem: str | None = None
        self.jobs = [self._model.keep_until, self._save_until]
        self.inlets: dict[str, Deliver] = {
            label: partial(self._take, sensor, self._stations[label])
            for label, sensor in self._sensors.items()
        }

    def _take(
        self,
        sensor: Accelerometer,
        stations: dict[str, Station],
        reports: Sequence[Report],
        counts: Counts,
    ) -> bool:
        now, wall, model = time.monotonic(), time.time(), self._model
        for block in cast(Sequence[Block], reports):
            if station := stations.get(block.device) or self._add(sensor, block.device, now):
                station.take(block, now, wall, model.thresholds, model.ask)
            else:
                counts.refuse_line(f"more than {MAX_DEVICES} devices send; list yours in 'devices'")
        return False

    def _add(self, sensor: Accelerometer, device: str, now: float) -> Station | None:
        stations = self._stations[sensor.label]
        if len(stations) >= MAX_DEVICES:
            oldest = min(stations, key=lambda name: stations[name].heard_at)
            if stations[oldest].is_listening(now):
                return None
            del stations[oldest]
        name = sensor.name or self._state.config.gateway.name
        if sensor.devices:
            name = device
        elif stations or (len(self._sensors) > 1 and not sensor.name):
            name = f"{device} on {sensor.label}" if device else sensor.label
        stream = SampleStream(sensor.rate, sensor.scale)
        stations[device] = Station(name, stream, self._review, self._save_later)
        return stations[device]

    def _all(self) -> list[Station]:
        return [each for stations in self._stations.values() for each in list(stations.values())]

    def tick(self) -> None:
        if (now := time.monotonic()) - self._reviewed < _REVIEW_S:
            return
        self._reviewed = now
        faults = {sensor_fault(label): self._trouble(label, now) for label in self._sensors}
        faults |= {MODEL_FAULT: self._model.problem, STORAGE_FAULT: self._storage_problem}
        self._review(faults)
        for station in self._shaken:
            if not station.is_listening(now):
                station.keep_waveform()

    def _trouble(self, label: str, now: float) -> str | None:
        """Return a sensor's fault, None if it has none, or "" if it is too soon to say."""
        sensor, stations = self._sensors[label], list(self._stations[label].values())
        working = [station for station in stations if station.is_listening(now)]
        if working and not sensor.devices:  # a device may have come back under another address
            stations = working
        for station in stations:
            if trouble := station.trouble(now):
                return f"{station.name}: {trouble}" if len(stations) > 1 else trouble
        unheard = {name or key for key, name in sensor.devices.items()} - {s.name for s in working}
        if working and not unheard:
            return None
        if now - self._started < _FIRST_SAMPLES_S:
            return ""
        return f"no samples have come from {min(unheard)}" if unheard else "no samples have come"

    def _review(self, faults: dict[str, str | None] | None = None) -> None:
        """Bring the alarms up to date with the stations."""
        state, monitor, now = self._state, self._monitor, time.monotonic()
        with state.lock:
            working = [s for s in self._all() if s.is_listening(now)]
            was_on = monitor.called is Demand.AT_ONCE
            shaking = [station.earthquake is not None for station in working]
            # One that is stuck still sends samples, but would never agree.
            able = sum(1 for s in working if s.earthquake or not s.trouble(now))
            monitor.called = demand_of(shaking, min(self._settings.at_least, able), was_on)
            if monitor.called is Demand.AT_ONCE:
                before = self._shaken if was_on else []
                self._shaken = before + [s for s in working if s.earthquake and s not in before]
            self._describe()
            monitor.faults.update(faults or {})
            events = [*monitor.judge(state.clock.now())]
            for each in monitor.fault_monitors if faults else ():
                events += each.judge(state.clock.now())
            if events:
                state.announce(events)
                state.announce(state.pipeline.judge_followers(state.clock.now()))

    def _describe(self) -> None:
        """The alarm speaks of the station that shook hardest."""
        felt = [station.shaking for station in self._shaken if station.shaking]
        self._monitor.shaking = max(felt, key=lambda each: each.pga_gal or 0.0, default=None)
        self._monitor.limit = self._model.thresholds.limit
        shocks = max((s.earthquake.shocks for s in self._shaken if s.earthquake), default=0)
        self._monitor.is_new_shock, self._shocks = shocks > self._shocks, shocks

    def _save_later(self, recording: Recording) -> None:
        self._unsaved[recording.file_name] = recording
        self._has_unsaved.set()

    def _save_until(self, stop: threading.Event) -> None:
        while not stop.is_set():
            self._has_unsaved.wait(1.0)
            self._has_unsaved.clear()
            self._save()
        for station in self._all():
            station.keep_waveform()
        self._save()

    def _save(self) -> None:
        for name in list(self._unsaved):
            recording = self._unsaved.pop(name)
            try:
                self._archive.save(recording, self._settings.waveforms)
                self._storage_problem = None
            except OSError as error:
                self._storage_problem = describe(error)
                if len(self._unsaved) < MAX_DEVICES:
                    self._unsaved.setdefault(name, recording)

    @property
    def model_version(self) -> int | None:
        return self._model.version

    def status(self) -> EarthquakeStatus:
        now = time.monotonic()
        devices = tuple(
            AccelerometerStatus(each.name, each.stream.rate or None, each.is_listening(now))
            for each in self._all()
        )
        limit = self._model.thresholds.limit
        return EarthquakeStatus(limit, self._model.version, devices, self._monitor.shaking)
