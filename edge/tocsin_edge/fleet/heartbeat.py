"""What a gateway tells its host about itself."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from tocsin_edge.core.portable.channels import ChannelKind, Quality
from tocsin_edge.fleet.topics import FORMAT, Cursor


@dataclass(frozen=True)
class Raised:
    alarm: str
    source: str
    severity: str
    acknowledged: bool
    reason: str | None


@dataclass(frozen=True)
class Heartbeat:
    format: int
    every_s: float
    version: int | None
    engine: str | None
    on_trial: bool
    shadow: dict[str, float] | None
    alarms: tuple[Raised, ...]
    channels: dict[str, tuple[ChannelKind, Quality]]
    ports_down: tuple[str, ...]
    outcomes: dict[str, str]  # by the first 16 digits of a bundle's digest
    refusals: dict[str, str]  # by push
    latest: Cursor

    def mistakes(self) -> Iterator[str]:
        if self.format != FORMAT:
            yield f"it has format {self.format}"


def from_status(
    status: dict[str, Any], every_s: float, outcomes: dict[str, str], refusals: dict[str, str]
) -> Heartbeat:
    return Heartbeat(
        FORMAT,
        every_s,
        status["model"]["version"],
        status["model"]["engine"],
        status["updates"]["on_trial"],
        status["updates"]["shadow"],
        tuple(
            Raised(a["alarm"], a["source"], a["severity"], a["acknowledged"], a.get("reason"))
            for a in status["alarms"]
        ),
        {
            name: (ChannelKind(c["kind"]), Quality(c["quality"]))
            for name, c in status["channels"].items()
        },
        tuple(sensor["name"] for sensor in status["sensors"] if not sensor["connected"]),
        outcomes,
        refusals,
        Cursor(),
    )
