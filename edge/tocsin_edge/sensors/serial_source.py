"""Keeps one serial port open and read."""

import logging
import os
import select
import threading
import time
from collections import deque
from collections.abc import Iterator
from itertools import cycle
from math import inf

import serial

from tocsin_edge.base.readings import Report, to_report
from tocsin_edge.sensors.base import BusSensor, LineSensor, Sensor
from tocsin_edge.sensors.devices import PORT_ERRORS, open_port
from tocsin_edge.sensors.lines import Decoder
from tocsin_edge.sensors.source import Deliver, ReadingSource

log = logging.getLogger(__name__)

_RETRY_S = (0.02, 0.5)  # the first wait, and the longest
_WAKE_S = 1.0
_SETTLE_S = 0.05  # at 300 baud and above, a line in progress sends a byte within this time
_STALLED_S = 10.0
_PATIENCE_S = (60.0, 86400.0)


class Silence:
    """Says when a quiet port should be reopened. That resets some sensors, so unless the config
    gives a limit, it allows for the sensor's own pace and backs off while reopening does not help.
    """

    def __init__(self, limit: float | None, now: float) -> None:
        self._limit = limit
        self._gaps = deque([0.0], maxlen=32)
        self._heard = self._since = now
        self._fruitless = 0

    def heard(self, now: float) -> None:
        if now - self._heard > _WAKE_S / 2:
            self._gaps.append(now - self._heard)
        self._heard = self._since = now
        self._fruitless = 0

    def too_long(self, now: float) -> bool:
        learned = max(4 * max(self._gaps), _PATIENCE_S[0]) * 2**self._fruitless
        if now - self._since <= (self._limit or min(learned, _PATIENCE_S[1])):
            return False
        self._since, self._fruitless = now, min(self._fruitless + 1, 20)
        return True


class SerialSource(ReadingSource):
    def __init__(self, sensor: Sensor, deliver: Deliver) -> None:
        super().__init__(sensor, deliver)
        self._silence = Silence(sensor.silence, time.monotonic())

    def read_until(self, stop: threading.Event) -> None:
        sensor = self.sensor
        try:
            if isinstance(sensor, LineSensor):
                self._decoder, self._rounds = Decoder(sensor, self.counts), self._listen
                self._requests = [request.encode() for request in sensor.poll]
            elif isinstance(sensor, BusSensor):
                self._poller, self._rounds = sensor.poller(), self._poll
        except ImportError as error:
            self.problem = f"it needs {error.name}, which is not installed"
            log.error("%s: %s", sensor.label, self.problem)
            stop.wait()
        wait = _RETRY_S[0]
        while not stop.is_set():
            try:
                with open_port(sensor.serial_port) as port:
                    wait = _RETRY_S[0]
                    self._read(port, stop)
            except PORT_ERRORS as error:
                if self.problem != str(error):
                    log.warning("%s: %s; trying again until it opens", self.sensor.label, error)
                self.problem = str(error)
            stop.wait(wait)
            wait = min(wait * 2, _RETRY_S[1])

    def _read(self, port: serial.Serial, stop: threading.Event) -> None:
        counts = self.counts
        complain_at = counts.bad_lines + 1
        for reports in self._rounds(port, stop):
            if reports:
                self._deliver(reports, counts)
                self._silence.heard(time.monotonic())
            elif self._silence.too_long(time.monotonic()):
                log.warning("%s: no reading for too long; reopening it", self.sensor.label)
                return
            if counts.bad_lines >= complain_at:
                complain_at = counts.bad_lines * 10
                log.warning("%s: refused a line: %s", self.sensor.label, counts.last_problem)

    def _note_open(self, port: serial.Serial) -> None:
        self.problem, self.opened = None, self.opened + 1
        log.info("listening on %s", port.port)

    def _listen(self, port: serial.Serial, stop: threading.Event) -> Iterator[list[Report]]:
        decoder, descriptor, waiting = self._decoder, port.fileno(), select.poll()
        waiting.register(descriptor, select.POLLIN)
        decoder.restart(mid_line=bool(waiting.poll(_SETTLE_S * 1000)))
        self._note_open(port)
        requests, last_byte = cycle(self._requests), time.monotonic()
        ask_at = last_byte if self._requests else inf
        while not stop.is_set():
            now = time.monotonic()
            if now >= ask_at:  # spread over the interval, so that answers do not collide
                port.write(next(requests))
                ask_at = now + self.sensor.interval / len(self._requests)
            if waiting.poll(min(_WAKE_S, ask_at - now) * 1000):
                # One read of whatever waits. pyserial's own readline is hundreds of times slower.
                data = os.read(descriptor, 4096)
                if not data:
                    raise OSError("the device is gone")
                yield decoder.feed(data)
                last_byte = time.monotonic()
            else:
                if now - last_byte > _STALLED_S:
                    decoder.stalled()
                yield []

    def _poll(self, port: serial.Serial, stop: threading.Event) -> Iterator[list[Report]]:
        self._note_open(port)
        while not stop.is_set():
            started = time.monotonic()
            for fields in self._poller.poll(port, self.counts):
                yield [self.counts.accept(to_report(fields, self.sensor.prefix))]
            yield []
            stop.wait(started + self.sensor.interval - time.monotonic())
