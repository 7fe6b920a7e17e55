import pytest
from hypothesis import given
from hypothesis import strategies as st

from tocsin_edge.core.portable.alarms import Alarm, Change, Demand

DEMANDS = {"0": Demand.OFF, "1": Demand.ON, "!": Demand.AT_ONCE, "?": Demand.UNKNOWN}


@pytest.mark.parametrize(
    ("on_delay", "off_delay", "demands", "sounding"),
    [
        (0, 0, "0110", "0110"),
        (2, 0, "1101110", "0000010"),
        (0, 2, "1001000", "1111110"),
        (5, 0, "1!0", "010"),
        (0, 0, "1???0", "11110"),
        (0, 2, "10?000", "111110"),
        (2, 0, "1??", "001"),
        (0, 0, "???", "000"),
    ],
)
def test_delays(on_delay, off_delay, demands, sounding):
    alarm, seen = Alarm(on_delay, off_delay), ""
    for now, demand in enumerate(demands):
        alarm.step(now, DEMANDS[demand])
        seen += str(int(alarm.sounding))
    assert seen == sounding


@given(st.integers(0, 4), st.integers(0, 4), st.lists(st.sampled_from(Demand), max_size=40))
def test_it_errs_toward_sounding_and_reports_each_change(on_delay, off_delay, demands):
    alarm = Alarm(on_delay, off_delay)
    for now, demand in enumerate(demands):
        before, change = alarm.sounding, alarm.step(now, demand)
        expected = Change.RAISED if alarm.sounding else Change.CLEARED
        assert change is (None if before == alarm.sounding else expected)
        if demand is Demand.AT_ONCE or demands[max(now - on_delay, 0) : now + 1] == [Demand.ON] * (
            on_delay + 1
        ):
            assert alarm.sounding
        if change is Change.CLEARED:
            assert demands[now - off_delay : now + 1] == [Demand.OFF] * (off_delay + 1)
