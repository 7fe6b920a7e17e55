"""The earthquake alarm and its faults, as monitors that stand among the pipeline's own."""

from collections.abc import Sequence

from tocsin_edge.core.alarms.annunciator import Annunciator
from tocsin_edge.core.alarms.messages import AlarmDetails, Shaking
from tocsin_edge.core.alarms.monitors import FaultMonitor, Monitor
from tocsin_edge.core.portable.alarms import AlarmId, Demand, Severity, Source
from tocsin_edge.core.settings.rules import ACK_FOR_S

MODEL_FAULT = "model-fault:earthquake"
STORAGE_FAULT = "storage-fault:waveforms"


def sensor_fault(label: str) -> str:
    return f"sensor-fault:{label}"


def demand_of(shaking: Sequence[bool], at_least: int, sounding: bool) -> Demand:
    """`shaking` is the word of each device that is heard. Once it sounds, one is enough."""
    needed = 1 if sounding else max(at_least, 1)
    if sum(shaking) >= needed:
        return Demand.AT_ONCE
    return Demand.OFF if shaking else Demand.UNKNOWN


class EarthquakeMonitor(Monitor):
    """The gateway's `Watch` sets its attributes, under the gateway's lock."""

    def __init__(self, name: str, severity: Severity, latch: bool, sensors: Sequence[str]) -> None:
        alarm = Annunciator(0.0, 0.0, latch, ACK_FOR_S)
        super().__init__(AlarmId(Source.RULE, name), alarm, severity)
        self.called = Demand.UNKNOWN
        self.shaking: Shaking | None = None
        self.limit: float | None = None
        self.is_new_shock = False
        names = [MODEL_FAULT, STORAGE_FAULT, *map(sensor_fault, sensors)]
        self.faults: dict[str, str | None] = {}
        self.fault_monitors = [FaultMonitor(each, 0.0, self.faults) for each in names]

    def demand(self, now: float) -> Demand:
        return self.called

    def explain(self, now: float) -> AlarmDetails:
        return AlarmDetails(limit=self.limit, shaking=self.shaking)

    def _worse(self, now: float, demand: Demand) -> str | None:
        return "a new shock has come since it was acknowledged" if self.is_new_shock else None
