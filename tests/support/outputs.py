"""A gateway's alarms and outputs with no port and no threads, on a clock that the test moves."""

import json
import threading
from contextlib import contextmanager
from dataclasses import replace
from datetime import UTC, datetime
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

from tests.support.gateways import write_config
from tocsin_edge.base.readings import to_report
from tocsin_edge.base.times import ClockTrust, Moment
from tocsin_edge.bundles.ledger import Ledger
from tocsin_edge.config import load_config
from tocsin_edge.core.alarms.messages import AlarmDetails, AlarmEvent, LastReading
from tocsin_edge.core.portable.alarms import AlarmId, Change, Severity, Source
from tocsin_edge.core.portable.channels import Quality
from tocsin_edge.runtime import operator_actions
from tocsin_edge.runtime.output_wiring import connect_officers, connect_outputs
from tocsin_edge.runtime.state import GatewayState
from tocsin_edge.runtime.status import snapshot
from tocsin_edge.sensors.base import Counts

MONDAY_NIGHT = datetime(2027, 1, 4, 1, 30, tzinfo=UTC).timestamp()
PLACE = '[messages]\nplace = "Costa"\ntime_zone = "Europe/Rome"\n'


def table(header, **keys):
    pairs = (f"{key} = {json.dumps(value, ensure_ascii=False)}\n" for key, value in keys.items())
    return f"[[{header}]]\n" + "".join(pairs)


def output(kind, **keys):
    return table("output", type=kind, **keys)


def rule(name, above, **keys):
    return table("alarm", name=name, **{"channel": "level_m", "above": above} | keys)


def event(name="high", change="raised", severity="warning", source="rule", **details):
    """A change as the pipeline would give it."""
    details.setdefault("readings", {"level_m": LastReading(3.9, 0.0, Quality.FRESH, "m")})
    alarm = AlarmId(Source(source), name)
    return AlarmEvent(alarm, Change(change), Severity(severity), AlarmDetails(**details))


class SetClock:
    def __init__(self, wall=MONDAY_NIGHT, trust=ClockTrust.TRUSTED, boot="first"):
        self.monotonic, self.offset, self.trust, self.boot = 100.0, wall - 100.0, trust, boot

    def now(self):
        return self.monotonic

    def time_of(self, report):
        return self.monotonic

    def wall(self):
        return self.monotonic + self.offset

    def remember(self, past):
        pass

    def moment(self):
        return Moment(self.boot, self.monotonic, self.monotonic + self.offset, self.trust)


class Bench:
    def __init__(self, text, clock=None, saved=None, doubt=False, model=None):
        self.model, self._doubt = model, doubt
        self._text, self.clock, self.receipts = text, clock or SetClock(), []
        write_config(text, doubt=doubt)
        self.state = GatewayState(load_config(Path("gateway.toml")), self.clock, lambda *_: None)
        self.outputs = connect_outputs(self.state, self.receipts.append)
        self.scheduler = connect_officers(self.outputs, self.state, self.status)
        self.state.processor.ask_model = self.state.score_now
        if model:
            self.state.set_model(*model)
        if saved:
            self.outputs.restore(saved["alarms"].get("outputs"))
            self.state.restore(saved)

    def status(self):
        return replace(snapshot(self.state, None, Ledger()), outputs=self.outputs.status())

    @property
    def problem(self):
        return self.outputs.queues[0].problem

    def read(self, **fields):
        self.clock.monotonic += 0.01
        self.state.take([to_report(fields)], Counts())

    def announce(self, *events):
        self.state.announce(events)

    def acknowledge(self, name):
        operator_actions.acknowledge(self.state, name, "me")

    def shelve(self, name, seconds):
        operator_actions.shelve(self.state, name, "me", seconds)

    def run(self, seconds=0.0):
        """Let the outputs do all that falls due in that time."""
        end = self.clock.monotonic + seconds
        while (due := min(queue.step() for queue in self.outputs.queues)) <= end:
            self.clock.monotonic = max(self.clock.monotonic, due)
        self.clock.monotonic = end

    def skip(self, seconds):
        """Move the clock in one leap, and then do what is due."""
        self.clock.monotonic += seconds
        self.run()

    def dump(self):
        saved = self.state.saved.dump()
        saved["alarms"]["outputs"] = self.outputs.dump()
        return json.loads(json.dumps(saved))

    def restarted(self, after=5.0, trust=ClockTrust.TRUSTED, saved=None):
        for queue in self.outputs.queues:
            queue.close()
        clock = SetClock(self.clock.moment().wall + after, trust, self.clock.boot + "+")
        return Bench(self._text, clock, saved or self.dump(), model=self.model, doubt=self._doubt)


@contextmanager
def http_server():
    """On loopback. `answer` gives the status for a body, and `taken` holds what got a 200."""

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
