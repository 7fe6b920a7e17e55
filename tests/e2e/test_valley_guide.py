"""Follows docs/valley.md: its files as they are printed, and each of its commands in turn."""

import os
import re
import shlex
from contextlib import ExitStack, chdir
from pathlib import Path

import polars as pl

from tests.support import needs
from tests.support.commands import EDGE, TOCSIN, eventually, run
from tests.support.devices import Modem, device
from tests.support.gateways import gateway
from tocsin.simulation.radio import radios
from tocsin.simulation.station import Station

GUIDE = (needs.ROOT / "docs/valley.md").read_text()
PROGRAMS = {"tocsin": TOCSIN, "tocsin-edge": EDGE}


def blocks(kind):
    return re.findall(rf"```{kind}\n(.*?)```", GUIDE, re.DOTALL)


def follow(line):
    program, *arguments = shlex.split(line)
    return run(*PROGRAMS[program], *arguments)


def write_record():
    record = pl.read_csv(needs.shared("data/rivers/lambro_costa_it.csv"), infer_schema_length=None)
    record = record.rename({"rain_mm": "upper_rain_mm", "up_caslino_level_m": "upper_level_m"})
    record.filter(pl.col("time") < "2015").write_csv("record.csv")


def echo(millimetres):
    frame = b"\xff" + millimetres.to_bytes(2)
    return frame + bytes([sum(frame) % 256])


def start_on_the_bench(name, stack):
    """The same config, with pseudo-terminals for its ports."""
    config = Path(f"{name}.toml")
    text = config.read_text().replace("/dev/serial/by-id/", "")
    text = text.replace("/dev/serial0", f"{name}-radio").replace(f"{name}-state", f"{name}/state")
    config.write_text(f"{text}\n[web]\nenabled = false\n")
    Path(name).mkdir()
    with chdir(name):
        pins = os.environ | {"GPIOZERO_PIN_FACTORY": "mock"}
        running = stack.enter_context(gateway(arguments=("-c", f"../{config}"), env=pins))
    running.await_ports()
    return running


def test_the_guide_builds_a_valley_whose_siren_sounds():
    write_record()
    for config in blocks("toml"):
        Path(config.split()[1]).write_text(config)
    Path("residents.csv").write_text(blocks("csv")[0])
    *at_the_desk, on_the_gateway = (block.splitlines() for block in blocks("sh"))
    printed = "".join(follow(line) for lines in at_the_desk for line in lines)
    assert blocks("text")[0] in printed
    assert Path("village.deb").stat().st_mode & 0o077 == 0

    with ExitStack() as stack:
        stack.enter_context(radios(Path("upper-radio"), Path("village-radio"), bytes))
        stack.enter_context(device(Path("usb-modem").absolute(), modem := Modem()))
        names = ("usb-upper-gauge", "usb-village-gauge", "usb-rain")
        upper_gauge, village_gauge, rain = (stack.enter_context(Station(Path(n))) for n in names)
        village = start_on_the_bench("village", stack)
        start_on_the_bench("upper", stack)
        upper_gauge.send(echo(3700) * 3)
        village_gauge.send(echo(3400) * 3)
        rain.send(b'{"rain_mm": 0}\n')
        eventually(lambda: village.status()["channels"]["upper_level_m"].get("value") == 0.3)
        Path("gateway.toml").symlink_to("village.toml")  # as the installer names it
        status, drill = map(follow, on_the_gateway)
        assert "upper_level_m" in status
        assert drill.count("worked") == 2
        assert modem.texts_to("+15550111")[0].startswith("DRILL, NOT REAL")

        def board_is_noticed():
            upper_gauge.send(echo(2000))
            return "flood" in village.raised()

        eventually(board_is_noticed)
        eventually(lambda: "FLOOD EMERGENCY: Costa" in modem.texts_to("+15550111")[-1])
