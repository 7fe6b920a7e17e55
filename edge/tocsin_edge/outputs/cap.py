"""Common Alerting Protocol 1.2 messages, written to a folder or posted."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import ClassVar

from tocsin_edge.base.files import write_atomically, write_obstacles
from tocsin_edge.base.times import ClockTrust, format_time
from tocsin_edge.core.messages import AlarmMessage
from tocsin_edge.core.portable.alarms import Change, Source
from tocsin_edge.outputs.base import Output, Sender, headline
from tocsin_edge.outputs.webhook import post, request_mistakes

_NAMESPACE = "urn:oasis:names:tc:emergency:cap:1.2"
_CATEGORIES = "Geo Met Safety Security Rescue Fire Health Env Transport Infra CBRNE Other".split()  # noqa: SIM905
_SEVERITIES = {"advisory": "Moderate", "warning": "Severe", "emergency": "Extreme"}
_KEPT_FILES = 1000

Fields = list[tuple[str, "str | Fields | None"]]


@dataclass(frozen=True, kw_only=True)
class CapOutput(Output):
    CHANGES: ClassVar = {Change.RAISED, Change.CLEARED}

    folder: Path | None = None
    url: str | None = None
    headers: dict[str, str] = field(default_factory=dict)
    sender: str | None = None
    category: str = "Safety"
    event: str | None = None
    instruction: str | None = None
    area: str | None = None
    circle: tuple[float, float, float] | None = None  # latitude, longitude, radius in km
    faults: bool = False

    def open(self) -> Sender:
        return _Alerts(self)

    def mistakes(self) -> Iterator[str]:
        yield from super().mistakes()
        if bool(self.folder) == bool(self.url):
            yield "give either a 'folder' to write in or a 'url' to post to"
        if self.url:
            yield from request_mistakes(self.url, self.headers)
        if self.category not in _CATEGORIES:
            yield f"category must be one of {', '.join(_CATEGORIES)}"
        if self.sender and re.search(r"[\s,<&]", self.sender):
            yield "sender cannot hold spaces, commas, < or &; write it like alerts@example.org"
        if (c := self.circle) and not (abs(c[0]) <= 90 and abs(c[1]) <= 180 and c[2] >= 0):
            yield "circle must be [latitude, longitude, radius in km]"

    def lacks(self) -> Iterator[str]:
        if self.folder:
            yield from write_obstacles(self.folder)


class _Alerts:
    def __init__(self, settings: CapOutput) -> None:
        self._settings = settings
        self._references: dict[str, str] = {}

    def send(self, message: AlarmMessage) -> None:
        settings = self._settings
        gateway = re.sub(r"[^\w.@-]", "_", message.gateway)
        identifier, sender = f"{gateway}-{message.id}", settings.sender or gateway
        sent = format_time(message.time)[:19] + "-00:00"  # CAP forbids both "Z" and "+00:00"
        earlier = self._references.get(message.alarm.name)
        document = _document(self._alert(message, identifier, sender, sent, earlier))
        if settings.folder:
            settings.folder.mkdir(parents=True, exist_ok=True)
            write_atomically(settings.folder / f"tocsin-{message.id}.xml", document)
            _prune(settings.folder)
        if settings.url:
            headers = {"Content-Type": "application/cap+xml", **settings.headers}
            post(settings.url, document, headers, settings.timeout)
        self._references[message.alarm.name] = f"{sender},{identifier},{sent}"
        if message.change is Change.CLEARED:
            del self._references[message.alarm.name]

    def _alert(
        self, message: AlarmMessage, identifier: str, sender: str, sent: str, earlier: str | None
    ) -> Fields:
        settings, raised = self._settings, message.change is Change.RAISED
        # Cleared with a reason means by hand or by a config change: nobody has seen the water fall.
        all_clear = not raised and not message.details.reason
        kind = "Cancel" if not raised and not all_clear else "Update" if earlier else "Alert"
        observed = message.alarm.source is not Source.MODEL or message.details.probability == 1
        likely = "Likely" if (message.details.probability or 0) > 0.5 else "Possible"
        facts = {name: f"{r.value:g}" for name, r in (message.details.readings or {}).items()}
        if message.trust is ClockTrust.UNTRUSTED:
            facts["clock"] = message.trust
        circle = settings.circle and "{:.6f},{:.6f} {:g}".format(*settings.circle)
        area: Fields = [("areaDesc", settings.area or message.gateway), ("circle", circle)]
        info: Fields = [
            ("category", settings.category),
            ("event", settings.event or message.alarm.name),
            ("responseType", "AllClear" if all_clear else None),
            ("urgency", ("Immediate" if observed else "Expected") if raised else "Past"),
            ("severity", _SEVERITIES[message.severity]),
            ("certainty", "Observed" if observed else likely),
            ("headline", headline(message)[:160]),
            ("instruction", settings.instruction if raised and not message.is_drill else None),
        ]
        for name, value in facts.items():
            info.append(("parameter", [("valueName", name), ("value", value)]))
        info.append(("area", area))
        status = {"drill": "Exercise", "fault": "System"}.get(message.alarm.source, "Actual")
        return [
            ("identifier", identifier),
            ("sender", sender),
            ("sent", sent),
            ("status", status),
            ("msgType", kind),
            ("scope", "Public"),
            ("note", "This is a drill." if status == "Exercise" else None),
            ("references", earlier),
            ("info", info),
        ]


def _document(alert: Fields) -> bytes:
    from xml.etree.ElementTree import Element, SubElement, indent, tostring

    def fill(parent: Element, fields: Fields) -> None:
        for tag, content in fields:
            if isinstance(content, list):
                fill(SubElement(parent, tag), content)
            elif content is not None:
                text = "".join(c if c.isprintable() or c == "\n" else " " for c in content)
                SubElement(parent, tag).text = text

    root = Element("alert", xmlns=_NAMESPACE)
    fill(root, alert)
    indent(root)
    return bytes(tostring(root, encoding="utf-8", xml_declaration=True))


def _prune(folder: Path) -> None:
    ours = list(folder.glob("tocsin-" + "[0-9a-f]" * 16 + ".xml"))
    if len(ours) > _KEPT_FILES:
        for path in sorted(ours, key=lambda path: path.stat().st_mtime)[:-_KEPT_FILES]:
            path.unlink()
