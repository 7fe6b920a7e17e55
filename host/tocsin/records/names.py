"""Finds a column by the name that a user, a run or another file gives it."""

import re
from collections.abc import Iterable

from tocsin.records.sheet import Heading
from tocsin_edge.base.readings import columns_called
from tocsin_edge.base.units import same_unit, split_unit


def words_of(name: str) -> list[str]:
    """Split snake_case, camelCase or plain words, into lower case."""
    return re.findall(r"[^\W_]+|#", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name).lower())


def find_heading(name: str, headings: Iterable[Heading]) -> Heading | None:
    """Find a column by its name, else by an alias, else as the same quantity in the same unit."""
    headings = list(headings)
    if found := columns_called(name, [heading.name for heading in headings]):
        return headings[found[0]] if len(found) == 1 else None
    unit = split_unit(name)[1]
    for matches in (
        [h for h in headings if columns_called(name, h.aliases)],
        [h for h in same_quantity(name, headings) if unit and h.unit and same_unit(unit, h.unit)],
        [h for h in same_quantity(name, headings) if not unit and h.name.endswith((")", "]"))],
    ):
        if matches:
            return matches[0] if len(matches) == 1 else None
    return None


def same_quantity(name: str, headings: Iterable[Heading]) -> list[Heading]:
    """Return the columns with that name, whatever their units."""
    headings = list(headings)
    stems = [split_unit(heading.name)[0] for heading in headings]
    return [headings[at] for at in columns_called(split_unit(name)[0], stems)]
