"""Carries the frames between peers through the fleet's broker."""

from contextlib import suppress
from queue import Empty, Full, Queue
from typing import Any

from paho.mqtt.client import Client, MQTTMessage

from tocsin_edge.base.errors import TocsinError
from tocsin_edge.config import Config
from tocsin_edge.fleet import topics
from tocsin_edge.fleet.client import new_client
from tocsin_edge.sensors.protocols.peers import PeerSensor
from tocsin_edge.sensors.transports.base import LOCAL, Inbox, Link
from tocsin_edge.sharing.limits import MAX_FRAME

_CONNECT_S = 10.0
_NO_RIGHTS = (
    "the broker lets no peer send; run `tocsin fleet add` for this gateway again, and restart it"
)


class BrokerLink(Link):
    """The broker's rights let a gateway write only under its own name. The frames are still
    checked with the link's key, so the broker itself can raise nothing."""

    title = "the fleet's broker"

    def __init__(self, config: Config, sensor: PeerSensor, inbox: Inbox) -> None:
        super().__init__(sensor, inbox)
        assert config.fleet
        self._name = config.gateway.name
        self._topics = [(topics.between(peer.name, self._name), 0) for peer in sensor.peer]
        self._arrived: Queue[bytes | OSError] = Queue(1024)
        try:
            self._client = client = new_client(config.fleet.broker, config.fleet.credentials)
        except TocsinError as error:
            raise OSError(str(error)) from None
        client.on_connect = lambda _c, _u, _f, code, _p: self._on_connect(code)
        client.on_subscribe = lambda *_: self._put(b"")
        client.on_connect_fail = lambda *_: self._put(OSError("cannot reach the fleet's broker"))
        client.on_disconnect = lambda *_: self._put(OSError("the broker's connection was lost"))
        client.on_publish = lambda _c, _u, _m, code, _p: self._on_publish(code)
        client.on_message = self._on_message
        client.loop_start()
        try:
            if self._next(_CONNECT_S) is None:
                raise OSError("the fleet's broker does not answer")
        except OSError:
            self.close()
            raise

    def _put(self, arrival: bytes | OSError) -> None:
        with suppress(Full):
            self._arrived.put_nowait(arrival)

    def _on_connect(self, code: Any) -> None:
        if code.is_failure:
            self._put(OSError(f"the broker refused: {code}"))
        else:
            self._client.subscribe(self._topics)

    def _on_publish(self, code: Any) -> None:
        if code.is_failure:
            self.inbox.refuse(_NO_RIGHTS)

    def _on_message(self, _client: Client, _data: object, message: MQTTMessage) -> None:
        if len(message.payload) <= MAX_FRAME:
            self._put(bytes(message.payload))

    def _next(self, timeout: float) -> bytes | None:
        try:
            arrival = self._arrived.get(timeout=timeout)
        except Empty:
            return None
        if isinstance(arrival, OSError):
            raise arrival
        return arrival

    def receive(self, timeout: float) -> None:
        if frame := self._next(timeout):
            self.inbox.packet(frame, LOCAL)

    def send_to(self, peer: str, data: bytes) -> None:
        self._client.publish(topics.between(self._name, peer), data, qos=1)  # 1 reports a refusal

    def close(self) -> None:
        self._client.disconnect()  # which ends its thread
