"""Who gets which text, and when, through a modem on a pty."""

import random
import re

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.support.devices import GSM, Modem
from tests.support.outputs import PLACE, Bench, SetClock, event, output, rule, table
from tocsin_edge.base.times import ClockTrust
from tocsin_edge.outputs.base import RefusedError
from tocsin_edge.outputs.sms import pdu
from tocsin_edge.outputs.sms.modem import Modem as RealModem

ANA, BO, CY = "+15550100", "+15550101", "+15550102"
SMS = output("sms", port="modem", to=[ANA, BO, CY])
HIGH = PLACE + rule("high", 3.0)
THREE = PLACE + "".join(
    rule(severity, above, severity=severity)
    for severity, above in (("advisory", 2.0), ("warning", 3.0), ("emergency", 4.0))
)


def heads(modem, number):
    return [text.partition(":")[0] for text in modem.texts_to(number)]


def test_a_barred_number_holds_up_nobody_and_is_given_up(modem):
    modem.unreachable.add(ANA)
    bench = Bench(HIGH + SMS)
    bench.read(level_m=3.5)
    bench.run(10)
    (status,) = bench.outputs.status()
    assert (status.sent, status.waiting, status.unreached) == (2, 1, (ANA,))
    assert bench.problem == f"{ANA}: the modem said +CMS ERROR: 21"
    bench.announce(event(change="cleared"))
    bench.run()
    assert heads(modem, BO) == heads(modem, CY) == ["FLOOD WARNING", "ALL CLEAR"]
    for _ in range(12):
        bench.skip(3600)
    (status,) = bench.outputs.status()
    assert (status.problem, status.waiting, status.unreached) == (None, 0, (ANA,))
    assert bench.receipts[-1]["outcome"] == "given up"


@pytest.mark.parametrize("trouble", ["no network", "no credit"])
def test_a_raised_alarm_is_never_given_up_while_nobody_can_be_reached(modem, trouble):
    modem.network, modem.unreachable = trouble != "no network", {ANA, BO, CY}
    bench = Bench(HIGH + SMS)
    bench.read(level_m=3.5)
    for _ in range(12):
        bench.skip(3 * 3600)
    assert bench.problem
    modem.network, modem.unreachable = True, set()
    bench.skip(60)
    assert [number for number, _ in modem.texts] == [ANA, BO, CY]
    assert modem.texts[0][1].startswith("LATE MESSAGE. FLOOD WARNING: Costa, 4 Jan 02:30.")
    assert bench.problem is None


def test_a_warning_reaches_the_rest_of_a_list_when_credit_that_ran_out_is_back(modem):
    modem.unreachable = {BO, CY}
    bench = Bench(HIGH + SMS)
    bench.read(level_m=3.5)
    for _ in range(12):
        bench.skip(3600)
    assert bench.problem
    modem.unreachable = set()
    bench.skip(600)
    assert [number for number, _ in modem.texts] == [ANA, BO, CY]


@pytest.mark.parametrize(
    ("keys", "gaps"),
    [
        ({}, 0),
        ({"severity": "emergency"}, 1),
        ({"alarms": ["hihg"]}, 1),
        ({"alarms": ["*-fault*"]}, 0),
    ],
)
def test_a_group_that_no_hazard_would_reach_is_a_gap_though_its_modem_is_in_use(keys, gaps):
    group = table("output.group", name="residents", to=["+15550110"], **keys)
    found = Bench(HIGH + SMS + group).state.config.routing(None).gaps()
    assert ["group 'residents'" in gap for gap in found] == [True] * gaps


def test_a_jump_past_three_levels_is_one_text_and_so_is_the_fall(modem):
    bench = Bench(THREE + SMS)
    bench.read(level_m=4.5)
    bench.run(60)
    assert [number for number, _ in modem.texts] == [ANA, BO, CY]
    levels = ("advisory", "warning", "emergency")
    bench.announce(*(event(name, "cleared", name) for name in levels))
    bench.run(60)
    assert heads(modem, ANA) == heads(modem, CY) == ["FLOOD EMERGENCY", "ALL CLEAR"]


def test_a_worse_alarm_breaks_into_a_round_of_texts(modem):
    bench = Bench(THREE + SMS)
    bench.announce(event("warning"))
    bench.outputs.queues[0].step()
    bench.announce(event("emergency", severity="emergency"))
    bench.run(60)
    assert heads(modem, ANA) == ["FLOOD WARNING", "FLOOD EMERGENCY"]
    assert heads(modem, BO) == heads(modem, CY) == ["FLOOD EMERGENCY"]


def test_a_lesser_alarm_is_news_on_another_channel_or_another_day(modem):
    bench = Bench(THREE + rule("rain", 30, channel="rain_mm") + SMS)
    bench.read(rain_mm=40)
    bench.announce(event("emergency", severity="emergency"))
    bench.run()
    bench.skip(86400)
    bench.announce(event("warning"))
    bench.run()
    assert heads(modem, BO) == ["FLOOD EMERGENCY", "HEAVY RAIN WARNING", "FLOOD WARNING"]
    assert "The flood emergency continues. Go to high ground NOW." in modem.texts[-1][1]


def test_no_all_clear_goes_out_until_the_last_hazard_ends(modem):
    groups = table("output.group", name="town", to=BO, severity="emergency")
    bench = Bench(THREE + output("sms", port="modem", to=ANA) + groups)
    for name in ("warning", "emergency"):
        bench.announce(event(name, severity=name))
        bench.run()
    bench.announce(event("emergency", "cleared", "emergency"))
    bench.run()
    assert modem.texts[-1][1] == (
        "STILL NOT SAFE: Costa, 4 Jan 02:30. The flood emergency has ended. "
        "The flood warning continues. Move away from the river to high ground."
    )
    bench.announce(event("warning", "cleared"))
    bench.run()
    assert heads(modem, BO) == ["FLOOD EMERGENCY", "STILL NOT SAFE", "ALL CLEAR"]
    assert heads(modem, ANA) == ["FLOOD WARNING", *heads(modem, BO)]


def test_the_end_of_a_lesser_alarm_is_no_news_while_a_worse_one_stands(modem):
    bench = Bench(THREE + SMS)
    for change in (event("warning"), event("emergency", severity="emergency")):
        bench.announce(change)
        bench.run()
    for name in ("warning", "emergency"):
        bench.announce(event(name, "cleared", name))
        bench.run()
    assert heads(modem, ANA) == ["FLOOD WARNING", "FLOOD EMERGENCY", "ALL CLEAR"]


@pytest.mark.parametrize("seed", range(30))
def test_after_any_troubles_each_phones_last_text_is_true(monkeypatch, seed):
    """Three levels rise and fall while the modem fails, numbers are barred and the power is cut."""
    chance, level, last, barred, down = random.Random(seed), 1.0, {}, set(), []

    def send(_modem, number, text):
        if down or number in barred:
            raise OSError("no network") if down else RefusedError("barred")
        assert "ALL CLEAR" not in text or not bench.state.hazards()
        last[number] = text

    monkeypatch.setattr(RealModem, "send", send)
    monkeypatch.setattr(RealModem, "check_sim", lambda _: None)
    monkeypatch.setattr(RealModem, "has_network", lambda _: True)
    bench = Bench(THREE + SMS + "faults = false\n")
    for _ in range(25):
        level = min(max(level + chance.choice((-1.2, -0.6, 0.6, 1.2)), 1.0), 4.7)
        bench.read(level_m=level)
        down[:] = ["down"] if chance.random() < 0.3 else []
        barred.clear()
        barred.update(chance.sample([ANA, BO, CY], chance.randrange(2)))
        for _ in range(chance.randrange(5)):
            bench.outputs.queues[0].step()
        bench.clock.monotonic += chance.choice((1, 30, 300))
        if chance.random() < 0.2:
            bench = bench.restarted(trust=chance.choice((ClockTrust.TRUSTED, ClockTrust.UNTRUSTED)))
    down.clear()
    barred.clear()
    bench.run(4000)
    worst = bench.state.hazards()[-1:]
    for number in (ANA, BO, CY):
        if worst:
            assert "ALL CLEAR" not in last[number]
            assert worst != ["emergency"] or "to high ground NOW" in last[number]
        else:
            assert re.search("ALL CLEAR|FALSE ALARM", last.get(number, "ALL CLEAR"))


def test_a_false_alarm_stops_its_round_and_is_withdrawn_for_those_who_got_it(modem):
    bench = Bench(HIGH + SMS)
    bench.announce(event(unconfirmed=True))
    bench.outputs.queues[0].step()
    bench.announce(event(change="cleared", withdrawn=True, reason="the next reading belied it"))
    bench.run(60)
    assert [number for number, _ in modem.texts] == [ANA, ANA]
    assert modem.texts[0][1].endswith("Not yet confirmed.")
    assert heads(modem, ANA)[1] == "FALSE ALARM"


def test_a_slow_sensors_spike_and_then_a_real_flood_read_rightly(modem):
    bench = Bench(HIGH + output("sms", port="modem", to=ANA, faults=False), doubt=True)
    for level in (1.0, 1.0, 1.1, 1.1, 4.0, 1.1, 1.5, 1.9, 2.3, 2.6, 2.9, 3.1, "ack", 3.4, 3.7, 4.0):
        if level == "ack":
            bench.acknowledge("high")
        else:
            bench.read(level_m=level)
        bench.run()
        bench.skip(900)
    assert heads(modem, ANA) == [
        *("FLOOD WARNING", "FALSE ALARM"),
        *("FLOOD WARNING", "FLOOD WARNING CONTINUES"),
    ]
    assert ["Not yet confirmed" in text for _, text in modem.texts] == [True, False, False, False]
    assert "Water level 3.1 m (limit 3 m)." in modem.texts[2][1]


def test_a_lesser_alarm_is_still_sent_if_the_worse_was_false_and_never_went(modem):
    bench = Bench(THREE + SMS)
    bench.announce(event("warning"), event("emergency", severity="emergency"))
    bench.announce(event("emergency", "cleared", "emergency", withdrawn=True, reason="belied"))
    bench.run()
    assert heads(modem, CY) == ["FLOOD WARNING"]


def test_a_restart_keeps_who_was_reached_even_after_an_acknowledgement(modem):
    modem.unreachable.add(BO)
    bench = Bench(HIGH + SMS)
    bench.read(level_m=3.5)
    bench.run()
    bench.acknowledge("high")
    modem.unreachable.clear()
    for _ in range(2):
        bench = bench.restarted()
        bench.run(60)
    assert [number for number, _ in modem.texts] == [ANA, CY, BO]
    assert len({text for _, text in modem.texts}) == 1


@pytest.mark.parametrize(
    ("before", "after", "when"),
    [
        ("trusted", "trusted", "4 Jan 02:30"),
        ("trusted", "untrusted", "4 Jan 02:30"),
        ("untrusted", "trusted", "time unknown"),
    ],
)
def test_after_a_month_away_an_old_alarm_is_not_passed_off_as_new(modem, before, after, when):
    modem.network = False
    bench = Bench(HIGH + SMS, SetClock(trust=ClockTrust(before)))
    bench.read(level_m=3.5)
    bench.run()
    modem.network = True
    bench.restarted(30 * 86400, ClockTrust(after)).run(60)
    (text,) = modem.texts_to(ANA)
    assert text.startswith(f"LATE MESSAGE. FLOOD WARNING: Costa, {when}.")


@pytest.mark.parametrize("outputs", [None, {"format": 2}, {"format": 1, "moment": 7}])
def test_with_no_readable_outbox_a_raised_alarm_is_sent_again(modem, outputs):
    bench = Bench(HIGH + SMS)
    bench.read(level_m=3.5)
    bench.run()
    saved = bench.dump()
    saved["alarms"]["outputs"] = outputs
    bench.restarted(saved=saved).run()
    assert len(modem.texts_to(ANA)) == 2


def test_the_end_of_a_drill_is_kept_from_a_real_warning(modem):
    bench = Bench(HIGH + SMS)
    bench.read(level_m=3.5)
    (end,) = bench.state.announce([event("drill", "cleared", source="drill")])
    bench.outputs.queues[0].add_now(end)
    bench.run()
    assert heads(modem, ANA) == ["FLOOD WARNING"]


@pytest.mark.parametrize(
    ("place", "parts"), [("Costa", 1), ("Pré [2]", 1), ("Río", 2), ("खोला", 2)]
)
def test_any_letter_arrives_and_a_long_text_is_sent_in_parts(modem, place, parts):
    bench = Bench(HIGH.replace("Costa", place) + output("sms", port="modem", to="+1 555 0100"))
    bench.announce(event(limit=3.2))
    bench.run()
    expected = (
        "4 Jan 02:30. Water level 3.9 m (limit 3.2 m). Move away from the river to high ground."
    )
    assert modem.texts == [(ANA, f"FLOOD WARNING: {place}, {expected}")]
    assert modem.parts == parts


def test_a_name_cannot_give_the_modem_commands(modem):
    name = "x\x1a\r\nOK\r\nAT+CMGS=1\r\x1b"
    bench = Bench(output("sms", port="modem", to=ANA))
    bench.announce(event(name, readings={}))
    bench.run()
    assert name.upper() in modem.texts_to(ANA)[0]


@settings(max_examples=150)
@given(
    st.text(GSM.replace("\x1b", "") + "[]€{}", min_size=1, max_size=500)
    | st.text("aé[ब🌊", min_size=1, max_size=250)
)
def test_the_parts_of_any_text_join_up_again(text):
    parts = [Modem._decoded(unit) for unit in pdu.submit(ANA, text, 300)]
    assert "".join(part for _, part, _ in parts) == text
    assert [header[1:] for *_, header in parts] == [(len(parts), n + 1) for n in range(len(parts))]


def test_a_pdu_is_as_in_nordics_manual():
    (unit,) = pdu.submit("+358401234567", "Testing a sms messaging over lte", 0)
    text = "20D4F29C9E769F4161D0BC3D07B5CBF379F89C769F416F7B590E62D3CB"
    assert unit.hex().upper() == f"11000C915348103254760000A7{text}"  # A7: valid for a day


@pytest.mark.parametrize(
    ("trouble", "problem"),
    [
        ({"sim": None}, "SIM is missing"),
        ({"sim": "SIM PIN"}, "PIN"),
        ({"network": False}, "network"),
    ],
)
def test_a_modem_that_could_not_send_is_found_before_any_alarm(modem, trouble, problem):
    bench = Bench(HIGH + SMS)
    bench.run()
    assert bench.problem is None
    vars(modem).update(trouble)
    bench.run(120)
    assert problem in bench.problem
    modem.sim, modem.network = "READY", True
    bench.run(10)
    assert (bench.problem, modem.tries) == (None, [])


def test_a_modem_is_given_the_two_minutes_that_quectel_asks_for():
    bench = Bench(HIGH + SMS)
    assert bench.state.config.output[0].timeout > 120
    bench.run()
    assert "could not open port" in bench.problem
