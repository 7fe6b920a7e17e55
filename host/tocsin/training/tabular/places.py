"""Finds the columns that say where a building is, and tells known places from new ones."""

import re
from collections.abc import Collection, Sequence
from dataclasses import dataclass

import numpy as np

from tocsin.records.names import words_of
from tocsin_edge.grading.forms import coordinate_columns
from tocsin_firmware.floats import Array
from tocsin_firmware.ir import Lookup

_PLACE_NAME = re.compile(
    r"(.* )?(geo( level)?|adm(in)?|place|region|province|prefecture|district|subdistrict|county"
    r"|municipality|commune|city|town|township|ward|village|vdc|settlement|neighbou?rhood|locality"
    r"|zone|tole|barangay|distrito|municipio|barrio|quartier|kecamatan|desa|il[cç]e|mahalle)"
    r"( ?\d)?( (id|no|number|name|code|pcode))?"
)
_MANY_CATEGORIES = 33  # with no name to go by, so many are taken for places
_NESTED = 0.98  # of a category's rows must lie in its usual coarser one
_ENOUGH_ALONE = 0.04  # of the rows
_VETO = -1000.0
_MARGIN = 0.1  # of the surveyed area's width, that still counts as that area
_CELLS = 4  # each way, in place of districts


@dataclass(frozen=True)
class Places:
    """Columns of a dataset, by their numbers."""

    named: tuple[int, ...] = ()  # categories, from coarse to fine
    outermost: tuple[int, ...] = ()  # those of them that lie in no other
    coordinates: tuple[int, ...] = ()

    @property
    def columns(self) -> tuple[int, ...]:
        return self.named + self.coordinates

    def votes(self, rows: Array) -> list[Lookup]:
        """Return the votes for `ByPlace`. A place is known if any of its names is, but never in a
        new district, where ward 3 is another ward. With no names, it must be in the same area."""
        if not self.named:
            return [_within_range(at, rows[:, at]) for at in self.coordinates]
        return [
            _among(at, rows[:, at], at in self.outermost or not _teaches_unseen(rows[:, at]))
            for at in self.named
        ]

    def districts(self, rows: Array) -> Array:
        """Return a number for each row's district, or for its cell of a grid; NaN for none."""
        if self.named:
            return np.asarray(rows[:, self.outermost[-1]])
        cells = np.zeros(len(rows))
        for values in rows[:, self.coordinates].T:
            edges = np.nanquantile(values, np.arange(1, _CELLS) / _CELLS)
            cells = np.where(np.isnan(values), np.nan, _CELLS * cells + edges.searchsorted(values))
        return cells


def is_place_name(name: str) -> bool:
    return bool(_PLACE_NAME.fullmatch(" ".join(words_of(name))))


def find_places(
    names: Sequence[str], categorical: Collection[int], rows: Array, given: Collection[str]
) -> Places:
    """Return the columns that were `given`, or else those that look like places."""
    sizes = {at: len(np.unique(rows[:, at])) for at in categorical}
    if given:
        found = {names.index(name) for name in given}
    else:
        found = {at for at in categorical if is_place_name(names[at])}
        found = found or {at for at in categorical if sizes[at] >= _MANY_CATEGORIES}
        found |= {at for at in categorical for fine in found if _lies_in(rows, fine, at)}
    named = sorted(found, key=lambda at: (sizes[at], at))
    outermost = [
        fine
        for count, fine in enumerate(named)
        if not any(_lies_in(rows, fine, coarse) for coarse in named[:count])
    ]
    numbers = [name for at, name in enumerate(names) if at not in categorical]
    coordinates = map(names.index, coordinate_columns(numbers))
    places = Places(tuple(named), tuple(outermost), tuple(coordinates))
    return places if len(places.columns) < len(names) else Places()


def _lies_in(rows: Array, fine: int, coarse: int) -> bool:
    """Return whether rows that share a category of one column share that of the other too, and not
    just because most rows do."""
    pairs = rows[:, [fine, coarse]]
    pairs = pairs[~np.isnan(pairs).any(axis=1)]
    pairs = pairs[np.argsort(pairs[:, 0], kind="stable")]
    together = pairs[1:, 0] == pairs[:-1, 0]
    if not together.any():
        return False
    agree = float(np.mean(pairs[1:, 1][together] == pairs[:-1, 1][together]))
    shares = np.unique(pairs[:, 1], return_counts=True)[1] / len(pairs)
    return 1 - agree < (1 - _NESTED) * (1 - float(shares @ shares))


def _teaches_unseen(values: Array) -> bool:
    """Return whether a model learns from this column what to do in a new ward of a known district.
    It learns that from wards with one row, which look unseen when that row is encoded."""
    alone = int((np.unique(values, return_counts=True)[1] == 1).sum())
    return alone >= _ENOUGH_ALONE * len(values)


def _among(column: int, values: Array, vetoes: bool) -> Lookup:
    seen = np.unique(values[~np.isnan(values)]).astype(np.float32)
    edges = np.union1d(seen, np.nextafter(seen, np.float32(-np.inf)))
    unseen = _VETO if vetoes else 0.0
    votes = [*np.where(np.isin(edges, seen), 1.0, unseen), unseen, 0.0]
    return Lookup(column, edges, np.array(votes)[:, None])


def _within_range(column: int, values: Array) -> Lookup:
    known = values[~np.isnan(values)]
    low, high = (known.min(), known.max()) if len(known) else (0.0, 0.0)
    margin = max(_MARGIN * (high - low), 1e-3)
    edges = np.array([low - margin, high + margin], np.float32)
    return Lookup(column, edges, np.array([[_VETO], [1.0], [_VETO], [0.0]]))
