"""A real river, from its record to alarms on a gateway that reads a serial line."""

import os
import shutil
import sys
import venv
from importlib.metadata import distribution
from pathlib import Path

import numpy as np
import polars as pl
import pytest

import tocsin_edge
from tests.support import needs
from tests.support.commands import edge, json_lines, run, tocsin
from tests.support.gateways import JSON_SENSOR, gateway, write_config
from tocsin_edge.base.times import format_time, parse_time

LIMIT = 150


@pytest.fixture(scope="module")
def sieve(tmp_path_factory):
    folder = tmp_path_factory.mktemp("sieve")
    record = pl.read_csv(needs.shared("data/rivers/sieve_fornacina_it.csv"))
    record.filter(pl.col("time") < "1996").write_csv(folder / "1992-95.csv")
    record.filter(pl.col("time") > "1996").write_csv(folder / "1996.csv")
    warn = ("--warn", f"discharge_m3s >= {LIMIT}", "--within", "6h")
    tocsin("train", "1992-95.csv", *warn, "-o", "run", cwd=folder)
    tocsin("keygen", "operator", cwd=folder)
    tocsin("bundle", "run", "--key", "operator.key", "-o", "sieve.tocsin", cwd=folder)
    return folder


@pytest.fixture(scope="module")
def bare(tmp_path_factory):
    """A virtual environment with the gateway and its two dependencies, and nothing else."""
    folder = tmp_path_factory.mktemp("bare")
    venv.create(folder)
    packages = next(folder.glob("lib/*/site-packages"))
    sources = [distribution("pyserial").locate_file("serial"), Path(tocsin_edge.__file__).parent]
    for source in [*sources, distribution("securesystemslib").locate_file("securesystemslib")]:
        shutil.copytree(
            source, packages / source.name, ignore=shutil.ignore_patterns("__pycache__")
        )
    assert not list(packages.rglob("*.so"))
    return folder / "bin/python", packages


def play(sieve, python, protocol="json", **options):
    """The model's alarm changes while 1996 is played with a tenth of its values lost."""
    command = [*python, "-m", "tocsin_edge"]
    write_config(keys=sieve, clock="readings", sensors=JSON_SENSOR.replace("json", protocol))
    run(*command, "install", sieve / "sieve.tocsin", **options)
    with gateway(command, **options) as running:
        damage = ("--drop", "0.1", "--save", "damaged.csv", "--protocol", protocol)
        tocsin("station", sieve / "1996.csv", "--link", "port", "--speed", "0", *damage)
        running.await_lines(8784)
        assert running.status()["model"]["engine"] == "native"
    return [(change["time"], change["state"]) for change in running.changes("model")]


def predicted(sieve):
    tocsin("predict", sieve / "run", "damaged.csv", "-o", "predicted.csv")
    frame = pl.read_csv("predicted.csv")
    changes = frame.filter(pl.col("alarm") != pl.col("alarm").shift(fill_value=0))
    states = ["cleared", "raised"]
    return [(format_time(parse_time(at)), states[on]) for at, on in changes["time", "alarm"].rows()]


def test_the_sieve_is_warned_of_over_a_damaged_line(sieve, bare):
    changes = play(sieve, [bare[0]])
    damaged = pl.read_csv("damaged.csv").drop("time")
    assert sum(damaged.null_count().row(0)) / damaged.to_numpy().size == pytest.approx(
        0.1, abs=0.01
    )
    assert changes == predicted(sieve)
    replayed = json_lines(edge("replay", "damaged.csv"))
    assert [(c["time"], c["state"]) for c in replayed if c["source"] == "model"] == changes

    year = pl.read_csv(sieve / "1996.csv")
    hours, on = np.array([parse_time(time) for time in year["time"]]), np.zeros(len(year), bool)
    for time, state in changes:
        on[hours >= parse_time(time)] = state == "raised"
    flooded = np.flatnonzero(year["discharge_m3s"] >= LIMIT)
    starts = flooded[np.diff(flooded, prepend=-99) > 48]
    assert len(starts) == 7
    assert sum(on[start - 6 : start - 1].any() for start in starts) >= 3
    assert on.mean() < 0.05


def test_the_same_alarms_from_csv_lines(sieve):
    assert play(sieve, [sys.executable], "csv") == predicted(sieve) != []


@pytest.mark.parametrize("architecture", needs.cycles(["arm64"], ["arm64", "armhf"]))
def test_the_same_alarms_on_emulated_arm(sieve, bare, architecture):
    environment = os.environ | {"PYTHONPATH": str(bare[1])}
    assert play(sieve, needs.arm_python(architecture), env=environment) == predicted(sieve) != []
