"""What every listener shares: its socket, and the check on who may send to it."""

import errno
import selectors
import socket
import time
from _operator import _compare_digest  # hmac's own fallback; hmac would load 3 MiB of OpenSSL
from collections.abc import Iterator
from contextlib import suppress
from functools import lru_cache
from ipaddress import ip_address, ip_network
from typing import ClassVar

from tocsin_edge.sensors.transports.base import MAX_PACKET_BYTES, Connection, Inbox, Link

_SHORTEST_TOKEN = 12
_MAX_CLIENTS = 512
_MAX_STRANGERS = 256  # connections that have not yet delivered anything


def host_and_port_mistakes(connection: Connection) -> Iterator[str]:
    address = connection.address
    if address.number is None:
        yield f"the URL needs a port number, as in {address.scheme}://{address.host}:5005"
    if address.username is not None:
        yield "this URL takes no user or password; a listener can have a token"
    if address.path and not address.scheme.startswith("http"):
        yield f"a {address.scheme}:// URL has no path; remove it"


class Listener(Link):
    """A link that others send to. With both a token and a list of senders, both must match."""

    keys: ClassVar[tuple[str, ...]] = ("token", "senders", "listen")

    def __init__(self, connection: Connection, inbox: Inbox) -> None:
        super().__init__(connection, inbox)
        self.token = (connection.token or "").encode()
        self._networks = [ip_network(sender, strict=False) for sender in connection.senders]
        self._is_listed = lru_cache(1024)(self._look_up)

    @classmethod
    def mistakes(cls, connection: Connection) -> Iterator[str]:
        yield from host_and_port_mistakes(connection)
        token = connection.token
        if token is not None and not (
            len(token) >= _SHORTEST_TOKEN and all("!" <= character <= "~" for character in token)
        ):
            yield f"token must be {_SHORTEST_TOKEN} or more ASCII characters, with no space"
        for sender in connection.senders:
            try:
                if ip_network(sender, strict=False).prefixlen == 0:
                    yield f"senders: {sender} is everyone; use a token instead"
            except ValueError:
                yield f"senders: {sender!r} is not like 192.168.1.20 or 192.168.1.0/24"
        if not (token or connection.senders or connection.address.is_loopback):
            yield (
                f"anyone who can reach {connection.address} could raise or clear an alarm; "
                "add a token, or a list of senders"
            )

    @classmethod
    def cautions(cls, connection: Connection) -> Iterator[str]:
        if (connection.address.number or 0) < 1024:
            yield "the installed service may not listen on a port under 1024; choose a higher one"

    def bind(self, connection: Connection, kind: socket.SocketKind) -> socket.socket:
        host = connection.address.host
        made = socket.socket(socket.AF_INET6 if ":" in host else socket.AF_INET, kind)
        try:
            if kind is socket.SOCK_STREAM:
                made.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
            made.bind((host, connection.address.number))
        except OSError as error:
            made.close()
            if error.errno == errno.EADDRNOTAVAIL:
                raise OSError(f"{host} is not this gateway's address; listen on 0.0.0.0") from None
            raise
        return made

    def admits(self, host: str) -> bool:
        """Whether that address may send. A refusal is counted."""
        if self._networks and not self._is_listed(host):
            self.inbox.refuse(f"{host} is not among the senders")
            return False
        return True

    def _look_up(self, host: str) -> bool:
        address = ip_address(host)
        return any(address in network for network in self._networks)

    def is_token(self, offered: bytes, host: str) -> bool:
        """A refusal is counted, without what was offered, which may be nearly right."""
        if _compare_digest(offered, self.token):
            return True
        self.inbox.refuse(f"{host} did not give the token")
        return False

    def without_token(self, data: bytes) -> bytes:
        """A logger may put it before every line, and a line that is refused shows in the status."""
        return data.replace(self.token + b" ", b"").replace(self.token, b"") if self.token else data


def host_of(peer: tuple[str, int]) -> str:
    """A socket on `::` shows IPv4 senders in this form."""
    return peer[0].removeprefix("::ffff:")


class Client:
    """One connection to a `Server`."""

    def __init__(self, channel: socket.socket, host: str) -> None:
        self.channel, self.host = channel, host
        self.heard = time.monotonic()
        self.trusted = False

    def read(self) -> bytes | None:
        """What has arrived: empty once the sender has hung up, and None if nothing has yet."""
        return self.channel.recv(MAX_PACKET_BYTES // 4)

    def take(self, data: bytes) -> bool:
        """Handle what has arrived, and return whether to keep the connection."""
        raise NotImplementedError

    def close(self) -> None:
        self.channel.close()


class Server(Listener):
    """A listener for TCP connections. One thread serves them all, and waits on none of them."""

    def __init__(self, connection: Connection, inbox: Inbox) -> None:
        super().__init__(connection, inbox)
        self._socket = self.bind(connection, socket.SOCK_STREAM)
        self._socket.listen(_MAX_CLIENTS)
        self._socket.setblocking(False)
        self._selector = selectors.DefaultSelector()
        self._selector.register(self._socket, selectors.EVENT_READ)
        self.clients: set[Client] = set()

    def new_client(self, channel: socket.socket, host: str) -> Client:
        raise NotImplementedError

    def receive(self, timeout: float) -> None:
        for key, _ in self._selector.select(timeout):
            if key.data is None:
                self._accept()
            elif key.data in self.clients:
                self._serve(key.data)

    def _accept(self) -> None:
        try:
            channel, peer = self._socket.accept()
        except (BlockingIOError, ConnectionError):
            return
        client = None
        with suppress(OSError):
            if self.admits(host_of(peer)):
                channel.setblocking(False)
                client = self.new_client(channel, host_of(peer))
        if client is None:
            channel.close()
            return
        self._make_room()
        self.clients.add(client)
        self._selector.register(client.channel, selectors.EVENT_READ, client)

    def _make_room(self) -> None:
        """The longest silent gives way, so idle connections cannot lock a station out."""
        strangers = [client for client in self.clients if not client.trusted]
        if len(strangers) >= _MAX_STRANGERS or len(self.clients) >= _MAX_CLIENTS:
            self.drop(min(strangers or self.clients, key=lambda client: client.heard))

    def _serve(self, client: Client) -> None:
        try:
            data = client.read()
            client.heard = time.monotonic()
            keep = data is None or (client.take(data) and bool(data))
        except BlockingIOError:
            keep = True
        except OSError:
            keep = False
        if not keep:
            self.drop(client)

    def drop(self, client: Client) -> None:
        self.clients.remove(client)
        self._selector.unregister(client.channel)
        client.close()

    def close(self) -> None:
        for client in list(self.clients):
            self.drop(client)
        self._selector.close()
        self._socket.close()
