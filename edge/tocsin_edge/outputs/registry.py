"""The table of outputs."""

from tocsin_edge.base.lazy import LazyTable
from tocsin_edge.outputs.base import Output

OUTPUTS = LazyTable[type[Output]](
    "tocsin_edge.outputs",
    {
        "gpio": "gpio:GpioOutput",
        "command": "command:CommandOutput",
        "sms": "sms.settings:SmsOutput",
        "webhook": "webhook:WebhookOutput",
        "cap": "cap:CapOutput",
        "mqtt": "mqtt:MqttOutput",
        "apprise": "chat:AppriseOutput",
    },
)
