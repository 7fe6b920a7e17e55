"""The latest samples of one device, and their form as miniSEED 2.4."""

import math
import re
import struct
import time
from array import array
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from itertools import groupby

from tocsin_edge.seismic.stream import Axes

BEFORE_S, LONGEST_S = 30.0, 600.0
_RECORD_POWER, _DATA_AT = 12, 128  # records of 4096 bytes
_SAMPLES_A_RECORD = (2**_RECORD_POWER - _DATA_AT) // 4
_HEADER = struct.Struct(">6scc5s2s3s2sHHBBBxHHhhBBBBiHH")
_FORMAT_BLOCKETTE, _RATE_BLOCKETTE = struct.Struct(">HHBBBx"), struct.Struct(">HHf4x")
_FLOAT32, _BIG_ENDIAN = 4, 1


@dataclass
class Waveform:
    """Samples by their numbers, in gal, with NaN for those that never came."""

    rate: float
    first: int = 0
    axes: list["array[float]"] = field(default_factory=lambda: [array("f") for _ in range(3)])

    def __len__(self) -> int:
        return len(self.axes[0])

    def put(self, number: int, axes: Axes) -> None:
        at = number - self.first
        if 0 <= at <= LONGEST_S * self.rate:
            for kept, axis in zip(self.axes, axes, strict=True):
                if at > len(kept):
                    kept.extend([math.nan] * (at - len(kept)))
                kept[at : at + len(axis)] = array("f", axis)

    def forget_before(self, number: int) -> None:
        if (count := number - self.first) > self.rate:  # a second at a time
            self.first = number
            for kept in self.axes:
                del kept[:count]

    def copy(self) -> "Waveform":
        return replace(self, axes=[kept[:] for kept in self.axes])

    def unbroken(self) -> Iterator[slice]:
        at = 0
        for is_gap, run in groupby(self.axes[0], math.isnan):
            count = len(list(run))
            if not is_gap:
                yield slice(at, at + count)
            at += count


def miniseed(waveform: Waveform, station: str, start: float) -> bytes:
    """Return it as 32-bit floats in gal. `start` is its first sample's time, since 1970."""
    code = re.sub("[^A-Z0-9]", "", station.upper())[:5] or "SITE"
    band, records = "H" if waveform.rate >= 80 else "B", list[bytes]()
    for axis, letter in zip(waveform.axes, "Z12", strict=True):
        for span in waveform.unbroken():
            for at in range(span.start, span.stop, _SAMPLES_A_RECORD):
                samples = axis[at : min(at + _SAMPLES_A_RECORD, span.stop)]
                names = code, f"{band}N{letter}"
                moment = start + at / waveform.rate
                records.append(_record(len(records) + 1, names, moment, waveform.rate, samples))
    return b"".join(records)


def _record(
    number: int, names: tuple[str, str], start: float, rate: float, samples: "array[float]"
) -> bytes:
    seconds, fraction = divmod(round(start * 10_000), 10_000)
    utc = time.gmtime(seconds)
    header = _HEADER.pack(
        *(b"%06d" % number, b"D", b" "),
        *(names[0].ljust(5).encode(), b"  ", names[1].encode(), b"XX"),
        *(utc.tm_year, utc.tm_yday, utc.tm_hour, utc.tm_min, utc.tm_sec, fraction),
        *(
            len(samples),
            round(rate * 32),
            -32,
        ),  # the rate as a fraction; a blockette has it exactly
        *(0, 0, 0, 2, 0),  # three sets of flags, the number of blockettes, and a time correction
        *(_DATA_AT, _HEADER.size),
    )
    after_format = _HEADER.size + _FORMAT_BLOCKETTE.size
    header += _FORMAT_BLOCKETTE.pack(1000, after_format, _FLOAT32, _BIG_ENDIAN, _RECORD_POWER)
    header += _RATE_BLOCKETTE.pack(100, 0, rate)
    data = struct.pack(f">{len(samples)}f", *samples)
    return (header.ljust(_DATA_AT, b"\0") + data).ljust(2**_RECORD_POWER, b"\0")
