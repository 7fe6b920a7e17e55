"""The table of outputs."""

from tocsin_edge.outputs.base import Output
from tocsin_edge.outputs.cap import CapOutput
from tocsin_edge.outputs.command import CommandOutput
from tocsin_edge.outputs.gpio import GpioOutput
from tocsin_edge.outputs.sms import SmsOutput
from tocsin_edge.outputs.webhook import WebhookOutput

OUTPUTS: dict[str, type[Output]] = {
    "gpio": GpioOutput,
    "command": CommandOutput,
    "sms": SmsOutput,
    "webhook": WebhookOutput,
    "cap": CapOutput,
}
