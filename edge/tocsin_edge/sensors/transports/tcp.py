"""TCP, both ways: the gateway calls a device, or devices call the gateway."""

import socket
from collections.abc import Iterator

from tocsin_edge.sensors.transports.base import Connection, Origin, StreamInbox
from tocsin_edge.sensors.transports.listening import Client, Server, host_and_port_mistakes
from tocsin_edge.sensors.transports.stream import StreamLink

_TIMEOUT_S = 5.0
# A device that loses power sends no goodbye. These notice within a minute.
_OPTIONS = {"TCP_KEEPIDLE": 30, "TCP_KEEPINTVL": 10, "TCP_KEEPCNT": 3, "TCP_NODELAY": 1}


class TcpClient(StreamLink):
    title = "a tcp:// port that the gateway calls (with `listen = true` it is called instead)"
    ended = "the device hung up"

    @classmethod
    def mistakes(cls, connection: Connection) -> Iterator[str]:
        return host_and_port_mistakes(connection)

    def open(self, connection: Connection) -> int:
        address = connection.address
        self._socket = socket.create_connection((address.host, address.number), _TIMEOUT_S)
        self._socket.setsockopt(socket.SOL_SOCKET, socket.SO_KEEPALIVE, 1)
        for option, value in _OPTIONS.items():
            if hasattr(socket, option):
                self._socket.setsockopt(socket.IPPROTO_TCP, getattr(socket, option), value)
        return self._socket.fileno()

    def send(self, data: bytes) -> None:
        self._socket.sendall(data)

    def close(self) -> None:
        super().close()
        self._socket.close()


class TcpListener(Server):
    """Each connection is a stream of its own, which starts with the token if there is one."""

    title = "a tcp:// port that listens"
    brings_streams = can_send = True

    def new_client(self, channel: socket.socket, host: str) -> Client:
        return _Caller(channel, host, self)

    def send(self, data: bytes) -> None:
        for client in [client for client in self.clients if client.trusted]:
            try:
                client.channel.sendall(data)
            except OSError:
                self.drop(client)


class _Caller(Client):
    def __init__(self, channel: socket.socket, host: str, listener: TcpListener) -> None:
        super().__init__(channel, host)
        self._listener, self._greeting = listener, b""
        self._stream: StreamInbox = listener.inbox.stream(Origin(host))
        self.trusted = not listener.token

    def take(self, data: bytes) -> bool:
        if not self.trusted:
            self._greeting += data
            length = len(self._listener.token)
            if len(self._greeting) < length:
                return True
            self.trusted = self._listener.is_token(self._greeting[:length], self.host)
            data, self._greeting = self._greeting[length:].removeprefix(b" "), b""
        if self.trusted and data:
            self._stream.feed(self._listener.without_token(data))
        return self.trusted

    def close(self) -> None:
        self._stream.end()
        super().close()
