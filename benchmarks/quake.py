"""The earthquake watch beside the usual ObsPy script, on the same Raspberry Shake packets.

    python -m benchmarks.quake [--seconds 30] [--alarms 100]

Processor time and memory are measured with packets at their real pace, on quiet ground and then in
an earthquake. The delay is from the deciding packet to a pin, over one real record played again and
again. The siren is a real GPIO output on gpiozero's mock pins.
"""

import argparse
import os
import select
import socket
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import chdir, contextmanager
from pathlib import Path

import numpy as np
import polars as pl

from benchmarks import data
from benchmarks.gateway import Contender
from benchmarks.river import BIN
from benchmarks.valley import LAUNCHER
from tocsin_edge.runtime import control_socket

RECORD = "shaking/quakes/tw20160205-meinong/W208.parquet"
ONSET_S = 10
_BRIEF_S = 0.0005  # between packets whose pace does not matter
CONFIG = """
[gateway]
name = "bench"
state_dir = "state"
trusted_keys = ["operator.pub"]
[[sensor]]
port = "udp://127.0.0.1:%d"
protocol = "raspberryshake"
[[output]]
type = "gpio"
pin = 17
active = "high"
[web]
port = 0
"""


class Shake:
    """Sends a contender its packets, and watches its pin."""

    def __init__(self, process: subprocess.Popen, port: int, pin: int) -> None:
        self.usage, self._pin, self._time = Contender(process, None, []), pin, 1.8e9
        self._socket = socket.socket(type=socket.SOCK_DGRAM)
        self._socket.connect(("127.0.0.1", port))
        self.is_high = False

    def send(self, samples: np.ndarray, wait_s: float) -> float | None:
        """Send a quarter of a second. If the pin then goes high, return how long that took."""
        counts = np.round((samples + np.array([980.665, 0, 0])) * 3845).astype(int).T.tolist()
        packets = [
            f"{{'{name}', {self._time:.3f}, {', '.join(map(str, counts[axis]))}}}".encode()
            for name, axis in (("EHZ", 0), ("ENZ", 0), ("ENE", 1), ("ENN", 2))
        ]
        self._time += 0.25
        for packet in packets[:-1]:
            self._socket.send(packet)
        sent = time.perf_counter()
        self._socket.send(packets[-1])
        while not select.select([self._pin], [], [], wait_s)[0]:
            if not self._is_behind():
                return None
        took = time.perf_counter() - sent
        self.is_high = os.read(self._pin, 100).endswith(b"1")
        return took if self.is_high else None

    def _is_behind(self) -> bool:
        """Whether packets still wait in its socket."""
        address = f"0100007F:{self._socket.getpeername()[1]:04X}"
        rows = map(str.split, Path("/proc/net/udp").read_text().splitlines())
        return any(row[1] == address and not row[4].endswith(":00000000") for row in rows)

    def play(self, samples: np.ndarray, wait_s: float) -> list[float]:
        blocks = samples[: len(samples) // 25 * 25].reshape(-1, 25, 3)
        return [took for block in blocks if (took := self.send(block, wait_s)) is not None]

    def share_of_a_core(self, samples: np.ndarray) -> float:
        before = self.usage.cpu_seconds()
        self.play(samples, 0.25)
        return (self.usage.cpu_seconds() - before) / (len(samples) / 100)


@contextmanager
def running(name: str, port: int) -> Iterator[Shake]:
    pin, far_end = os.pipe()
    script = Path(__file__).with_name("usual_quake_script.py")
    words = ["-c", LAUNCHER, "run"] if name == "tocsin" else [script, str(port)]
    command = [sys.executable, *words, str(far_end)]
    quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
    with subprocess.Popen(command, pass_fds=[far_end], **quiet) as process:
        try:
            while not (_has_model() if name == "tocsin" else select.select([pin], [], [], 0)[0]):
                assert process.poll() is None, f"{name} stopped"
                time.sleep(0.2)
            yield Shake(process, port, pin)
        finally:
            process.terminate()


def _has_model() -> bool:
    status = control_socket.ask(Path("state"), "status")
    return bool(status and status["earthquake"]["model_version"])


def quiet(seconds: int) -> np.ndarray:
    return np.random.default_rng(seconds).normal(0, 0.05, (100 * seconds, 3))


def measure(shake: Shake, record: np.ndarray, seconds: int, alarms: int) -> list[str]:
    shake.play(quiet(30), _BRIEF_S)
    at_rest = shake.share_of_a_core(quiet(seconds))
    shaken = shake.share_of_a_core(record[ONSET_S * 100 :][: seconds * 100])
    memory, delays = shake.usage.mebibytes(), []
    while len(delays) < alarms:
        shake.play(quiet(30), _BRIEF_S)
        while shake.is_high:
            shake.play(quiet(5), _BRIEF_S)
        blocks = iter(record[ONSET_S * 100 :][:1000].reshape(-1, 25, 3))
        while not shake.is_high:
            delays += shake.play(next(blocks), 0.03)
    median, p99 = np.percentile(delays, [50, 99]) * 1e3
    return [f"{at_rest:.2%}", f"{shaken:.2%}", f"{memory:.0f}", f"{median:.2f}", f"{p99:.2f}"]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seconds", type=int, default=30)
    parser.add_argument("--alarms", type=int, default=100)
    args = parser.parse_args()
    record = pl.read_parquet(data.path(RECORD)).select("z_gal", "x_gal", "y_gal").to_numpy()
    with socket.socket(type=socket.SOCK_DGRAM) as probe:
        probe.bind(("127.0.0.1", 0))
        port = probe.getsockname()[1]
    with tempfile.TemporaryDirectory() as folder, chdir(folder):
        Path("gateway.toml").write_text(CONFIG % port)
        for command in (
            "tocsin quake starter -o run",
            "tocsin keygen operator",
            "tocsin bundle run --key operator.key -o quake.tocsin",
            "tocsin-edge install quake.tocsin",
        ):
            program, *words = command.split()
            subprocess.run([BIN / program, *words], check=True, stdout=subprocess.DEVNULL)
        print("| | Core, at rest | Core, shaking | MiB | To the pin, median ms | p99 ms |")
        print("|---|--:|--:|--:|--:|--:|")
        for name in ("tocsin", "ObsPy script"):
            with running(name, port) as shake:
                figures = measure(shake, record - record[0], args.seconds, args.alarms)
            print(f"| {name} | {' | '.join(figures)} |", flush=True)


if __name__ == "__main__":
    main()
