"""LoRaWAN uplinks as The Things Stack, version 3, publishes them by MQTT or a webhook."""

from dataclasses import dataclass
from typing import Any

from tocsin_edge.sensors.protocols.uplinks.envelope import Uplink, UplinkSensor, best_signal


@dataclass(frozen=True, kw_only=True)
class ThingsStackSensor(UplinkSensor):
    def open(self, message: dict[str, Any]) -> Uplink | None:
        device, uplink = message["end_device_ids"]["device_id"], message.get("uplink_message")
        if uplink is None:  # a join, or news of a downlink
            return None
        decoded = uplink.get("decoded_payload")
        if decoded is None and uplink.get("frm_payload") and uplink.get("f_port"):
            raise ValueError(f"{device} has no decoded_payload; give it an uplink formatter")
        link = best_signal(uplink.get("rx_metadata", ()))
        if battery := uplink.get("last_battery_percentage"):
            link["battery_pct"] = battery.get("value")
        # A counter of zero is left out. The console's simulated uplinks do not count at all.
        sequence = None if message.get("simulated") else uplink.get("f_cnt", 0)
        time = uplink.get("received_at") or message.get("received_at")
        return Uplink(device, decoded or {}, link, time, sequence if time or sequence else None)
