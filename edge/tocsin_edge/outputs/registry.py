"""The table of outputs. A gateway imports only those that its config names."""

from collections.abc import Iterator, Mapping
from importlib import import_module

from tocsin_edge.outputs.base import Output

_CLASSES = {
    "gpio": "gpio.GpioOutput",
    "command": "command.CommandOutput",
    "sms": "sms.settings.SmsOutput",
    "webhook": "webhook.WebhookOutput",
    "cap": "cap.CapOutput",
}


class _OutputTable(Mapping[str, type[Output]]):
    def __getitem__(self, kind: str) -> type[Output]:
        module, _, name = _CLASSES[kind].rpartition(".")
        found: type[Output] = getattr(import_module(f"tocsin_edge.outputs.{module}"), name)
        return found

    def __iter__(self) -> Iterator[str]:
        return iter(_CLASSES)

    def __len__(self) -> int:
        return len(_CLASSES)


OUTPUTS = _OutputTable()
