"""Common Alerting Protocol 1.2 messages, written to a folder or posted."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from textwrap import shorten
from typing import ClassVar

from tocsin_edge.base.clocks import Clock
from tocsin_edge.base.files import write_atomically, write_obstacles
from tocsin_edge.base.schema import Duration, Secret
from tocsin_edge.base.times import ClockTrust, format_duration, format_time
from tocsin_edge.core.alarms.messages import AlarmMessage
from tocsin_edge.core.portable.alarms import Change, Source
from tocsin_edge.core.portable.channels import Quality
from tocsin_edge.outputs.base import LazyComposer, Output, Recipient, Sender
from tocsin_edge.outputs.webhook import post, probe_server, request_mistakes
from tocsin_edge.wording.notice import Notice, stated_time
from tocsin_edge.wording.states import News, news_in

_NAMESPACE = "urn:oasis:names:tc:emergency:cap:1.2"
_CATEGORIES = "Geo Met Safety Security Rescue Fire Health Env Transport Infra CBRNE Other".split()  # noqa: SIM905
_SEVERITIES = {"advisory": "Moderate", "warning": "Severe", "emergency": "Extreme"}
_KEPT_FILES = 1000

Fields = list[tuple[str, "str | Fields | None"]]


@dataclass(frozen=True, kw_only=True)
class CapOutput(Output):
    CHANGES: ClassVar = {Change.RAISED, Change.CLEARED}
    REMEMBERS: ClassVar = True
    PROBE_S: ClassVar = 3600.0

    folder: Path | None = None
    url: Secret | None = field(default=None, repr=False)
    headers: dict[str, Secret] = field(default_factory=dict, repr=False)
    sender: str | None = None
    category: str = "Safety"
    event: str | None = None
    instruction: str | None = None
    area: str | None = None
    circle: tuple[float, float, float] | None = None  # latitude, longitude, radius in km
    expires: Duration = 6 * 3600.0
    faults: bool = False

    @property
    def renew_after(self) -> float:
        return self.expires / 2

    def open(self, composer: LazyComposer, clock: Clock) -> Sender:
        return _Alerts(self, composer)

    def mistakes(self) -> Iterator[str]:
        yield from super().mistakes()
        if bool(self.folder) == bool(self.url):
            yield "give either a 'folder' to write in or a 'url' to post to"
        if self.url:
            yield from request_mistakes(self.url, self.headers)
        if not 600 <= self.expires <= 30 * 86400:
            yield "expires must be from 10min to 30d"
        if self.category not in _CATEGORIES:
            yield f"category must be one of {', '.join(_CATEGORIES)}"
        if self.sender and re.search(r"[\s,<&]", self.sender):
            yield "sender cannot hold spaces, commas, < or &; write it like alerts@example.org"
        if (c := self.circle) and not (abs(c[0]) <= 90 and abs(c[1]) <= 180 and c[2] >= 0):
            yield "circle must be [latitude, longitude, radius in km]"

    def lacks(self) -> Iterator[str]:
        if self.folder:
            yield from write_obstacles(self.folder)


class _Alerts(Sender):
    def __init__(self, settings: CapOutput, composer: LazyComposer) -> None:
        self._settings, self._composer = settings, composer()

    def send(self, notice: Notice, to: Recipient) -> str:
        settings, document = self._settings, _document(self._alert(notice))
        if settings.folder:
            settings.folder.mkdir(parents=True, exist_ok=True)
            write_atomically(settings.folder / f"tocsin-{notice.message.id}.xml", document)
            _prune(settings.folder)
        if settings.url:
            headers = {"Content-Type": "application/cap+xml", **settings.headers}
            post(settings.url, document, headers, settings.timeout)
        return self._composer.text(notice)

    def probe(self) -> None:
        for lack in self._settings.lacks():
            raise OSError(lack)
        if self._settings.url:
            probe_server(self._settings.url, self._settings.timeout)

    def _reference(self, message: AlarmMessage) -> tuple[str, str, str]:
        """Its sender, identifier and time, by which a later message refers to it."""
        gateway = re.sub(r"[^\w.@-]", "_", message.gateway)
        return self._settings.sender or gateway, f"{gateway}-{message.id}", _time(message.time)

    def _alert(self, notice: Notice) -> Fields:
        message = notice.message
        sender, identifier, sent = self._reference(message)
        status = {"drill": "Exercise", "fault": "System"}.get(message.alarm.source, "Actual")
        if news_in(notice) in (News.WITHDRAWN, News.ENDED):  # nobody has seen the danger pass
            kind = "Cancel"
        else:
            kind = "Update" if notice.earlier else "Alert"
        alert: Fields = [
            ("identifier", identifier),
            ("sender", sender),
            ("sent", sent),
            ("status", status),
            ("msgType", kind),
            ("scope", "Public"),
            ("note", "This is a drill." if status == "Exercise" else None),
            ("references", ",".join(self._reference(notice.earlier)) if notice.earlier else None),
        ]
        languages = self._composer.settings.languages
        return alert + [("info", self._info(notice, language)) for language in languages]

    def _info(self, notice: Notice, language: str) -> Fields:
        settings, message, details = self._settings, notice.message, notice.message.details
        composer, raised = self._composer, message.change is Change.RAISED
        text, fields = composer.text(notice, language), composer.fields(notice, language)
        is_first = language == composer.settings.languages[0]  # `event` and `instruction` are in it
        instruction = None
        if raised and not message.is_drill:
            instruction = (is_first and settings.instruction) or fields["advice"] or None
        all_clear = news_in(notice) in (News.CLEARED, News.DRILL_ENDED, News.FAULT_CLEARED)
        onset = stated_time(message) if details.restored else None
        # By a clock that was behind, and has been set since, it would have expired already.
        expires = max(message.time, notice.time or 0.0) + settings.expires
        circle = settings.circle and "{:.6f},{:.6f} {:g}".format(*settings.circle)
        area: Fields = [("areaDesc", settings.area or fields["place"]), ("circle", circle)]
        parameters: Fields = [
            ("parameter", [("valueName", name), ("value", value)])
            for name, value in _parameters(message)
        ]
        return [
            ("language", language),
            ("category", settings.category),
            ("event", (is_first and settings.event) or fields["what"]),
            ("responseType", "AllClear" if all_clear else None),
            ("urgency", _urgency(message)),
            ("severity", _SEVERITIES[message.severity]),
            ("certainty", _certainty(message)),
            ("onset", _time(onset) if onset else None),
            ("expires", _time(expires)),
            ("headline", shorten(text, 160, placeholder="...")),
            ("description", text),
            ("instruction", instruction),
            *parameters,
            ("area", area),
        ]


def _is_forecast(message: AlarmMessage) -> bool:
    return message.alarm.source is Source.MODEL and message.details.probability != 1


def _urgency(message: AlarmMessage) -> str:
    if message.change is not Change.RAISED:
        return "Past"
    return "Expected" if _is_forecast(message) and not message.details.shaking else "Immediate"


def _certainty(message: AlarmMessage) -> str:
    details = message.details
    if details.shaking:
        is_to_come = message.change is Change.RAISED and details.shaking.expected_gal
        return "Likely" if is_to_come else "Observed"
    if details.unconfirmed:
        return "Possible"
    if _is_forecast(message):
        return "Likely" if (details.probability or 0) > 0.5 else "Possible"
    return "Observed"


def _time(seconds: float) -> str:
    return format_time(seconds)[:19] + "-00:00"  # CAP forbids both "Z" and "+00:00"


def _parameters(message: AlarmMessage) -> Iterator[tuple[str, str]]:
    details = message.details
    yield "alarm", message.alarm.name
    for name, last in (details.readings or {}).items():
        if last.quality is not Quality.MISSING:
            yield name, f"{last.value:g}"
    if details.shaking:
        yield from ((k, str(v)) for k, v in vars(details.shaking).items() if v is not None)
    if forecast := details.forecast:
        bands = {f"forecast_{format_duration(each.ahead_s)}": each for each in forecast.levels}
        for name, band in (*bands.items(), ("forecast_peak", forecast.peak)):
            for percentile in ("p10", "p50", "p90"):
                yield f"{name}_{percentile}", f"{getattr(band, percentile):g}"
    for name, value in (("limit", details.limit), ("probability", details.probability)):
        if value is not None:
            yield name, f"{value:g}"
    if message.trust is ClockTrust.UNTRUSTED:
        yield "clock", message.trust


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
