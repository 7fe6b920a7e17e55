"""All that a translator has written, as the template `translated.c` takes it."""

from collections.abc import Sequence
from dataclasses import dataclass

from tocsin_firmware.node.py2c.operands import temporaries_for
from tocsin_firmware.node.py2c.translate import Translator
from tocsin_firmware.node.py2c.values import (
    COLUMN,
    REAL,
    Code,
    Record,
    as_kind,
    assignment,
    constant,
    variable,
)

_COLUMNS_OF_TIMES = frozenset({"_starts", "_ends"})


@dataclass(frozen=True)
class Cells:
    """The room for one of a history's lists."""

    name: str
    kind: str
    count: int


@dataclass(frozen=True)
class Translation:
    records: list[Record]
    beginnings: dict[str, list[str]]  # by the name of each record
    cells: list[Cells]
    functions: list[str]
    text: str  # all of its code, and the calls to it
    locals: int
    temporaries: int

    @property
    def has_none(self) -> bool:
        return constant(None) in self.text


def program_of(translator: Translator, calls: Sequence[str], least_locals: int = 1) -> Translation:
    """`calls` are the expressions that the rest of the C file has from the translator."""
    records, functions = [each for each in translator.records if each.fields], translator.functions
    cells: list[Cells] = []
    beginnings = {record.name: _beginning(record, cells) for record in records}
    statements = [*calls, *(line for lines in beginnings.values() for line in lines)]
    return Translation(
        records,
        beginnings,
        cells,
        functions,
        text="\n".join([*functions, *statements]),
        locals=max(translator.frames.end_of(calls), least_locals),
        temporaries=temporaries_for(functions, statements),
    )


def _beginning(record: Record, cells: list[Cells]) -> list[str]:
    """Statements that give the struct `self`, number `at`, its object's state. Lists get their
    room in `cells`."""
    lines: list[str] = []
    for name, kind in record.fields.items():
        member = f"self->{name.lstrip('_')}"
        if kind == COLUMN:
            of_times = name in _COLUMNS_OF_TIMES
            lines.append(f"{member}.count = 0, {member}.of_times = {int(of_times)};")
            first = len(cells)
            for each in record.objects:  # a list is one too long, just before it drops its first
                kept = "uint32_t" if of_times else REAL
                cells.append(Cells(f"cells{len(cells)}", kept, each._capacity + 1))
            lines.append(f"{member}.cells = {_by_number([each.name for each in cells[first:]])};")
            continue
        place = variable(member, kind)
        value = _by_number([as_kind(getattr(each, name), place.kind) for each in record.objects])
        lines.append(
            assignment(place, Code(value, REAL)) if kind == REAL else f"{member} = {value};"
        )
    return lines


def _by_number(values: Sequence[str]) -> str:
    """An expression for the value whose place in the list is `at`."""
    others = (f"at == {at} ? {each} : " for at, each in enumerate(values) if each != values[-1])
    return "".join(others) + values[-1]
