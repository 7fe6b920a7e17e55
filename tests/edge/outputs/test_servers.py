"""Webhooks and CAP, against an HTTP server on loopback and the CAP schema."""

import json
import threading
from datetime import datetime
from pathlib import Path

import pytest

from tests.support import needs
from tests.support.commands import eventually
from tests.support.outputs import (
    MONDAY_NIGHT,
    PLACE,
    Bench,
    SetClock,
    event,
    http_server,
    output,
    rule,
)
from tocsin_edge.base.times import ClockTrust
from tocsin_edge.core.forecast.outlook import LevelAhead, LimitOutlook, Outlook, Percentiles
from tocsin_edge.runtime import operator_actions

HIGH = rule("high", 3.0)
AWKWARD = "$(touch oops) `x` <b>&\"'; \x1a"


def states(server):
    return [json.loads(body)["state"] for *_, body in server.taken]


def test_an_alarm_that_came_and_went_on_the_shelf_is_sent_to_nobody(server):
    bench = Bench(HIGH + output("webhook", url=server.url))
    bench.announce(*(event(change=change) for change in ("shelved", "suppressed", "cleared")))
    bench.run()
    assert states(server) == ["shelved"]


def test_a_message_that_is_always_refused_holds_up_no_other(server):
    server.answer = lambda body: 400 if b"storage" in body or b'"acknowledged"' in body else 200
    bench = Bench(HIGH + output("webhook", url=server.url))
    bench.state.tick({"storage-fault": "full"})
    bench.announce(*(event(change=change) for change in ("raised", "acknowledged", "cleared")))
    bench.run(5)
    assert states(server) == ["raised", "cleared"]
    assert bench.problem == "the server answered 400"


def test_a_server_gets_what_it_missed_in_order_after_a_restart(server):
    server.answer = lambda _: 503
    bench = Bench(HIGH + output("webhook", url=server.url))
    bench.read(level_m=4)
    bench.acknowledge("high")
    bench.run(100)
    server.answer = lambda _: 200
    bench.restarted().run()
    assert states(server) == ["raised", "acknowledged"]


def test_a_server_that_is_down_is_found_before_any_alarm():
    with http_server() as server:
        bench = Bench(HIGH + output("webhook", url=server.url))
        bench.run()
        assert (bench.problem, server.taken) == (None, [])
    bench.skip(3600)
    assert "refused" in bench.problem


def test_an_output_that_never_returns_is_shown(server):
    reached, release = threading.Event(), threading.Event()
    server.answer = lambda _: reached.set() or (release.wait() and 200)
    bench = Bench(HIGH + output("webhook", url=server.url))
    bench.announce(event())
    bench.outputs.start()
    assert reached.wait(30)
    bench.clock.monotonic += 36
    assert bench.problem == "it has hung"
    release.set()
    eventually(lambda: bench.problem is None)
    bench.outputs.close()


@pytest.fixture
def alerts(server):
    """What has been posted, checked against the schema, with each alert's first of each tag."""
    etree = needs.module("lxml.etree")
    schema = etree.XMLSchema(file=str(needs.shared("schemas/CAP-v1.2.xsd")))

    def read():
        found = []
        for *_, body in server.taken:
            schema.assertValid(alert := etree.fromstring(body))
            tags = {etree.QName(e).localname: e.text for e in reversed(list(alert.iter()))}
            infos = [[e.text for e in info.iter()] for info in alert.iterfind("{*}info")]
            found.append(tags | {"infos": infos})
        return found

    return read


def reference(alert):
    return "{sender},{identifier},{sent}".format(**alert)


def test_cap_messages_are_valid_and_say_what_happened(server, alerts):
    place = {"area": AWKWARD, "circle": [43.8, 11.47, 5], "instruction": "Go uphill."}
    bench = Bench(output("cap", url=server.url, **place) + output("cap", name="x", folder="cap"))
    bench.state.tick({"storage-fault": "full"})
    bench.announce(event(AWKWARD), event(AWKWARD, "cleared"))
    bench.run()
    bench.outputs.start()
    operator_actions.drill(bench.state, bench.outputs, [], 0)
    bench.outputs.close()
    found = alerts()
    assert {path.read_bytes().count(b"<info>") for path in Path("cap").iterdir()} == {1}
    assert len(list(Path("cap").iterdir())) == 4
    assert [(f["status"], f["msgType"], f.get("responseType")) for f in found] == [
        ("Actual", "Alert", None),
        ("Actual", "Update", "AllClear"),
        ("Exercise", "Alert", None),
        ("Exercise", "Update", "AllClear"),
    ]
    assert found[0]["sent"].endswith("-00:00")
    assert found[1]["references"] == reference(found[0])
    assert found[0]["areaDesc"].strip() == AWKWARD[:-2]
    assert [f.get("instruction") for f in found] == ["Go uphill.", None, None, None]


@pytest.mark.parametrize(
    ("others", "details", "kind"),
    [
        ([], {"reason": "the next reading belied it", "withdrawn": True}, "Cancel"),
        ([], {"reason": "cleared by an operator"}, "Cancel"),
        ([event("other")], {}, "Update"),
    ],
)
def test_cap_gives_no_all_clear_unless_all_is_clear(server, alerts, others, details, kind):
    bench = Bench(output("cap", url=server.url))
    bench.announce(event(), *others)
    bench.run()
    bench.announce(event(change="cleared", **details))
    bench.run()
    first, *_, last = alerts()
    assert (last["msgType"], last["references"]) == (kind, reference(first))
    assert "responseType" not in last
    assert "ALL CLEAR" not in last["description"]


def test_a_cap_alert_is_renewed_before_it_expires_and_referred_to_after_a_restart(server, alerts):
    bench = Bench(HIGH + output("cap", url=server.url))
    bench.read(level_m=4)
    bench.run(2 * 3600)
    bench = bench.restarted()
    bench.run(2 * 3600)
    bench = bench.restarted(30 * 86400)
    bench.run()
    bench.announce(event(change="cleared"))
    bench.run()
    bench.skip(86400)
    found = alerts()
    assert [each["msgType"] for each in found] == ["Alert", "Update", "Update", "Update"]
    assert [each["references"] for each in found[1:]] == list(map(reference, found[:-1]))
    sent, expires = ([datetime.fromisoformat(f[tag]) for f in found] for tag in ("sent", "expires"))
    assert sent[0] < sent[1] < expires[0] < expires[1]
    assert "CONTINUES" in found[1]["headline"]
    assert "4 m" not in found[1]["description"]


def test_a_cap_alert_from_before_the_clock_was_set_has_not_expired_when_it_arrives(server, alerts):
    clock = SetClock(wall=1000.0, trust=ClockTrust.UNTRUSTED)
    bench = Bench(output("cap", url=server.url), clock)
    bench.announce(event())
    clock.offset, clock.trust = MONDAY_NIGHT - clock.now(), ClockTrust.TRUSTED
    bench.run()
    assert alerts()[0]["expires"] == "2027-01-04T07:30:00-00:00"


def test_cap_carries_each_language_and_the_forecast(server, alerts):
    limits = (LimitOutlook("high", 4.2, 0.7, 9000.0, 3600.0),)
    levels, peak = (LevelAhead(3.9, 4.0, 4.2, 3600.0),), Percentiles(4.0, 4.5, 5.25)
    forecast = Outlook("level_m", 21600.0, levels, peak, limits, "m")
    bench = Bench(PLACE + 'languages = ["en", "es"]\n' + output("cap", url=server.url))
    bench.announce(event(source="model", probability=0.7, forecast=forecast))
    bench.run()
    (alert,) = alerts()
    english, spanish = alert["infos"]
    assert (alert["urgency"], alert["certainty"]) == ("Expected", "Likely")
    assert "Likely to reach 4.2 m in about 2 h." in alert["description"]
    assert {"es", "alerta por inundación", "Aléjese del río y vaya a una zona alta."} < set(spanish)
    assert english[english.index("forecast_peak_p90") + 1] == "5.25"
    assert english[english.index("forecast_1h_p50") + 1] == "4"
