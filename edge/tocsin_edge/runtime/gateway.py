"""The running gateway: ports, core, outputs, store and status page, wired together.

Each port's thread steps the core itself, and a ticker lets time pass. Whatever can wait for a disk
or a network has a thread of its own. The main thread only watches the others.
"""

import logging
import threading
import time
from collections.abc import Callable
from contextlib import ExitStack
from functools import partial
from importlib.util import find_spec
from typing import Any

from tocsin_edge.bundles.watched_folders import WatchedFolders
from tocsin_edge.config import Config
from tocsin_edge.outputs.base import Message
from tocsin_edge.outputs.delivery import DeliveryQueue
from tocsin_edge.runtime import control_socket, operator_actions, status, watchdog
from tocsin_edge.runtime.model_supervisor import ModelSupervisor
from tocsin_edge.runtime.state import STORAGE_FAULT, GatewayState
from tocsin_edge.runtime.stdio import LineWriter
from tocsin_edge.sensors.port import Port
from tocsin_edge.store.database import Batch
from tocsin_edge.store.recorder import Recorder
from tocsin_edge.store.restore import ALARMS, State, load_state
from tocsin_edge.store.write_buffer import WriteBuffer
from tocsin_edge.web.charts import Charts

log = logging.getLogger(__name__)

_TICK_S = 0.2
_AGAIN_S = 2.0


def _persist(job: Callable[[threading.Event], None], stop: threading.Event) -> None:
    """A bug in one part must not take the others down with it."""
    while not stop.is_set():
        try:
            job(stop)
        except Exception:
            log.exception("a part of the gateway failed, and starts again")
            stop.wait(_AGAIN_S)


class Gateway:
    def __init__(self, config: Config, printer: LineWriter) -> None:
        self._config, self._printer = config, printer
        self._clock = config.gateway.new_clock()
        self.core = GatewayState(config, self._clock, self._emit)
        self._keeper = ModelSupervisor(self.core)
        self._ports = [Port(sensor, self.core.take) for sensor in config.sensor]
        self._couriers: list[DeliveryQueue] = []
        self._journal, self._charts = WriteBuffer(self._clock.moment()), Charts()
        self._recorder = Recorder(config, self._journal, self._collect)
        self._watchdog, self._systemd = watchdog.Watchdog(), watchdog.Systemd()
        self._gathering = threading.Lock()
        self._page: dict[str, Any] = {"url": None, "problem": None}
        self._token = ""
        self._inbox = WatchedFolders(config, lambda: self.status()["heard"])
        self._link = None
        if config.fleet and find_spec("paho"):
            from tocsin_edge.fleet.link import Link

            self._link = Link(config, self.status)

    def run(self, stop: threading.Event) -> None:
        with ExitStack() as stack:
            self._start(stack)
            jobs: list[Callable[[threading.Event], None]] = [
                port.read_until for port in self._ports
            ]
            jobs += [self._tick_until, self._keeper.watch_until]
            jobs += [self._inbox.watch_until] * bool(self._config.updates.watch)
            jobs += [self._link.run_until] if self._link else []
            threads = [
                threading.Thread(target=_persist, args=(job, stop), daemon=True) for job in jobs
            ]
            for thread in threads:
                thread.start()
            self._systemd.notify("READY=1")
            self._serve_page(stack)
            while not stop.wait(watchdog.LOOK_EVERY_S):
                stuck = self._watchdog.stuck_in_a_model()
                if stuck or self._watchdog.stalled():
                    self._start_again(stuck)
            self._systemd.notify("STOPPING=1")
            deadline = time.monotonic() + 1.2
            for thread in threads:  # what they have read must reach the outputs and the store
                thread.join(deadline - time.monotonic())

    def _start(self, stack: ExitStack) -> None:
        config = self._config
        stack.enter_context(control_socket.serving(config.gateway.state_dir, self.handle))
        state = watchdog.handed_over() or load_state(config.gateway)
        if not config.gateway.simulated:
            self._couriers += map(DeliveryQueue, config.output)
        self._keeper.start(state.get(ALARMS, {}).get("failures", {}))
        self.core.restore(state)
        self._recorder.thread.start()
        stack.callback(self._keeper.stop)
        stack.callback(self._finish, 5.0)

    def _serve_page(self, stack: ExitStack) -> None:
        if not self._config.web.enabled:
            return
        from tocsin_edge.web import server

        self._token = server.token(self._config)
        try:
            page = server.serving(self._config.web, self._token, self.handle)
            self._page["url"] = stack.enter_context(page)
            log.info("the status page is at %s", self._page["url"])
        except OSError as error:
            self._page["problem"] = f"{error.strerror}; set another host or port in [web]"
            log.error("there is no status page: %s", self._page["problem"])

    def _finish(self, timeout: float) -> None:
        deadline = time.monotonic() + timeout
        self._recorder.close(timeout)
        for courier in self._couriers:
            courier.finish(deadline)

    def _start_again(self, stuck: int | None) -> None:
        if stuck:
            self._keeper.blame(stuck)
        log.error("the %s has crashed or hung; starting again", "model" if stuck else "gateway")
        self._finish(0.6)
        self._printer.close(0.2)
        with self.core.locked_unless_stuck():
            watchdog.start_again(self.core.dump())

    def _emit(self, message: Message, line: str) -> None:
        if "drill" not in message:
            for courier in self._couriers:
                courier.offer(message)
        self._printer.send(line)
        self._journal.add_change(line)
        self._recorder.wake()

    def _tick_until(self, stop: threading.Event) -> None:
        while not stop.is_set():
            faults = {f"output-fault:{c.output.label}": c.problem for c in self._couriers}
            faults |= {f"port-fault:{port.sensor.label}": port.problem for port in self._ports}
            self.core.tick(faults | {STORAGE_FAULT: self._recorder.problem})
            self._watchdog.ticks += 1
            self._systemd.alive(time.monotonic())
            self._gather_rows()
            if self._journal.is_large and not self._recorder.problem:
                self._recorder.wake()
            time.sleep(_TICK_S)

    def _gather_rows(self) -> None:
        with self._gathering:
            if rows := self.core.new_rows():
                self._journal.add_rows(rows, self._clock.moment())
                self._charts.add(rows, self.core.pipeline.histories)

    def _collect(self) -> tuple[list[str], list[Batch], State]:
        self._gather_rows()
        changes, batches = self._journal.take()
        with self.core.locked_unless_stuck():
            return changes, batches, self.core.dump()

    def status(self) -> dict[str, Any]:
        with self.core.lock:
            found = status.snapshot(self.core)
        fleet = self._config.fleet
        return found | {
            "running": True,
            "sensors": [
                {
                    "name": port.sensor.label,
                    "port": str(port.sensor.port),
                    "connected": port.problem is None,
                    "problem": port.problem,
                    "opened": port.opened,
                    **vars(port.counts),
                }
                for port in self._ports
            ],
            "outputs": [courier.status() for courier in self._couriers],
            "store": status.store(self._config, self._recorder.problem, self._journal.lost)
            | {"alarm_writes": self._recorder.alarm_writes},
            "updates": self._keeper.status() | {"files": self._inbox.results},
            "fleet": fleet
            and {
                "broker": fleet.broker,
                "problem": self._link.problem if self._link else "paho-mqtt is not installed",
            },
            "page": self._page,
        }

    def _charted(self) -> dict[str, Any]:
        found = self.status()
        with self._gathering:
            return found | {"charts": self._charts.lines(self._clock.now())}

    def _durably(self, action: Callable[..., dict[str, Any]], **details: Any) -> dict[str, Any]:
        answer = action(self.core, **details)
        return answer | {"stored": self._recorder.flush(2.0)}

    def handle(self, request: dict[str, Any]) -> dict[str, Any]:
        commands: dict[str, Callable[..., dict[str, Any]]] = {
            "status": self.status,
            "charts": self._charted,
            "ack": partial(self._durably, operator_actions.acknowledge),
            "shelve": partial(self._durably, operator_actions.shelve),
            "drill": partial(operator_actions.drill, self.core, self._couriers),
            "flush": lambda: {"stored": self._recorder.flush(5.0)},
            "token": lambda: self._page | {"token": self._token},
        }
        return commands[request.pop("command")](**request)
