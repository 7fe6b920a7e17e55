"""200 LoRaWAN stations on one gateway: uplinks a second, packet to siren, and memory.

Each uplink is a whole message of The Things Stack, with a level, rain and a temperature. Each
station has a rule on its level. The siren is a real GPIO output on gpiozero's mock pins.
"""

import argparse
import getpass
import json
import os
import random
import select
import socket
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from datetime import UTC, datetime
from pathlib import Path
from statistics import quantiles
from urllib.request import urlopen

from benchmarks.river import BIN, CHANNEL, prepare
from tocsin_edge.runtime import control_socket

STATIONS = 200
GIVE_UP_S = 5.0  # a siren that never sounds counts as this late
CALM, FLOOD, LIMIT = 2.95, 3.02, 3.0  # so near that the rise is believed at once
CONFIG = """
[gateway]
name = "valley"
state_dir = "state"
trusted_keys = {keys}
[[sensor]]
port = "{url}"
protocol = "ttn"
[[output]]
type = "gpio"
pin = 17
active = "high"
[web]
port = 0
"""
RULE = '[[alarm]]\nname = "s{0}"\nchannel = "s{0}_level_m"\nabove = {1}\n'
RULE += 'off_delay = "0s"\ndeadband = 0.01\n'
# The gateway, with a pin that writes each of its changes to a pipe.
LAUNCHER = """
import os, sys, gpiozero
from gpiozero.pins.mock import MockFactory, MockPin
class Pin(MockPin):
    def _change_state(self, value):
        if value != self._state:
            os.write(PIPE, b"1" if value else b"0")
        self._state = value
PIPE = int(sys.argv.pop())
gpiozero.Device.pin_factory = MockFactory(pin_class=Pin)
from tocsin_edge.cli import main
main()
"""
UPLINK = {
    "end_device_ids": {
        "device_id": "s%(station)d",
        "application_ids": {"application_id": "valley"},
        "dev_eui": "0004A30B001C0530",
        "join_eui": "800000000000000C",
        "dev_addr": "00BCB929",
    },
    "correlation_ids": ["gs:uplink:01HZ4YH6S0V7R2T9WQ3C5XKJ8M"],
    "received_at": "%(time)s",
    "uplink_message": {
        "session_key_id": "AXA50tHUGUucuzS/bCGMNw==",
        "f_port": 1,
        "f_cnt": "COUNT",
        "frm_payload": "gkHeAAAJ",
        "decoded_payload": {"level_m": "LEVEL", "rain_mm": 0.0, "temp_c": 9.5},
        "rx_metadata": [
            {
                "gateway_ids": {"gateway_id": "ridge", "eui": "9C5C8E00001A05C4"},
                "time": "%(time)s",
                "timestamp": 2463457000,
                "rssi": -95,
                "channel_rssi": -95,
                "snr": 5.2,
                "uplink_token": "ChIKEAoEZ3R3MRIInFyOAAAaBcQQ6L3Vlgk=",
                "channel_index": 2,
            }
        ],
        "settings": {
            "data_rate": {"lora": {"bandwidth": 125000, "spreading_factor": 7}},
            "frequency": "868300000",
            "timestamp": 2463457000,
        },
        "received_at": "%(time)s",
        "consumed_airtime": "0.056576s",
        "network_ids": {"net_id": "000013", "tenant_id": "ttn", "cluster_id": "eu1"},
        "last_battery_percentage": {"f_cnt": 1, "value": 88.5, "received_at": "%(time)s"},
    },
}
TEMPLATE = json.dumps(UPLINK).replace('"COUNT"', "%(count)d").replace('"LEVEL"', "%(level).3f")

Send = Callable[[int, bytes], object]


def free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as taken:
        return taken.getsockname()[1]


def await_true(check: Callable[[], object]) -> None:
    deadline = time.monotonic() + 120
    while not check():
        assert time.monotonic() < deadline
        time.sleep(0.1)


@contextmanager
def by_udp() -> Iterator[tuple[str, Send]]:
    port = free_port()
    with socket.socket(type=socket.SOCK_DGRAM) as sender:
        yield f"udp://127.0.0.1:{port}", lambda _, data: sender.sendto(data, ("127.0.0.1", port))


@contextmanager
def by_mqtt() -> Iterator[tuple[str, Send]]:
    from paho.mqtt.client import CallbackAPIVersion, Client

    port, client = free_port(), Client(CallbackAPIVersion.VERSION2)
    Path("broker.conf").write_text(
        f"user {getpass.getuser()}\nlistener {port} 127.0.0.1\nallow_anonymous true\n"
    )
    command = ["mosquitto", "-c", "broker.conf"]
    with Path("broker.log").open("w") as log, subprocess.Popen(command, stderr=log) as broker:
        try:
            await_true(lambda: "running" in Path("broker.log").read_text())
            client.connect("127.0.0.1", port, keepalive=0)
            client.socket().setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            await_true(lambda: client.loop(0.1) or client.is_connected())
            yield (
                f"mqtt://127.0.0.1:{port}/v3/+/devices/+/up",
                lambda station, data: client.publish(f"v3/valley/devices/s{station}/up", data),
            )
        finally:
            broker.terminate()


class Valley:
    """Sends the stations' uplinks in turn, and floods one station after another."""

    def __init__(self, send: Send, siren: int) -> None:
        self._send, self._siren, self.sent = send, siren, 0
        self._raised_at: float | None = None
        self._is_quiet = True
        self._next_flood, self._random = 5 * STATIONS, random.Random(1)
        self.latencies: list[float] = []

    def play(self, rate: int, seconds: float) -> None:
        start = time.perf_counter()
        for number in range(round(rate * seconds)):
            while (wait := start + number / rate - time.perf_counter()) > 0:
                self._watch_siren(wait)
            self._watch_siren(0)
            self._send_next()

    def _send_next(self) -> None:
        count, station = divmod(self.sent, STATIONS)
        if self._raised_at and time.perf_counter() - self._raised_at > GIVE_UP_S:
            self.latencies.append(GIVE_UP_S)
            self._raised_at, self._is_quiet = None, True
        floods = self._is_quiet and self.sent >= self._next_flood
        stamp = datetime.now(UTC).isoformat().replace("+00:00", "Z")
        level = FLOOD if floods else CALM + count % 7 / 1000
        values = {"station": station, "count": count, "time": stamp, "level": level}
        uplink = (TEMPLATE % values).encode()
        if floods:
            self._is_quiet, self._raised_at = False, time.perf_counter()
        self._send(station, uplink)
        self.sent += 1

    def _watch_siren(self, timeout: float) -> None:
        if select.select([self._siren], [], [], timeout)[0]:
            if os.read(self._siren, 1) == b"0":  # the station's next uplink has cleared it
                # The next flood may come while the gateway is still storing this one.
                self._is_quiet, self._next_flood = (
                    True,
                    self.sent + self._random.randrange(STATIONS),
                )
            elif self._raised_at:
                self.latencies.append(time.perf_counter() - self._raised_at)
                self._raised_at = None


def processes(pid: int) -> list[Path]:
    own = Path("/proc", str(pid))
    lists = (path.read_text().split() for path in own.glob("task/*/children"))
    return [own, *(Path("/proc", child) for children in lists for child in children)]


def cpu_seconds(pid: int) -> float:
    tasks = (task for path in processes(pid) for task in path.glob("task/*/schedstat"))
    return sum(int(path.read_text().split()[0]) for path in tasks) / 1e9


def peak_mebibytes(pid: int) -> float:
    """The most resident memory that each process has had, summed. A shared page counts in each."""
    statuses = ((path / "status").read_text() for path in processes(pid))
    return sum(int(text.split("VmHWM:")[1].split()[0]) for text in statuses) / 1024


def status() -> dict:
    return control_socket.ask(Path("state"), "status") or {}


def write_config(url: str, with_model: bool) -> None:
    text = CONFIG.format(url=url, keys='["../operator.pub"]' if with_model else "[]")
    text += "".join(RULE.format(station, LIMIT) for station in range(STATIONS))
    if with_model:  # the first station stands in for the model's own
        sources = {CHANNEL: "level_m", "rain_mm": "rain_mm", "pet_mm": "rain_mm"}
        text += "".join(f'[channel.{to}]\nsource = "s0_{name}"\n' for to, name in sources.items())
    Path("gateway.toml").write_text(text)
    if with_model:
        subprocess.run([BIN / "tocsin-edge", "install", "../model.tocsin"], check=True)


def measure(url: str, send: Send, args: argparse.Namespace) -> dict[str, float]:
    write_config(url, args.model)
    siren, pin = os.pipe()
    command = [sys.executable, "-c", LAUNCHER, "run", str(pin)]
    with ExitStack() as stack:
        log = stack.enter_context(Path("gateway.log").open("w"))
        gateway = subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=log, pass_fds=[pin])
        stack.enter_context(gateway)
        stack.callback(gateway.terminate)
        await_true(lambda: any(sensor["connected"] for sensor in status().get("sensors", ())))
        await_true(
            lambda: status()["page"]["url"] and (status()["model"]["version"] or not args.model)
        )
        valley, before = Valley(send, siren), cpu_seconds(gateway.pid)
        valley.play(args.rate, args.seconds)
        used = cpu_seconds(gateway.pid) - before
        time.sleep(1)
        last = status()
        for page in ("", "status.json", "metrics"):
            urlopen(last["page"]["url"] + page).read()
        taken = last["sensors"][0]["lines"]
        percentiles = quantiles(valley.latencies, n=100, method="inclusive")
        return {
            "Uplinks taken a second": taken / args.seconds,
            "Uplinks lost": valley.sent - taken,
            "Channels": len(last["channels"]),
            "Alarms timed": len(valley.latencies),
            "Packet to siren, median, µs": percentiles[49] * 1e6,
            "Packet to siren, p99, µs": percentiles[98] * 1e6,
            "Processor time an uplink, µs": used / taken * 1e6,
            "Peak resident memory, MiB": peak_mebibytes(gateway.pid),
        }


def main() -> None:
    transports = {"mqtt": by_mqtt, "udp": by_udp}
    parser = argparse.ArgumentParser(prog="./run bench valley", description=__doc__)
    parser.add_argument("--over", nargs="+", choices=transports, default=list(transports))
    parser.add_argument("--rate", type=int, default=2000, help="uplinks a second; default: 2000")
    parser.add_argument("--seconds", type=float, default=70, help="for each; default: 70")
    parser.add_argument("--model", action="store_true", help="also run the Sieve's model")
    args = parser.parse_args()
    columns = []
    with tempfile.TemporaryDirectory() as folder:
        os.chdir(folder)
        if args.model:
            prepare()
        for name in args.over:
            Path(folder, name).mkdir()
            os.chdir(Path(folder, name))
            with transports[name]() as (url, send):
                columns.append(measure(url, send, args))
    print(f"\n| {STATIONS} stations | {' | '.join(args.over)} |\n|---{'|--:' * len(columns)}|")
    for title in columns[0]:
        digits = 1 if "MiB" in title else 0
        print(f"| {title} | {' | '.join(f'{each[title]:,.{digits}f}' for each in columns)} |")


if __name__ == "__main__":
    main()
