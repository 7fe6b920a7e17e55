"""`tocsin demo`: the whole path on simulated data, with a real gateway process at the end."""

import json
import shutil
import subprocess
import sys
from collections.abc import Iterable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from rich.console import Console

from tocsin import progress, runs
from tocsin.deploy import signing
from tocsin.deploy.bundle import bundle
from tocsin.records.writing import write_csv
from tocsin.report.text import summarise
from tocsin.simulation import worlds
from tocsin.simulation.station import Station, load_record
from tocsin.training.request import Request
from tocsin.training.train import train
from tocsin_edge.base.errors import TocsinError

_DAYS = 14
_PLAY_S = 12.0
_DROPPED = 0.05
_MARK = "# Written by `tocsin demo`, which replaces it on each run.\n"
_CONFIG = f"""{_MARK}\
[gateway]
name = "demo"
state_dir = "state"
trusted_keys = ["demo.pub"]
clock = "readings"

[[sensor]]
port = "station"
baud = 9600
protocol = "json"

[[alarm]]
name = "high-water"
channel = "water_level_m"
above = 3.2
off_delay = "6h"

[model_alarm.flood]
off_delay = "6h"
"""
_OURS = ("gateway.toml", "state", "run", "world-?.csv", "demo.*", "station", "gateway.log")


def demo(folder: Path) -> None:
    console = Console(highlight=False, markup=False, soft_wrap=True)
    config = _prepare(folder)

    def step(number: int, title: str) -> None:
        console.print(f"\n[{number}/5] {title}", style="bold")

    step(1, "Simulate a year at a station, and two weeks in a wetter climate")
    write_csv(folder / "world-a.csv", worlds.simulate("a"))
    write_csv(folder / "world-b.csv", worlds.simulate("b").head(_DAYS * 24))

    step(2, "Train, compare, compile and verify")
    with progress.on_terminal() as show:
        run, _ = train(Request((folder / "world-a.csv",), target="label"), folder / "run", show)
    console.print(summarise(run))

    step(3, "Sign a bundle for x86-64, aarch64, ARMv7 and ARMv6")
    if not (folder / "demo.key").exists():
        signing.generate_key(folder / "demo")
    bundle(folder / "run", folder / "demo.key", folder / "demo.tocsin")

    step(4, "Install it on the gateway")
    console.print(_edge("install", str(folder / "demo.tocsin"), "-c", str(config)))

    step(5, f"Play the two weeks over a serial line, with {_DROPPED:.0%} of the values lost")
    raised = _play(folder, config, console)
    console.print(f"\n{raised} alarms were raised. The report is {folder / 'run' / runs.REPORT}")


def _prepare(folder: Path) -> Path:
    config = folder / "gateway.toml"
    if not (config.is_file() and config.read_bytes().startswith(_MARK.encode())):
        for path in (path for pattern in _OURS for path in folder.glob(pattern)):
            raise TocsinError(f"{path}: the demo would replace it; choose another folder with -o")
    shutil.rmtree(folder / "state", ignore_errors=True)
    folder.mkdir(parents=True, exist_ok=True)
    config.write_text(_CONFIG)
    return config


def _edge_command(*arguments: str) -> list[str]:
    return [sys.executable, "-m", "tocsin_edge", *arguments]


def _edge(*arguments: str) -> str:
    done = subprocess.run(_edge_command(*arguments), capture_output=True, text=True, check=False)
    if done.returncode:
        raise TocsinError(done.stderr.strip().removeprefix("error: "))
    return done.stdout.strip()


def _play(folder: Path, config: Path, console: Console) -> int:
    record = load_record(folder / "world-b.csv", _DROPPED, seed=0)
    command = _edge_command("run", "-c", str(config))
    with (
        (folder / "gateway.log").open("w") as log,
        subprocess.Popen(command, stdout=subprocess.PIPE, stderr=log, text=True) as gateway,
        ThreadPoolExecutor(1) as pool,
    ):
        raised = pool.submit(_show, gateway.stdout or (), console)
        try:
            with (
                Station(folder / "station", lambda: gateway.poll() is not None) as station,
                progress.on_terminal(console) as show,
            ):
                station.play(record, _DAYS * 86400 / _PLAY_S, progress=show)
                status = _edge("status", "-c", str(config))
        finally:
            gateway.terminate()
        count = raised.result()
    console.print(f"\n{status}")
    return count


def _show(lines: Iterable[str], console: Console) -> int:
    raised = 0
    for change in map(json.loads, lines):
        on = change["state"] == "raised"
        raised += on
        readings = change.get("readings", {}).items() if on else ()
        why = ", ".join(f"{name} {reading['value']:g}" for name, reading in readings)
        when = change["time"][:16].replace("T", " ")
        line = f"{when}  {'RAISED ' if on else 'cleared'}  {change['alarm']:11} {why}"
        console.print(line.rstrip(), style="bold red" if on else "green")
    return raised
