"""One JSON object a line: {"level_m": 1.42, "rain_mm": 0.2}."""

import json
from collections.abc import Iterable
from dataclasses import dataclass

from tocsin_edge.base.readings import Fields
from tocsin_edge.sensors.base import LineParser, LineSensor


@dataclass(frozen=True, kw_only=True)
class JsonSensor(LineSensor):
    columns: tuple[str, ...] = ()  # what it sends, so that `check` can tell

    def fields(self) -> Iterable[str] | None:
        return self.columns or None

    def parser(self) -> LineParser:
        return _JsonLines()


class _JsonLines:
    trusts_line_start = False

    def __init__(self) -> None:
        self._decode = json.JSONDecoder().decode

    def parse(self, line: str) -> Fields:
        fields = self._decode(line)
        if not isinstance(fields, dict):
            raise ValueError("not a JSON object")
        return fields
