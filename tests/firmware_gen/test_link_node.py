"""A microcontroller sends to the gateway's own receiver."""

import subprocess
from contextlib import contextmanager
from pathlib import Path

import pytest

from tests.support import needs, nodes
from tests.support.links import SECRET, Air, Village, give_calls, new_sender
from tocsin.deploy.links import write_node
from tocsin_edge.sharing.frames import AlarmState

CONFIG = """
[gateway]
name = "village"
state_dir = "state"
[[sensor]]
port = "/dev/serial0"
baud = 9600
protocol = "tocsin"
[[sensor.peer]]
name = "upper"
key = "key.link"
receive = ["level_m", "rain_mm"]
receive_alarms = ["high"]
"""
STRICT = ["-std=c99", "-Wall", "-Wextra", "-Werror"]


def library(config=CONFIG):
    Path("key.link").write_text(f"tocsin-link-1 {SECRET.hex()}\n")
    Path("village.toml").write_text(config)
    write_node("upper", Path("village.toml"), Path("node"))
    return Path("node/TocsinLink/src")


@contextmanager
def board(*command):
    """Gives a function that sends one line to the board, and returns what its radio sent."""
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as run:

        def step(*words):
            print(*words, file=run.stdin, flush=True)
            while not (line := run.stdout.readline()).startswith(">"):
                assert line
            return bytes.fromhex(line[1:])

        yield step
        run.stdin.close()
    assert run.returncode == 0


def test_a_node_sends_the_very_frames_that_a_gateway_would():
    source = library()
    assert (source / "tocsin_link.c").stat().st_mode & 0o777 == 0o600
    files = [nodes.HERE / "link_host.c", source / "tocsin_link.c"]
    checks = ["-fsanitize=address,undefined", "-fno-sanitize-recover", "-DTOCSIN_LINK_RECORDS=255"]
    nodes.output_of([needs.program("gcc"), *STRICT, *checks, "-I", source, *files, "-o", "link"])
    twin, village, air, heard, frames = new_sender(run=0), Village(), Air(), b"", 0
    with board("./link") as step:
        for now in range(4, 30000, 4):
            air.lost = 1 if 9000 < now < 16000 else 0.2
            level, rain = now // 600 % 23 / 8 - 1, now // 3000 % 2 / 4
            state = AlarmState.RAISED if 20000 < now < 22000 else AlarmState.CLEAR
            if is_read := now % 60 == 0:
                twin.add(now, "level_m", level)
                twin.add(now, "rain_mm", rain)
            twin.set_alarms((state,))
            frame = step(now, int(state), int(is_read), level, rain)
            assert frame == (twin.next_frame(now) or b""), now
            frames += bool(frame)
            if heard := air.carry(village.step(now, air.carry(frame))):
                step(0, heard.hex())
                if not twin._ticket and any(give_calls(twin, now, heard)):
                    twin._run = twin._ticket & 0xFFFF  # a node has no run until its first ticket
                else:
                    give_calls(twin, now, heard)
    assert frames > 100
    assert village.rain() == pytest.approx(62.5, abs=1)


@pytest.mark.parametrize("left_out", ["receive =", "receive_alarms ="])
def test_a_link_of_channels_alone_or_of_alarms_alone_builds(left_out):
    source = library(CONFIG.replace(left_out, "#")) / "tocsin_link.c"
    nodes.output_of([needs.program("gcc"), *STRICT, "-fsyntax-only", source])


def test_the_sketch_on_an_uno_reports_its_gauges_and_its_float_switch():
    library()
    elf = nodes.build_sketch(Path("node").absolute(), "TocsinLink/examples/Gauge/Gauge.ino")
    needs.program("simavr")
    nodes.output_of(["gcc", "-O2", nodes.HERE / "link_uno.c", "-lsimavr", "-lelf", "-o", "uno"])
    village, call = Village(), b""
    with board("./uno", elf) as step:
        for now in range(1, 14):  # 3 V is 12 mA, which is half of the probe's 5 m
            tips, is_lifted = int(3 <= now < 8), int(now >= 5)
            call = village.step(now, step(3000, tips, is_lifted, call.hex() or "-"))
            if now == 9:
                assert village.receiver.alarms(now) == {"high": AlarmState.CLEAR}
    assert village.receiver.alarms(now) == {"high": AlarmState.RAISED}
    assert village.rain() == pytest.approx(1.0)
    assert village.series("level_m")[-1][1] == pytest.approx(2.5, abs=0.01)
