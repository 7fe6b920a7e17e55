"""MQTT. The URL's path is the topic to subscribe to, and each message is one packet."""

import socket
import time
from collections.abc import Iterator
from typing import Any, ClassVar

from tocsin_edge.sensors.transports.base import MAX_PACKET_BYTES, Connection, Inbox, Link, Origin

PORTS = {"mqtt": 1883, "mqtts": 8883}
HUNG_UP = "the broker hung up; check the port, and whether it expects TLS"
_KEEP_ALIVE_S = 30
_TIMEOUT_S = 15.0
_QUICK_ACK = getattr(socket, "TCP_QUICKACK", None)


class MqttLink(Link):
    """It speaks MQTT 3.1.1, which every broker takes, and starts each session clean: messages
    that a broker had queued would arrive with nothing to say how old they are."""

    title = "an mqtt:// port (for TLS, write mqtts://)"
    keys: ClassVar[tuple[str, ...]] = ("username", "password")
    library = "paho"

    @classmethod
    def mistakes(cls, connection: Connection) -> Iterator[str]:
        address = connection.address
        levels = address.path.split("/")
        if not address.path:
            yield f"add the topic to the URL, as in {address}/valley/+/readings"
        elif "#" in levels[:-1] or any(len(level) > 1 and {*level} & {*"+#"} for level in levels):
            yield "in a topic, + stands alone between slashes, and # stands alone at the end"
        if (connection.password or address.password) and not (
            connection.username or address.username
        ):
            yield "a password needs a username; add it"

    @classmethod
    def cautions(cls, connection: Connection) -> Iterator[str]:
        if connection.address.scheme == "mqtt" and not connection.address.is_loopback:
            yield "with no TLS, anyone on the way can read or forge what passes; use mqtts://"

    def __init__(self, connection: Connection, inbox: Inbox) -> None:
        from paho.mqtt.client import Client
        from paho.mqtt.enums import CallbackAPIVersion

        super().__init__(connection, inbox)
        address = connection.address
        levels = address.path.split("/")
        self._topic, self._wildcards = address.path, [n for n, v in enumerate(levels) if v == "+"]
        self._rest = len(levels) - 1 if levels[-1] == "#" else None
        self._subscribed = False
        self._refusal: str | None = None
        # The broker assigns an id. One that could be guessed would let another client evict us.
        self._client = client = Client(CallbackAPIVersion.VERSION2, reconnect_on_failure=False)
        client.on_connect, client.on_subscribe = self._on_connect, self._on_subscribe
        client.on_message, client.connect_timeout = self._on_message, _TIMEOUT_S
        connect(client, connection)
        self._await_subscription()

    def _await_subscription(self) -> None:
        deadline = time.monotonic() + _TIMEOUT_S
        try:
            while not self._subscribed:
                self.receive(1.0)
                if time.monotonic() > deadline:
                    raise OSError("the broker does not answer")
        except OSError:
            self.close()
            raise

    def _on_connect(self, client: Any, _data: Any, _flags: Any, reason: Any, _more: Any) -> None:
        if reason.is_failure:
            self._refusal = f"the broker refused: {reason}; check username and password"
        else:
            client.socket().setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            client.subscribe(self._topic)

    def _on_subscribe(self, _client: Any, _data: Any, _id: int, reasons: Any, _more: Any) -> None:
        self._subscribed = not reasons[0].is_failure
        if not self._subscribed:
            self._refusal = "the broker refused the topic; check it, and what this user may read"

    def _on_message(self, _client: Any, _data: Any, message: Any) -> None:
        if len(message.payload) > MAX_PACKET_BYTES:
            self.inbox.refuse("a message was over 64 KiB")
        else:
            self.inbox.packet(message.payload, Origin(self._sender(message.topic), message.retain))

    def _sender(self, topic: str) -> str:
        """The levels that the wildcards stood for."""
        levels = topic.split("/")
        matched = [levels[at] for at in self._wildcards if at < len(levels)]
        return "/".join(matched if self._rest is None else matched + levels[self._rest :])

    def receive(self, timeout: float) -> None:
        # Mosquitto holds a message back until TCP has acknowledged the last, and Linux waits 40 ms
        # before it does that, unless it is told otherwise again and again.
        if _QUICK_ACK and isinstance(channel := self._client.socket(), socket.socket):
            channel.setsockopt(socket.IPPROTO_TCP, _QUICK_ACK, 1)
        failed = self._client.loop(timeout)
        if self._refusal:
            raise OSError(self._refusal)
        if failed and self._subscribed:
            raise OSError("the connection to the broker was lost")
        if failed:
            raise OSError(HUNG_UP)

    def close(self) -> None:
        disconnect(self._client)
        del self._client  # its callbacks refer back here, and it holds sockets until it is freed


class MqttTlsLink(MqttLink):
    title = "an mqtts:// port"
    keys: ClassVar[tuple[str, ...]] = (*MqttLink.keys, "ca_file", "cert_file", "key_file")

    @classmethod
    def mistakes(cls, connection: Connection) -> Iterator[str]:
        yield from super().mistakes(connection)
        if connection.key_file and not connection.cert_file:
            yield "key_file goes with cert_file; add that"

    @classmethod
    def check_files(cls, connection: Connection) -> None:
        _client_context(connection)


def connect(client: Any, connection: Connection) -> None:
    """Call the broker, with any password and TLS. Its answer comes to the client's `on_connect`."""
    import ssl

    address = connection.address
    if username := connection.username or address.username:
        client.username_pw_set(username, connection.password or address.password)
    if address.scheme == "mqtts":
        client.tls_set_context(_client_context(connection))
    try:
        client.connect(address.host, address.number or PORTS[address.scheme], _KEEP_ALIVE_S)
    except ssl.SSLCertVerificationError as error:
        raise OSError(
            f"the broker's certificate is not trusted ({error.verify_message}); "
            "check ca_file, the host's name and this gateway's clock"
        ) from None


def disconnect(client: Any) -> None:
    channel = client.socket()
    client.disconnect()
    if channel:
        channel.close()


def _client_context(connection: Connection) -> Any:
    import ssl

    from tocsin_edge.sensors.transports.tls import tls_context

    return tls_context(connection, ssl.Purpose.SERVER_AUTH)
