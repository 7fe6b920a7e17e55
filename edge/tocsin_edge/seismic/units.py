"""Units of acceleration. Everything inside is in gal, which is cm/s²."""

import math
import re
import unicodedata
from collections.abc import Sequence

from tocsin_edge.base.errors import TocsinError

GRAVITY = 980.665
LEAST_RATE_HZ, MOST_RATE_HZ = 23.0, 1000.0  # a 25 Hz sensor's clock may run slow
MOST_GAL = 20 * GRAVITY  # beyond any sensor's range, so a sample past it is garbled
_LEAST_LIMIT, _MOST_LIMIT = 25.0, 250.0
_GAL_IN = {"gal": 1.0, "cms2": 1.0, "cmss": 1.0, "g": GRAVITY, "mg": GRAVITY / 1000}
_GAL_IN |= {"ms2": 100.0, "mss": 100.0, "mps2": 100.0, "%g": GRAVITY / 100}
_AXIS = re.compile(r"(?:acceleration|accel|acc|a)?[\W_]*([zxy])(?:[\s_(\[]+(.+?)[)\]]?)?")
_COMPASS = {"z": "ud|up|vertical|[behs]nz", "x": "ew|east|[behs]ne", "y": "ns|north|[behs]nn"}


def gal_in(unit: str) -> float | None:
    """Return how many gal one of this unit is, or None if it is no unit of acceleration."""
    plain = unicodedata.normalize("NFKC", unit).lower().replace("sec", "s")
    return _GAL_IN.get(re.sub(r"[\s/^_*.-]", "", plain))


def parse_limit(text: str) -> float:
    """Read "80gal", "0.08 g" or "0.8 m/s2" as gal."""
    found = re.fullmatch(r"\s*(\d*\.?\d+)\s*(.*)", text)
    scale = gal_in(found[2]) if found else None
    if not found or scale is None:
        raise TocsinError(f"{text!r} is not an acceleration; write it like 80gal, 0.08g or 0.8m/s2")
    limit = round(float(found[1]) * scale, 2)
    if not _LEAST_LIMIT <= limit <= _MOST_LIMIT:
        raise TocsinError(f"{limit:g} gal is outside {_LEAST_LIMIT:g} to {_MOST_LIMIT:g} gal")
    return limit


def axis_of(name: str) -> tuple[str, float | None] | None:
    """Return the axis that a name such as `z_gal` or `accX (g)` stands for, and the gal in its
    unit if it states one. Return None for any other name, such as `gyro_x` or `x_deg`."""
    name = name.strip().lower()
    for axis, words in _COMPASS.items():
        name = re.sub(rf"^(?:{words})(?![a-z])", axis, name)
    found = _AXIS.fullmatch(name)
    if not found or (found[2] and gal_in(found[2]) is None):
        return None
    return found[1], gal_in(found[2]) if found[2] else None


def scale_from_gravity(at_rest: Sequence[float]) -> float | None:
    """Return the gal in one unit of a sensor, if gravity shows it to be in g, m/s² or gal."""
    size = math.hypot(*at_rest)
    return next((s for s in (GRAVITY, 100.0, 1.0) if abs(size * s / GRAVITY - 1) < 0.1), None)


def rate_of(steps: Sequence[float]) -> float:
    """Return the samples a second, from the time between each and the next. Gaps are left out."""
    usual = sorted(steps)[len(steps) // 2]
    kept = [step for step in steps if 0 < step < 1.75 * usual]
    return float(f"{len(kept) / sum(kept):.5g}") if kept else math.inf
