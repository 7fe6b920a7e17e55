"""The config's `[messages]`: the place, its time zone and languages, and the user's own wording."""

from dataclasses import dataclass, field
from enum import StrEnum

from tocsin_edge.core.portable.alarms import Severity


class HazardKind(StrEnum):
    FLOOD = "flood"
    RAIN = "rain"
    EARTHQUAKE = "earthquake"
    OTHER = "other"


@dataclass(frozen=True)
class Template:
    """Wording for the messages that it matches. For each of its last three keys, the first template
    that matches and has that key is used."""

    alarm: str = "*"
    state: str = "raised"
    severity: Severity | None = None
    language: str | None = None  # None is the first of `languages`
    text: str | None = None
    advice: str | None = None
    hazard: HazardKind | None = None


@dataclass(frozen=True)
class MessageSettings:
    place: str | None = None  # None is the gateway's name
    time_zone: str | None = None  # None is the system's
    languages: tuple[str, ...] = ("en",)
    checked: tuple[str, ...] = ()  # the languages whose wording a speaker has read
    template: tuple[Template, ...] = ()
    phrases: dict[str, dict[str, str]] = field(default_factory=dict)
