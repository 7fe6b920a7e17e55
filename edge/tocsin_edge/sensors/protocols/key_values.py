"""Pairs, with or without units: `level=1.42,rain=0.2` or `P= 1019.6 hPa T= 5.4 'C`."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

from tocsin_edge.base.readings import NUMBER, TIME_FIELD, Fields, Quantity
from tocsin_edge.base.units import unit_from_name
from tocsin_edge.sensors.lines import LineParser, LineSensor

_GAPS = " \t,;&|"
_WITH_UNIT = re.compile(rf"(?P<number>{NUMBER.pattern})(?P<gap> *)(?P<unit>[A-Za-z%'°][\w/%³]*)")


@dataclass(frozen=True, kw_only=True)
class KeyValueSensor(LineSensor):
    columns: tuple[str, ...] = ()  # what it sends, so that `check` can tell
    separator: str = "="

    def fields(self) -> Iterable[str] | None:
        return self.columns or None

    def parser(self) -> LineParser:
        return _KeyValues(self.separator)

    def mistakes(self) -> Iterator[str]:
        yield from super().mistakes()
        if self.separator not in ("=", ":"):
            yield 'separator must be "=" or ":"'


class _KeyValues(LineParser):
    trusts_line_start = True  # the tail of "air_temp=3" is "temp=3"

    def __init__(self, separator: str) -> None:
        self._split = re.compile(rf"(?<![^{_GAPS}])([A-Za-z_][\w.]*+) *+{separator}").split

    def parse(self, line: str) -> Fields:
        _, *parts = self._split(line)  # before the first key there may be a logger's timestamp
        keys = parts[::2]
        if not keys:
            raise ValueError("it holds no key and value")
        if len(set(keys)) < len(keys):
            raise ValueError("it holds a key twice")
        texts = (text.strip(_GAPS) for text in parts[1::2])
        return {k: t if k == TIME_FIELD else _value(t) for k, t in zip(keys, texts, strict=True)}


def _value(text: str) -> object:
    if NUMBER.fullmatch(text) or not (found := _WITH_UNIT.fullmatch(text)):
        return text
    known = unit_from_name(f"({found['unit'].replace(chr(39), '°')})")
    # An unknown letter hard against a number may be a garbled digit.
    return Quantity(found["number"], known or found["unit"]) if known or found["gap"] else text
