"""How high and when: the default `--warn` model, through `predict`, a gateway's core and a node."""

import resource
from pathlib import Path

import numpy as np
import polars as pl
import pytest

from tests.support import nodes, stations
from tests.support.commands import TOCSIN, refusal
from tocsin import runs
from tocsin.evaluation.evaluate import evaluate
from tocsin.evaluation.predict import predict
from tocsin.features.matrix import coarsened
from tocsin.features.selection import forecast_features
from tocsin.records.table import read_table
from tocsin.records.timeline import Timeline, default_hold
from tocsin.training.forecast.inputs import datum_shifts, leading_columns, on_last_datum
from tocsin.training.forecast.limits import parse_goal
from tocsin.training.request import Request
from tocsin.training.train import train
from tocsin_edge.base.errors import TocsinError
from tocsin_edge.base.schema import decode
from tocsin_edge.base.times import parse_time
from tocsin_edge.core.alarms.messages import AlarmDetails
from tocsin_edge.core.forecast.outlook import outlook, percentiles
from tocsin_edge.core.pipeline import Pipeline
from tocsin_edge.core.portable.alarms import Change, Source
from tocsin_edge.core.portable.bands import Bands
from tocsin_edge.core.portable.channels import Channel, ChannelKind
from tocsin_edge.core.portable.features import Scale
from tocsin_edge.core.settings.policy import Policy
from tocsin_firmware.node.boards import BOARDS
from tocsin_firmware.node.firmware import build
from tocsin_firmware.node.plan import Plan

HOUR, DAY = 3600.0, 86400.0


def valley(hours, seed):
    """The test river, with a gauge three hours upstream and a rough forecast of its rain."""
    frame, random = stations.river(hours, seed), np.random.default_rng(seed)
    coming = pl.col("rain_mm").rolling_sum(6).shift(-6) * random.lognormal(0, 0.2, hours)
    upstream = 0.5 * pl.col("level_m").shift(-3) + random.normal(0, 0.02, hours)
    return frame.with_columns(up_level_m=upstream.round(2), rain_ahead_mm=coming.round(1))[:-6]


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    folder = tmp_path_factory.mktemp("valley")
    valley(3000, 0).write_csv(folder / "valley.csv")
    limits = ["level_m >= 3.8", "level_m >= 3"]
    request = Request([folder / "valley.csv"], None, limits, "6h", rain_forecast="rain_ahead_mm")
    train(request, folder / "run")
    return folder / "run"


@pytest.fixture(scope="module")
def unseen():
    return valley(2000, 1)


def predicted(run, frame):
    frame.write_csv("test.csv")
    return predict(run, [Path("test.csv")])


@pytest.fixture(scope="module")
def plain(run, unseen):
    unseen.drop("rain_ahead_mm").write_csv(run.parent / "plain.csv")
    return predict(run, [run.parent / "plain.csv"])


def error(found, frame, hours=6):
    return (found[f"forecast_{hours}h_p50"] - frame["level_m"].shift(-hours)).abs().mean()


def starts(flooded):
    return np.flatnonzero(np.diff(flooded.to_numpy().astype(int)) == 1) + 1


@pytest.mark.parametrize("hours", [1, 3, 6])
def test_the_median_beats_no_change_and_the_band_holds_most_outcomes(plain, unseen, hours):
    later = unseen["level_m"].shift(-hours)
    assert error(plain, unseen, hours) < 0.5 * (later - unseen["level_m"]).abs().mean()
    inside = later.is_between(plain[f"forecast_{hours}h_p10"], plain[f"forecast_{hours}h_p90"])
    assert 0.65 < inside.filter(unseen["level_m"] > 1.5).mean() < 0.95


@pytest.mark.parametrize(("name", "limit", "label"), [("warning", 3, 1), ("emergency", 3.8, None)])
def test_the_forecast_and_each_alarm_agree(plain, unseen, name, limit, label):
    chance, on = plain[f"p_{label or name}"], plain[f"alarm_{name}"] == 1
    likely, possible = plain["forecast_peak_p50"] >= limit, plain["forecast_peak_p90"] >= limit
    assert likely.sum() > 5
    assert (likely == (chance >= 0.5)).all()
    assert on.filter(likely | (unseen["level_m"] >= limit)).all()
    assert possible.filter(on & ~on.shift(fill_value=False)).all()
    assert (plain[f"{name}_likely_in_h"].is_not_null() == likely).all()
    assert (plain[f"{name}_earliest_in_h"] <= plain[f"{name}_likely_in_h"]).all()
    for percent in (10, 50, 90):
        assert (plain[f"forecast_3h_p{percent}"] <= plain[f"forecast_peak_p{percent}"]).all()


def test_the_time_to_a_limit_is_near_the_truth(plain, unseen):
    said = plain["warning_likely_in_h"].gather(starts(unseen["level_m"] >= 3) - 3).drop_nulls()
    assert len(said) >= 3
    assert 1.5 < said.median() < 3.5


def test_each_limit_is_scored_against_its_own_floods(run, plain):
    found = evaluate(run, [run.parent / "plain.csv"]).run.metrics.levels
    assert found["warning"].floods > found["emergency"].floods > 0
    for name, score in found.items():
        assert score.share_of_time_on == pytest.approx(plain[f"alarm_{name}"].mean())


def test_it_goes_on_with_wider_bounds_when_the_gauge_is_washed_away(run, plain, unseen):
    flood = int(starts(unseen["level_m"] >= 3.3)[-1])
    kept = pl.when(pl.int_range(pl.len()) < flood - 40).then(pl.col("level_m"))
    found = predicted(run, unseen.with_columns(level_m=kept).drop("rain_ahead_mm"))
    assert (found["alarm"][flood - 30], found["alarm"][flood - 2]) == (0, 1)
    assert found["alarm"][-1] == 1  # only an operator can clear it now
    lost = slice(flood - 30, flood + 30)
    assert error(found[lost], unseen[lost]) < 0.3
    widths = [(f["forecast_1h_p90"] - f["forecast_1h_p10"])[lost].mean() for f in (found, plain)]
    assert widths[0] > widths[1]


def test_forecast_rain_helps_and_its_loss_changes_nothing_else(run, plain, unseen):
    kept = pl.when(pl.int_range(pl.len()) < 1000).then(pl.col("rain_ahead_mm"))
    found = predicted(run, unseen.with_columns(rain_ahead_mm=kept))
    assert error(found[:1000], unseen[:1000]) < 0.9 * error(plain[:1000], unseen[:1000])
    assert found["forecast_6h_p50"][1002:].equals(plain["forecast_6h_p50"][1002:])


def test_a_gateways_alarm_says_how_high_and_when(run, plain, unseen):
    loaded, model = runs.load(run)
    pipeline, events = Pipeline(Policy()), []
    pipeline.set_model(loaded.spec, model.engine())
    first = plain["alarm"].arg_max()
    for row in unseen.drop("rain_ahead_mm")[: first + 1].iter_rows(named=True):
        events += pipeline.step(parse_time(row.pop("time")), row.items())
    (event,) = events  # and no fault for the forecast of rain that never came
    assert (event.id.source, event.change) == (Source.MODEL, Change.RAISED)
    said = event.details.forecast
    assert said.peak.p50 == pytest.approx(plain["forecast_peak_p50"][first])
    assert [level.ahead_s for level in said.levels] == [HOUR, 3 * HOUR, 6 * HOUR]
    assert [(each.alarm, each.limit) for each in said.limits] == [
        ("warning", 3),
        ("emergency", 3.8),
    ]
    assert str(said).startswith("level_m: likely peak ")
    assert decode(AlarmDetails, {"forecast": event.details.to_json()["forecast"]}).forecast == said
    assert outlook(loaded.spec, pipeline.model.row, [np.nan] * loaded.spec.output_width) is None


def test_a_node_gives_the_gateways_alarms(run, unseen, tmp_path):
    loaded, model = runs.load(run)
    flood, rows = int(starts(unseen["level_m"] >= 3.8)[0]), []
    for at, row in enumerate(unseen[flood - 14 : flood + 10].iter_rows(named=True)):
        for name in ["rain_ahead_mm"] if at < 16 else ["level_m"]:
            del row[name]
        rows.append((int(parse_time(row.pop("time"))), row))
    data = nodes.as_sent(rows)
    wanted = nodes.Gateway(loaded.spec, model.engine()).read(data)
    assert any(all(moment.alarms) for moment in wanted)
    plan = Plan(loaded.spec, model.ir, simulated=True)
    nodes.write(build(plan, model.evidence, BOARDS["stm32f4"], 115200).files, tmp_path)
    output = nodes.on_qemu("stm32f4", tmp_path / "tocsin.elf", data, len(wanted))
    nodes.assert_same(output, wanted, loaded.spec)


def test_a_band_of_low_water_is_in_order_and_never_under_nothing():
    bands = Bands(Scale(10.0, 0.5, -1.0), (HOUR,), (0.1, 0.1), (1.0,), 6, least=0.0)
    (low, middle, high), lowest = percentiles(bands, [1.0], [0.0, 0.5, 5.0, 0.1, 0.6, 6.0])
    assert 0 == low < middle < high == pytest.approx(1.0)
    assert lowest[1] < middle


@pytest.mark.parametrize(
    ("limits", "severities", "main", "others"),
    [
        ((4, 3), (), 3, {"emergency": 4}),
        ((2, 4, 3), (), 3, {"advisory": 2, "emergency": 4}),
        ((3, 2), ("warning", "advisory"), 3, {"advisory": 2}),
        ((4, 3), ("warning", "warning"), 3, {"warning_2": 4}),
    ],
)
def test_each_limit_gets_a_severity(limits, severities, main, others):
    goal = parse_goal([f"h >= {limit}" for limit in limits], "6h", severities)
    assert goal.forecast.condition.limit == main
    assert dict(zip(goal.targets.other_limits, goal.forecast.other_limits, strict=True)) == others


@pytest.mark.parametrize(
    ("warn", "severities", "message"),
    [
        (["h >= 3", "q >= 4"], (), "train a run for each"),
        (["h >= 3", "h <= 1"], (), "one direction"),
        (["h >= 3", "h >= 3.0"], (), "same limit twice"),
        (["h >= 3", "h >= 4"], ("emergency",), "once for each of the 2 limits"),
    ],
)
def test_limits_that_cannot_share_a_model_are_refused(warn, severities, message):
    with pytest.raises(TocsinError, match=message):
        parse_goal(warn, "6h", severities)


def test_an_option_that_takes_one_value_is_refused_twice():
    words = ("train", "a.csv", "--warn", "h >= 3", "--within", "6h", "--within=3h", "-o", "run")
    assert "--within is given more than once" in refusal(*TOCSIN, *words)


def test_a_month_of_fast_rows_does_not_shorten_the_hold_of_slow_years():
    slow, fast = HOUR * np.arange(2 * 8760), 60.0 * np.arange(31 * 1440)
    times = np.append(slow, slow[-1] + 60 + fast)
    assert default_hold(times, np.ones(len(times))) == 6 * HOUR
    after_an_outage = np.append(fast, 400 * DAY + fast)
    assert default_hold(after_an_outage, np.ones(len(after_an_outage))) == 360


@pytest.mark.parametrize("size", [0.8, -1.5, 100.0])
def test_a_shift_of_datum_is_found_and_undone_and_no_flood_is_taken_for_one(size):
    level = stations.river(5000)["level_m"].to_numpy()
    times, notes = HOUR * np.arange(5000), []
    assert datum_shifts(times, level) == []
    shifted = {"level_m": level - np.where(np.arange(5000) < 2030, size, 0)}
    timeline = Timeline(times, shifted, np.arange(5000), {"level_m": ChannelKind.LEVEL})
    mended = on_last_datum(timeline, "level_m", notes.append).channels["level_m"]
    assert mended == pytest.approx(level, abs=0.05)
    assert len(notes) == 1
    assert "at 1970-03-26T14:00:00Z" in notes[0]


def test_of_many_columns_those_that_lead_the_river_are_kept(unseen):
    noise = {f"other{n}": np.random.default_rng(n).normal(size=len(unseen)) for n in range(20)}
    unseen.drop("rain_ahead_mm").with_columns(**noise).write_csv("wide.csv")
    columns = ["level_m", *noise, "rain_mm", "up_level_m"]
    kept = leading_columns(read_table([Path("wide.csv")]), ["time"], columns, 6 * HOUR)[:2]
    assert set(kept) == {"rain_mm", "up_level_m"}


def test_a_coarsened_record_keeps_its_rain_and_its_wanted_moments():
    channels = (Channel("h", ChannelKind.LEVEL, 360), Channel("rain", ChannelKind.INCREMENT, 360))
    count = np.arange(601)
    timeline = Timeline(60.0 * count, {"h": 1.0 * count, "rain": np.ones(601)}, count)
    inputs, coarse, wanted = coarsened(
        forecast_features(channels, 60, 6 * HOUR), timeline, count % 30 == 0
    )
    assert len(coarse.times) < 150
    assert coarse.channels["rain"].sum() == 601
    assert coarse.channels["h"][wanted].tolist() == list(range(0, 601, 30))
    assert np.diff(coarse.times).max() <= inputs.channels[0].hold / 4


def test_a_record_too_large_for_the_memory_is_refused_unread(monkeypatch):
    with Path("years.csv").open("wb") as file:
        file.truncate(690_000_000)  # five years of 50 one-minute channels, but sparse
    monkeypatch.setattr(resource, "getrlimit", lambda _: (4 << 30, -1))
    with pytest.raises(TocsinError, match=r"years\.csv: training on 690 MB needs about 4\.7 GB"):
        train(Request([Path("years.csv")], warn="level_m >= 3", within="6h"), Path("run"))
