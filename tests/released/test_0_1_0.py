"""What 0.1.0 stored opens whole and gives the same answers, through the commands and the API."""

import csv
import getpass
import json
import os
import shutil
import subprocess
import sys
from datetime import datetime
from pathlib import Path

import numpy as np
import pytest

import tocsin as library
from tests.support.brokers import broker, free_port
from tests.support.commands import EDGE, TOCSIN, edge, eventually, json_lines, refusal, tocsin
from tests.support.devices import device
from tests.support.gateways import gateway
from tocsin import runs
from tocsin_edge.base.schema import encode

STATION = ("-c", "station.toml")


@pytest.fixture(autouse=True)
def _stored_files(_own_folder):
    shutil.copytree(Path(__file__).with_name("0.1.0"), ".", dirs_exist_ok=True)


def answer(name):
    return Path("answers", name).read_text()


def assert_same_table(text, expected):
    """A later release may add columns."""

    rows, wanted = (list(csv.DictReader(t.splitlines())) for t in (text, expected))
    assert len(rows) == len(wanted) > 0
    for row, old in zip(rows, wanted, strict=True):
        for name, cell in old.items():
            assert row[name] == cell or float(row[name]) == pytest.approx(float(cell), abs=1e-6)


def status():
    return json.loads(edge("status", "--json", *STATION))


@pytest.mark.parametrize(
    ("run", "record"),
    [("river", "river"), ("rule", "river"), ("labels", "labels"), ("damage", "damage")],
)
def test_a_run_predicts_the_same(run, record):
    tocsin("predict", f"runs/{run}", f"records/{record}.csv", "-o", "out.csv")
    assert_same_table(Path("out.csv").read_text(), answer(f"predict-{run}.csv"))


@pytest.mark.parametrize("name", ["river", "labels", "damage"])
def test_a_run_can_be_judged_and_reported_on(name):
    tocsin("evaluate", f"runs/{name}", f"records/{name}.csv", "-o", "report.html")
    description = json.loads(Path(f"runs/{name}/run.json").read_text())["description"]
    assert description.split()[-1] in Path("report.html").read_text()


def holds(new, old):
    """Whether everything in `old` is in `new`, which may have more keys."""
    if isinstance(old, dict):
        return all(holds(new[key], value) for key, value in old.items())
    if isinstance(old, list):
        return len(new) == len(old) and all(map(holds, new, old))
    return new == old


@pytest.mark.parametrize(
    ("name", "task"),
    [("river", "forecast"), ("rule", "forecast"), ("labels", "classify"), ("damage", "tabular")],
)
def test_a_run_is_given_its_task_and_loses_no_figure(name, task):
    stored = json.loads(Path(f"runs/{name}/run.json").read_text())
    loaded = encode(runs.load(Path("runs", name))[0])
    assert holds(loaded, stored | {"format": runs.FORMAT, "task": task})


def test_saved_models_answer_the_same():
    answers = json.loads(answer("models.json"))
    rows = np.array(answers.pop("rows"), np.float32)
    for name, expected in answers.items():
        model = library.CompiledModel.load(f"models/{name}.npz")
        got = model.predict(rows) if name == "regressor" else model.predict_proba(rows)
        np.testing.assert_allclose(got, expected, atol=1e-6)


def test_bundles_install_on_a_new_gateway_and_keys_still_sign():
    shutil.rmtree("state")
    for name in ("rule", "river", "damage", "keys"):
        edge("install", f"bundles/{name}.tocsin", *STATION)
    assert (status()["model"]["version"], status()["model"]["engine"]) == (2, "native")
    assert_same_table(edge("grade", "records/damage.csv", *STATION), answer("grade.csv"))

    sign = ("bundle", "runs/river", "--key", "keys/test-only.key", "-o", "next.tocsin", "--json")
    assert json.loads(tocsin(*sign))["version"] == 5
    assert "version 5 is installed" in edge("install", "next.tocsin", *STATION)
    order = ("--key", "keys/test-only-spare.key", "--trust", "keys/test-only.pub")
    tocsin("rekey", *order, "-o", "o.tocsin", env=os.environ | {"TOCSIN_PASSPHRASE": "test only"})
    assert "keys changed" in edge("install", "o.tocsin", *STATION)


def test_a_state_folder_keeps_its_models_and_records():
    assert_same_table(edge("export", "--raw", *STATION), answer("readings.csv"))
    assert_same_table(edge("export", "--alarms", *STATION), answer("alarms.csv"))
    assert_same_table(edge("grade", "records/damage.csv", *STATION), answer("grade.csv"))
    assert status()["model"]["version"] == 2
    assert "not newer" in refusal(*EDGE, "install", "bundles/rule.tocsin", *STATION)
    assert "version 1 is in use" in edge("rollback", *STATION)


def test_a_gateway_goes_on_with_its_alarms_windows_and_counter():
    before = json.loads(answer("status.json"))
    last = before["last_line"]
    a_minute_later = datetime.fromisoformat(last["time"] + "Z").timestamp() + 60
    at_that_time = (
        f"import time; now, shift = time.time, {a_minute_later} - time.time(); "
        "time.time = lambda: now() + shift; from tocsin_edge.cli import main; main()"
    )
    with (
        device("port", lambda *_: b"") as sensor,
        gateway([sys.executable, "-c", at_that_time], STATION) as running,
    ):
        running.await_ports()
        running.await_model(2)
        line = {"level_m": last["level_m"], "tips": last["tips"] + 1}
        os.write(sensor, f"\n{json.dumps(line)}\n".encode())
        eventually(lambda: status()["channels"]["rain_mm"]["value"])
        after = status()
    alarms = {alarm["alarm"]: alarm for alarm in after["alarms"]}
    assert {name: alarm["acknowledged"] for name, alarm in alarms.items()} == {
        alarm["alarm"]: alarm["acknowledged"] for alarm in before["alarms"]
    }
    assert after["channels"]["rain_mm"]["value"] == pytest.approx(0.1)
    assert alarms["wet-day"]["total"] == pytest.approx(48.4 + 0.1)
    assert after["model"]["warm_up_s"] == pytest.approx(before["model"]["warm_up_s"], abs=3600)


def test_a_config_is_read_whole_and_raises_the_same_alarms():
    def raises(text):
        found = [c for c in json_lines(text) if c["state"] == "raised" and c["source"] != "fault"]
        return sorted((c["time"], c["alarm"], c["severity"]) for c in found)

    replayed = edge("replay", "records/station.csv", "-c", "gateway.toml")
    assert raises(replayed) == raises(answer("replay.jsonl"))
    assert len(raises(replayed)) == 5


def test_a_fleet_folder_runs_its_broker_and_collects_nothing_twice():
    port = free_port()
    for path in map(Path, ("fleet/fleet.json", "fleet/broker/mosquitto.conf")):
        text = path.read_text().replace("8883", str(port)).replace("/srv/tocsin", str(Path.cwd()))
        path.write_text(text.replace("user operator", f"user {getpass.getuser()}"))
    with Path("station.toml").open("a") as config:
        config.write(f'[fleet]\nbroker = "127.0.0.1:{port}"\nheartbeat = "1s"\n')
        config.write('credentials = "fleet/gateways/weir-1.pem"\n')
    readings = Path("fleet/collected/weir-1.csv")
    before = readings.read_text()
    readings.unlink()

    def members():
        found = json.loads(tocsin("fleet", "status", "--json"))["gateways"]
        return {gateway["name"]: (gateway["groups"], gateway["version"]) for gateway in found}

    with broker(), gateway(arguments=STATION):
        eventually(lambda: members() == {"weir-1": (["upper"], 2), "mill": ([], None)})
        collect = subprocess.run([*TOCSIN, "fleet", "collect", "--json"], capture_output=True)
        got = json.loads(collect.stdout)["gateways"]["weir-1"]
        assert (got["rows"], got["up_to_date"]) == (0, True)
        pushed = tocsin("push", "bundles/river.tocsin", "--to", "upper", "--soak", "0s")
        assert pushed == "weir-1: installed\n"
    assert_same_table(readings.read_text(), before)
    tocsin("fleet", "add", "ford")
    assert Path("fleet/gateways/ford.pem").exists()
