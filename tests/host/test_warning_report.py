"""Budgets that change after training, and what the report says of awkward records."""

import html
import re
import shlex
import shutil
from pathlib import Path

import numpy as np
import polars as pl
import pytest

from tests.support import stations
from tocsin import runs
from tocsin.cli import app
from tocsin.evaluation.evaluate import evaluate
from tocsin.evaluation.floods.events import Floods
from tocsin.records.options import ReadOptions
from tocsin.report import hydrographs
from tocsin.report.page import render_report
from tocsin.report.text import summarise_evaluation
from tocsin.training.forecast.rebudget import set_budget
from tocsin.training.request import Request
from tocsin.training.train import train
from tocsin_edge.base.errors import TocsinError


def trained(frame, warn, **request):
    frame.write_csv("record.csv")
    asked = Request([Path("record.csv")], warn=warn, within="6h", models=["rule"], **request)
    return train(asked, Path("run"))[0]


def test_the_command_in_the_budget_table_gives_what_its_row_promised(river):
    shutil.copytree(river / "run", "run")
    before = runs.load(Path("run"))[0]
    option = next(each for each in before.metrics.budgets if each.budget == 0)
    page = Path("run/report.html").read_text()
    command = re.search("<code>tocsin (budget run --false-alarms 0)</code>", page)[1]
    app(shlex.split(command), standalone_mode=False)
    after = runs.load(Path("run"))[0]
    assert after.metrics.held_out == option.score != before.metrics.held_out
    assert after.spec.alarms[0].probability != before.spec.alarms[0].probability
    assert after.metrics.budgets == before.metrics.budgets
    assert "These figures are from training" in Path("run/report.html").read_text()


def test_a_budget_is_refused_with_no_sound_hindcast(river):
    shutil.copytree(river / "run", "run")
    hindcast = Path("run", runs.HINDCAST)
    hindcast.write_bytes(hindcast.read_bytes()[:5000])
    with pytest.raises(TocsinError, match="is damaged"):
        set_budget(Path("run"), 2, Path("run"))
    hindcast.unlink()
    with pytest.raises(TocsinError, match="train it on a record again"):
        set_budget(Path("run"), 2, Path("run"))
    with pytest.raises(TocsinError, match="a number a year"):
        set_budget(Path("run"), -1, Path("run"))


def test_false_alarms_are_dated_and_an_outage_is_no_lead_time():
    hours = np.concatenate([np.arange(200), np.arange(275, 400)])
    floods = Floods(3600.0 * hours, hours == 275, 21600)
    alarm = ((hours >= 20) & (hours < 50)) | ((hours >= 199) & (hours < 280))
    spells = [(each.first, each.count) for each in floods.false_spells(alarm)]
    assert spells == [(20, 2), (199, 1)]
    assert floods.warning_times(alarm) == [0]
    score = floods.score(alarm)
    assert (score.pod, score.far, score.csi) == (0, 1, 0)


def test_missing_rows_are_drawn_as_a_gap(river):
    frame = stations.river(800, seed=1)
    start = int((frame["level_m"] >= 3).arg_max())
    pl.concat([frame[: start - 9], frame[start:]]).write_csv("gap.csv")
    evaluated = evaluate(river / "run", [Path("gap.csv")])
    (flood, chart), *others = hydrographs.floods(evaluated.run.metrics.floods, evaluated.hindcast)
    assert (flood.in_gap, flood.warned, flood.warning_s) == (True, False, 0)
    assert hydrographs.COLOURS["gap"] in chart
    assert not any(hydrographs.COLOURS["gap"] in chart for _, chart in others)


def test_losing_nothing_gives_the_headline_even_where_the_gauge_falls_silent(river):
    frame = stations.river(800, seed=1)
    start = int((frame["level_m"] >= 3).arg_max())
    frame.with_columns(frame["level_m"].scatter(range(start + 1, start + 80), None)).write_csv(
        "a.csv"
    )
    metrics = evaluate(river / "run", [Path("a.csv")]).run.metrics
    assert max(each.lasted_s for each in metrics.false_alarms) > 36 * 3600
    assert metrics.intact["false_alarms_a_year"] == metrics.held_out.false_alarms_a_year


def test_two_seconds_of_record_give_no_yearly_rate(river):
    Path("brief.csv").write_text(
        "time,level_m,rain_mm\n2030-01-01 00:00:00,2.99,30\n2030-01-01 00:00:01,2.99,30\n"
    )
    evaluated = evaluate(
        river / "run", [Path("brief.csv")], reading=ReadOptions(increment=["rain_mm"])
    )
    assert evaluated.run.metrics.held_out.false_alarms_a_year > 1e6
    for text in (summarise_evaluation(evaluated.run), render_report(evaluated)):
        assert "1 false alarm in 2s." in text
        assert not re.search(r"\d a year|\d,\d{3},\d{3}\.", text)


def test_low_water_is_warned_of_at_a_level_that_the_river_can_reach():
    hours = np.arange(1500) % 300
    flow = 40 + 5000 * np.exp(-hours / 8) + 25 * np.exp(-hours / 250)
    frame = stations.river(1500).select("time", flow_cfs=flow.round(2))
    run = trained(frame, "flow_cfs <= 49", title="Dry <Creek>")
    assert 45 < float(run.rule.text.split()[-1]) < 52
    assert run.metrics.held_out.warned == run.metrics.held_out.floods == 5
    page = Path("run/report.html").read_text()
    assert "<h1>Dry &lt;Creek&gt;</h1>" in page
    text = html.unescape(re.sub("<[^>]*>", " ", page)).lower()
    assert "5 low-water spells" in text
    assert "flood" not in text
