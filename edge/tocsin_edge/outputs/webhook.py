"""An HTTP POST of the change as JSON."""

import json
import re
from collections.abc import Iterator, Mapping
from contextlib import closing
from dataclasses import dataclass, field
from typing import Any, ClassVar

from tocsin_edge.base.clocks import Clock
from tocsin_edge.base.schema import Secret
from tocsin_edge.outputs.base import (
    PROBE_TIMEOUT_S,
    LazyComposer,
    Output,
    Recipient,
    RefusedError,
    Sender,
)
from tocsin_edge.wording.notice import Notice

_TRY_LATER = (408, 425, 429)


@dataclass(frozen=True, kw_only=True)
class WebhookOutput(Output):
    STALE_S: ClassVar[float | None] = None
    PROBE_S: ClassVar = 3600.0  # its link may be metered

    url: Secret = field(repr=False)
    headers: dict[str, Secret] = field(default_factory=dict, repr=False)

    def open(self, composer: LazyComposer, clock: Clock) -> Sender:
        return _Webhook(self, composer)

    def mistakes(self) -> Iterator[str]:
        yield from super().mistakes()
        yield from request_mistakes(self.url, self.headers)

    def lacks(self) -> Iterator[str]:
        if re.match(r"https://discord(app)?\.com/api/webhooks/\d+/[\w-]+/?$", self.url):
            yield 'Discord refuses what a webhook posts; keep the url, and write type = "apprise"'


class _Webhook(Sender):
    def __init__(self, settings: WebhookOutput, composer: LazyComposer) -> None:
        self._settings, self._composer = settings, composer()

    def send(self, notice: Notice, to: Recipient) -> str:
        settings, text = self._settings, self._composer.text(notice)
        body = json.dumps(notice.message.to_json() | {"text": text}).encode()
        headers = {"Content-Type": "application/json", **settings.headers}
        post(settings.url, body, headers, settings.timeout)
        return text

    def probe(self) -> None:
        probe_server(self._settings.url, self._settings.timeout)


def request_mistakes(url: str, headers: Mapping[str, str]) -> Iterator[str]:
    if not re.fullmatch(r"https?://(\[[0-9a-fA-F:]+\]|[\w.-]+)(:\d{1,5})?([/?][!-~]*)?", url):
        yield "url must be like https://example.org/path, with any password in headers"
    for name, value in headers.items():
        if not re.fullmatch(r"[\w-]+:[ -~]*", f"{name}:{value}", re.ASCII):
            yield f"the header {name!r} must be plain ASCII on one line"


def post(url: str, body: bytes, headers: Mapping[str, str], timeout: float) -> None:
    """Follows no redirect, which would lose the body. Errors omit the URL, which may be secret."""
    connection, target = _connection(url, timeout)
    with closing(connection):
        connection.request("POST", target, body, dict(headers))
        status = connection.getresponse().status
    if 400 <= status < 500 and status not in _TRY_LATER:
        raise RefusedError(f"the server answered {status}")
    if not 200 <= status < 300:
        raise OSError(f"the server answered {status}")


def probe_server(url: str, timeout: float) -> None:
    """Connect, check its certificate if it has one, and hang up with no request."""
    with closing(_connection(url, min(timeout, PROBE_TIMEOUT_S))[0]) as connection:
        connection.connect()


def _connection(url: str, timeout: float) -> tuple[Any, str]:
    from http.client import HTTPConnection, HTTPSConnection
    from urllib.parse import urlsplit

    parts = urlsplit(url)
    connect = HTTPSConnection if parts.scheme == "https" else HTTPConnection
    target = (parts.path or "/") + (f"?{parts.query}" if parts.query else "")
    return connect(parts.netloc, timeout=timeout), target
