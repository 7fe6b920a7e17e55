import json
from dataclasses import replace

import pytest

from tocsin_edge.base.errors import CrashError
from tocsin_edge.core.pipeline import Pipeline
from tocsin_edge.core.portable.alarms import AlarmId, Source
from tocsin_edge.core.portable.channels import Channel, ChannelKind
from tocsin_edge.core.portable.features import Feature, FeatureSet, Op
from tocsin_edge.core.portable.spec import Condition, Forecast, ModelAlarm, ModelSpec, Operator
from tocsin_edge.core.settings.channel_settings import ChannelSettings
from tocsin_edge.core.settings.policy import AlarmOverride, Policy
from tocsin_edge.core.settings.rules import Rule

SPEC = ModelSpec(
    FeatureSet(
        10.0,
        (Channel("level", ChannelKind.LEVEL, 30.0), Channel("wind", ChannelKind.LEVEL, 30.0)),
        (Feature("level", Op.VALUE), Feature("level", Op.CHANGE, 10.0), Feature("wind", Op.VALUE)),
    ),
    ("0", "1"),
    (ModelAlarm("warning", "1", 0.5, 0.0, 0.0, ("level",)),),
    Forecast(Condition("level", Operator.AT_LEAST, 3.2), 60.0),
)
WARNING = AlarmId(Source.MODEL, "warning")


def fears_a_rise(row):
    return (0.1, 0.9) if row[1] > 0.5 else (0.9, 0.1)


def pipeline(predict=fears_a_rise, **policy):
    found = Pipeline(Policy(**policy))
    if predict:
        found.set_model(SPEC, predict)
    return found


def step(pipeline, now, **readings):
    return [f"{e.id.name} {e.change.value}" for e in pipeline.step(now, readings.items())]


def rising():
    found = pipeline()
    step(found, 0, level=1.0, wind=1.0)
    assert step(found, 10, level=2.0, wind=1.0) == ["warning raised"]
    return found


def test_the_condition_sounds_at_once_whatever_the_model_and_the_delay_say():
    calm = pipeline(lambda _: (1.0, 0.0), model_alarm={"warning": AlarmOverride(on_delay=600.0)})
    assert step(calm, 0, level=3.1999999) == []
    assert step(calm, 1, level=3.2) == ["warning raised"]


def test_the_config_overrides_the_models_threshold_and_hold():
    strict = pipeline(
        model_alarm={"warning": AlarmOverride(probability=0.95)},
        channel={"wind": ChannelSettings(hold=5.0)},
    )
    step(strict, 0, level=1.0, wind=1.0)
    assert step(strict, 10, level=2.0) == ["sensor-fault:wind raised"]


def test_an_alarm_stays_on_while_its_own_channel_is_missing():
    found = rising()
    assert step(found, 100, wind=1.0) == ["sensor-fault:level raised"]
    assert step(found, 1e6, wind=1.0) == []
    assert step(found, 1e6 + 1, level=1.0) == ["warning cleared", "sensor-fault:level cleared"]


def test_another_dead_sensor_does_not_hold_it_on():
    assert step(rising(), 100, level=2.0) == ["warning cleared", "sensor-fault:wind raised"]


def test_a_sensor_that_never_speaks_is_a_fault_after_its_hold():
    found = pipeline()
    assert step(found, 1000, level=1.0) == step(found, 1030, level=1.0) == []
    assert step(found, 1031, level=1.0) == ["sensor-fault:wind raised"]


def test_a_model_that_crashes_stops_neither_a_rule_nor_its_own_condition():
    def crashes(_):
        raise CrashError("it crashed")

    broken = pipeline(crashes, alarm=(Rule("high", "level", above=3.0),))
    assert step(broken, 0, level=1.0) == []
    assert step(broken, 1, level=4.0) == ["high raised", "warning raised"]


def test_a_swap_keeps_windows_and_alarms():
    found = rising()
    assert found.set_model(SPEC, fears_a_rise) == []
    assert step(found, 11) == []
    assert found.sounding == [WARNING]
    renamed = replace(SPEC, alarms=(replace(SPEC.alarms[0], name="flood"),))
    assert found.set_model(renamed, fears_a_rise) == []
    assert step(found, 12) == ["flood raised"]
    assert step(found, 25, level=2.0, wind=1.0) == ["flood cleared", "warning cleared"]


def test_a_restored_alarm_waits_for_its_channel_and_outlives_a_broken_model():
    for found in (pipeline(), pipeline(None)):
        (event,) = found.restore_alarms(rising().dump_alarms(10), None, 0)
        assert (event.id, event.details.restored, event.details.probability) == (
            WARNING,
            True,
            0.9,
        )
        step(found, 0)
        step(found, 5, wind=1.0)
        assert found.sounding == [WARNING]
    found.set_model(SPEC, fears_a_rise)
    assert step(found, 6, level=1.0) == ["warning cleared"]


def test_rules_sound_at_or_beyond_either_limit_after_their_delay():
    found = pipeline(None, alarm=(Rule("odd", "level", above=3.0, below=0.5, on_delay=5.0),))
    assert step(found, 0, level=3.0) == step(found, 4) == []
    assert step(found, 5) == ["odd raised"]
    assert step(found, 6, level=1.0) == ["odd cleared"]
    assert step(found, 7, level=0.5) + step(found, 12) == ["odd raised"]


def test_an_earthquake_sounds_at_once_and_long_enough_to_be_heard():
    found = pipeline(None, alarm=(Rule("quake", "magnitude", above=5.0),))
    assert step(found, 0) == step(found, 1e7) == []
    assert step(found, 1e7 + 1, magnitude=5.5) == ["quake raised"]
    assert step(found, 1e7 + 2) == step(found, 1e7 + 601) == []
    assert step(found, 1e7 + 602) == ["quake cleared"]


def test_garbled_names_cannot_fill_memory_or_crowd_out_a_real_channel():
    found = pipeline(None, alarm=(Rule("high", "level", above=3.0),))
    found.step(0, [(f"junk{number}", 1.0) for number in range(5000)])
    assert len(found.histories) <= found.policy.spare_channels + 1
    assert step(found, 1, level=4.0) == ["high raised"]


def test_a_model_alarm_records_every_reading_behind_it_with_its_age():
    found = pipeline()
    step(found, 0, level=1.0, wind=7.0)
    (event,) = found.step(10, [("level", 2.0)])
    ages = {name: (r.value, r.age_s) for name, r in event.details.readings.items()}
    assert ages == {"level": (2.0, 0), "wind": (7.0, 10)}


def sounding(found, channel, values, every):
    shown = ""
    for at, value in enumerate(values):
        found.step(at * every, [(channel, value)])
        shown += str(len(found.sounding))
    return shown


def test_a_deadband_keeps_a_wavering_level_from_chattering():
    rule = Rule("odd", "level", above=3.2, below=1.0, deadband=0.1)
    levels = [3.15, 3.2, 3.15, 3.1, 3.09, 3.15, 1.0, 1.1, 1.11]
    assert sounding(pipeline(None, alarm=(rule,)), "level", levels, 1) == "011100110"


def test_a_deadband_on_the_models_probability():
    found = pipeline(
        lambda row: (1 - row[0], row[0]), model_alarm={"warning": AlarmOverride(deadband=0.2)}
    )
    assert sounding(found, "level", [0.4, 0.5, 0.35, 0.25, 0.4], 1) == "01100"


@pytest.mark.parametrize(
    ("every", "levels", "expected"),
    [
        (3600, [2.8, 3.3, 3.7, 3.7], "0100"),
        (3601, [1.0, 1.0, 1.6, 1.6], "0010"),  # an hourly gauge that runs late
        (5000, [1.0, 1.6, 2.6], "001"),  # only an hour's share of the rise counts
        (60, [1.0, 1.6, 1.6], "011"),  # no wait for a full window
        (1200, [2.0, 1.0, 1.3, 1.6, 1.6, 1.6], "000110"),  # from the trough
    ],
)
def test_a_rate_of_rise(every, levels, expected):
    rule = Rule("rising", "level", rise=0.5, within=3600.0)
    assert sounding(pipeline(None, alarm=(rule,)), "level", levels, every) == expected


@pytest.mark.parametrize("every", [10, 600, 3600])
def test_a_sum_over_a_window_whatever_the_pace(every):
    found = pipeline(None, alarm=(Rule("wet", "rain", above=29.0, within=10800.0),))
    each = 3600 // every
    hourly = sounding(found, "rain", [10 / each] * 4 * each + [0] * each, every)[each - 1 :: each]
    assert hourly == "00110"


def test_windows_are_the_same_after_a_dump_and_a_restore_on_another_clock():
    rules = (Rule("rising", "level", rise=1.5, within=100.0),)
    before, after = pipeline(alarm=rules), pipeline(alarm=rules)
    step(before, 0, level=1.0, wind=1.0)
    step(before, 10, level=1.2, wind=1.0)
    after.recent.load(json.loads(json.dumps(before.recent.dump(12))), -488)
    assert (
        step(after, -480, level=2.5)
        == step(before, 20, level=2.5)
        == ["rising raised", "warning raised"]
    )


def test_an_aftershock_sounds_again_after_an_acknowledgement():
    found = pipeline(None, alarm=(Rule("quake", "magnitude", above=5.0),))
    assert step(found, 0, magnitude=6.0) + step(found, 1) == ["quake raised"]
    found.named("quake")[0].alarm.acknowledge(2)
    assert step(found, 3, magnitude=4.0) == []
    assert step(found, 4, magnitude=5.5) == ["quake raised"]
