"""One file's table: its cells as text, and what the file says of them."""

import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path

import polars as pl

from tocsin_edge.base.units import canonical, unit_from_name
from tocsin_firmware.floats import Array

UNNAMED = "unnamed: "  # and its place: a column with cells and no name, such as pandas's index


@dataclass(frozen=True)
class Heading:
    name: str
    unit: str | None = None
    aliases: tuple[str, ...] = ()  # other names that it answers to
    summed: bool = False  # the logger says that it is a sum over each interval
    own_name: str | None = None  # in its file, where a gauge's name or a number has been added
    meaning: str = ""  # what the file says that a column called Value measures


def heading(name: str, unit: str = "") -> Heading:
    name = re.sub(r"^'(?=[=+\-@])", "", " ".join(name.replace("\ufeff", "").split()))
    if re.fullmatch(r"\*|\^.*\$", name):  # polars would take it for a pattern
        name += "_"
    unit = unit.strip("()[]- ")
    return Heading(name, canonical(unit) if unit else unit_from_name(name))


@dataclass(frozen=True, eq=False)
class Sheet:
    """For speed, a column that is plainly all numbers may be Float64 in `frame`. `cells` still
    gives it as it was written."""

    frame: pl.DataFrame
    lines: Array  # where each row stands in the file
    headings: Mapping[str, Heading]
    form: str  # for people: "Campbell TOA5"
    path: Path = field(default_factory=Path)
    counted_in: str = "line"
    zone: str | None = None  # of the times that state none
    date_order: str | None = None
    station: str | None = None  # tells one gauge's files from another's
    unit: str | None = None  # stated above the table, for no column in particular
    missing: tuple[str, ...] = ()  # the format's own markers
    semicolons: bool = False
    notes: tuple[str, ...] = ()
    places: tuple[int, ...] = ()  # of the columns in the file
    reread: Callable[[int], pl.Series] | None = None  # the text at such a place

    def __len__(self) -> int:
        return self.frame.height

    def place(self, row: int) -> str:
        return f"{self.path}: {self.counted_in} {self.lines[row]}"

    def cells(self, name: str) -> pl.Series:
        if self.frame[name].dtype == pl.String or not self.reread:
            return self.frame[name].cast(pl.String)
        return self.reread(self.places[self.frame.get_column_index(name)]).alias(name)

    def text(self, name: str) -> pl.Series:
        return trimmed(self.cells(name))

    def sample(self, name: str, count: int = 20) -> list[str]:
        """The first filled cells."""
        cells = self.frame[name]
        if cells.head(count).has_nulls():
            cells = cells.drop_nulls()
        texts = (str(cell).strip() for cell in cells.head(5 * count).to_list() if cell is not None)
        return list(filter(None, texts))[:count]

    def with_headings(self, changed: Mapping[str, Heading]) -> "Sheet":
        headings = [changed.get(name, heading) for name, heading in self.headings.items()]
        frame = self.frame.clone()
        frame.columns = [heading.name for heading in headings]
        return replace(self, frame=frame, headings={h.name: h for h in headings})


def trimmed(cells: pl.Series) -> pl.Series:
    """Strip spaces, and the apostrophe that keeps a formula from running. A blank becomes null."""
    cells = cells.str.strip_chars().replace("", None)
    if cells.str.starts_with("'").any():
        return cells.str.replace(r"^'([=+\-@])", "$1")
    return cells


def count_of(count: int, thing: str) -> str:
    return f"{count:,} {thing}{'' if count == 1 else 's'}"
