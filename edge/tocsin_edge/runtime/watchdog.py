"""Notices a model that has crashed or hung, and starts the gateway again in the same process.

A native model runs without Python's lock. So a crash in it is made to put its thread to sleep, and
then looks like a hang: one call that is still running several looks later. Looks are counted, not
timed, so a machine that was merely paused raises no suspicion.
"""

import ctypes
import json
import os
import signal
import socket
import sys
from collections.abc import Iterator
from contextlib import suppress
from types import FrameType
from typing import Any, NoReturn

from tocsin_edge.inference import engines

CRASH_SIGNALS = (signal.SIGILL, signal.SIGTRAP, signal.SIGBUS, signal.SIGFPE, signal.SIGSEGV)
LOOK_EVERY_S = 0.3
_LOOKS_AT_A_MODEL = 4
_LOOKS_AT_A_STALL = 50
_HANDOVER = "TOCSIN_HANDOVER_FD"


def sleep_on_crash() -> None:
    """C's `sleep` gets the signal's number as its seconds, 4 or more. The handler is used once, so
    a crash that nobody notices in that time then kills the process in the usual way."""
    libc = ctypes.CDLL(None)
    if hasattr(libc, "sysv_signal"):
        for number in CRASH_SIGNALS:
            libc.sysv_signal(int(number), libc.sleep)


class Watchdog:
    def __init__(self) -> None:
        self.ticks = 0  # the sensing loop counts these up
        self._seen, self._stalled_for = -1, 0
        self._calls: dict[FrameType, int] = {}

    def stuck_in_a_model(self) -> int | None:
        """The thread that is, if any."""
        calls = dict(_model_calls())
        self._calls = {call: self._calls.get(call, 0) + 1 for call in calls}
        return next((calls[c] for c, n in self._calls.items() if n >= _LOOKS_AT_A_MODEL), None)

    def stalled(self) -> bool:
        self._stalled_for = self._stalled_for + 1 if self.ticks == self._seen else 0
        self._seen = self.ticks
        return self._stalled_for >= _LOOKS_AT_A_STALL


def _model_calls() -> Iterator[tuple[FrameType, int]]:
    for thread, top in sys._current_frames().items():
        frame: FrameType | None = top
        while frame:
            if frame.f_code.co_name == "predict" and frame.f_globals is vars(engines):
                yield frame, thread
            frame = frame.f_back


def start_again(state: dict[str, Any]) -> NoReturn:
    """The state goes through memory, since the disk may be the trouble."""
    descriptor = os.memfd_create("tocsin-handover", 0)
    with os.fdopen(descriptor, "w", closefd=False) as file:
        json.dump(state, file)
    os.lseek(descriptor, 0, os.SEEK_SET)
    environment = os.environ | {_HANDOVER: str(descriptor)}
    os.execve(sys.executable, [sys.executable, *sys.orig_argv[1:]], environment)


def handed_over() -> dict[str, Any] | None:
    if _HANDOVER not in os.environ:
        return None
    with os.fdopen(int(os.environ.pop(_HANDOVER))) as file:
        return dict(json.load(file))


class Systemd:
    """sd_notify. Does nothing unless systemd started us."""

    def __init__(self) -> None:
        self._address = os.environ.get("NOTIFY_SOCKET", "")
        if self._address.startswith("@"):
            self._address = "\0" + self._address[1:]
        self._every = min(int(os.environ.get("WATCHDOG_USEC") or 0) / 4e6, 5.0)
        self._next = 0.0

    def notify(self, message: str) -> None:
        if self._address:
            with suppress(OSError), socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as sender:
                sender.sendto(message.encode(), socket.MSG_DONTWAIT, self._address)

    def alive(self, now: float) -> None:
        if self._every and now >= self._next:
            self._next = now + self._every
            self.notify("WATCHDOG=1")
