"""Meshtastic's JSON on MQTT: telemetry, and text messages that are themselves JSON objects."""

from dataclasses import dataclass
from typing import Any

from tocsin_edge.base.readings import Fields, Report
from tocsin_edge.sensors.base import Counts, Decoder, Memory
from tocsin_edge.sensors.protocols.uplinks.envelope import Uplink, UplinkDecoder, UplinkSensor
from tocsin_edge.sensors.transports.base import Origin

_PACKETS_KEPT = 4096
_ONLY_IN_DEVICE_METRICS = frozenset({"battery_level", "uptime_seconds", "channel_utilization"})


@dataclass(frozen=True, kw_only=True)
class MeshtasticSensor(UplinkSensor):
    def link_fields(self) -> tuple[str, ...]:
        return (*super().link_fields(), "battery_v")

    def decoder(self, counts: Counts, memory: Memory) -> Decoder:
        return _MeshDecoder(self, counts, memory)

    def open(self, message: dict[str, Any]) -> Uplink | None:
        # `sender` is only the node that passed it to MQTT. Old firmware writes `from` with a sign.
        device, payload = f"!{message['from'] & 0xFFFFFFFF:08x}", message.get("payload")
        if message.get("type") not in ("telemetry", "text") or not isinstance(payload, dict):
            return None
        if payload.keys() == {"text"}:  # people talking
            return None
        link: Fields = {"rssi_dbm": message.get("rssi"), "snr_db": message.get("snr")}
        if message["type"] == "telemetry" and not _ONLY_IN_DEVICE_METRICS.isdisjoint(payload):
            if (charge := payload.get("battery_level")) is not None:
                link["battery_pct"] = min(charge, 100)  # 101 stands for mains power
            link["battery_v"], payload = payload.get("voltage"), {}
        return Uplink(device, payload, link, message.get("timestamp") or None)


class _MeshDecoder(UplinkDecoder):
    """Every node with a link to the broker publishes each packet that it hears. A packet's id is
    random, not a count, so the copies are dropped here."""

    def __init__(self, sensor: UplinkSensor, counts: Counts, memory: Memory) -> None:
        super().__init__(sensor, counts, memory)
        self._seen: dict[int, None] = {}

    def to_report(self, fields: Fields, origin: Origin) -> Report | None:
        report = super().to_report(fields, origin)
        if report is None or not fields.get("id"):
            return report
        packet = hash((report.device, str(fields["id"])))
        if packet in self._seen:
            return None
        self._seen[packet] = None
        if len(self._seen) > _PACKETS_KEPT:
            del self._seen[next(iter(self._seen))]
        return report
