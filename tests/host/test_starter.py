"""The starter model: for a site with no record, or a short one."""

import json
from dataclasses import replace
from pathlib import Path

import numpy as np
import polars as pl
import pytest

from tests.support import stations
from tests.support.commands import edge, eventually, tocsin
from tests.support.gateways import gateway, write_config
from tocsin import runs
from tocsin.deploy.bundle import bundle
from tocsin.evaluation.evaluate import evaluate
from tocsin.evaluation.predict import predict
from tocsin.simulation.station import Station
from tocsin.training.forecast.limits import parse_goal
from tocsin.training.forecast.starter_model import SHIPPED, Starter
from tocsin.training.request import Request
from tocsin.training.starter.new_site import write_starter
from tocsin.training.starter.pooling import fit_starter
from tocsin.training.train import train
from tocsin_edge.base.errors import TocsinError
from tocsin_edge.base.schema import decode
from tocsin_edge.base.times import parse_time
from tocsin_edge.core.pipeline import Pipeline
from tocsin_edge.core.settings.policy import Policy
from tocsin_edge.fleet.heartbeat import from_status, pack, unpack
from tocsin_edge.status import Status
from tocsin_edge.web.metrics import render_metrics
from tocsin_firmware.errors import CompileError
from tocsin_firmware.node.plan import Plan

GOAL = parse_goal(["level_m >= 3"], "6h")


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    folder = tmp_path_factory.mktemp("starter") / "run"
    write_starter(Starter.load(), GOAL, 1.0, ["rain_mm"], folder)
    return folder


def predicted(run, frame):
    frame.write_csv("test.csv")
    return predict(Path(run), [Path("test.csv")])


def error(found, frame):
    return (found["forecast_6h_p50"] - frame["level_m"].shift(-6)).abs().mean()


def test_it_warns_of_a_river_that_it_never_saw_and_learns_it(run):
    river = stations.river(4000)
    learned, fresh = predicted(run, river)[3000:], predicted(run, river[3000:])
    assert error(learned[:300], river[3000:3300]) < 0.8 * error(fresh[:300], river[3000:3300])
    starts = np.flatnonzero(np.diff((river["level_m"][3000:] >= 3).to_numpy().astype(int)) == 1) + 1
    assert learned["alarm"].gather(starts - 2).mean() >= 0.75
    assert learned["alarm"].mean() < 0.2
    assert evaluate(run, [Path("test.csv")]).run.metrics.held_out.floods == len(starts)


def test_it_gives_the_same_forecast_in_any_units_and_from_any_number_of_gauges(run):
    river = stations.river(400)
    inches = pl.col("rain_mm") / 25.4
    other = river.select(
        "time", stage_cm=100 * pl.col("level_m") + 500, a_rain_in=inches, b_rain_mm="rain_mm"
    )
    goal = parse_goal(["stage_cm >= 800"], "6h")
    write_starter(Starter.load(), goal, 600.0, ["a_rain_in", "b_rain_mm"], Path("other"))
    found = (predicted("other", other)["forecast_6h_p90"].to_numpy() - 500) / 100
    assert found == pytest.approx(predicted(run, river)["forecast_6h_p90"].to_numpy(), abs=0.005)


def test_what_it_has_learned_outlasts_a_restart_and_a_swap_but_not_another_limit(run):
    loaded, model = runs.load(run)
    before, after, elsewhere = Pipeline(Policy()), Pipeline(Policy()), Pipeline(Policy())
    before.set_model(loaded.spec, model.engine())
    for row in stations.river(300).iter_rows(named=True):
        before.step(parse_time(row.pop("time")), row.items())
    known, saved = before.model.latest.learner.experience, json.dumps(before.experiences.dump())
    assert known.seconds == 294 * 3600
    after.experiences.load(json.loads(saved))
    after.set_model(loaded.spec)
    assert after.model.latest.learner.experience == known
    after.set_model(None)
    after.set_model(loaded.spec)
    assert after.model.latest.learner.experience == known

    other = Starter.load().at_site(
        loaded.spec.inputs, parse_goal(["level_m >= 5"], "6h").forecast, 1
    )
    elsewhere.set_model(replace(loaded.spec, inputs=other.inputs, forecast=other.forecast))
    elsewhere.experiences.load(json.loads(saved))
    assert elsewhere.model.latest.learner.experience.seconds == 0


def test_a_short_record_with_no_flood_builds_on_it(run):
    dry = stations.river(2000).with_columns(
        level_m=pl.col("level_m") * 0.4 + 0.6, rain_mm=pl.col("rain_mm") * 0.4
    )
    assert dry["level_m"].max() < 3
    dry.write_csv("dry.csv")
    trained = train(Request([Path("dry.csv")], warn="level_m >= 3", within="6h"), Path("dry"))[0]
    assert trained.model == "starter"
    unseen = stations.river(400, seed=1)
    assert error(predicted("dry", unseen), unseen) < error(predicted(run, unseen), unseen)


def test_it_is_rebuilt_from_any_records_less_a_basin():
    for seed, name in enumerate(["north_a", "north_b", "south_a"]):
        stations.river(2100, seed).write_csv(f"{name}.csv")
    fit_starter(sorted(Path().glob("*.csv")), leave_out=["south"], credit="Made up").save(Path("s"))
    starter = Starter.load(Path("s"))
    assert (starter.records, starter.credit) == (("north_a.csv", "north_b.csv"), "Made up")
    write_starter(starter, GOAL, 1.0, ["rain_mm"], Path("run"))
    unseen = stations.river(400, seed=2)
    assert error(predicted("run", unseen), unseen) < 0.7 * unseen["level_m"].diff(6).abs().mean()
    with pytest.raises(TocsinError, match="two or more rivers"):
        fit_starter(sorted(Path().glob("north*.csv")), leave_out=["north_a"])


def test_the_shipped_model_credits_its_sources(run):
    credit = SHIPPED.with_name("SOURCES.txt").read_text()
    assert Starter.load().credit == credit
    assert "iMHEA" in (run / "report.html").read_text()


@pytest.mark.parametrize(
    ("warn", "within", "low", "rain", "message"),
    [
        ("level_m >= 3", "6h", 3.0, [], "--low 3 is not under the limit"),
        ("level_m >= 3", "6h", np.nan, [], "is not under the limit"),
        ("level_m <= 3", "6h", 1.0, [], "rising river"),
        ("level_m >= 3", "5min", 1.0, [], "from 1h to 2d"),
        ("level_m >= 3", "6h", 1.0, ["level_m"], "two roles"),
        ("level_m >= 3", "6h", 1.0, ["temp_degc"], "needs a depth of rain"),
    ],
)
def test_a_site_that_makes_no_sense_is_refused(warn, within, low, rain, message):
    with pytest.raises(TocsinError, match=message):
        write_starter(Starter.load(), parse_goal([warn], within), low, rain, Path("run"))


@pytest.mark.parametrize("text", ["", "[]", '{"format": 1}', SHIPPED.read_text()[:5000]], ids=len)
def test_a_file_that_is_no_starter_is_refused(text):
    Path("s.json").write_text(text)
    with pytest.raises(TocsinError, match=r"s\.json"):
        Starter.load(Path("s.json"))


def test_a_node_cannot_learn_and_says_so(run):
    loaded, model = runs.load(run)
    with pytest.raises(CompileError, match="on a gateway"):
        Plan(loaded.spec, model.ir)


def test_a_gateway_shows_its_forecast_and_keeps_what_it_learned(run, tmp_path):
    tocsin("keygen", "operator")
    bundle(run, tmp_path / "operator.key", tmp_path / "starter.tocsin", version=1)
    write_config(keys=tmp_path, clock="readings")
    edge("install", "starter.tocsin")
    rows = list(stations.river(100).iter_rows(named=True))
    with Station(Path("port")) as station:
        for hours, sent in ((44, rows[:50]), (88, rows[50:])):
            with gateway() as running:
                running.await_model(1)
                for row in sent:
                    station.send(json.dumps(row).encode() + b"\n")
                eventually(lambda h=hours, r=running: r.status()["model"]["learned_s"] == h * 3600)
                status = decode(Status, running.status())
    assert status.model.forecast.levels[0].p50 == pytest.approx(rows[-1]["level_m"], abs=0.3)
    assert 'tocsin_forecast_level{channel="level_m",ahead="6h",percentile="90"}' in render_metrics(
        status
    )
    beat = from_status(status, 60, {}, {})
    assert unpack(*pack(beat, 3600)).details.forecast == status.model.forecast
