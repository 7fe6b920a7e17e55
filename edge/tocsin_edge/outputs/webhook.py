"""An HTTP POST of the change as JSON."""

import json
import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field

from tocsin_edge.core.messages import AlarmMessage
from tocsin_edge.outputs.base import Output, Sender, headline


@dataclass(frozen=True, kw_only=True)
class WebhookOutput(Output):
    url: str
    headers: dict[str, str] = field(default_factory=dict)

    def open(self) -> Sender:
        return self

    def send(self, message: AlarmMessage) -> None:
        body = json.dumps(message.to_json() | {"text": headline(message)}).encode()
        post(self.url, body, {"Content-Type": "application/json", **self.headers}, self.timeout)

    def mistakes(self) -> Iterator[str]:
        yield from super().mistakes()
        yield from request_mistakes(self.url, self.headers)


def request_mistakes(url: str, headers: Mapping[str, str]) -> Iterator[str]:
    if not re.fullmatch(r"https?://(\[[0-9a-fA-F:]+\]|[\w.-]+)(:\d{1,5})?([/?][!-~]*)?", url):
        yield "url must be like https://example.org/path, with any password in headers"
    for name, value in headers.items():
        if not re.fullmatch(r"[\w-]+:[ -~]*", f"{name}:{value}", re.ASCII):
            yield f"the header {name!r} must be plain ASCII on one line"


def post(url: str, body: bytes, headers: Mapping[str, str], timeout: float) -> None:
    """Follows no redirect, which would lose the body. Errors omit the URL, which may be secret."""
    from http.client import HTTPConnection, HTTPSConnection
    from urllib.parse import urlsplit

    parts = urlsplit(url)
    connect = HTTPSConnection if parts.scheme == "https" else HTTPConnection
    connection = connect(parts.netloc, timeout=timeout)
    try:
        target = (parts.path or "/") + (f"?{parts.query}" if parts.query else "")
        connection.request("POST", target, body, dict(headers))
        status = connection.getresponse().status
    finally:
        connection.close()
    if not 200 <= status < 300:
        raise OSError(f"the server answered {status}")
