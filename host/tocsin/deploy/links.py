"""`tocsin link`: a link's key with the config for its ends, and a microcontroller to send on it."""

import json
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from tocsin.deploy.signing import write_secret
from tocsin_edge.base.errors import TocsinError, located, suggest
from tocsin_edge.base.files import write_atomically
from tocsin_edge.config import FLEET_NAME, load_config
from tocsin_edge.sensors.protocols.peers import FLEET_PORT, PeerSensor
from tocsin_edge.sharing.frames import LinkCodec
from tocsin_edge.sharing.keys import new_key_file, read_key
from tocsin_edge.sharing.peer import Peer

_RADIO = 'port = "/dev/serial0"\nbaud = 9600'


@dataclass(frozen=True)
class NewLink:
    key: Path
    sender_toml: str
    receiver_toml: str


def new_link(
    sender: str, receiver: str, channels: Sequence[str], alarms: Sequence[str], over_fleet: bool
) -> NewLink:
    for name in (sender, receiver):
        if not FLEET_NAME.fullmatch(name):
            raise TocsinError(f"{name!r} cannot be a name; use up to 48 letters, digits, - _ and .")
    if sender == receiver:
        raise TocsinError("a link joins two gateways; give two different names")
    if not (channels or alarms):
        raise TocsinError("say what it sends, such as --channel level_m or --alarm high-water")
    key = Path(f"{sender}-{receiver}.link")
    peer = Peer(name=receiver, key=key, send=tuple(channels), send_alarms=tuple(alarms))
    for mistake in peer.mistakes():
        raise TocsinError(mistake)
    if key.exists():
        raise TocsinError(f"{key}: it exists, and gateways may be using it; move it away first")
    write_secret(key, new_key_file())

    def toml(other: str, verb: str) -> str:
        port = f'port = "{FLEET_PORT}"' if over_fleet else _RADIO
        lines = ["[[sensor]]", port, 'protocol = "tocsin"', ""]
        lines += ["[[sensor.peer]]", f'name = "{other}"', f'key = "{key}"']
        for setting, names in ((verb, channels), (f"{verb}_alarms", alarms)):
            if names:
                lines.append(f"{setting} = {json.dumps(list(names), ensure_ascii=False)}")
        return "\n".join([*lines, ""])

    return NewLink(key, toml(receiver, "send"), toml(sender, "receive"))


def write_node(name: str, config_path: Path, output: Path) -> list[Path]:
    """The node is made from the receiver's config, so the two cannot disagree."""
    from tocsin_firmware.node.link.library import SECRET_FILE, SenderPlan, link_files

    config = load_config(config_path)
    senders = {p.name: (s, p) for s in config.sensor for p in s.peers if p.receives}
    with located(config_path):
        if name not in senders:
            remedy = suggest(name, senders) if senders else "`tocsin link new` prints one"
            raise TocsinError(f"it receives from no [[sensor.peer]] called {name!r}; {remedy}")
        sensor, peer = senders[name]
        assert isinstance(sensor, PeerSensor)
        if sensor.over_fleet or sensor.modem:
            raise TocsinError("a node needs a radio that passes bytes through, with no modem key")
    ends = (name, config.gateway.name)
    if config.gateway.simulated:
        raise TocsinError(f'{config_path}: a node keeps real time; remove clock = "readings"')
    link = LinkCodec(read_key(peer.key), *ends, peer.receive, peer.receive_alarms)
    channels = [peer.unsent(c, config.resolve(peer.local_name(c))) for c in link.channels]
    pace = (peer.every, peer.quickest, sensor.new_budget(), sensor.pause)
    files = link_files(SenderPlan(link, channels, *pace, sensor.baud or 9600))
    for path, content in files.items():
        (output / path).parent.mkdir(parents=True, exist_ok=True)
        write_atomically(output / path, content, 0o600 if path == SECRET_FILE else None)
    return [output / path for path in files]
