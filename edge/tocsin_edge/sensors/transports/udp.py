"""UDP. Each datagram is one message, after the token and a space if there is a token."""

import socket

from tocsin_edge.sensors.transports.base import MAX_PACKET_BYTES, Connection, Inbox, Origin
from tocsin_edge.sensors.transports.listening import Listener, host_of

_BUFFER_BYTES = 1 << 20  # for bursts; the kernel may grant less


class UdpListener(Listener):
    title = "a udp:// port"

    def __init__(self, connection: Connection, inbox: Inbox) -> None:
        super().__init__(connection, inbox)
        self._socket = self.bind(connection, socket.SOCK_DGRAM)
        self._socket.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, _BUFFER_BYTES)

    def receive(self, timeout: float) -> None:
        if timeout != self._socket.gettimeout():
            self._socket.settimeout(timeout)
        try:
            data, peer = self._socket.recvfrom(MAX_PACKET_BYTES)
        except (TimeoutError, BlockingIOError):
            return
        host = host_of(peer)
        if not self.admits(host):
            return
        if length := len(self.token):
            if not self.is_token(data[: length + 1].rstrip(), host):
                return
            data = self.without_token(data[length + 1 :])
        self.inbox.packet(data, Origin(host))

    def close(self) -> None:
        self._socket.close()
