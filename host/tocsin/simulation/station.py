"""A simulated station: plays a record down a pseudo-terminal, as a sensor would down a cable."""

import csv
import fcntl
import io
import json
import os
import select
import termios
import time
import tty
from collections.abc import Callable, Iterator
from pathlib import Path
from types import TracebackType

import numpy as np

from tocsin.progress import Progress, silent
from tocsin.records.options import DEFAULTS, ReadOptions
from tocsin.records.table import read_table
from tocsin.records.timeline import Timeline, read_as_written, time_columns
from tocsin_edge.base.errors import TocsinError, suggest
from tocsin_edge.base.readings import TIME_FIELD
from tocsin_edge.base.times import format_time

_POLL_S = 0.02
_SETTLE_S = 0.3  # a reader throws away whatever arrives while it sets up the port


def load_record(path: Path, drop: float, seed: int, options: ReadOptions = DEFAULTS) -> Timeline:
    """Read the file's measurements as they were written, with that share of them left out."""
    table = read_table([path], options)
    times = time_columns(table, options.time)
    others = [name for name in table.names if name not in times]
    channels = [n for n in others if not table.bookkeeping(n, True) and not table.is_text(n)]
    return read_as_written(table, times, channels).with_dropouts(drop, np.random.default_rng(seed))


def _json_lines(record: Timeline) -> Iterator[str]:
    for now, readings in record.reports():
        yield json.dumps({TIME_FIELD: format_time(now), **dict(readings)}) + "\r\n"


def _csv_lines(record: Timeline) -> Iterator[str]:
    for row, (now, readings) in enumerate(record.reports()):
        text = io.StringIO()
        writer = csv.DictWriter(text, [TIME_FIELD, *record.channels])
        if row == 0:
            writer.writeheader()
        writer.writerow({TIME_FIELD: format_time(now), **dict(readings)})
        yield text.getvalue()


PROTOCOLS = {"json": _json_lines, "csv": _csv_lines}


class Station:
    """Owns the pty. `port` is what a gateway opens; `give_up` ends any wait for one."""

    def __init__(self, link: Path | None = None, give_up: Callable[[], bool] = bool) -> None:
        if link and (link.exists() or link.is_symlink()):
            if not (
                link.is_symlink() and str(link.readlink()).startswith(("/dev/pts/", "/dev/ttys"))
            ):
                raise TocsinError(f"{link}: it exists; choose another name for the link")
            link.unlink()  # left by a station that was killed
        self._master, slave = os.openpty()
        tty.setraw(slave)
        self._device, self._link, self._give_up = Path(os.ttyname(slave)), link, give_up
        os.close(slave)  # so that the master can tell when a reader has it open
        os.set_blocking(self._master, False)
        self.port = link or self._device
        if link:
            link.symlink_to(self._device)

    def __enter__(self) -> "Station":
        return self

    def __exit__(self, kind: object, error: object, trace: TracebackType | None) -> None:
        if self._link:
            self._link.unlink(missing_ok=True)
        os.close(self._master)

    def play(
        self, record: Timeline, speed: float, protocol: str = "json", progress: Progress = silent
    ) -> None:
        """Play at `speed` times real time, or with no pauses at 0, until all has been read."""
        if protocol not in PROTOCOLS:
            raise TocsinError(f"--protocol {protocol!r} is unknown; {suggest(protocol, PROTOCOLS)}")
        progress(f"Waiting for a gateway to open {self.port}", 0.0)
        self.await_reader()
        start, lines = time.monotonic(), PROTOCOLS[protocol](record)
        for done, (now, line) in enumerate(zip(record.times.tolist(), lines, strict=True)):
            if speed:
                time.sleep(max(start + (now - record.times[0]) / speed - time.monotonic(), 0.0))
            self.send(line.encode())
            progress(format_time(now), done / len(record.times))
        self.drain()

    def send(self, data: bytes) -> None:
        while data:
            if self._events() & select.POLLHUP:
                self.await_reader()
            try:
                data = data[os.write(self._master, data) :]
            except BlockingIOError:
                self._pause(0.001)

    def drain(self) -> None:
        """Closing the master would throw away what the reader has not yet taken."""
        slave = os.open(self._device, os.O_RDONLY | os.O_NOCTTY)
        try:
            quiet = 0
            deadline = time.monotonic() + 30
            while quiet < 5 and time.monotonic() < deadline:
                waiting = any(fcntl.ioctl(slave, termios.FIONREAD, bytes(4)))
                quiet = 0 if waiting else quiet + 1
                self._pause(_POLL_S)
        finally:
            os.close(slave)

    def _events(self) -> int:
        poller = select.poll()
        poller.register(self._master, select.POLLOUT)
        return next((events for _, events in poller.poll(0)), 0)

    def await_reader(self) -> None:
        while self._events() & select.POLLHUP:
            self._pause(_POLL_S)
        self._pause(_SETTLE_S)

    def _pause(self, seconds: float) -> None:
        if self._give_up():
            raise TocsinError(f"{self.port}: the gateway has stopped")
        time.sleep(seconds)
