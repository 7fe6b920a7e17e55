"""HTTP POST. Each request's body is one message, and the answer says whether it was usable."""

import socket
from binascii import a2b_base64
from collections.abc import Iterator
from contextlib import suppress
from http import HTTPStatus
from typing import Any, ClassVar
from urllib.parse import unquote, unquote_to_bytes

from tocsin_edge.sensors.transports.base import MAX_PACKET_BYTES, Connection, Inbox, Origin
from tocsin_edge.sensors.transports.listening import Client, Server


class HttpListener(Server):
    title = "an http:// port"
    library = "h11"

    def __init__(self, connection: Connection, inbox: Inbox) -> None:
        import h11

        self.h11, self.path = h11, f"/{connection.address.path}".rstrip("/") + "/"
        super().__init__(connection, inbox)

    def new_client(self, channel: socket.socket, host: str) -> Client:
        return _Poster(channel, host, self)


class HttpsListener(HttpListener):
    title = "an https:// port"
    keys: ClassVar[tuple[str, ...]] = (*HttpListener.keys, "cert_file", "key_file")

    def __init__(self, connection: Connection, inbox: Inbox) -> None:
        self._context = _server_context(connection)
        super().__init__(connection, inbox)

    @classmethod
    def mistakes(cls, connection: Connection) -> Iterator[str]:
        yield from super().mistakes(connection)
        if not connection.cert_file:
            yield "an https:// port needs the gateway's certificate; add cert_file and key_file"

    @classmethod
    def check_files(cls, connection: Connection) -> None:
        _server_context(connection)

    def new_client(self, channel: socket.socket, host: str) -> Client:
        wrapped = self._context.wrap_socket(channel, True, do_handshake_on_connect=False)
        return _TlsPoster(wrapped, host, self)


def _server_context(connection: Connection) -> Any:
    import ssl

    from tocsin_edge.sensors.transports.tls import tls_context

    return tls_context(connection, ssl.Purpose.CLIENT_AUTH)


class _RefusedError(Exception):
    """Its arguments are the status and the text of the answer."""


class _Poster(Client):
    def __init__(self, channel: socket.socket, host: str, listener: HttpListener) -> None:
        super().__init__(channel, host)
        self._listener, self._h11 = listener, listener.h11
        self._http = self._h11.Connection(self._h11.SERVER, max_incomplete_event_size=8192)
        self._body, self._origin = bytearray(), Origin()

    def take(self, data: bytes) -> bool:
        h11, http = self._h11, self._http
        http.receive_data(data)
        try:
            while (event := http.next_event()) is not h11.NEED_DATA:
                if isinstance(event, h11.Request):
                    self._begin(event)
                elif isinstance(event, h11.Data):
                    self._extend(event.data)
                elif isinstance(event, h11.EndOfMessage):
                    self._finish()
                    if http.our_state is not h11.DONE:
                        return False
                    http.start_next_cycle()
                else:
                    return False
        except h11.RemoteProtocolError:  # its text may quote a header that holds the token
            self._listener.inbox.refuse(f"{self.host} sent a broken or unfinished HTTP request")
            self._answer(HTTPStatus.BAD_REQUEST, "not a whole HTTP request", close=True)
        except _RefusedError as refusal:
            self._answer(*refusal.args, close=True)  # type: ignore[misc]
        else:
            return True
        return False

    def _begin(self, request: Any) -> None:
        listener, headers = self._listener, dict(request.headers)
        path, _, query = request.target.decode().partition("?")
        if listener.token and not listener.is_token(_offered_token(headers, query), self.host):
            raise _RefusedError(HTTPStatus.UNAUTHORIZED, "send `Authorization: Bearer TOKEN`")
        if not listener.token and b"origin" in headers:  # any web page can make a browser post
            raise self._refusal(HTTPStatus.FORBIDDEN, "a browser may post only with a token")
        if request.method not in (b"POST", b"PUT"):
            raise self._refusal(HTTPStatus.METHOD_NOT_ALLOWED, "send readings with POST")
        if not f"{path}/".startswith(listener.path):
            raise self._refusal(HTTPStatus.NOT_FOUND, f"post to {listener.path}")
        self.trusted = True
        self._origin = Origin(unquote(path[len(listener.path) :]).strip("/") or self.host)
        if self._http.they_are_waiting_for_100_continue:
            self._send(self._h11.InformationalResponse(status_code=100, headers=[]))

    def _extend(self, data: bytes | bytearray) -> None:
        self._body += data
        if len(self._body) > MAX_PACKET_BYTES:
            raise self._refusal(HTTPStatus.REQUEST_ENTITY_TOO_LARGE, "a body is at most 64 KiB")

    def _finish(self) -> None:
        body, self._body = self._listener.without_token(bytes(self._body)), bytearray()
        if problem := self._listener.inbox.packet(body, self._origin):
            self._answer(HTTPStatus.BAD_REQUEST, problem)
        else:
            self._answer(HTTPStatus.OK, "ok")

    def _refusal(self, status: HTTPStatus, remedy: str) -> _RefusedError:
        self._listener.inbox.refuse(f"a request from {self.host} was refused: {remedy}")
        return _RefusedError(status, remedy)

    def _answer(self, status: HTTPStatus, text: str, close: bool = False) -> None:
        h11, body = self._h11, f"{text}\n".encode(errors="replace")
        headers = [("Content-Type", "text/plain"), ("Content-Length", str(len(body)))]
        if close:
            headers.append(("Connection", "close"))
        head = h11.Response(status_code=status, reason=status.phrase, headers=headers)
        with suppress(h11.LocalProtocolError):  # the answer to HEAD can have no body
            self._send(head, h11.Data(body), h11.EndOfMessage())

    def _send(self, *events: Any) -> None:
        try:
            self.channel.sendall(b"".join(self._http.send(event) or b"" for event in events))
        except BlockingIOError:
            raise ConnectionError("it does not read its answers") from None


class _TlsPoster(_Poster):
    def read(self) -> bytes | None:
        import ssl

        try:
            return super().read()
        except (ssl.SSLWantReadError, ssl.SSLWantWriteError):
            return None


def _offered_token(headers: dict[bytes, bytes], query: str) -> bytes:
    """A bearer token, the password of basic authentication, or `?token=`: loggers differ."""
    kind, _, value = headers.get(b"authorization", b"").partition(b" ")
    if kind.lower() == b"bearer":
        return value.strip()
    if kind.lower() == b"basic":
        with suppress(ValueError):
            return a2b_base64(value).partition(b":")[2]
    offers = (pair[6:] for pair in query.split("&") if pair.startswith("token="))
    return unquote_to_bytes(next(offers, ""))
