"""NMEA 0183 weather and depth sentences. One with no checksum is refused."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass

from tocsin_edge.base.readings import Fields, Quantity
from tocsin_edge.sensors.base import LineParser, LineSensor

# For each sentence: position, field and unit.
_FIXED = {
    "MDA": [
        (0, "pressure_inhg", "inHg"),
        (2, "pressure_bar", "bar"),
        (4, "air_temp_c", "degC"),
        (6, "water_temp_c", "degC"),
        (8, "humidity_pct", "%"),
        (10, "dew_point_c", "degC"),
        (12, "wind_direction_deg", "deg"),
        (16, "wind_speed_kn", "kn"),
        (18, "wind_speed_mps", "m/s"),
    ],
    "DPT": [(0, "depth_m", "m"), (1, "depth_offset_m", "m")],
    "DBT": [(0, "depth_ft", "ft"), (2, "depth_m", "m")],
}
_WINDS = {"R": "relative", "T": "true"}
_SPEEDS = {"K": "km/h", "M": "m/s", "N": "kn", "S": "mph"}
# By transducer type and unit letter: "P" is pascals after "P", and per cent after "H".
_TRANSDUCERS = {"CC": "degC", "PB": "bar", "PP": "Pa", "HP": "%", "AD": "deg", "DM": "m", "UV": "V"}


@dataclass(frozen=True, kw_only=True)
class NmeaSensor(LineSensor):
    columns: tuple[str, ...] = ()  # what it sends, so that `check` can tell

    def fields(self) -> Iterable[str] | None:
        return self.columns or None

    def parser(self) -> LineParser:
        return _Sentences()


class _Sentences:
    trusts_line_start = False

    def __init__(self) -> None:
        import pynmea2

        self._library = pynmea2

    def parse(self, line: str) -> Fields | None:
        # A logger's timestamp, or the start of a broken sentence, may come first.
        sentence = line[max(line.rfind("$"), line.rfind("!"), 0) :].rstrip()
        body, _, checksum = sentence[1:].rpartition("*")
        if sentence[:1] not in ("$", "!") or not body:
            raise ValueError("not a sentence with a checksum")
        if checksum.upper() != f"{self._library.NMEASentence.checksum(body):02X}":
            raise ValueError("its checksum is wrong")
        kind = body[2:5]
        if body[5:6] != "," or body[0] == "P" or not (kind in _FIXED or kind in _READERS):
            return None
        data = self._library.parse(sentence).data
        if kind in _READERS:
            return _READERS[kind](data)
        return {name: Quantity(data[at], unit) for at, name, unit in _FIXED[kind] if at < len(data)}


def _wind(data: Sequence[str]) -> Fields:
    if len(data) < 5 or data[1] not in _WINDS:
        raise ValueError("not a whole MWV sentence")
    angle, reference, speed, unit, status = data[:5]
    if status != "A":
        raise ValueError("the sensor marks it invalid")
    return {
        f"wind_angle_{_WINDS[reference]}": Quantity(angle, "deg"),
        f"wind_speed_{_WINDS[reference]}": Quantity(speed, _SPEEDS.get(unit, unit)),
    }


def _transducers(data: Sequence[str]) -> Fields:
    fields: Fields = {}
    at = 0
    while at + 4 <= len(data):
        kind, value, unit, name = data[at : at + 4]
        if len(kind) == 1 and kind.isalpha() and value != kind and len(unit) <= 1:
            name = name or kind
            name = name if name not in fields else f"{kind}_{name}"
            fields[name] = Quantity(value, _TRANSDUCERS.get(kind + unit))
            at += 4
        elif value == kind:  # some instruments write the type twice
            at += 1
        else:
            raise ValueError("its fields are not in fours")
    return fields


_READERS: dict[str, Callable[[Sequence[str]], Fields]] = {"MWV": _wind, "XDR": _transducers}
