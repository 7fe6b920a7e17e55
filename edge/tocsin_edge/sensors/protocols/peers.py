"""A `[[sensor]]` with protocol = "tocsin": a radio or the fleet's broker, and the peers on it."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from tocsin_edge.base.errors import TocsinError, describe
from tocsin_edge.base.schema import Duration
from tocsin_edge.base.times import format_roughly
from tocsin_edge.core.portable.pacing import STEADY_SHARE, AirBudget
from tocsin_edge.sensors.base import Sensor
from tocsin_edge.sensors.transports.base import SerialPort
from tocsin_edge.sharing.keys import read_key
from tocsin_edge.sharing.peer import Peer

FLEET_PORT = "fleet"


@dataclass(frozen=True, kw_only=True)
class PeerSensor(Sensor):
    peer: tuple[Peer, ...]
    duty_cycle: float = 0.01
    airtime: Duration = 0.4  # of a frame of 50 bytes

    @property
    def peers(self) -> tuple[Peer, ...]:
        return self.peer

    @property
    def over_fleet(self) -> bool:
        return isinstance(self.port, Path) and self.port.name == FLEET_PORT and self.baud is None

    @property
    def serial_port(self) -> SerialPort | None:
        return None if self.over_fleet else super().serial_port

    @property
    def has_secret(self) -> bool:
        return True

    @property
    def has_senders(self) -> bool:
        return False  # each channel comes from one peer

    @property
    def pause(self) -> float:
        """Between two frames, so that a radio sends each by itself."""
        return 0.0 if self.over_fleet else 2 * self.airtime

    def new_budget(self) -> AirBudget:
        return AirBudget(1.0, 0.0) if self.over_fleet else AirBudget(self.duty_cycle, self.airtime)

    def fields(self) -> list[str]:
        return [peer.local_name(name) for peer in self.peer for name in peer.receive]

    def lacks(self) -> Iterator[str]:
        yield from super().lacks()
        for peer in self.peer:
            try:
                read_key(peer.key)
            except (OSError, TocsinError) as error:
                yield describe(error)

    def connection_mistakes(self) -> Iterator[str]:
        if self.over_fleet:
            return
        mistakes = list(super().connection_mistakes())
        yield from mistakes
        if not mistakes and not self.transport.can_send:
            yield f'peers answer each other, so use a radio, or port = "{FLEET_PORT}"'

    def mistakes(self) -> Iterator[str]:
        yield from super().mistakes()
        if not self.peer:
            yield "it has no peer; add a [[sensor.peer]]"
        if self.prefix:
            yield "each peer has its own prefix; move it to the [[sensor.peer]]"
        if not 0 < self.duty_cycle <= 1 or self.airtime <= 0:
            yield "duty_cycle must be a share, such as 0.01 for 1%, and airtime over 0s"
        elif not self.over_fleet:
            yield from self._budget_mistakes()

    def _budget_mistakes(self) -> Iterator[str]:
        needed = sum(self.airtime / (peer.every or 1) for peer in self.peer if peer.sends)
        if needed > STEADY_SHARE * self.duty_cycle:
            count = sum(peer.sends for peer in self.peer)
            least = format_roughly(count * self.airtime / (STEADY_SHARE * self.duty_cycle))
            yield f"it would overrun its duty_cycle even while calm; set every to over {least}"
        elif self.airtime > (1 - STEADY_SHARE) * self.duty_cycle * 3600 / 4:
            yield "its duty_cycle allows too few frames for an alarm; use a faster air rate"
