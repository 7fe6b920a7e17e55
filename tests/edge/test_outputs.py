"""Outputs, against gpiozero's mock pins, real programs, a modem on a pty and an HTTP server."""

import json
import sys
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import pytest

from tests.support import needs
from tests.support.commands import EDGE, edge, eventually, json_lines, refusal
from tests.support.devices import Modem, device
from tests.support.gateways import HIGH, LOW, RULE, gateway, write_config
from tocsin_edge.base.clocks import SystemClock
from tocsin_edge.base.readings import to_report
from tocsin_edge.config import load_config
from tocsin_edge.outputs import delivery
from tocsin_edge.runtime import operator_actions
from tocsin_edge.runtime.state import GatewayState
from tocsin_edge.sensors.base import Counts

AWKWARD = "$(touch oops) `x` <b>&\"'; \x1a"
LOGGER = """import os, sys
open('ran', 'a').write(sys.stdin.read())
open('text', 'w').write(os.environ['TOCSIN_ALARM'])"""


def output(kind, **keys):
    pairs = (f"{key} = {json.dumps(value)}\n" for key, value in keys.items())
    return f'[[output]]\ntype = "{kind}"\n' + "".join(pairs)


class Bench:
    """A gateway's core and outputs, with no port."""

    def __init__(self, text):
        write_config(text)
        config = load_config(Path("gateway.toml"))
        self.queues = [delivery.DeliveryQueue(output) for output in config.output]
        self.state = GatewayState(config, SystemClock(), self.offer)

    def offer(self, message, _):
        if not message.is_drill:
            for queue in self.queues:
                queue.offer(message)

    def read(self, **fields):
        self.state.take([to_report(fields)], Counts())

    def settle(self):
        eventually(lambda: not any(queue.status().waiting for queue in self.queues))


@pytest.fixture
def server():
    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            body = self.rfile.read(int(self.headers["Content-Length"]))
            code = httpd.answer(body)
            if code == 200:
                httpd.taken.append((self.path, self.headers, body))
            self.send_response_only(code)
            self.end_headers()

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as httpd:
        httpd.taken, httpd.answer = [], lambda _: 200
        httpd.url = f"http://127.0.0.1:{httpd.server_port}"
        threading.Thread(target=httpd.serve_forever, args=(0.01,), daemon=True).start()
        yield httpd
        httpd.shutdown()


@pytest.fixture
def pins(monkeypatch):
    from gpiozero import Device
    from gpiozero.pins.mock import MockFactory

    monkeypatch.setattr(Device, "pin_factory", factory := MockFactory())
    yield factory
    factory.reset()


def test_pins_follow_hazards_with_their_own_polarity(pins):
    worse = RULE.replace("high", "worse").replace("3.0", '5.0\nseverity = "emergency"')
    bench = Bench(
        RULE
        + worse
        + output("gpio", name="siren", pin=17, active="high")
        + output("gpio", name="beacon", pin=18, active="low", until="cleared")
        + output("gpio", name="town", pin=19, active="high", severity="emergency")
    )

    def levels():
        bench.settle()
        return [int(pins.pin(number).state) for number in (17, 18, 19)]

    eventually(lambda: pins.pin(18).function == "output" and pins.pin(18).state)
    bench.state.tick({"storage-fault": "full"})
    assert levels() == [0, 1, 0]
    bench.read(level_m=4)
    operator_actions.acknowledge(bench.state, "storage-fault", "me")
    assert levels() == [1, 0, 0]
    operator_actions.acknowledge(bench.state, "high", "me")
    assert levels() == [0, 0, 0]
    bench.read(level_m=6)
    assert levels() == [1, 0, 1]
    operator_actions.shelve(bench.state, "worse", "me", 60)
    assert levels() == [0, 0, 0]
    operator_actions.shelve(bench.state, "worse", "me", 0)
    assert levels() == [1, 0, 1]
    bench.read(level_m=1)
    assert levels() == [0, 1, 0]


def test_a_command_gets_awkward_text_as_data():
    rule = RULE.replace('"high"', json.dumps(AWKWARD))
    bench = Bench(rule + output("command", command=[sys.executable, "-c", LOGGER]))
    bench.read(level_m=4)
    bench.settle()
    assert json.loads(Path("ran").read_text())["alarm"] == Path("text").read_text() == AWKWARD
    assert not Path("oops").exists()


def test_an_alarm_that_came_and_went_on_the_shelf_is_sent_to_nobody(server):
    bench = Bench(RULE + output("webhook", url=server.url))
    operator_actions.shelve(bench.state, "high", "me", 60)
    bench.read(level_m=4)
    bench.read(level_m=1)
    bench.settle()
    assert [json.loads(body)["state"] for *_, body in server.taken] == ["shelved"]


def test_a_message_that_is_always_refused_holds_up_no_other_alarm(server):
    server.answer = lambda body: 400 if b"storage" in body else 200
    bench = Bench(RULE + output("webhook", url=server.url))
    bench.state.tick({"storage-fault": "full"})
    eventually(lambda: bench.queues[0].problem)
    bench.read(level_m=4)
    eventually(lambda: server.taken)
    assert bench.queues[0].problem == "the server answered 400"


def test_an_output_that_never_returns_is_shown(monkeypatch, server):
    monkeypatch.setattr(delivery, "_GRACE_S", -29.9)
    release = threading.Event()
    server.answer = lambda _: release.wait() and 200
    bench = Bench(RULE + output("webhook", url=server.url))
    bench.read(level_m=4)
    eventually(lambda: bench.queues[0].problem == "it has hung")
    release.set()
    eventually(lambda: bench.queues[0].problem is None)


@pytest.mark.parametrize("name", ["high", "बाढी", AWKWARD + "\r\nOK\r\n"])
def test_sms_reaches_each_number_once_despite_a_failure(name):
    modem = Modem()
    modem.unreachable.add("+15550100")
    with device("modem", modem):
        numbers = ["+1 555 0100", "+15550101"]
        bench = Bench(
            RULE.replace('"high"', json.dumps(name)) + output("sms", port="modem", to=numbers)
        )
        bench.read(level_m=4)
        assert "+CMS ERROR: 331" in eventually(lambda: bench.queues[0].problem)
        modem.unreachable.clear()
        bench.settle()
    assert [number for number, _ in modem.texts] == ["+15550101", "+15550100"]
    assert all(text.startswith(f"weir: {name} RAISED") for _, text in modem.texts)


def test_cap_messages_are_valid_and_say_what_happened(server):
    etree = needs.module("lxml.etree")
    schema = etree.XMLSchema(file=str(needs.shared("schemas/CAP-v1.2.xsd")))
    place = {"area": AWKWARD, "circle": [43.8, 11.47, 5], "instruction": "Go uphill."}
    bench = Bench(
        RULE.replace('"high"', json.dumps(AWKWARD))
        + output("cap", url=server.url, **place)
        + output("cap", name="files", folder="cap")
    )
    bench.state.tick({"storage-fault": "full"})
    for level in (4, 1):
        bench.read(level_m=level)
    bench.settle()
    operator_actions.drill(bench.state, bench.queues, [], 0)
    posted = [etree.fromstring(body) for *_, body in server.taken]
    written = [etree.parse(path) for path in Path("cap").iterdir()]
    assert len(written) == 4
    for document in (*posted, *written):
        schema.assertValid(document)
    found = [{etree.QName(e).localname: e.text for e in alert.iter()} for alert in posted]
    assert [(f["status"], f["msgType"], f.get("responseType")) for f in found] == [
        ("Actual", "Alert", None),
        ("Actual", "Update", "AllClear"),
        ("Exercise", "Alert", None),
        ("Exercise", "Update", "AllClear"),
    ]
    assert found[0]["sent"].endswith("-00:00")
    assert found[1]["references"] == "{sender},{identifier},{sent}".format(**found[0])
    assert found[0]["areaDesc"].strip() == AWKWARD[:-2]
    assert [f.get("instruction") for f in found] == ["Go uphill.", None, None, None]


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
