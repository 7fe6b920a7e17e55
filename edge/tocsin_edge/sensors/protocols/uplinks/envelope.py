"""What the networks have in common: a device, its decoded fields, a counter, and the signal."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

from tocsin_edge.base.readings import TIME_FIELD, Fields, Report
from tocsin_edge.sensors.base import Counts, Decoder, Memory
from tocsin_edge.sensors.protocols.json_lines import JsonDecoder, JsonParser, JsonSensor, load_json
from tocsin_edge.sensors.transports.base import LOCAL, SIGNAL_FIELDS, Origin


class Uplink(NamedTuple):
    device: str
    decoded: Fields  # the device's own fields
    link: Fields  # what the network adds: battery and signal
    time: object = None  # when the network heard it
    sequence: int | None = None


@dataclass(frozen=True, kw_only=True)
class UplinkSensor(JsonSensor):
    """A subclass opens one network's envelope. `paths` start inside the decoded payload."""

    @property
    def names_devices(self) -> bool:
        return True

    def link_fields(self) -> tuple[str, ...]:
        return (*SIGNAL_FIELDS, "battery_pct")

    def parser(self) -> JsonParser:
        return JsonParser({})

    def decoder(self, counts: Counts, memory: Memory) -> Decoder:
        return UplinkDecoder(self, counts, memory)

    def open(self, message: dict[str, Any]) -> Uplink | None:
        """None for an event with no readings. Raises ValueError for one that should have some."""
        raise NotImplementedError

    def mistakes(self) -> Iterator[str]:
        yield from super().mistakes()
        if self.device_field or self.by_sender or self.sequence_field:
            yield (
                f"{self.protocol} messages name their own device and frame; "
                "remove device_field, by_sender and sequence_field"
            )


class UplinkDecoder(JsonDecoder):
    sensor: UplinkSensor

    def __init__(self, sensor: UplinkSensor, counts: Counts, memory: Memory) -> None:
        super().__init__(sensor, counts, memory)
        self._paths = JsonParser(sensor.paths) if sensor.paths else None

    def unpack(self, data: bytes, origin: Origin = LOCAL) -> list[Report]:
        try:
            report = self.to_report(load_json(data.decode()), origin)
        except (ValueError, RecursionError) as error:
            self.counts.refuse_line(f"{data[:60]!r}: {error}")
            return []
        return [report] if report else []

    def to_report(self, fields: Fields, origin: Origin) -> Report | None:
        try:
            uplink = self.sensor.open(fields)
        except (LookupError, TypeError, AttributeError):
            raise ValueError(f"it is not a {self.sensor.protocol} message") from None
        if uplink is None:
            self.counts.lines += 1
            return None
        device, decoded, found, time, sequence = uplink
        if not (isinstance(device, str) and device and isinstance(decoded, dict)):
            raise ValueError(f"it is not a {self.sensor.protocol} message")
        found[TIME_FIELD] = time
        if self._paths and decoded:
            decoded = self._paths.fields_of(decoded)
        _flatten(decoded, "", found)
        return self.report(found, origin, device, sequence if type(sequence) is int else None)


def _flatten(nested: Mapping[str, object], prefix: str, into: Fields) -> None:
    """{"water": {"level_m": 2}} gives water_level_m."""
    for name, value in nested.items():
        if type(value) is dict:
            _flatten(value, f"{prefix}{name}_", into)
        elif value is not None:
            into[prefix + name] = value


def best_signal(receptions: Iterable[Mapping[str, Any]]) -> Fields:
    """That of the LoRaWAN gateway that heard the uplink loudest."""
    best = None
    for each in receptions:
        if "rssi" in each and (best is None or each["rssi"] > best["rssi"]):
            best = each
    # Both networks leave out a field that is zero.
    return {"rssi_dbm": best["rssi"], "snr_db": best.get("snr", 0.0)} if best else {}
