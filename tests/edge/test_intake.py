from dataclasses import replace

import pytest

from tests.edge.test_pipeline import SPEC
from tocsin_edge.base.readings import Quantity, to_report
from tocsin_edge.core.portable.channels import Channel, ChannelKind
from tocsin_edge.core.screening.intake import Intake
from tocsin_edge.core.settings.channel_settings import ChannelSettings as Settings
from tocsin_edge.core.settings.policy import Policy
from tocsin_edge.core.settings.rules import Rule


def take(intake, now=0.0, **fields):
    return dict(intake.take(now, to_report(fields)).readings)


def course(settings, values, every=600, name="level", rules=()):
    """Each value as it is used, or None, and the flags."""
    intake, used, flags = Intake(Policy({name: settings}, rules)), [], ""
    for at, value in enumerate(values):
        used.append(take(intake, at * every, **{name: value}).get(name))
        flags += str(int(intake.inputs[name].flag))
    return used, flags


def test_a_distance_becomes_a_level_and_the_level_a_discharge():
    channels = {
        "flow": Settings(
            source="level", rating=((1.0, 0.0), (2.0, 10.0), (4.0, 110.0)), doubt=False
        ),
        "level": Settings(source="R", scale=-0.001, offset=5.0, invalid=(9999.0,), doubt=False),
    }
    intake = Intake(Policy(channels))
    assert take(intake, R=1800, level=77, other=1) == {"level": 3.2, "flow": 70, "other": 1}
    assert take(intake, 86400, R=4500) == {"level": 0.5, "flow": 0}
    assert take(intake, 86401, R=9999) == {}
    taken = intake.take(90000, to_report({"R": 500}))
    assert dict(taken.readings) == {"level": 4.5, "flow": 135}  # past the table's top
    assert taken.notes == [("flow", 4.5, 3), ("level", 500, 2)]


@pytest.mark.parametrize(
    ("values", "used", "flags"),
    [
        ([1, 65535, 16, -2, 1], [1, None, None, None, 1], "14441"),
        ([10, 11.5, 12.5, 14, 999, 14.2], [10, 11.5, 12.5, 14, None, 14.2], "113343"),
        ([2, 16, 16.4, 16.9, 17], [2, None, None, 16.9, 17], "14433"),  # a flash flood
        ([2, 13, 13, 13, 13], [2, 13, 13, 13, 13], "13333"),  # a gauge that has saturated
        ([2, 20, 20, 20, 20], [2, None, None, None, None], "14444"),  # an error code
        ([0.2, -1, 0.2], [0.2, None, 0.2], "141"),
    ],
)
def test_the_range_drops_error_codes_but_not_a_flood(values, used, flags):
    assert course(Settings(range=(0.0, 12.0), doubt=False), values) == (used, flags)


def test_nor_a_flood_that_is_measured_downward():
    rules = (Rule("close", "level", below=0.5),)
    assert course(Settings(range=(0.3, 5.0)), [0.6, 0.2], rules=rules) == ([0.6, 0.2], "13")


def test_a_rise_past_max_rate_is_a_leap_however_small():
    values = [2, 2.02, 2.17, 2.18]
    assert course(Settings(max_rate=0.5), values) == (values, "1131")
    assert course(Settings(range=(0.0, 12.0)), values) == (values, "1111")


def test_a_flat_line_is_flagged_and_still_used():
    values = [5, 5.01, 5, 5, 5, 5.2]
    assert course(Settings(flat=1200.0, flat_tolerance=0.02), values) == (values, "113341")


@pytest.mark.parametrize(
    ("settings", "totals", "rain"),
    [
        ({}, [115, 116, 117, 49, 117, 118, 118], 3),
        ({}, [20, 21, 22, 0, 0, 1, 1], 3),
        ({"wrap": 256.0, "scale": 0.2}, [252, 253, 255, 1, 2, 2], 1.2),
    ],
)
def test_a_counter_through_glitches_resets_and_wraps(settings, totals, rain):
    used, _ = course(Settings(counter=True, **settings), totals)
    assert used[0] is None
    assert sum(used[1:]) == pytest.approx(rain)


def test_rain_from_an_outage_is_not_passed_off_as_a_downpour():
    intake = Intake(Policy({"rain": Settings(counter=True, hold=600.0)}))
    times_and_totals = [(0, 10), (60, 15), (120, 20), (90000, 80), (90060, 81)]
    found = [take(intake, now, rain=total).get("rain") for now, total in times_and_totals]
    assert found[3:] == [None, 1]


def test_a_gauge_that_reports_only_on_change_is_dry_not_dead():
    intake = Intake(Policy({"rain": Settings(on_change=True)}))
    assert [intake.idle(now).readings for now in (0, 30, 60)] == [[("rain", 0)], [], [("rain", 0)]]


def with_channel(channel):
    return replace(SPEC, inputs=replace(SPEC.inputs, channels=(channel,)))


def test_a_value_in_another_unit_than_the_models_is_refused():
    intake = Intake(Policy())
    intake.set_model(with_channel(Channel("level", ChannelKind.LEVEL, 30.0, unit="m")))
    assert take(intake, level=Quantity("320", "cm")) == {}
    assert "sends cm, not m" in intake.inputs["level"].doubt.trouble
    assert take(intake, level=Quantity("3.2", "metres")) == {"level": 3.2}
    assert intake.inputs["level"].doubt.trouble is None


def test_a_model_trained_on_a_running_total_has_it_counted():
    intake = Intake(Policy())
    intake.set_model(with_channel(Channel("rain", ChannelKind.INCREMENT, 30.0, counter=True)))
    assert sum(take(intake, n, rain=t).get("rain", 0) for n, t in enumerate([50, 51, 52, 52])) == 2
