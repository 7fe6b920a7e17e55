"""Things on the far end of a serial line."""

import os
import select
import threading
import tty
from contextlib import contextmanager, suppress
from pathlib import Path

from tocsin_edge.sensors.base import Counts
from tocsin_edge.sensors.registry import PROTOCOLS

LINE_PROTOCOLS = {name: {} for name in ("json", "csv", "keyvalue", "nmea", "wxt")}
LINE_PROTOCOLS["regex"] = {"pattern": (r"R(?P<a>.+)",)}


def decoder_for(protocol, **keys):
    sensor = PROTOCOLS[protocol](port=Path("port"), baud=9600, protocol=protocol, **keys)
    return sensor.decoder(Counts(), {})


@contextmanager
def device(link, respond):
    """A pty whose far end calls `respond(data, master)` with what arrives, or with b"" if idle."""
    master, slave = os.openpty()
    tty.setraw(slave)
    Path(link).symlink_to(os.ttyname(slave))
    stop = threading.Event()

    def serve():
        while not stop.is_set():
            with suppress(BlockingIOError):
                ready = select.select([master], [], [], 0.01)[0]
                if answer := respond(os.read(master, 4096) if ready else b"", master):
                    os.write(master, answer)

    os.set_blocking(master, False)
    thread = threading.Thread(target=serve, daemon=True)
    thread.start()
    try:
        yield master
    finally:
        stop.set()
        thread.join()
        Path(link).unlink()
        os.close(master)
        os.close(slave)


class Modem:
    """Takes text messages as 3GPP TS 27.005 describes, echoing as modems do."""

    def __init__(self):
        self.texts, self.unreachable = [], set()
        self._heard, self._number, self._wide = "", None, False

    def __call__(self, data, _master):
        self._heard += data.decode()
        answer = data.decode()
        if self._number is not None and "\x1a" in self._heard:
            text, self._heard = self._heard.split("\x1a")
            number, self._number = self._number, None
            if self._wide:
                number, text = (bytes.fromhex(part).decode("utf-16-be") for part in (number, text))
            if number in self.unreachable:
                return f"{answer}\r\n+CMS ERROR: 331\r\n".encode()
            self.texts.append((number, text))
            answer += "\r\n+CMGS: 1\r\n\r\nOK\r\n"
        elif self._number is None and "\r" in self._heard:
            command, self._heard = self._heard.lstrip("\x1b").split("\r")
            if command.startswith("AT+CSCS"):
                self._wide = "UCS2" in command
            if command.startswith("AT+CMGS"):
                self._number = command.split('"')[1]
            answer += "\r\n> " if self._number else "\r\nOK\r\n"
        return answer.encode()
