"""What a user may say of their files, where the files themselves leave a doubt."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

from tocsin_edge.base.errors import TocsinError


@dataclass(frozen=True)
class ReadOptions:
    """Each field is named after its command-line option."""

    time: str | None = None
    id: str | None = None
    date_order: str | None = None
    timezone: str | None = None
    sheet: str | None = None
    decimal: str | None = None
    encoding: str | None = None
    missing: Sequence[str] = ()
    increment: Sequence[str] = ()
    counter: Sequence[str] = ()
    level: Sequence[str] = ()
    event: Sequence[str] = ()
    ignore: Sequence[str] = ()
    tell: Callable[[str], None] | None = None  # no option: it hears each of a table's notes

    def __post_init__(self) -> None:
        if self.date_order not in (None, "dmy", "mdy", "ymd"):
            raise TocsinError(f"--date-order is dmy, mdy or ymd, not {self.date_order!r}")
        if self.decimal not in (None, "point", "comma"):
            raise TocsinError(f"--decimal is point or comma, not {self.decimal!r}")


DEFAULTS = ReadOptions()
