"""Outputs of a real gateway process: faults, drills, restarts and the record of what was sent."""

import csv
import json
import sys
from pathlib import Path

from tests.support.commands import EDGE, edge, eventually, json_lines, refusal
from tests.support.devices import Modem, device
from tests.support.gateways import HIGH, LOW, RULE, gateway, write_config
from tests.support.outputs import output, rule, table

LOGGER = """import os, sys
open('ran', 'a').write(sys.stdin.read())
open('text', 'w').write(os.environ['TOCSIN_ALARM'])"""


def test_a_failing_output_is_retried_and_shown_and_a_hung_one_delays_nothing(port, server):
    server.answer = lambda _: 503
    write_config(
        RULE
        + output("command", name="stuck", command=["sleep", "20"], timeout="3s", faults=False)
        + output("webhook", url=f"{server.url}/hook?key=secret", faults=False)
        + "headers = { X-Key = 'k' }\n"
        + output("command", command=[sys.executable, "-c", LOGGER])
    )
    with gateway() as running:
        running.await_ports()
        port.send(HIGH)
        eventually(Path("text").exists)
        assert running.status()["outputs"][0]["failures"] == 0  # it is still asleep
        eventually(lambda: "output-fault:webhook" in running.raised())
        shown = edge("status")
        assert "FAILING, 1 waiting: the server answered 503" in shown
        server.answer = lambda _: 200
        eventually(lambda: running.raised() == ["high", "output-fault:stuck"])
    ((path, headers, body),) = server.taken
    assert (path, headers["X-Key"], json.loads(body)["alarm"]) == ("/hook?key=secret", "k", "high")
    assert "secret" not in shown + Path("gateway.log").read_text()
    assert "output-fault:webhook" in Path("ran").read_text()


def test_a_drill_is_marked_everywhere_and_never_hides_a_real_alarm(port, server):
    modem = Modem()
    write_config(
        RULE
        + rule("top", 9.0, severity="emergency")
        + output("webhook", url=server.url, severity="emergency")
        + output("sms", port="modem", to="+15550100")
    )
    with device("modem", modem):
        assert edge("drill", "--for", "0s", "--output", "sms") == "DRILL sms: worked\n"
        with gateway() as running:
            running.await_ports()
            assert edge("drill", "--for", "0s").count("worked") == 2
            assert [text[:16] for _, text in modem.texts] == ["DRILL, NOT REAL."] * 4
            running.await_stored(2)
            posted = [json.loads(body) for *_, body in server.taken]
            for changes in (running.changes(), running.stored(), posted):
                assert [(c["state"], c["drill"]) for c in changes] == [
                    ("raised", True),
                    ("cleared", True),
                ]
            assert edge("export", "--alarms").count(",drill,") == 2 + 2 + 1
            server.answer = lambda _: 500
            assert "the drill failed on webhook" in refusal(*EDGE, "drill", "--for", "0s")
            port.send(HIGH)
            eventually(lambda: "high" in running.raised())
            assert "no time for a drill" in refusal(*EDGE, "drill")


def test_a_simulation_drives_no_output(port, server):
    write_config(RULE + output("webhook", url=server.url), clock="readings")
    with gateway() as running:
        running.await_ports()
        assert "drives none" in refusal(*EDGE, "drill")
        port.send(HIGH.replace(b"{", b'{"time": 1e9, '))
        running.await_changes(1)
    assert server.taken == []


def test_a_restart_sends_an_alarm_again_unless_it_was_acknowledged(port):
    write_config(RULE + output("command", command=[sys.executable, "-c", LOGGER]))
    for action in (lambda: port.send(HIGH), lambda: edge("ack", "high"), lambda: port.send(LOW)):
        with gateway() as running:
            running.await_ports()
            before = len(running.changes())
            action()
            running.await_changes(before + 1)
    states = [message["state"] for message in json_lines(Path("ran").read_text())]
    assert states == ["raised", "raised", "acknowledged", "cleared"]


def test_a_text_that_was_owed_at_a_power_cut_is_sent_once_and_recorded(port):
    modem = Modem()
    modem.unreachable.add("+15550101")
    Path("people.csv").write_text("name,phone\n=Ana,+15550100\nBo,+15550101\n")
    write_config(
        RULE
        + output("sms", port="modem")
        + table("output.group", name="all", file="people.csv", officers=True)
    )
    with device("modem", modem):
        with gateway() as running:
            running.await_ports()
            port.send(HIGH)
            eventually(lambda: running.status()["outputs"][0].get("unreached"))
            assert running.ask("flush")["stored"]
            running.process.kill()
        modem.unreachable.clear()
        modem.receive("+15550100", "ack")
        with gateway() as running:
            eventually(lambda: len(modem.texts) == 3)
            assert running.status()["alarms"][0]["acknowledged"]
    assert [text[:13] for _, text in modem.texts] == [
        "FLOOD WARNING",
        "FLOOD WARNING",
        "Acknowledged:",
    ]
    rows = list(csv.DictReader(edge("export", "--sent").splitlines()))
    assert [(row["name"], row["alarm"], row["outcome"]) for row in rows] == [
        ("'=Ana", "high", "sent"),
        ("Bo", "high", "failed"),
        ("Bo", "high", "sent"),
        ("'=Ana", "reply", "sent"),
    ]
    assert [(row["to"], row["text"]) for row in rows if row["text"]] == modem.texts


def test_a_missing_modem_is_a_fault_that_the_other_outputs_get(port, server):
    write_config(
        RULE + output("sms", port="modem", to="+15550100") + output("webhook", url=server.url)
    )
    with gateway():
        told = json.loads(eventually(lambda: server.taken)[0][2])
    assert (told["alarm"], told["state"]) == ("output-fault:sms", "raised")
    assert "Output sms is failing, so warnings may not get through" in told["text"]
