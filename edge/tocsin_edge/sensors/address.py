"""A `port` in the config: the path of a serial device, or a URL."""

from dataclasses import dataclass, field
from ipaddress import ip_address
from pathlib import Path
from typing import Annotated
from urllib.parse import unquote, urlsplit

from tocsin_edge.base.errors import TocsinError
from tocsin_edge.base.schema import Parsed


@dataclass(frozen=True)
class Address:
    """A URL. As text it leaves out the user and the password, so it is safe to show."""

    scheme: str
    host: str
    number: int | None
    path: str = ""  # without the first slash, and as written: `+` and `#` are MQTT's wildcards
    username: str | None = field(default=None, repr=False)
    password: str | None = field(default=None, repr=False)

    def __str__(self) -> str:
        host = f"[{self.host}]" if ":" in self.host else self.host
        number = "" if self.number is None else f":{self.number}"
        return f"{self.scheme}://{host}{number}/{self.path}".removesuffix("/")

    @property
    def name(self) -> str:
        return str(self)

    @property
    def is_loopback(self) -> bool:
        try:
            return self.host == "localhost" or ip_address(self.host).is_loopback
        except ValueError:
            return False


def parse_port(text: object, folder: Path) -> Path | Address:
    """Its errors never repeat the text, which may hold a password."""
    if not isinstance(text, str) or not text.isprintable():
        raise TocsinError("write a device's path, or a URL, in quotes")
    scheme, is_url, rest = text.partition("://")
    if not is_url:
        return folder / text
    authority, _, path = rest.partition("/")
    try:
        url = urlsplit(f"//{authority}")
        if not url.hostname or url.port == 0 or url.netloc != authority or "?" in path:
            raise ValueError
        url.hostname.encode("idna")
    except ValueError:
        raise TocsinError(
            "write a URL like udp://0.0.0.0:5005 or mqtts://HOST:8883/TOPIC; "
            "a password or a token is best given in a key of its own"
        ) from None
    username, password = (part and unquote(part) for part in (url.username, url.password))
    return Address(scheme.lower(), url.hostname, url.port, path, username, password)


Port = Annotated[Path | Address, Parsed(parse_port)]
