"""Wrote the files in this folder. It runs under Tocsin 0.1.0 only; see the README."""

import getpass
import json
import os
import shutil
import sys
from contextlib import chdir
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import polars as pl
from lightgbm import LGBMRegressor
from sklearn.calibration import CalibratedClassifierCV
from sklearn.ensemble import RandomForestClassifier, VotingClassifier
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression
from sklearn.neural_network import MLPClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import tocsin as library
from tests.support import stations, surveys
from tests.support.brokers import broker, free_port
from tests.support.commands import edge, eventually, tocsin
from tests.support.gateways import gateway
from tocsin.station import Station

HERE = Path(__file__).absolute().parent
KEY = ("--key", "keys/test-only.key")

# Three days pass in a second, and are stored as a trusted clock's, in a boot that is long over.
ON_THE_RECORDS_CLOCK = """
from tocsin_edge import cli, clocks, config
class Clock(clocks.ReadingsClock):
    def moment(self):
        return clocks.Moment("an earlier boot", self.now(), self.now(), "trusted")
clock = Clock()
clock.last = 1767225600.0
config.Site.new_clock = lambda _: clock
cli.main()
"""


def answer(name, text):
    Path("answers", name).write_text(text)


def make_runs():
    stations.river(2000).write_csv("river.csv")
    stations.river(340, seed=3).write_csv("records/river.csv")
    tocsin("simulate", "--world", "a", "-o", "year.csv")
    year = pl.read_csv("year.csv", infer_schema=False)
    year.head(3000).write_csv("labels.csv")
    year.slice(3000, 120).write_csv("records/labels.csv")
    surveys.survey(300).write_csv("survey.csv")
    surveys.survey(40, seed=1).write_csv("records/damage.csv")
    warn = ("--warn", "level_m >= 3", "--within", "6h", "--severity", "emergency")
    tocsin("train", "river.csv", *warn, "--model", "xgboost", "-o", "runs/river")
    tocsin("train", "river.csv", *warn, "--model", "rule", "-o", "runs/rule")
    tocsin("train", "labels.csv", "--target", "label", "--model", "logistic", "-o", "runs/labels")
    table = ("--target", "grade", "--id", "building", "--categorical", "district_id")
    small = ("--model", "lightgbm", "--param", "n_estimators=8")
    tocsin("train", "survey.csv", *table, *small, "-o", "runs/damage")
    for run in ("river", "rule", "labels", "damage"):
        record = f"records/{'river' if run == 'rule' else run}.csv"
        tocsin("predict", f"runs/{run}", record, "-o", f"answers/predict-{run}.csv")
        Path(f"runs/{run}/report.html").unlink()
    Path("runs/damage.search.json").unlink()


def make_models():
    random = np.random.default_rng(0)
    rows = random.normal(size=(60, 3)).round(1).astype(np.float32)
    labels = np.where(rows[:, 0] + rows[:, 1] > 0, "wet", "dry")
    forest = RandomForestClassifier(3, max_depth=3, random_state=0)
    network = make_pipeline(SimpleImputer(), StandardScaler(), MLPClassifier((4,), random_state=0))
    line = CalibratedClassifierCV(LogisticRegression(), method="isotonic", cv=2)
    vote = VotingClassifier([("forest", forest), ("line", line)], voting="soft")
    answers = {"rows": rows[:8].tolist()}
    for name, fitted in {"network": network, "vote": vote}.items():
        model = library.compile(fitted.fit(rows, labels), sample=rows)
        model.save(f"models/{name}.npz")
        answers[name] = model.predict_proba(rows[:8]).tolist()
    boosted = LGBMRegressor(n_estimators=4, min_child_samples=5, verbose=-1)
    model = library.compile(boosted.fit(rows, rows.sum(axis=1)), sample=rows)
    model.save("models/regressor.npz")
    answer("models.json", json.dumps(answers | {"regressor": model.predict(rows[:8]).tolist()}))


def make_bundles():
    tocsin("keygen", "keys/test-only")
    locked = os.environ | {"TOCSIN_PASSPHRASE": "test only"}
    tocsin("keygen", "keys/test-only-spare", "--passphrase", env=locked)
    tocsin("bundle", "runs/rule", *KEY, "-o", "bundles/rule.tocsin")
    tocsin("bundle", "runs/river", *KEY, "--site", "weir-1", "-o", "bundles/river.tocsin")
    tocsin("bundle", "runs/damage", *KEY, "-o", "bundles/damage.tocsin")
    tocsin("rekey", *KEY, "--trust", "keys/test-only.pub", "-o", "bundles/keys.tocsin")
    for name in ("rule", "river", "damage", "keys"):
        edge("install", f"bundles/{name}.tocsin", "-c", "station.toml")
    answer("grade.csv", edge("grade", "records/damage.csv", "-c", "station.toml"))


def make_state_and_fleet():
    address = f"127.0.0.1:{free_port()}"
    tocsin("fleet", "init", "--broker", address, "--gateway", "mill")
    tocsin("fleet", "add", "weir-1", "--group", "upper")
    record = pl.read_csv("records/river.csv").with_columns(
        pl.col("time").str.replace("2020", "2026")
    )
    tips = (pl.col("rain_mm") * 10).round().cum_sum().cast(int)
    distance = (6200 - 1000 * pl.col("level_m")).round().cast(int)
    every = record.with_columns(mast_tips=tips, distance_mm=distance, magnitude=None)
    every.write_csv("records/station.csv")
    answer("replay.jsonl", edge("replay", "records/station.csv", "-c", "gateway.toml"))

    lines = record.select("time", "level_m", tips=tips).to_dicts()
    lines = lines[: next(n for n, line in enumerate(lines) if line["level_m"] > 3.2) + 1]
    fleet = f'[fleet]\nbroker = "{address}"\ncredentials = "fleet/gateways/weir-1.pem"\n'
    Path("member.toml").write_text(Path("station.toml").read_text() + fleet + 'heartbeat = "1s"\n')
    command = [sys.executable, "-c", ON_THE_RECORDS_CLOCK]
    with (
        broker(),
        Station(Path("port")) as port,
        gateway(command, ("-c", "member.toml")) as running,
    ):
        running.await_ports()
        port.send("".join(json.dumps(line) + "\n" for line in lines).encode())
        running.await_lines(len(lines))
        running.ask("ack", name="high-water", by="engineer", clear=False)
        running.ask("flush")
        tocsin("push", "bundles/rule.tocsin", "--to", "mill", "--wait", "0s")
        eventually(lambda: tocsin("fleet", "collect") and Path("fleet/collected").exists())
        found = {key: running.status()[key] for key in ("model", "channels", "alarms")}
        answer("status.json", json.dumps(found | {"last_line": lines[-1]}, indent=1))
    answer("readings.csv", edge("export", "--raw", "-c", "station.toml"))
    answer("alarms.csv", edge("export", "--alarms", "-c", "station.toml"))
    Path("fleet/broker/mosquitto.db").unlink()
    for path in (Path("fleet/fleet.json"), *Path("fleet").glob("*/*.[tc]o[mn][lf]")):
        text = path.read_text().replace(address.split(":")[1], "8883")
        text = text.replace(f"user {getpass.getuser()}", "user operator")
        path.write_text(text.replace(str(Path.cwd()), "/srv/tocsin"))


if __name__ == "__main__":
    folders = ("answers", "records", "runs", "models", "keys", "bundles")
    with TemporaryDirectory() as scratch, chdir(scratch):
        for folder in folders:
            Path(folder).mkdir()
        for config in HERE.glob("*.toml"):
            shutil.copy(config, ".")
        make_runs()
        make_models()
        make_bundles()
        make_state_and_fleet()
        for folder in (*folders, "state", "fleet"):
            shutil.copytree(folder, HERE / folder, dirs_exist_ok=True)
