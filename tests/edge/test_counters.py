import json
from dataclasses import asdict
from itertools import accumulate

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tocsin_edge.core.portable.counters import Counter

STEADY = [110, 111, 113, 115]


def increments(totals, wrap=None):
    """With a restart of the gateway before every reading."""
    counter, found = Counter(wrap), []
    for total in totals:
        counter = Counter(**json.loads(json.dumps(asdict(counter))))
        found.append(counter.increment(0.0, total))
    return found


@pytest.mark.parametrize("wrap", [None, 128, 65536])
@pytest.mark.parametrize("before", [STEADY, [115]])
@pytest.mark.parametrize(
    "glitch",
    [[49], [0], [1, 1], [0] * 50, [49, 80], [49, 3], [114], [114, 113, 114], [9999], [49, 115, 49]],
)
def test_a_glitch_invents_no_rain_and_loses_none(before, glitch, wrap):
    found = increments([*before, *glitch, 115, 115, 116, 116], wrap)[len(before) :]
    assert (sum(found[:-2]), sum(found[-2:])) == (0, 1)


@pytest.mark.parametrize(
    ("totals", "wrap", "expected"),
    [
        ([49, 116], None, [0, 1]),
        ([0, 1, 3], None, [0, 1, 2]),
        ([1, 2], None, [0, 2]),
        ([49, 49, 50], None, [0, 0, 1]),
        ([0, 10, 20, 30], None, [0, 0, 20, 10]),
        ([127, 1, 2], 128, [12, 2, 1]),
        ([0, 1], 128, [0, 1]),
        ([195, 196], None, [0, 81]),
        ([65535, 65535, 115, 116], None, [0, 0, 0, 1]),
    ],
    ids=["rain", "reset", "late", "emptied", "storm", "wrap", "no wrap", "cloudburst", "code"],
)
def test_resets_wraps_and_leaps(totals, wrap, expected):
    assert increments(STEADY + totals, wrap)[len(STEADY) :] == expected


def test_the_first_reading_measures_nothing_and_decimals_stay_short():
    assert increments([115.0, 115.2, 115.2, 115.4]) == [None, 0.2, 0, 0.2]


def test_a_weighing_gauge_that_wavers_counts_only_its_gain():
    wavering = [100, 100.1, 99.9, 100, 99.8, 100.1] * 50
    assert sum(increments([*wavering, 102, 102])[1:]) == pytest.approx(2)


@given(st.lists(st.integers(0, 300)), st.integers(0, 9999))
def test_a_sound_gauge_loses_nothing_and_is_never_ahead(rain, start):
    totals = list(accumulate([0, *rain, 0], initial=start))
    counted = list(accumulate(increments(totals)[1:]))
    assert counted[-1] == sum(rain)
    assert all(c <= total - start for c, total in zip(counted, totals[1:], strict=True))


@given(st.lists(st.integers(0, 5), min_size=2), st.data())
def test_one_low_reading_anywhere_never_adds_rain(rain, data):
    totals = list(accumulate([*rain, 0, 0], initial=115))
    at = data.draw(st.integers(1, len(rain)))
    totals[at] = data.draw(st.integers(0, totals[at]))
    assert sum(increments(totals)[1:]) <= sum(rain)
