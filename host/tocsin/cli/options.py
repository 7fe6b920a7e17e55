"""The arguments that several commands share, and how they report."""

import inspect
import json
import sys
from collections.abc import Callable
from dataclasses import fields, replace
from functools import wraps
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option
from typer.core import TyperCommand

from tocsin.records.options import ReadOptions
from tocsin_edge.base.errors import TocsinError

Files = Annotated[
    list[Path],
    Argument(metavar="FILE...", help="tables or logger files; NAME=FILE names a file's gauge"),
]
RunFolder = Annotated[Path, Argument(metavar="RUN", help="a folder that train wrote")]
Output = Annotated[Path, Option("-o", "--output", help="where to write")]
Json = Annotated[bool, Option("--json", help="report as JSON")]
Seed = Annotated[int, Option(min=0, max=2**31 - 1, metavar="N", help="for everything random")]
Names = list[str] | None
Level = Annotated[Names, Option(metavar="COL", help="a state, whatever its name says")]
Ignore = Annotated[Names, Option(metavar="COL", help="leave this column out")]

_READING: dict[str, Any] = {
    "time": Annotated[
        str | None, Option(metavar="COL", help="the time column, if it is not found")
    ],
    "id": Annotated[str | None, Option(metavar="COL", help="names the rows, and joins files")],
    "date_order": Annotated[str | None, Option(metavar="dmy|mdy|ymd", help="for 01/02/2024")],
    "timezone": Annotated[
        str | None, Option(metavar="ZONE", help="of times that state none: Europe/Rome, +01:00")
    ],
    "sheet": Annotated[str | None, Option(metavar="NAME", help="of a workbook with several")],
    "decimal": Annotated[str | None, Option(metavar="point|comma", help="for 1,234")],
    "encoding": Annotated[str | None, Option(metavar="NAME", help="if not UTF-8, such as cp1252")],
    "missing": Annotated[Names, Option(metavar="TEXT", help="another marker for no reading")],
    "increment": Annotated[Names, Option(metavar="COL", help="an amount per interval: summed")],
    "counter": Annotated[Names, Option(metavar="COL", help="a running total of such amounts")],
}


class StrictCommand(TyperCommand):
    """Refuses an option that takes one value but is given twice; Typer would keep the last."""

    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        given: list[Any] = self.make_parser(ctx).parse_args(list(args))[2]
        for option in given:
            if given.count(option) > 1 and not (option.multiple or option.is_flag):
                raise TocsinError(f"{option.opts[-1]} is given more than once; it takes one value")
        return super().parse_args(ctx, args)


def reads_records(command: Callable[..., None]) -> Callable[..., None]:
    """Give a command the reader's options, gathered in its parameter `reading`. An option that
    the command declares itself, under a name that `ReadOptions` has, is gathered too."""
    own = dict(inspect.signature(command).parameters)
    del own["reading"]
    added = [
        inspect.Parameter(name, inspect.Parameter.KEYWORD_ONLY, default=None, annotation=option)
        for name, option in _READING.items()
        if name not in own
    ]

    @wraps(command)
    def with_options(**given: Any) -> None:
        chosen = {f.name: given[f.name] for f in fields(ReadOptions) if given.get(f.name)}
        command(**{name: given[name] for name in own}, reading=ReadOptions(**chosen))

    parameters = [*own.values(), *added]
    with_options.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
    with_options.__annotations__ = {p.name: p.annotation for p in parameters}
    return with_options


def noting(reading: ReadOptions) -> ReadOptions:
    """Print the reader's notes, for a command whose own report is about something else."""
    return replace(reading, tell=_note)


def _note(text: str) -> None:
    from tocsin_edge.base.text import printable

    print(f"note: {printable(text)}", file=sys.stderr)


def report(as_json: bool, text: str, **facts: object) -> None:
    print(json.dumps(facts, indent=2, default=str) if as_json else text)
