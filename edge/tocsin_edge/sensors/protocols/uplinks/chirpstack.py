"""LoRaWAN events as ChirpStack, version 4, publishes them in JSON by MQTT or HTTP."""

from dataclasses import dataclass
from typing import Any

from tocsin_edge.sensors.protocols.uplinks.envelope import Uplink, UplinkSensor, best_signal

_ONLY_IN_UPLINKS = frozenset({"object", "rxInfo", "fCnt", "fPort"})
_ONLY_IN_STATUS = frozenset({"margin", "batteryLevel"})


@dataclass(frozen=True, kw_only=True)
class ChirpStackSensor(UplinkSensor):
    def open(self, message: dict[str, Any]) -> Uplink | None:
        if "deviceInfo" not in message and "devEUI" in message:
            raise ValueError('it is from ChirpStack 3; use protocol = "json" with paths')
        about, time = message["deviceInfo"], message.get("time")
        device = about.get("deviceName") or about["devEui"]
        if not _ONLY_IN_UPLINKS.isdisjoint(message):
            decoded = message.get("object")
            if decoded is None and message.get("data") and message.get("fPort"):
                raise ValueError(f"{device} has no decoded object; give its profile a codec")
            signal = best_signal(message.get("rxInfo", ()))
            return Uplink(device, decoded or {}, signal, time, message.get("fCnt"))
        has_battery = not (
            message.get("externalPowerSource") or message.get("batteryLevelUnavailable")
        )
        if has_battery and "gwCnt" not in message and not _ONLY_IN_STATUS.isdisjoint(message):
            # It has its uplink's time. With that, it would be taken for a repeat of the uplink.
            return Uplink(device, {}, {"battery_pct": message.get("batteryLevel", 0.0)})
        return None
