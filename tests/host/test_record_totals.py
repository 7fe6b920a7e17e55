"""Rain as increments or as a running total, in training and in prediction."""

from contextlib import suppress

import numpy as np
import pytest

from tests.support import needs
from tests.support.records import hourly, saved, timeline
from tocsin.records.channel_kind import is_total, kind_of
from tocsin.records.options import ReadOptions
from tocsin.records.table import read_table
from tocsin.records.timeline import read_timeline
from tocsin.training.columns import choose_columns, describe_channels
from tocsin.training.request import Request
from tocsin_edge.base.errors import TocsinError
from tocsin_edge.core.portable.channels import Channel, ChannelKind

RAIN = np.tile([0, 0, 1, 3, 2, 0, 0, 0, 1, 0, 0, 0], 8)
TOTAL = 115 + RAIN.cumsum()
DAILY = RAIN.reshape(-1, 24).cumsum(axis=1).ravel()


def learned(name, values, **told):
    table = read_table(paths := saved(hourly(**{name: values})), ReadOptions(**told))
    request = Request(paths, "x", reading=table.options)
    found = read_timeline(table, ["time"], choose_columns(table, request, ["time"])[0])
    return describe_channels(table, found, request)[0], found.channels[name]


def scored(values, was_total, name="rain_mm", **options):
    channel = Channel(name, ChannelKind.INCREMENT, 21600, unit="mm", counter=was_total)
    return timeline(saved(hourly(**{name: values})), [channel], **options).channels[name]


@pytest.mark.parametrize("name", ["rain_mm", "rain_total_mm", "Cumulative rain (mm)"])
@pytest.mark.parametrize("values", [RAIN, TOTAL, DAILY], ids=["increments", "total", "daily"])
def test_the_readings_decide_the_form_and_features_are_always_on_increments(name, values):
    channel, found = learned(name, values)
    assert (channel.kind, channel.unit) == (ChannelKind.INCREMENT, "mm")
    assert channel.counter == (values is not RAIN)
    assert found[5:].tolist() == RAIN[5:].tolist()
    assert np.nansum(found) == RAIN.sum()
    for counter in (False, True):
        np.testing.assert_array_equal(scored(values, counter, name), found)


@pytest.mark.parametrize(
    "name",
    [
        "rain_rate",
        "rain_mm_h",
        "rain_24h",
        "precip_prob",
        "drain_m",
        "salinity_ppt",
        "rain_battery",
    ],
)
def test_rates_rolling_sums_and_lookalikes_are_levels(name):
    assert learned(name, RAIN)[0].kind is ChannelKind.LEVEL


def test_what_the_user_says_wins():
    channel, found = learned("rain_mm", TOTAL, level=["rain_mm"])
    assert (channel.kind, channel.counter, found[0]) == (ChannelKind.LEVEL, False, 115)
    assert not learned("rain_mm", TOTAL, increment=["rain_mm"])[0].counter
    assert scored([0, 1, 3], True, increment=["rain_mm"]).tolist() == [0, 1, 3]
    assert scored([115, 115], False, counter=["rain_mm"])[1] == 0


def test_what_a_total_gathered_during_an_outage_is_no_downpour():
    found = learned("rain_mm", [*TOTAL[:48], *[""] * 12, *TOTAL[60:]])[1]
    assert np.isnan(found[48:61]).all()
    assert found[61:].tolist() == RAIN[61:].tolist()


def test_short_and_dry_files_are_right_or_refused():
    assert scored([0, 0, 0], False).tolist() == [0, 0, 0]
    assert scored([0, 2, 0], False).tolist() == [0, 2, 0]
    assert scored([115, 115, 115], True)[1:].tolist() == [0, 0]
    assert scored([0, 1, 3], True)[1:].tolist() == [1, 2]
    assert scored([0, 1, 3], False).tolist() == [0, 1, 3]
    stuck = [*RAIN, *[0.2] * 150, *RAIN[::-1], 2, 1, 0]
    assert scored(stuck, False).tolist() == stuck
    glitch = [115] * 50 + [49] + [115] * 50
    for values, counter in [([115] * 99, False), (glitch, False), ([0, 2, 0], True)]:
        with pytest.raises(TocsinError, match="--increment rain_mm or --counter rain_mm"):
            scored(values, counter)


def test_a_unit_that_differs_from_training_is_an_error():
    paths = saved("time,level\n,cm\n2024-03-13,150\n")
    with pytest.raises(TocsinError, match="level is in 'cm', but the model learned it in 'm'"):
        timeline(paths, [Channel("level", ChannelKind.LEVEL, 1, unit="m")])
    assert timeline(paths, [Channel("level", ChannelKind.LEVEL, 1, unit="centimetres")]).channels


@pytest.mark.parametrize("file", ["yellow_ion_us", "sieve_fornacina_it", "nakdong_samrangjin_kr"])
def test_no_stretch_of_real_rain_is_taken_for_the_other_form(file):
    table = read_table([needs.shared(f"data/rivers/{file}.csv")])
    rain = np.nan_to_num(table.numbers("rain_mm"))
    times = np.arange(len(rain)) * 3600.0
    assert kind_of(table, "rain_mm", times, rain) == (ChannelKind.INCREMENT, False)
    assert kind_of(table, "rain_mm", times, rain.cumsum()) == (ChannelKind.INCREMENT, True)
    random, answered, wrong = np.random.default_rng(0), 0, []
    for _ in range(400):
        start, length = random.integers(len(rain) - 999), random.choice([3, 12, 48, 200, 999])
        part = rain[start : start + length]
        for values, truth in ((part, False), (part.cumsum(), True), (115 + part.cumsum(), True)):
            for counter in (False, True):
                channel = Channel("rain_mm", ChannelKind.INCREMENT, 1, counter=counter)
                with suppress(TocsinError):
                    # If the station has changed its form, that shows only once some rain falls.
                    shows = counter == truth or (values[:-1] > 0.1).sum() > 12
                    if is_total(table, channel, values) != truth and shows:
                        wrong.append((counter, truth, values[values > 0][:14].tolist()))
                    answered += counter == truth
    assert not wrong, str(wrong)
    assert answered > 0.98 * 1200
