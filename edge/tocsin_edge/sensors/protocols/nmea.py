"""NMEA 0183 weather and depth sentences. One with no checksum is refused."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from tocsin_edge.base.readings import Fields, Quantity
from tocsin_edge.sensors.lines import LineParser, LineSensor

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
_MAX_TRANSDUCERS = 256
_WINDS = {"R": "relative", "T": "true"}
_SPEEDS = {"K": "km/h", "M": "m/s", "N": "kn", "S": "mph"}
# By transducer type and unit letter: "P" is pascals after "P", and per cent after "H".
_TRANSDUCERS = {"CC": "degC", "PB": "bar", "PP": "Pa", "HP": "%", "AD": "deg", "DM": "m", "UV": "V"}


@dataclass(frozen=True, kw_only=True)
class NmeaSensor(LineSensor):
    library = "pynmea2"

    columns: tuple[str, ...] = ()  # what it sends, so that `check` can tell

    def fields(self) -> Iterable[str] | None:
        return self.columns or None

    def parser(self) -> LineParser:
        return _Sentences(self.columns)


class _Sentences(LineParser):
    learned: list[str]  # "TYPE,ID" for each XDR transducer that goes by its id alone

    def __init__(self, columns: Sequence[str]) -> None:
        import pynmea2

        self._library, self._columns, self.learned = pynmea2, columns, []

    def parse(self, line: str) -> Fields | None:
        # A logger's timestamp, or the start of a broken sentence, may come first.
        sentence = line[max(line.rfind("$"), line.rfind("!"), 0) :].rstrip()
        body, _, checksum = sentence[1:].rpartition("*")
        if sentence[:1] not in ("$", "!") or not body:
            raise ValueError("not a sentence with a checksum")
        if checksum.upper() != f"{self._library.NMEASentence.checksum(body):02X}":
            raise ValueError("its checksum is wrong")
        kind = body[2:5]
        if body[5:6] != "," or body[0] == "P" or not (kind in _FIXED or kind in ("MWV", "XDR")):
            return None
        data = self._library.parse(sentence).data
        if kind == "MWV":
            return _wind(data)
        if kind == "XDR":
            return self._name_transducers(_transducers(data))
        return {name: Quantity(data[at], unit) for at, name, unit in _FIXED[kind] if at < len(data)}

    def _name_transducers(self, transducers: Iterable[tuple[str, str, Quantity]]) -> Fields:
        """The first type that is heard with an id keeps that id as its name, for good. Any other
        is TYPE_ID, and so is one that `columns` lists in that form."""
        fields: Fields = {}
        for kind, name, value in transducers:
            typed = f"{kind}_{name}"
            if typed in self._columns or name in fields or not self._owns(kind, name):
                name = typed
            fields[name] = value
        return fields

    def _owns(self, kind: str, name: str) -> bool:
        owner = next((known[0] for known in self.learned if known[2:] == name), None)
        if owner is None and len(self.learned) < _MAX_TRANSDUCERS:
            self.learned = [*self.learned, f"{kind},{name}"]
        return owner in (None, kind)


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


def _transducers(data: Sequence[str]) -> list[tuple[str, str, Quantity]]:
    """The type, id and value of each."""
    found, at = [], 0
    while at + 4 <= len(data):
        kind, value, unit, name = data[at : at + 4]
        if len(kind) == 1 and kind.isalpha() and value != kind and len(unit) <= 1:
            found.append((kind, name or kind, Quantity(value, _TRANSDUCERS.get(kind + unit))))
            at += 4
        elif value == kind:  # some instruments write the type twice
            at += 1
        else:
            raise ValueError("its fields are not in fours")
    return found
