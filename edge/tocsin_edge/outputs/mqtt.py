"""Publishes each change as JSON to an MQTT broker, over a connection that lasts for one message."""

import json
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from importlib.util import find_spec
from pathlib import Path
from typing import Any, ClassVar

from tocsin_edge.base.clocks import Clock
from tocsin_edge.base.errors import describe
from tocsin_edge.base.schema import Secret
from tocsin_edge.outputs.base import (
    PROBE_TIMEOUT_S,
    LazyComposer,
    Output,
    Recipient,
    RefusedError,
    Sender,
)
from tocsin_edge.sensors.address import Address, Port
from tocsin_edge.sensors.transports.base import Connection
from tocsin_edge.sensors.transports.mqtt import HUNG_UP, PORTS, connect, disconnect
from tocsin_edge.wording.notice import Notice


@dataclass(frozen=True, kw_only=True)
class MqttOutput(Output):
    STALE_S: ClassVar[float | None] = None
    PROBE_S: ClassVar = 3600.0

    url: Port
    username: str | None = None
    password: Secret | None = field(default=None, repr=False)
    ca_file: Path | None = None
    cert_file: Path | None = None
    key_file: Path | None = None
    retain: bool = False

    @property
    def connection(self) -> Connection:
        return Connection(
            port=self.url,
            username=self.username,
            password=self.password,
            ca_file=self.ca_file,
            cert_file=self.cert_file,
            key_file=self.key_file,
        )

    def open(self, composer: LazyComposer, clock: Clock) -> Sender:
        return _Publisher(self, composer)

    def mistakes(self) -> Iterator[str]:
        yield from super().mistakes()
        url = self.url
        if not isinstance(url, Address) or url.scheme not in PORTS or not url.path:
            yield "url must be a broker and a topic, like mqtts://HOST:8883/valley/alarms"
        elif set(url.path) & set("+#"):
            yield "a topic to publish on cannot hold + or #"
        else:
            yield from self.connection.connection_mistakes()

    def lacks(self) -> Iterator[str]:
        if not find_spec("paho"):
            yield "paho-mqtt is not installed"
        try:
            self.connection.transport.check_files(self.connection)
        except OSError as error:
            yield describe(error)


class _Publisher(Sender):
    def __init__(self, settings: MqttOutput, composer: LazyComposer) -> None:
        self._settings, self._composer = settings, composer()

    def send(self, notice: Notice, to: Recipient) -> str:
        settings, text = self._settings, self._composer.text(notice)
        body = json.dumps(notice.message.to_json() | {"text": text})
        with _connected(settings.connection, settings.timeout) as (client, answer):
            client.publish(settings.connection.address.path, body, qos=1, retain=settings.retain)
            if (reason := answer()).is_failure:
                raise RefusedError(f"the broker refused the topic: {reason}")
        return text

    def probe(self) -> None:
        with _connected(self._settings.connection, min(self._settings.timeout, PROBE_TIMEOUT_S)):
            pass


@contextmanager
def _connected(connection: Connection, timeout: float) -> Iterator[tuple[Any, Callable[[], Any]]]:
    """A client, and a function that waits for the broker's next answer.

    It speaks MQTT 5, since in 3.1.1 a broker acknowledges even a message that it throws away.
    """
    from paho.mqtt.client import Client
    from paho.mqtt.enums import CallbackAPIVersion, MQTTProtocolVersion

    deadline, answers = time.monotonic() + timeout, list[Any]()
    client = Client(
        CallbackAPIVersion.VERSION2, protocol=MQTTProtocolVersion.MQTTv5, reconnect_on_failure=False
    )
    client.on_connect = lambda _client, _data, _flags, reason, _more: answers.append(reason)
    client.on_publish = lambda _client, _data, _id, reason, _more: answers.append(reason)
    client.connect_timeout = timeout

    def answer() -> Any:
        while not answers:
            if client.loop(0.1) and not answers:
                raise OSError(HUNG_UP)
            if time.monotonic() > deadline:
                raise OSError("the broker does not answer")
        return answers.pop()

    connect(client, connection)
    try:
        if (reason := answer()).is_failure:
            raise OSError(f"the broker refused: {reason}; check username and password")
        yield client, answer
    finally:
        disconnect(client)
