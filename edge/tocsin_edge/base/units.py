"""Units as people spell them. They are compared, and never converted."""

import re
import unicodedata

# Each unit, then its other spellings, as `_plain` leaves them.
_SPELLINGS = {
    "m": "meter meters metre metres",
    "cm": "centimeter centimeters centimetre centimetres",
    "mm": "millimeter millimeters millimetre millimetres",
    "km": "kilometer kilometers kilometre kilometres",
    "ft": "foot feet",
    "in": "inch inches",
    "m3/s": "m3s cms cumec cumecs m3s-1 m3/sec cubicmeterspersecond cubicmeterpersecond",
    "ft3/s": "ft3s cfs cusec cusecs ft3/sec cubicfeetpersecond",
    "ML/d": "ml/day",
    "L/s": "lps l/sec",
    "mm/h": "mmh mmhr mm/hr mm/hour mmh-1",
    "in/h": "inh inhr in/hr in/hour",
    "m/s": "mps ms-1 meters/second metres/second meterspersecond m/sec",
    "km/h": "kmh kph km/hr",
    "mph": "mi/h milesperhour",
    "kn": "kt kts knot knots",
    "degC": "c oc celsius degreecelsius degreescelsius degreesc",
    "degF": "f fahrenheit degreesfahrenheit degreesf",
    "hPa": "mbar mb millibar",
    "kPa": "",
    "Pa": "",
    "bar": "",
    "psi": "",
    "cmH2O": "",
    "mH2O": "",
    "inHg": "",
    "mmHg": "",
    "%": "pct percent %rh",
    "deg": "degree degrees degt",
    "V": "volt volts",
}
_UNITS = {s: unit for unit, others in _SPELLINGS.items() for s in (unit.lower(), *others.split())}
_ALSO_WORDS = frozenset({"in", "c", "f", "v", "pa", "bar", "mb", "kn", "kt"})  # flow_in, gauge_c
_RAIN_IN_INCHES = re.compile(r"rain|precip|prcp", re.I)
_STATISTIC = re.compile(r"_(avg|tot|max|min|smp|std|mean|sum|total)$", re.I)  # Rain_mm_Tot
_BRACKETED = re.compile(r"[(\[]([^()\[\]]+)[)\]]\s*$")
_LONGEST_NAME = 200


def _plain(unit: str) -> str:
    unit = unicodedata.normalize("NFKC", unit.replace("\xba", "°")).lower()  # m³ is m3, ℃ is °C
    return re.sub(r"[\s^_.·]|\*\*", "", unit.replace("°", "deg").replace("\u2212", "-"))


def is_known(unit: str) -> bool:
    return _plain(unit) in _UNITS


def canonical(unit: str) -> str:
    """One spelling for each known unit. Any other is left as it is."""
    return _UNITS.get(_plain(unit), unit.strip())


def same_unit(one: str | None, other: str | None) -> bool:
    """An unstated unit matches any."""
    one, other = (_plain(canonical(unit or "")) for unit in (one, other))
    return not one or not other or one == other


def unit_from_name(name: str) -> str | None:
    """The unit in "level_m" or "Level (cm)", where it can be nothing else."""
    return split_unit(name)[1]


def split_unit(name: str) -> tuple[str, str | None]:
    """The name without its unit, and that unit."""
    if len(name) > _LONGEST_NAME:
        return name, None
    if bracketed := _BRACKETED.search(name):
        unit = _UNITS.get(_plain(re.sub("^(in|en) ", "", bracketed[1])))
        return (name[: bracketed.start()].strip(), unit) if unit else (name, None)
    statistic = _STATISTIC.search(name)
    end = statistic.start() if statistic else len(name)
    for gap in re.finditer(r"(?<=[^\s_,])[\s_,]+", name[:end]):  # the longest ending first
        stem, ending = name[: gap.start()], name[gap.end() : end]
        if re.search(r"[\s_]\d+$", stem):  # wind_10_m is a height
            continue
        suffix = _plain(re.sub(r"_per_", "/", ending, flags=re.I))
        is_word = suffix in _ALSO_WORDS and not (suffix == "in" and _RAIN_IN_INCHES.search(stem))
        is_word &= not (suffix in ("c", "f") and re.search("temp", stem, re.I))
        if ending.lower() == "m_s" or (suffix in _UNITS and not is_word):
            return stem + name[end:], _UNITS.get(suffix, "m/s")
    return name, None
