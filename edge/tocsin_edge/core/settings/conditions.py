"""What counts as a flood, as `--warn` says it."""

import re

from tocsin_edge.base.errors import TocsinError
from tocsin_edge.base.readings import LARGEST, NUMBER
from tocsin_edge.core.portable.spec import Condition, Operator


def parse_condition(text: str) -> Condition:
    found = re.fullmatch(rf"\s*(.+?)\s*([<>]=?)\s*({NUMBER.pattern})\s*", text)
    if not found or abs(float(found[3])) > LARGEST:
        raise TocsinError(f'--warn {text!r} is not a condition; write it like "level_m >= 3.2"')
    return Condition(found[1], Operator(found[2]), float(found[3]))
