"""`tocsin train --board` and `tocsin firmware`, as users run them."""

import json
from pathlib import Path

import pytest

from tests.support import nodes, stations
from tests.support.commands import TOCSIN, refusal, tocsin
from tocsin.features.selection import forecast_features
from tocsin.training.forecast import board_budget
from tocsin_edge.base.errors import TocsinError
from tocsin_edge.core.portable.channels import Channel, ChannelKind
from tocsin_edge.core.portable.spec import Condition, Forecast, Operator
from tocsin_firmware.node.boards import BOARDS


def test_a_run_that_does_not_fit_is_refused_and_one_trained_for_the_board_does(river):
    error = refusal(*TOCSIN, "firmware", river / "run", "--board", "uno", "-o", "node")
    assert "of 2,048 bytes of RAM" in error
    assert "train again with --board uno" in error
    assert not Path("node").exists()

    stations.river(1500).write_csv("river.csv")
    warn = ("--warn", "level_m >= 3", "--within", "6h", "--model", "xgboost")
    assert "the best without --board" in tocsin(
        "train", "river.csv", *warn, "--board", "uno", "-o", "run"
    )
    found = json.loads(tocsin("firmware", "run", "--board", "uno", "-o", "node", "--json"))
    uno = nodes.Uno(Path("node").resolve())
    assert uno.flash <= found["flash"] <= found["board_flash"]
    assert uno.ram < found["ram"] <= found["board_ram"]


def test_an_unknown_board_is_refused(river):
    assert "'uno'" in refusal(*TOCSIN, "firmware", river / "run", "--board", "unoo", "-o", "node")


def test_windows_shorten_only_as_far_as_a_board_needs():
    def budget(board, count):
        channels = tuple(Channel(f"level{n}", ChannelKind.LEVEL, 3600.0) for n in range(count))
        forecast = Forecast(Condition("level0", Operator.OVER, 3.0), 21600.0)
        features = forecast_features(channels, 3600.0, 21600.0)
        return board_budget.budget(BOARDS[board], features, forecast, 1).features

    assert budget("microbit", 2).span("level0") == 48 * 3600
    assert budget("uno", 2).span("level1") < budget("uno", 2).span("level0") < 48 * 3600
    with pytest.raises(TocsinError, match=r"12 channels .* do not fit the Arduino Uno"):
        budget("uno", 12)
