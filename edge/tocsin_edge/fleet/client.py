"""An MQTT 5 client over TLS, as both the gateway and the host make it."""

import re
import ssl
from pathlib import Path

from paho.mqtt.client import Client
from paho.mqtt.enums import CallbackAPIVersion, MQTTProtocolVersion
from paho.mqtt.packettypes import PacketTypes
from paho.mqtt.properties import Properties

from tocsin_edge.base.errors import TocsinError
from tocsin_edge.fleet.topics import LARGEST_PACKET

_KEEP_ALIVE_S = 60


def split_broker(broker: str) -> tuple[str, int]:
    found = re.fullmatch(r"(?:\[([0-9a-fA-F:]+)\]|([A-Za-z0-9.-]+))(?::(\d{1,5}))?", broker)
    if not found or not 0 < int(found[3] or 1) < 65536:
        raise TocsinError(f"{broker!r} is not a broker's address; write HOST or HOST:PORT")
    return found[1] or found[2], int(found[3] or 8883)


def tls_context(credentials: Path) -> ssl.SSLContext:
    """The file holds the client's key, its certificate, and that of the fleet's authority."""
    credentials.stat()
    try:
        context = ssl.create_default_context(cafile=credentials)
        context.load_cert_chain(credentials, password="")
    except ssl.SSLError:
        raise TocsinError(
            f"{credentials}: not a fleet's credentials; use the .pem file from `tocsin fleet add`"
        ) from None
    return context


def new_client(broker: str, credentials: Path) -> Client:
    """It connects, and keeps reconnecting, once its loop is started."""
    # The broker assigns an id. One that could be guessed would let a gateway evict another.
    client = Client(CallbackAPIVersion.VERSION2, protocol=MQTTProtocolVersion.MQTTv5)
    client.tls_set_context(tls_context(credentials))
    client.reconnect_delay_set(1, 60)
    client.connect_timeout = 30
    limits = properties(PacketTypes.CONNECT, MaximumPacketSize=LARGEST_PACKET)
    client.connect_async(*split_broker(broker), _KEEP_ALIVE_S, clean_start=True, properties=limits)
    return client


def properties(packet: int, **values: object) -> Properties:
    made = Properties(packet)  # type: ignore[no-untyped-call]
    for name, value in values.items():
        setattr(made, name, value)
    return made
