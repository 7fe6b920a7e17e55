"""A sensor from a config, read in this process with no gateway around it."""

import socket
import threading
from contextlib import contextmanager
from pathlib import Path

from tests.support.commands import eventually
from tests.support.gateways import write_config
from tocsin_edge.base.clocks import SystemClock
from tocsin_edge.config import load_config, read_config
from tocsin_edge.sensors import source as sources
from tocsin_edge.sensors.base import Counts


def table(port, protocol="json", more=""):
    baud = "" if "://" in port else "baud = 9600\n"
    return f'[[sensor]]\nport = "{port}"\n{baud}protocol = "{protocol}"\n{more}\n'


def configured(port, protocol="json", more=""):
    write_config(sensors=table(port, protocol, more))
    return load_config(Path("gateway.toml")).sensor[0]


def mistakes(port, protocol="json", more=""):
    write_config(sensors=table(port, protocol, more))
    return read_config(Path("gateway.toml"))[1]


def packet_decoder(protocol, more=""):
    return configured("udp://127.0.0.1:5005", protocol, more).decoder(Counts(), {})


def send_udp(port, *datagrams, source="127.0.0.1"):
    with socket.socket(type=socket.SOCK_DGRAM) as sender:
        sender.bind((source, 0))
        for datagram in datagrams:
            sender.sendto(datagram, ("127.0.0.1", port))


class Heard:
    def __init__(self, sensor, clock, doubts):
        self.reports, self._doubts = [], doubts
        self.source = sources.new_source(sensor, self._deliver, clock)
        self.counts = self.source.counts

    def _deliver(self, reports, _counts):
        self.reports += reports
        return any(self._doubts(dict(report.readings)) for report in reports)

    def readings(self, count):
        eventually(lambda: len(self.reports) >= count)
        return [dict(report.readings) for report in self.reports]

    def refusal(self, count=1):
        eventually(lambda: self.counts.bad_lines >= count)
        return self.counts.last_problem

    def problem(self):
        eventually(lambda: "not been opened" not in (self.source.problem or "not been opened"))
        return self.source.problem


@contextmanager
def reading(port, protocol="json", more="", opens=True, clock=None, doubts=lambda _: False):
    heard = Heard(configured(port, protocol, more), clock or SystemClock(), doubts)
    stop, wake = threading.Event(), sources._WAKE_S
    sources._WAKE_S = 0.02  # so that it stops at once
    thread = threading.Thread(target=heard.source.read_until, args=(stop,), daemon=True)
    thread.start()
    try:
        if opens:
            eventually(lambda: heard.source.opened)
        yield heard
    finally:
        stop.set()
        thread.join(30)
        sources._WAKE_S = wake
