"""Tells systemd that the gateway is ready and alive, so that it restarts one that has stalled."""

import os
import socket
from contextlib import suppress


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
