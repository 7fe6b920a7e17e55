"""JSON objects, one to a line or a packet: {"level_m": 1.42, "rain_mm": 0.2}."""

import json
import re
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any

from tocsin_edge.base.readings import TIME_FIELD, Fields, Report
from tocsin_edge.sensors.base import Counts, Decoder, Memory
from tocsin_edge.sensors.lines import LineDecoder, LineParser, LineSensor
from tocsin_edge.sensors.transports.base import LOCAL, Origin

# Text in quotes, or what an Arduino or C's printf writes for a value that is no number.
_NO_NUMBER = r'(?i)("(?:[^"\\]|\\.)*+"?)|[-+]?\b(?:nan|inf|infinity|ovf)\b'
_PATH = r"[^.\[\]]+(\.[^.\[\]]+|\[-?\d+\])*"

_decode = json.JSONDecoder().decode


@dataclass(frozen=True, kw_only=True)
class JsonSensor(LineSensor):
    columns: tuple[str, ...] = ()  # what it sends, so that `check` can tell
    paths: dict[str, str] = field(default_factory=dict)  # where in nested JSON each field is

    def fields(self) -> Iterable[str] | None:
        return self.columns or [name for name in self.paths if name != TIME_FIELD] or None

    def parser(self) -> "JsonParser":
        return JsonParser(self.paths)

    def decoder(self, counts: Counts, memory: Memory) -> Decoder:
        return JsonDecoder(self, counts, memory)

    def mistakes(self) -> Iterator[str]:
        yield from super().mistakes()
        for name, path in self.paths.items():
            if not re.fullmatch(_PATH, path):
                yield f'paths.{name} must be keys joined by dots, as in "data.sensors[0].level"'


def load_json(text: str) -> Any:
    """Raises ValueError. One field that is `nan`, `inf` or `ovf` does not spoil the others."""
    try:
        return _decode(text)
    except ValueError:
        return _decode(re.sub(_NO_NUMBER, lambda found: found[1] or "NaN", text))


class JsonParser(LineParser):
    def __init__(self, paths: Mapping[str, str]) -> None:
        self._paths = {name: re.findall(r"[^.\[\]]+", path) for name, path in paths.items()}

    def parse(self, line: str) -> Fields:
        return self.fields_of(load_json(line))

    def fields_of(self, message: object) -> Fields:
        if not isinstance(message, dict):
            raise ValueError("not a JSON object")
        if not self._paths:
            return message
        found = {name: _follow(message, steps) for name, steps in self._paths.items()}
        if all(value is None for value in found.values()):
            raise ValueError("it has nothing at any of the 'paths'")
        return found


def _follow(value: Any, steps: Iterable[str]) -> object:
    try:
        for step in steps:
            value = value[int(step)] if isinstance(value, list) else value[step]
    except (LookupError, TypeError, ValueError):
        return None
    return value


class JsonDecoder(LineDecoder):
    """A packet may also be one object on several lines, or a list of objects."""

    _parser: JsonParser

    def finish(self, origin: Origin = LOCAL) -> list[Report]:
        if self._partial.rstrip().endswith(b"}"):
            return self.feed(b"\n", origin)
        return super().finish(origin)

    def unpack(self, data: bytes, origin: Origin = LOCAL) -> list[Report]:
        try:
            whole = load_json(data.decode())
        except (ValueError, RecursionError):
            return super().unpack(data, origin)
        reports = []
        for message in whole if isinstance(whole, list) else [whole]:
            try:
                reports.append(self.report(self._parser.fields_of(message), origin))
            except (ValueError, RecursionError) as error:
                self.counts.refuse_line(f"{data[:60]!r}: {error}")
        return reports
