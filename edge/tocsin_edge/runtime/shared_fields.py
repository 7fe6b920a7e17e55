"""Keeps two devices that send the same field from being taken for one.

The first that is heard owns the field. Another's readings are kept as FIELD#2, FIELD#3 and so on,
and `field-fault` is raised. Until the config is mended, nobody knows which of them the alarms are
meant for, so each is also judged by a copy of the rules, and an alarm sounds if any copy does.
"""

import threading
from collections.abc import Sequence
from dataclasses import dataclass, field
from ipaddress import ip_address
from math import inf
from typing import Any

from tocsin_edge.base.readings import Report
from tocsin_edge.core.alarms.monitors import Monitor
from tocsin_edge.core.portable.alarms import HAZARDS, AlarmId, Demand
from tocsin_edge.runtime.state import FIELD_FAULT, GatewayState
from tocsin_edge.sensors.base import MAX_DEVICES, Counts

_FORGET_AFTER_S = 86400.0  # a device that is silent for this long has been taken away
_MAX_COPIES = 64


@dataclass
class _Rival:
    """A device that sends fields that others own."""

    number: int
    fields: set[str] = field(default_factory=set)
    copy: GatewayState | None = None  # of the rules, if any of them watches one of its fields


class SharedFields:
    def __init__(self, state: GatewayState) -> None:
        self._state, self._lock = state, threading.Lock()
        self._owners: dict[str, str] = {}  # each field's device
        self._heard: dict[str, float] = {}  # when each device last was
        self._moved: set[str] = set()  # IP addresses that a device seems to have left
        self._rivals: dict[str, _Rival] = {}
        self._room = state.config.spare_channels + len(state.config.needed(None))

    def take(self, reports: Sequence[Report], counts: Counts) -> bool:
        """Stands in for `GatewayState.take`."""
        in_doubt, owners, clock = False, self._owners, self._state.clock
        for report in reports:
            device = report.device
            for name, _ in report.readings:
                if owners.get(name) != device:
                    in_doubt |= self._take_apart(report, counts)
                    break
            else:
                in_doubt |= self._state.take([report], counts)
            if device in self._heard:
                self._heard[device] = clock.now()  # a simulation's clock has only now moved
        return in_doubt

    def _take_apart(self, report: Report, counts: Counts) -> bool:
        with self._lock:
            now = self._state.clock.now()
            if report.device in self._heard or len(self._heard) < 4 * MAX_DEVICES:
                self._heard[report.device] = now
            shared = {n for n, _ in report.readings if not self._claim(n, report.device, now)}
            rival = self._rival(report.device, shared) if shared else None
        readings = [each for each in report.readings if each[0] not in shared]
        theirs = [each for each in report.readings if each[0] in shared]
        in_doubt = False
        if rival:
            readings += [(f"{name}#{rival.number}", value) for name, value in theirs]
        if rival and rival.copy:
            in_doubt = rival.copy.take([report._replace(readings=theirs)], Counts())
            self._follow_copies()
        return self._state.take([report._replace(readings=readings)], counts) or in_doubt

    def _claim(self, name: str, device: str, now: float) -> bool:
        """Whether the field is this device's, or now becomes so."""
        owner = self._owners.get(name)
        if owner is None:
            if len(self._owners) < self._room or name in self._watched():
                self._owners[name] = device
            return True
        if owner != device and not self._is_gone(owner, now):
            if not (_is_address(owner) and _is_address(device)):
                return False
            # A device may change its address. There are two only if the old address returns.
            if device in self._moved or device in self._rivals:
                return False
            if len(self._moved) < MAX_DEVICES:
                self._moved.add(owner)
        self._owners[name] = device
        return True

    def _is_gone(self, device: str, now: float) -> bool:
        return now - self._heard.get(device, -inf) > _FORGET_AFTER_S

    def _rival(self, device: str, fields: set[str]) -> _Rival | None:
        rivals = self._rivals
        if device not in rivals:
            if len(rivals) >= MAX_DEVICES:
                return None
            taken = {each.number for each in rivals.values()}
            rivals[device] = _Rival(next(n for n in range(2, len(taken) + 3) if n not in taken))
        rival = rivals[device]
        if not fields <= rival.fields:
            rival.fields |= fields
            self._give_copy(rival)
        return rival

    def _give_copy(self, rival: _Rival) -> None:
        if rival.copy or rival.fields.isdisjoint(self._watched()):
            return
        if sum(each.copy is not None for each in self._rivals.values()) < _MAX_COPIES:
            rival.copy = GatewayState(self._state.config, self._state.clock, lambda *_: None)
            rival.copy.set_model(self._state.pipeline.spec)

    def _watched(self) -> set[str | None]:
        config = self._state.config
        return set(map(config.root_field, config.needed(self._state.pipeline.spec)))

    def tick(self) -> dict[str, str | None]:
        """Let time pass. Returns the fault's reason, or None."""
        now, spec = self._state.clock.now(), self._state.pipeline.spec
        with self._lock:
            had_rivals = bool(self._rivals)
            self._forget(now)
            for rival in self._rivals.values():
                if rival.copy is None:
                    self._give_copy(rival)
                    continue
                if rival.copy.pipeline.spec != spec:
                    rival.copy.set_model(spec)
                rival.copy.tick({})
                rival.copy.new_rows()
            reason = self._reason()
        if had_rivals:
            self._follow_copies()
        return {FIELD_FAULT: reason}

    def _forget(self, now: float) -> None:
        oldest = min(list(self._heard.values()), default=now)
        if now - oldest > _FORGET_AFTER_S:
            for device in [each for each in list(self._heard) if self._is_gone(each, now)]:
                del self._heard[device]
                self._moved.discard(device)
                self._rivals.pop(device, None)
        for device, rival in list(self._rivals.items()):
            rival.fields = {name for name in rival.fields if self._owners[name] != device}
            if not rival.fields:
                del self._rivals[device]

    def _follow_copies(self) -> None:
        """Hold on each of the gateway's alarms that a copy has raised, and release the others."""
        state, raised = self._state, dict[AlarmId, Monitor]()
        with self._lock:
            for copy in filter(None, (rival.copy for rival in self._rivals.values())):
                with copy.lock:
                    while copy.queries:  # with no model to ask, its `--warn` condition decides
                        copy.pipeline.score(copy.queries.popleft())
                    raised |= {m.id: m for m in copy.pipeline.monitors if m.alarm.active}
            with state.lock:
                for monitor in state.pipeline.monitors:
                    other = raised.get(monitor.id) if monitor.id.source in HAZARDS else None
                    if other is not monitor.elsewhere:
                        monitor.elsewhere = other
                        if other and (
                            events := monitor.step(
                                state.clock.now(), Demand.UNKNOWN, other.alarm.evidence
                            )
                        ):
                            state.announce(events)
                        monitor.alarm.due = -inf
                        state.processor.reconsider()

    def _reason(self) -> str | None:
        if not self._rivals:
            return None
        device, rival = next(iter(self._rivals.items()))
        name = min(rival.fields & self._watched() or rival.fields)
        owner = self._owners[name]
        remedy = "give one of the two sensors a prefix"
        if owner.partition(" on ")[2] == device.partition(" on ")[2] != "":
            remedy = "set by_sender = true, or name them in devices"
        return f"{owner} and {device} both send {name!r:.70}; {remedy}"

    def dump(self) -> dict[str, Any]:
        with self._lock:
            rivals = {}
            for device, rival in self._rivals.items():
                saved = None
                if rival.copy:
                    with rival.copy.lock:
                        saved = rival.copy.saved.dump()
                rivals[device] = {
                    "owners": {n: self._owners[n] for n in rival.fields},
                    "copy": saved,
                }
            return {"naming": self._naming(), "rivals": rivals}

    def restore(self, saved: dict[str, Any]) -> None:
        """The same device keeps each field, and an alarm that a rival raised stays raised."""
        if saved["naming"] != self._naming():
            return
        now = self._state.clock.now()
        for device, its in saved["rivals"].items():
            self._owners |= its["owners"]
            self._heard |= dict.fromkeys([device, *its["owners"].values()], now)
            rival = self._rival(device, set(its["owners"]))
            if rival and rival.copy and its["copy"]:
                rival.copy.restore(its["copy"])
        self._follow_copies()

    def _naming(self) -> str:
        """Changes when the config does anything that could mend a clash."""
        return repr(self._state.config.sensor)


def _is_address(device: str) -> bool:
    try:
        ip_address(device.partition(" on ")[0])
    except ValueError:
        return False
    return True
