import pytest
from hypothesis import given
from hypothesis import strategies as st

from tocsin_edge.base.errors import TocsinError
from tocsin_edge.core.alarms.annunciator import Annunciator
from tocsin_edge.core.portable.alarms import Alarm, Change, Demand

DEMANDS = {"0": Demand.OFF, "1": Demand.ON, "?": Demand.UNKNOWN}


def act(alarm, now, action):
    if action in DEMANDS:
        return alarm.step(now, DEMANDS[action])
    if action in "se":
        return alarm.shelve(now, 3 * (action == "s"))
    return alarm.acknowledge(now) if action == "a" else alarm.clear(now)


@pytest.mark.parametrize(
    ("latch", "actions", "expected"),
    [
        (False, "1a10", "raised acknowledged cleared"),
        (False, "1a01a", "raised acknowledged cleared raised acknowledged"),
        (False, "a1", "raised"),
        (True, "1000", "raised"),
        (True, "100a", "raised acknowledged cleared"),
        (True, "1a110", "raised acknowledged cleared"),
        (True, "101a1", "raised acknowledged"),
        (False, "1?a???", "raised acknowledged"),
        (False, "1?c?", "raised cleared"),
        (True, "1?c?", "raised acknowledged cleared"),
        (False, "s111", "shelved suppressed unshelved raised"),
        (False, "s100", "shelved suppressed cleared unshelved"),
        (True, "s100", "shelved suppressed unshelved raised"),
        (False, "1ase", "raised acknowledged shelved unshelved raised"),
    ],
)
def test_what_operators_do(latch, actions, expected):
    alarm = Annunciator(latch=latch)
    changes = [change for now, action in enumerate(actions) for change in act(alarm, now, action)]
    assert " ".join(change.value for change in changes) == expected


def test_nobody_clears_an_alarm_whose_cause_is_still_there():
    alarm = Annunciator()
    alarm.step(0, Demand.ON)
    with pytest.raises(TocsinError, match="still there"):
        alarm.clear(1)


ACTIONS = st.text("01?01ase", max_size=40)


@given(st.integers(0, 3), st.integers(0, 3), st.booleans(), ACTIONS)
def test_no_action_hides_an_alarm_for_longer_than_was_asked(on_delay, off_delay, latch, actions):
    alarm, plain = Annunciator(on_delay, off_delay, latch), Alarm(on_delay, off_delay)
    demand, siren, shelf = Demand.UNKNOWN, False, -1
    for now, action in enumerate(actions):
        demand = DEMANDS.get(action, demand)
        shelf = {"s": now + 3, "e": -1}.get(action, shelf)
        quiet = action in DEMANDS and demand is alarm.demand and now < alarm.due
        changes = act(alarm, now, action)
        assert not (quiet and changes)  # the pipeline skips such steps
        for change in changes:
            siren = change is Change.RAISED
        plain.step(now, demand)
        assert alarm.sounding >= plain.sounding
        assert latch or alarm.sounding == plain.sounding
        assert siren == (alarm.sounding and not alarm.acknowledged and now >= shelf)


@given(st.booleans(), ACTIONS, st.booleans())
def test_a_restart_loses_no_raised_alarm_and_keeps_a_shelf_only_if_time_is_known(
    latch, actions, known
):
    alarm, restarted = Annunciator(1, 2, latch), Annunciator(1, 2, latch)
    for now, action in enumerate(actions):
        act(alarm, now, action)
    restarted.load(alarm.dump(len(actions)), len(actions) if known else None, 50)
    assert restarted.shelved_until == (alarm.shelved_until if known else None)
    restarted.step(1000, Demand.UNKNOWN)
    assert restarted.sounding >= alarm.sounding
