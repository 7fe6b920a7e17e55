"""A `[[sensor]]` with peers, at work. Only a gateway that has one imports this."""

import logging
import os
import threading
import time
from collections import deque
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from math import inf
from typing import Any

from tocsin_edge.base.errors import TocsinError, describe
from tocsin_edge.base.readings import Report
from tocsin_edge.core.portable.alarms import Demand
from tocsin_edge.core.screening.intake import Taken
from tocsin_edge.runtime.state import GatewayState
from tocsin_edge.sensors.base import Counts, Sensor
from tocsin_edge.sensors.protocols.peers import FLEET_PORT, PeerSensor
from tocsin_edge.sensors.source import Deliver, ReadingSource
from tocsin_edge.sensors.transports.base import LOCAL, Link, Origin
from tocsin_edge.sharing import frames
from tocsin_edge.sharing.frames import AlarmState, Call, FrameFinder, Update
from tocsin_edge.sharing.keys import read_key
from tocsin_edge.sharing.peer import Peer
from tocsin_edge.sharing.receiver import Arrival, LinkReceiver
from tocsin_edge.sharing.sender import LinkSender
from tocsin_edge.status import SensorStatus

log = logging.getLogger(__name__)

_WAKE_S = 0.05  # the longest that an alarm waits to be sent
_RETRY_KEYS_S = 30.0
_REST_OF_FRAME_S = 0.5
_MOST_DOUBTFUL = 8
_LISTS_DIFFER = "the two ends list different channels or alarms"
_MOST_WAITING = 4096  # steps, while a port takes its time to open
_DEMANDS = {
    AlarmState.UNKNOWN: Demand.UNKNOWN,
    AlarmState.CLEAR: Demand.OFF,
    AlarmState.RAISED: Demand.ON,
}


class PeerSource(ReadingSource):
    """Runs each peer's sender and receiver over one radio, or over the fleet's broker."""

    sensor: PeerSensor

    def __init__(self, sensor: Sensor, state: GatewayState) -> None:
        super().__init__(sensor, state.take, state.clock)
        self._state, self._simulated = state, state.config.gateway.simulated
        self._senders: list[tuple[Peer, LinkSender]] = []
        self._receivers: list[tuple[Peer, LinkReceiver]] = []
        self._taken: deque[Taken] = deque(maxlen=_MOST_WAITING)
        self._finder = FrameFinder()
        self._turn, self._pause = 0, 0.0 if self._simulated else self.sensor.pause
        self._quiet_until = self._latest = -inf
        self._told: object = None
        self._doubtful: list[bytes] = []
        self._judge_at = inf
        self._refused: set[str] = set()  # the peers whose last frame was
        self.saved: dict[str, Any] = {}  # by peer: how far its records have been taken
        self._sent = {name for peer in sensor.peers for name in peer.send}
        if self._sent:
            state.processor.listeners.append(self._listen)

    def restore(self, saved: dict[str, Any]) -> None:
        self.saved = {
            peer.name: saved[peer.name] for peer in self.sensor.peer if peer.name in saved
        }

    def read_until(self, stop: threading.Event) -> None:
        while not (self._senders or self._receivers):
            try:
                self._make_ends()
            except (OSError, TocsinError) as error:
                self.problem = describe(error)
                log.error("%s: %s", self.sensor.label, self.problem)
                self._state.tick({p.fault: self.problem for p in self.sensor.peer if p.receives})
                if stop.wait(_RETRY_KEYS_S):
                    return
        super().read_until(stop)

    def status(self) -> SensorStatus:
        found = super().status()
        return replace(found, port=FLEET_PORT) if self.sensor.over_fleet else found

    def _listen(self, taken: Taken) -> None:
        """Called with each step's readings, under the state's lock."""
        if any(name in self._sent for name, _ in taken.readings):
            self._taken.append(taken)

    def _make_ends(self) -> None:
        config, spec = self._state.config, self._state.pipeline.spec
        own, budget = config.gateway.name, self.sensor.new_budget()
        for peer, secret in [(peer, read_key(peer.key)) for peer in self.sensor.peer]:
            new_link = partial(frames.Link, secret, simulated=self._simulated)
            if peer.sends:
                link = new_link(own, peer.name, peer.send, peer.send_alarms)
                channels = [peer.unsent(n, config.resolve(n, spec)) for n in link.channels]
                run = int.from_bytes(os.urandom(2))
                sender = LinkSender(link, channels, peer.every, peer.quickest, budget, run)
                self._senders.append((peer, sender))
            if peer.receives:
                link = new_link(peer.name, own, peer.receive, peer.receive_alarms)
                receiver = LinkReceiver(link, peer.every, budget, _new_ticket)
                self._receivers.append((peer, receiver))
                try:
                    if peer.name in self.saved:
                        receiver.load(self.saved[peer.name])
                except (KeyError, ValueError, TypeError) as error:
                    log.error("what had come from %s could not be restored: %r", peer.name, error)

    def _open(self) -> Link:
        self._keep_up(None)  # while there is no port, peers still fall silent and records pile up
        if not self.sensor.over_fleet:
            return super()._open()
        from tocsin_edge.fleet.peer_link import BrokerLink

        return BrokerLink(self._state.config, self.sensor, self)

    def _use(self, link: Link, stop: threading.Event) -> None:
        while not stop.is_set() and self._is_healthy(time.monotonic()):
            if self._doubtful and time.monotonic() > self._judge_at:
                self._refuse_doubtful()
            has_sent = self._keep_up(link)
            link.receive(min(self._pause, _WAKE_S) if has_sent else _WAKE_S)

    def _now(self) -> float:
        return max(self._clock.now(), self._latest)

    def _keep_up(self, link: Link | None) -> bool:
        """Pass on the news in both directions. Returns whether a frame was sent."""
        while self._taken:
            taken = self._taken.popleft()
            for _, sender in self._senders:
                for name, value in taken.readings:
                    sender.add(taken.time, name, value)
        now = self._now()
        if self._simulated and not now:  # its time has not begun
            return False
        for _, sender in self._senders:
            sender.set_alarms(self._own_alarms(sender.link.alarms))
        for peer, receiver in self._receivers:
            self._pass_on(peer, receiver, receiver.idle(now))
        self._tell(now)
        return time.monotonic() >= self._quiet_until and self._send_one(link, now)

    def _send_one(self, link: Link | None, now: float) -> bool:
        ends: list[tuple[Peer, LinkReceiver | LinkSender]] = [*self._receivers, *self._senders]
        for _ in ends:  # in turn, so that no peer's backlog holds up another's alarm
            self._turn = (self._turn + 1) % len(ends)
            peer, end = ends[self._turn]
            if frame := end.next_frame(now):
                if link:
                    link.send_to(peer.name, frame)
                self._quiet_until = time.monotonic() + self._pause
                return True
        return False

    def _own_alarms(self, names: Sequence[str]) -> tuple[AlarmState, ...]:
        states = {demand: state for state, demand in _DEMANDS.items()}
        with self._state.lock:
            return tuple(states[self._state.pipeline.standing(name)] for name in names)

    def _tell(self, now: float) -> None:
        """Give the pipeline the peers' alarms and faults, whenever they change."""
        alarms, faults = dict[tuple[str, str], Demand](), dict[str, str | None]()
        for peer, receiver in self._receivers:
            alarms |= {(peer.name, n): _DEMANDS[s] for n, s in receiver.alarms(now).items()}
            problem = receiver.problem(now)
            if problem and peer.name in self._refused:
                problem = f"its frames are refused; it may be that {_LISTS_DIFFER}"
            faults[peer.fault] = problem
        if (alarms, faults) != self._told:
            self._told = alarms, faults
            with self._state.lock:
                self._state.pipeline.peer_alarms.update(alarms)
                for peer, receiver in self._receivers:
                    if faults[peer.fault] and receiver.is_silent(now):
                        self._mark_silent(peer)
            self._state.tick(faults)

    def _mark_silent(self, peer: Peer) -> None:
        config, pipeline = self._state.config, self._state.pipeline
        for name in pipeline.histories:
            if config.station_of(name) == peer.name:
                pipeline.recent.mark_silent(name, f"{peer.name} has fallen silent")
        self._state.processor.reconsider()

    def _pass_on(self, peer: Peer, receiver: LinkReceiver, arrivals: Sequence[Arrival]) -> None:
        device = f"{peer.name} on {self.sensor.label}"
        for made_at, readings in arrivals:
            named = [(peer.local_name(name), value) for name, value in readings]
            report = Report(None, named, [], {}, device, age=max(self._clock.now() - made_at, 0.0))
            if self._simulated:
                report = report._replace(time=made_at, age=None)
            self.hand_over([report])
        if arrivals:
            self.saved = self.saved | {peer.name: receiver.dump()}

    # What the transport calls.

    def stream(self, origin: Origin = LOCAL, mid_line: bool = False) -> "PeerSource":
        return self

    def end(self) -> None:
        self._finder = FrameFinder()

    def feed(self, data: bytes) -> None:
        for frame in self._finder.feed(data):
            if self._hear(frame):
                self._finder.confirm()
                self._doubtful = [each for each in self._doubtful if each not in frame]
            else:  # it may be the inside of a real frame, whose end is yet to come
                self._doubtful.append(frame)
        self._judge_at = time.monotonic() + _REST_OF_FRAME_S
        if len(self._doubtful) > _MOST_DOUBTFUL:
            self._refuse_doubtful()

    def packet(self, data: bytes, origin: Origin) -> None:
        self.end()
        self.feed(data)

    def _listeners(self, frame: bytes) -> list[tuple[Peer, LinkReceiver | LinkSender]]:
        ends = self._senders if frames.is_call(frame) else self._receivers
        return [(peer, end) for peer, end in ends if end.link.id == frames.link_id(frame)]

    def _hear(self, frame: bytes) -> bool:
        """Return whether a peer made it."""
        for peer, end in self._listeners(frame):
            message = end.link.read(frame)
            if isinstance(message, Call) and isinstance(end, LinkSender):
                end.hear(self._now(), message)
            elif isinstance(message, Update) and isinstance(end, LinkReceiver):
                if self._simulated:
                    self._latest = max(self._latest, message.clock)
                self._refused.discard(peer.name)
                self._pass_on(peer, end, end.hear(self._now(), message, frame))
                self._tell(self._now())
            else:
                continue
            self.counts.lines += 1
            self._silence.heard(time.monotonic())
            return True
        return False

    def _refuse_doubtful(self) -> None:
        for frame in self._doubtful:
            if listeners := self._listeners(frame):
                self._refused.add(name := listeners[0][0].name)
                self.refuse(f"a frame of {name} is forged or damaged, or {_LISTS_DIFFER}")
            else:
                self.refuse("a frame is another link's, or the ends differ in their key or names")
        self._doubtful = []


def without_fields(reserved: frozenset[str], deliver: Deliver) -> Deliver:
    """Keep other sensors from speaking for a peer."""

    def filtered(reports: Sequence[Report], counts: Counts) -> bool:
        kept = []
        for report in reports:
            readings = [each for each in report.readings if each[0] not in reserved]
            if len(readings) < len(report.readings):
                counts.refuse_line("it sends a field that belongs to a peer; give it a prefix")
                report = report._replace(readings=readings)
            kept.append(report)
        return deliver(kept, counts)

    return filtered


def _new_ticket() -> int:
    return int.from_bytes(os.urandom(4)) or 1
