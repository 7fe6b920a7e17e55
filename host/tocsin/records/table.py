"""The rows of one or more files, with typed access to their columns."""

import hashlib
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

import numpy as np
import polars as pl

from tocsin.records.formats.detect import named_file, read_bytes, read_sheet
from tocsin.records.joining import Joined, join
from tocsin.records.long_tables import widened
from tocsin.records.metadata_columns import bookkeeping
from tocsin.records.names import find_heading, same_quantity
from tocsin.records.numbers import count_numbers, read_labels, read_numbers
from tocsin.records.options import DEFAULTS, ReadOptions
from tocsin.records.sheet import Heading, Sheet
from tocsin_edge.base.errors import TocsinError, suggest
from tocsin_edge.base.units import same_unit, unit_from_name
from tocsin_firmware.floats import Array


@dataclass(frozen=True)
class Source:
    name: str
    sha256: str
    rows: int


class Table:
    """Files with times follow one another here, row for row; a `Timeline` lines them up."""

    def __init__(self, joined: Joined, sources: list[Source], options: ReadOptions) -> None:
        self.sheets, self.sources, self.options = joined.sheets, sources, options
        self.id_column = joined.id_column  # if the files were joined on it
        self.origin = ", ".join(str(sheet.path) for sheet in self.sheets)
        self._rows, self._length = joined.rows, joined.length
        self.headings: dict[str, Heading] = {}
        for sheet in self.sheets:
            for name, heading in sheet.headings.items():
                first = self.headings.setdefault(name, heading)
                self.headings[name] = replace(first, unit=first.unit or heading.unit)
        self.names = list(self.headings)
        # All that was skipped, renamed or assumed. Reading a timeline adds to it.
        self.notes: list[str] = []
        own = [f"{sheet.path}: {note}" for sheet in self.sheets for note in sheet.notes]
        for note in (*own, *joined.notes):
            self.note(note)

    def __len__(self) -> int:
        return self._length

    def note(self, text: str) -> None:
        if text not in self.notes:
            self.notes.append(text)
            if self.options.tell:
                self.options.tell(text)

    def place(self, row: int) -> str:
        places = zip(self.sheets, self._rows, strict=True)
        return next(s.place(int((rows == row).argmax())) for s, rows in places if row in rows)

    def require_whole_rows(self) -> None:
        """With no times and no id, rows cannot be pieced together from files."""
        for sheet in self.sheets if not self.id_column else ():
            if lacking := [name for name in self.names if name not in sheet.headings]:
                raise TocsinError(
                    f"{sheet.path}: it lacks the column {lacking[0]!r}, which another file has; "
                    "name the column that joins the files with --id or --time"
                )

    def find(self, name: str) -> str | None:
        if name in self.headings:
            return name
        found = find_heading(name, self.headings.values())
        return found.name if found else None

    def column(self, name: str) -> str:
        if found := self.find(name):
            return found
        for other in same_quantity(name, self.headings.values()):
            self.require_unit(other.name, unit_from_name(name), f"{name} is wanted")
        shared = [h.name for h in self.headings.values() if name in h.aliases]
        endings = [other for other in self.names if name.endswith(f"_{other}")]
        remedy = suggest(name, self.names)
        if shared:
            remedy = f"it could be any of {', '.join(shared)}"
        elif endings or any(heading.own_name for heading in self.headings.values()):
            remedy += " (to put a gauge's name before its columns, give its file as NAME=FILE)"
        raise TocsinError(f"{self.origin}: there is no column {name!r}; {remedy}")

    def unit(self, name: str) -> str | None:
        return self.headings[self.column(name)].unit

    def require_unit(self, name: str, unit: str | None, why: str = "the model learned it") -> None:
        if not same_unit(self.unit(name), unit):
            name = self.column(name)
            raise TocsinError(
                f"{self._having(name)[0].path}: {name} is in {self.unit(name)!r}, but {why} in "
                f"{unit!r}; convert the column to that unit"
            )

    def bookkeeping(self, name: str, timed: bool) -> str | None:
        """Why the column is no measurement, if it is not."""
        name = self.column(name)
        return bookkeeping(self._having(name)[0], name, timed)

    def is_text(self, name: str) -> bool:
        name = self.column(name)
        counts = [count_numbers(sheet, name, self.options) for sheet in self._having(name)]
        return sum(texts - numbers for numbers, texts in counts) > 0

    def text(self, name: str) -> pl.Series:
        return self._read(name, lambda sheet, own, _: sheet.text(own))

    def numbers(self, name: str) -> Array:
        """Read a column as floats, with NaN for missing. Any other text is an error."""
        if len(self.sheets) == 1:
            return read_numbers(self.sheets[0], self.column(name), self.options, self.note)
        read = partial(read_numbers, note=self.note)
        cells = self._read(name, lambda *place: pl.Series(read(*place), nan_to_null=True))
        return cells.to_numpy(writable=True)

    def labels(self, name: str) -> Array:
        """Text, with "" where missing. Whole numbers are spelled one way, so 1.0 is 1."""
        return self._read(name, read_labels).fill_null("").to_numpy()

    def gathered(self, parts: Sequence[pl.Series | None], name: str = "") -> pl.Series:
        """One column of the table, from the part that each file has of it."""
        kind = next(part.dtype for part in parts if part is not None)
        filled = [
            pl.repeat(None, len(sheet), dtype=kind, eager=True) if part is None else part
            for sheet, part in zip(self.sheets, parts, strict=True)
        ]
        cells = pl.concat([part.alias(name) for part in filled])
        return self._by_id(cells) if self.id_column else cells

    def _having(self, name: str) -> list[Sheet]:
        return [sheet for sheet in self.sheets if name in sheet.headings]

    def _read(self, name: str, read: Callable[[Sheet, str, ReadOptions], pl.Series]) -> pl.Series:
        name = self.column(name)
        parts = [read(s, name, self.options) if name in s.headings else None for s in self.sheets]
        return self.gathered(parts, name)

    def _by_id(self, cells: pl.Series) -> pl.Series:
        """Rows with the same id must not disagree."""
        rows = np.concatenate(self._rows)
        given = np.flatnonzero(cells.is_not_null().to_numpy() & (rows >= 0))
        source = np.full(len(self), len(cells))
        source[rows[given[::-1]]] = given[::-1]
        merged = cells.clone().extend_constant(None, 1).gather(source)
        if cells.name != self.id_column and len(given) > merged.count():
            differing = (merged.gather(rows[given]) != cells.gather(given)).arg_true()
            for at in given[differing[:1]]:
                raise TocsinError(
                    f"{self._place_in_files(at)}: {cells.name} has a second, different value for "
                    f"this {self.id_column}, after {self._place_in_files(source[rows[at]])}; "
                    "remove one"
                )
        return merged

    def _place_in_files(self, at: int) -> str:
        for sheet in self.sheets:
            if at < len(sheet):
                break
            at -= len(sheet)
        return sheet.place(at)


def read_table(paths: Sequence[Path], options: ReadOptions = DEFAULTS) -> Table:
    gauges, files = zip(*map(named_file, paths), strict=True)
    sheets, sources = [], []
    with ThreadPoolExecutor(1) as aside:
        for path in files:
            content = read_bytes(path)
            digest = aside.submit(hashlib.sha256, content)
            sheets.append(widened(read_sheet(path, content, options), options))
            sources.append(Source(path.name, digest.result().hexdigest(), len(sheets[-1])))
    return Table(join(sheets, gauges, options), sources, options)
