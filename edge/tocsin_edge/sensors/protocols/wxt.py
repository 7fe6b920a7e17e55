"""The ASCII protocol of Vaisala's WXT weather stations: `0R2,Ta=16.1C,Ua=79.3P,Pa=959.7H`."""

import re
from collections.abc import Iterable
from dataclasses import dataclass

from tocsin_edge.base.readings import Fields, Quantity
from tocsin_edge.sensors.lines import LineParser, LineSensor
from tocsin_edge.sensors.protocols.crc import without_crc

_HEAD = re.compile(r"([0-9A-Za-z])([Rr][0-9]|[Tt]X),")
_PAIR = re.compile(r"([A-Z][a-z])=(-?[0-9]+(?:\.[0-9]+)?)([A-Za-z#])")
# The letter after a value means what its key says: "M" is m/s for wind, and mm for rain.
_UNITS = {
    key: units
    for keys, units in {
        "Dn Dm Dx": {"D": "deg"},
        "Sn Sm Sx": {"M": "m/s", "K": "km/h", "S": "mph", "N": "kn"},
        "Ta Tp Th Tr": {"C": "degC", "F": "degF"},
        "Ua": {"P": "%"},
        "Pa": {"H": "hPa", "P": "Pa", "B": "bar", "M": "mmHg", "I": "inHg"},
        "Rc Ra": {"M": "mm", "I": "in"},
        "Ri Rp": {"M": "mm/h", "I": "in/h"},
        "Rd Hd Hc Hi Hp Vh Vs Vr Sl Sr Rt": {},
    }.items()
    for key in keys.split()
}


@dataclass(frozen=True, kw_only=True)
class WxtSensor(LineSensor):
    addresses: tuple[str, ...] = ()  # with several stations on the line, each prefixes its fields

    def fields(self) -> Iterable[str]:
        return self._for_each_station(_UNITS)

    def totals(self) -> Iterable[str]:
        return self._for_each_station(["Rc", "Ra", "Hc"])

    def _for_each_station(self, keys: Iterable[str]) -> list[str]:
        return [f"{address}_{key}" for key in keys for address in self.addresses] or list(keys)

    def parser(self) -> LineParser:
        return _Messages(self.addresses)


class _Messages(LineParser):
    def __init__(self, addresses: tuple[str, ...]) -> None:
        self._addresses = addresses

    def parse(self, line: str) -> Fields | None:
        head = _HEAD.match(line)
        if not head:
            raise ValueError("not a WXT message")
        address, kind = head.groups()
        if kind[0].islower():
            line = without_crc(line)
        if kind[1] == "X":  # text, such as "Start-up"
            return None
        if self._addresses and address not in self._addresses:
            raise ValueError(f"its address, {address}, is not in 'addresses'")
        prefix = f"{address}_" if self._addresses else ""
        fields: Fields = {}
        for part in line[head.end() :].split(","):
            if pair := _PAIR.fullmatch(part):
                key, number, letter = pair.groups()
                units = _UNITS.get(key)
                usable = letter != "#" and (not units or letter in units)
                fields[prefix + key] = (
                    Quantity(number, (units or {}).get(letter)) if usable else "#"
                )
            elif not part.startswith("Id="):
                raise ValueError(f"{part!r:.20} is not a value")
        return fields
