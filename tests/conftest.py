import fcntl
import os
import shutil

# Test processes share two cores; libraries that each spin up threads only slow both.
os.environ.setdefault("OMP_NUM_THREADS", "1")

from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

from tests.support import commands, stations
from tocsin.simulation.station import Station

settings.register_profile(
    "seeded",
    derandomize=True,
    deadline=None,
    database=None,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("seeded")


@pytest.fixture(autouse=True)
def _own_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def port():
    with Station(Path("port")) as station:
        yield station


@pytest.fixture(scope="session")
def river(tmp_path_factory):
    """A folder with river.csv, a run trained on it, a key and a bundle. Do not change it."""
    base = tmp_path_factory.getbasetemp()
    folder = (base.parent if "PYTEST_XDIST_WORKER" in os.environ else base) / "river"
    folder.mkdir(exist_ok=True)
    with folder.with_suffix(".lock").open("w") as lock:  # one process makes it for all
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not (folder / "v1.tocsin").exists():
            stations.river().write_csv(folder / "river.csv")
            warn = ("--warn", "level_m >= 3", "--within", "6h", "--model", "xgboost")
            commands.tocsin("train", "river.csv", *warn, "-o", "run", cwd=folder)
            commands.tocsin("keygen", "operator", cwd=folder)
            commands.tocsin("bundle", "run", "--key", "operator.key", "-o", "v1.tocsin", cwd=folder)
    return folder


@pytest.fixture(scope="session")
def quake(tmp_path_factory, river):
    """A folder like `river`, with the same key and the earthquake starter. Do not change it."""
    from tocsin.deploy.bundle import bundle
    from tocsin.quake.bundle import load_quake_run
    from tocsin.quake.starter import starter

    folder = tmp_path_factory.mktemp("quake")
    for name in ("operator.key", "operator.pub"):
        shutil.copy(river / name, folder)
    starter(80.0, folder / "run")
    bundle(
        folder / "run",
        folder / "operator.key",
        folder / "v1.tocsin",
        version=1,
        load=load_quake_run,
    )
    return folder
