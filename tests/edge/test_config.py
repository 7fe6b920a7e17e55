import re
from pathlib import Path

import pytest

from tests.support.gateways import JSON_SENSOR
from tests.support.needs import ROOT
from tocsin_edge.base.errors import TocsinError
from tocsin_edge.config import load_config

LEAST = '[gateway]\nname = "weir"\nstate_dir = "state"\n'
RULE = '[[alarm]]\nname = "high"\nchannel = "level_m"\n'


def load(text, encoding="utf-8"):
    path = Path("site", "gateway.toml")
    path.parent.mkdir(exist_ok=True)
    path.write_bytes(text.encode(encoding))
    return load_config(path)


def test_paths_start_at_the_files_folder_even_as_windows_saves_it():
    config = load((LEAST + JSON_SENSOR).replace("\n", "\r\n"), "utf-8-sig")
    assert config.gateway.state_dir == Path("site/state").absolute()
    assert config.sensor[0].port == Path("site/port").absolute()


def test_a_word_from_a_list_may_be_in_any_letter_case():
    config = load(LEAST + 'engine = "Python"\n' + JSON_SENSOR.replace("json", "JSON"))
    assert (config.gateway.engine.value, config.sensor[0].protocol) == ("python", "json")


def test_the_manuals_example_loads():
    example = re.search(r"```toml\n(.*?)```", (ROOT / "docs/field-engineer.md").read_text(), re.S)
    config = load(example[1])
    assert config.channel["level_m"].range == (-1, 12)
    assert (config.alarm[0].above, config.alarm[0].off_delay) == (3.2, 600)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (LEAST + 'nmae = "x"', "unknown key 'nmae' in gateway; did you mean 'name'"),
        (LEAST + "[sensors]", "unknown key 'sensors'; did you mean 'sensor'"),
        (LEAST + RULE + "abve = 3", "unknown key 'abve' in alarm #1; did you mean 'above'"),
        (LEAST + "[channel.a]\nhodl = 3", "unknown key 'hodl' in channel.a"),
        ('[gateway]\nname = " "\nstate_dir = "s"', "gateway.name is empty"),
        ('[gateway]\nname = "x"', "missing key 'state_dir' in gateway"),
        (
            LEAST + 'clock = "wall"',
            "gateway.clock: 'wall' is unknown; choose from system, readings",
        ),
        (LEAST + JSON_SENSOR.replace("[[sensor]]", "[sensor]"), "double brackets"),
        (LEAST + JSON_SENSOR.replace("9600", '"9600"'), "baud must be a whole number"),
        (LEAST + JSON_SENSOR.replace("json", "jsn"), "did you mean 'json'"),
        (LEAST + JSON_SENSOR * 2, "the same port"),
        (LEAST + "[channel.a]\nhold = 30", "channel.a.hold: '30' is not a duration"),
        (LEAST + "[channel.a]\nrange = [5, 1]", r"\[lowest, highest\]"),
        (LEAST + RULE, "has no limit"),
        (LEAST + RULE + "above = nan", "must be a number"),
        (LEAST + RULE + "above = 1\nbelow = 2", "always on"),
        (LEAST + (RULE + "above = 1\n") * 2, "two alarms are named 'high'"),
        (LEAST + RULE + "above = 13\n[channel.level_m]\nrange = [0, 12]", "could never sound"),
        (LEAST + RULE.replace("level_m", "magnitude") + 'above = 5\non_delay = "1s"', "on_delay"),
        (LEAST + "[model_alarm.a]\nprobability = 40", "at most 1"),
        (LEAST + "oops", "not valid TOML.*(line 4|end of document)"),
    ],
)
def test_mistakes_are_named(text, message):
    with pytest.raises(TocsinError, match=f"gateway.toml: .*{message}"):
        load(text)
