import os
import re
from pathlib import Path

import pytest

from tests.support import needs, stations
from tests.support.commands import run
from tocsin.report.page import SECTIONS
from tocsin.training.request import Request
from tocsin.training.train import train

HOSTILE = "<img src=x onerror=a()>$\\frac$ 水位"


def as_rendered(page):
    flags = "--headless --disable-gpu --disable-quic --no-first-run --disable-background-networking"
    flags += " --disable-component-update --disable-sync --user-data-dir=profile --dump-dom"
    as_root = ["--no-sandbox"] if os.geteuid() == 0 else []
    return run(needs.program("chromium"), *flags.split(), *as_root, page.absolute().as_uri())


@pytest.mark.parametrize("task", [{"warn": f"{HOSTILE} >= 3", "within": "6h"}, {"target": "state"}])
def test_the_report_shows_the_figures_and_keeps_names_as_text(task):
    frame = stations.river(1500)
    states = [HOSTILE if level > 2 else "none" for level in frame["level_m"]]
    frame.insert_column(1, frame["time"].scatter(range(1500), states).alias("state"))
    frame.rename({"level_m": HOSTILE}).write_csv("river.csv")
    trained, _ = train(Request([Path("river.csv")], models=["xgboost"], **task), Path("run"))
    page, score = as_rendered(Path("run/report.html")), trained.metrics.held_out
    if "warn" in task:
        assert f"<b>{score.warned} of {score.floods}</b>" in page
        assert f"Rule: <strong>{trained.metrics.rule.warned} of {score.floods}" in page
        assert "Too few floods to judge" in page
        assert page[page.index('id="floods"') : page.index('id="models"')].count(
            "<svg"
        ) == 1 + score.floods + len(trained.metrics.false_alarms)
    else:
        assert f"<b>{score.macro_f1:.3f}</b>" in page
        (hazard,) = trained.metrics.hazards.values()
        assert f"<b>{hazard.caught} of {hazard.episodes}</b>" in page
        assert trained.metrics.hazards_without["rain_mm"].keys() == trained.metrics.hazards.keys()
        assert ": caught</th>" in page
    assert "&lt;img src=x onerror=a()&gt;$\\frac$ 水位" in page
    skipped = ["search", "learning", "factors", "data"]
    if "warn" not in task:
        skipped += ["budget", "floods", "false_alarms"]
    else:
        skipped += ["classes", "roc"] if score.false_alarms else ["classes", "roc", "false_alarms"]
    assert re.findall('<h2 id="(.*?)"', page) == [s.name for s in SECTIONS if s.name not in skipped]
    assert not re.search(r"\b(nan|None)\b", page)
    assert "<img" not in page
    assert "<script" not in page
