import json
from pathlib import Path

import numpy as np
import pytest

from tests.support import stations
from tests.support.commands import refusal_in_process, tocsin
from tocsin import runs
from tocsin.evaluation.evaluate import evaluate
from tocsin.evaluation.stress import StressPlan, stress_test
from tocsin.features.faults import SCENARIOS, forward_fill
from tocsin.features.matrix import complete, measure
from tocsin.features.sources import gateway_source
from tocsin.metrics import StressPoint
from tocsin.records.timeline import Timeline
from tocsin.report.page import render_report
from tocsin_edge.core.portable.channels import ChannelKind
from tocsin_edge.core.settings.channel_names import kind_from_name

HOURS = np.arange(9600)


def damaged(scenario, severity=0.3, seed=0, **channels):
    kinds = {name: kind_from_name(name) for name in channels}
    timeline = Timeline(3600.0 * HOURS, channels, HOURS)
    return SCENARIOS[scenario].apply(timeline, kinds, severity, seed).channels


def test_failure_loses_single_readings_and_outages_lose_days():
    lost = {name: np.isnan(damaged(name, level=HOURS * 1.0)["level"]) for name in SCENARIOS}
    assert {name for name, gaps in lost.items() if gaps.any()} == {"failure", "outage"}
    assert [lost["failure"].mean(), lost["outage"].mean()] == pytest.approx([0.3, 0.3], abs=0.015)
    assert np.diff(lost["failure"]).sum() > 3000
    assert np.diff(np.flatnonzero(np.diff(lost["outage"]))).min() == 48


def test_a_stuck_level_repeats_itself_and_a_stuck_rain_gauge_stays_dry():
    found = damaged("stuck", level=HOURS * 1.0, rain=np.ones(len(HOURS)))
    assert (np.diff(found["level"]) == 0).mean() == pytest.approx(0.3, abs=0.015)
    assert (found["rain"] == 0).mean() == pytest.approx(0.3, abs=0.015)


def test_noise_scales_with_the_spread_and_spares_counts():
    level, count = 100 + np.sin(HOURS), HOURS % 3 * 1.0
    found = damaged("noise", level=level, quake_count=count, rain=count)
    assert (found["level"] - level).std() == pytest.approx(0.3 * level.std() * 1.125**0.5, rel=0.03)
    assert (found["quake_count"] == count).all()
    assert found["rain"].min() == 0


def test_a_storm_scales_weather_and_water_alone():
    names = ("rain_mm", "wetness", "humidity_pct", "temperature_c", "seismic_depth_km")
    found = damaged("extreme", **dict.fromkeys(names, np.full(len(HOURS), 90.0)))
    assert [found[name].mean() for name in names] == pytest.approx([117, 117, 100, 90, 90], abs=0.2)


@pytest.mark.parametrize("scenario", SCENARIOS)
def test_runs_with_different_inputs_meet_the_same_damage(scenario):
    level = HOURS * 1.0
    alone, among = damaged(scenario, level=level), damaged(scenario, wind=level, level=level)
    np.testing.assert_array_equal(alone["level"], among["level"])
    for other in (among["wind"], damaged(scenario, seed=1, level=level)["level"]):
        assert not np.array_equal(other, alone["level"], equal_nan=True)


def test_a_gap_takes_the_last_value_and_never_a_later_one():
    np.testing.assert_array_equal(forward_fill(np.array([np.nan, 1, np.nan, 2])), [np.nan, 1, 1, 2])


@pytest.fixture
def source(river):
    frame, inputs = stations.river(1200, seed=1), runs.load(river / "run")[0].spec.inputs
    channels = {name: frame[name].to_numpy() for name in ("level_m", "rain_mm")}
    return gateway_source(inputs, Timeline(3600.0 * HOURS[:1200], channels, HOURS[:1200])), inputs


def test_training_rows_are_the_gateways_to_the_bit(source):
    source, inputs = source
    timeline = SCENARIOS["failure"].apply(source.timeline, source.kinds, 0.4, 0)
    histories = {channel.name: inputs.new_history(channel) for channel in inputs.channels}
    row, expected = inputs.bind(histories), []
    for now, readings in timeline.reports():
        for name, value in readings:
            histories[name].add(now, value)
        expected.append(row(now))
    found = complete(inputs, measure(inputs, timeline, np.ones(1200, bool)))
    np.testing.assert_array_equal(found, np.float32(expected))


def test_leaving_out_readings_that_no_row_looks_back_to_changes_nothing(source):
    source, wanted, seen = source[0], HOURS[:1200] % 400 > 380, []
    clean = source.measure(source.timeline, wanted)
    stress_test(
        source,
        wanted,
        clean,
        lambda x: seen.append(x) or {},
        StressPoint,
        StressPlan([0.3], 1),
        lambda *_: 0,
    )
    assert source.kinds == {"level_m": ChannelKind.LEVEL, "rain_mm": ChannelKind.INCREMENT}
    for scenario, found in zip(SCENARIOS.values(), seen[-len(SCENARIOS) :], strict=True):
        whole = scenario.apply(source.timeline, source.kinds, 0.3, 0)
        np.testing.assert_array_equal(found, source.measure(whole, wanted))


def test_evaluate_runs_every_scenario_at_five_severities_and_five_seeds(river):
    stations.river(1000, seed=1).write_csv("new.csv")
    command = ("evaluate", river / "run", "new.csv", "--stress", "--json", "-o", "new.html")
    found = json.loads(tocsin(*command))
    assert list(found["stress"]) == ["failure", "noise", "extreme", "outage", "stuck"]
    for points in found["stress"].values():
        assert [(p["severity"], len(p["seeds"])) for p in points] == [
            (n / 10, 5) for n in range(1, 6)
        ]
    assert found["intact"]["warned"] == found["held_out"]["warned"] > 0
    assert found["intact"]["rule_warned"] == found["rule"]["warned"] > 0
    assert found["stress"]["outage"][-1]["warned"] < found["intact"]["warned"]
    assert found["without"]["level_m"]["warned"] == 0
    assert "If this is the same station" in Path("new.html").read_text()


def test_evaluate_says_when_it_cannot_be_trusted_and_overwrites_nothing(river):
    run = river / "run"
    assert "was trained on river.csv" in evaluate(run, [river / "river.csv"]).run.metrics.caution
    command = ("evaluate", run, river / "river.csv", "-o", run / "report.html")
    assert "would be lost" in refusal_in_process(*command)
    Path("calm.csv").write_text(
        "time,level_m,rain_mm\n2030-01-01 00:00,1,0\n2030-01-01 01:00,1,0\n"
    )
    evaluated = evaluate(run, [Path("calm.csv")])
    metrics = evaluated.run.metrics
    assert (metrics.caution, metrics.held_out.floods) == (None, 0)
    assert "Too few floods to judge: 0" in render_report(evaluated)
