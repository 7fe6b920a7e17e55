"""No update or config leaves a hazard with no output, or swaps in another site's model."""

import json
import shutil
from dataclasses import replace
from pathlib import Path

import pytest

from tests.support.commands import EDGE, TOCSIN, contents, edge, refusal, tocsin
from tests.support.gateways import JSON_SENSOR, RULE, reseal, write_config
from tocsin.deploy.signing import Signing
from tocsin_edge.base.errors import TocsinError
from tocsin_edge.bundles.format import take_apart
from tocsin_edge.bundles.install import install, install_files
from tocsin_edge.bundles.manifest import Rollback
from tocsin_edge.bundles.storage import ModelStorage
from tocsin_edge.config import load_config

TEXTS = '[[output]]\ntype = "command"\nname = "texts"\ncommand = ["true"]\n'
SIREN = TEXTS.replace("texts", "siren") + 'severity = "emergency"\n'


def config():
    return load_config(Path("gateway.toml"))


def take(path):
    return install(Path(path).read_bytes(), config()).outcome


def in_use():
    return [model.version for model in ModelStorage(Path("state")).read().models[:1]]


def variant(river, version, limit=3.0, emergency=False, **changes):
    """The river's bundle, as if trained for another limit or with --severity emergency."""
    spec = take_apart((river / "v1.tocsin").read_bytes())[0].spec
    condition = replace(spec.forecast.condition, limit=limit)
    spec = replace(spec, forecast=replace(spec.forecast, condition=condition))
    if emergency:
        worst = replace(spec.alarms[0], name="emergency", severity="emergency")
        spec = replace(spec, alarms=(*spec.alarms, worst))
    return Path(reseal(river, f"v{version}.tocsin", version=version, spec=spec, **changes))


@pytest.mark.parametrize(
    ("tables", "gap"),
    [
        (RULE, None),
        (RULE + TEXTS, None),
        (RULE + TEXTS + SIREN + 'alarms = "*-fault*"\n', None),
        (RULE + 'severity = "emergency"\n' + SIREN, None),
        (RULE + TEXTS + SIREN, "'siren' follows only emergency alarms, and there is none"),
        (RULE + TEXTS + 'alarms = ["high", "hihg"]\n', "'hihg', which is no alarm; did you mean"),
        (RULE + TEXTS + 'alarms = "sensor-fault:*"\n', "the alarm 'high' drives no output"),
        (TEXTS, "'texts' follows no alarm"),
    ],
)
def test_gaps_between_hazards_and_outputs(tables, gap):
    write_config(tables)
    assert [gap in found for found in config().routing(None).gaps()] == ([True] if gap else [])


def test_every_command_refuses_a_model_that_leaves_the_siren_nothing_to_follow(river):
    write_config(TEXTS + SIREN, keys=river, sensors=JSON_SENSOR.replace('"port"', '"/dev/ttyUSB0"'))
    take(first := variant(river, 1, emergency=True))
    retrained, before = variant(river, 2, sites=("weir",)), contents("state")
    why = "the output 'siren' follows only emergency alarms"
    assert why in refusal(*EDGE, "install", retrained, "--meant-here")
    assert contents("state") == before
    assert why in refusal(*TOCSIN, "provision", "--bundle", retrained)
    assert "--bundle, the output 'texts' follows no alarm" in refusal(*TOCSIN, "provision")
    tocsin("provision", "--bundle", first)
    assert "is sound" in edge("check")
    with Path("gateway.toml").open("a") as file:
        file.write('[model_alarm.emergency]\nseverity = "warning"\n')
    assert "1 mistake" in refusal(*EDGE, "check")


def test_a_model_whose_alarm_would_drive_nothing_is_refused(river):
    write_config(RULE + TEXTS + 'alarms = "high"\n', keys=river)
    with pytest.raises(TocsinError, match="the alarm 'warning' drives no output"):
        take(river / "v1.tocsin")


def test_a_gateway_that_is_read_through_stdout_needs_no_output(river):
    write_config(RULE, keys=river)
    assert take(river / "v1.tocsin") == "installed"
    assert "only printed and stored" in " ".join(json.loads(edge("check", "--json"))["notes"])


def test_a_siren_that_still_has_a_rule_does_not_lose_its_forecast_unasked(river):
    write_config(RULE + 'severity = "emergency"\n' + TEXTS + SIREN, keys=river)
    take(variant(river, 1, emergency=True))
    with pytest.raises(TocsinError, match="none of its alarms would drive the output 'siren'"):
        take(variant(river, 2))
    assert take(variant(river, 2, sites=("weir",))) == "installed"


def test_no_rollback_is_ordered_into_a_gap(river):
    write_config(TEXTS, keys=river)
    take(variant(river, 1))
    take(variant(river, 2, emergency=True))
    write_config(TEXTS + SIREN, keys=river)
    assert "under the model before, the output 'siren'" in refusal(*EDGE, "rollback")
    key = Path(shutil.copy(river / "operator.key", "."))
    with pytest.raises(TocsinError, match="under the model before"):
        install(Signing(key, 3).seal(Rollback(version=0, away_from=2)), config())
    assert in_use() == [2]


def test_a_change_of_what_is_warned_of_must_be_meant_for_the_gateway(river):
    write_config(keys=river)
    take(river / "v1.tocsin")
    error = refusal(*EDGE, "install", other := variant(river, 2, limit=1.5))
    assert "level_m >= 1.5 within 6h, and this gateway warns of level_m >= 3 within 6h" in error
    assert "--site weir" in error
    edge("install", other, "--meant-here")
    assert take(variant(river, 3, limit=2.0, sites=("weir",))) == "installed"


def test_a_stick_with_two_rivers_gives_each_gateway_its_own(river):
    write_config(keys=river)
    take(river / "v1.tocsin")
    own, other = variant(river, 2), variant(river, 3, limit=1.5)
    results = install_files([own, other], config(), ())
    assert results[str(own)] == "installed"
    assert results[str(other)].startswith("refused: it warns of level_m >= 1.5")
    assert in_use() == [2]


def test_a_gateway_with_no_model_does_not_guess_between_two_rivers(river):
    write_config(keys=river)
    stick = [variant(river, 1), variant(river, 2, limit=1.5)]
    assert all("--site weir" in why for why in install_files(stick, config(), ()).values())
    assert in_use() == []
    install_files([variant(river, 1, sites=("weir",)), stick[1]], config(), ())
    assert in_use() == [1]
