"""A node's features and alarms in C: the gateway's objects, with their methods translated."""

from dataclasses import dataclass
from typing import Any

from tocsin_edge.core.portable.alarms import Alarm, Change, Demand, Evidence, State
from tocsin_edge.core.portable.counters import Counter
from tocsin_edge.core.portable.liveness import Liveness
from tocsin_edge.core.portable.spec import ModelAlarm
from tocsin_edge.core.portable.verdicts import Verdict
from tocsin_edge.core.settings.channel_names import millimetres_in
from tocsin_firmware.node.plan import Plan
from tocsin_firmware.node.py2c.operations import joined
from tocsin_firmware.node.py2c.translate import Translator
from tocsin_firmware.node.py2c.values import COLUMN, REAL, ROW, Code, Record, as_kind, enum_name

_COLUMNS_OF_TIMES = frozenset({"_starts", "_ends"})
_NOW, _ROW, _OUTPUT = Code("now", REAL), Code("row", ROW), Code("output", ROW)
_PROBABILITIES = Code("probabilities", ROW)


@dataclass(frozen=True)
class Cells:
    """The room for one of a history's lists."""

    name: str
    kind: str
    count: int


def translated(plan: Plan) -> dict[str, Any]:
    """The pieces of `node.c`."""
    translator, spec, histories = Translator(), plan.spec, plan.histories()
    method, inputs = translator.method, spec.inputs
    watches = [Liveness(history) for history in histories.values()]
    faults = [Alarm() for _ in watches]
    machines = [Alarm(alarm.on_delay, alarm.off_delay) for alarm in plan.alarms]
    counters = {
        c.name: Counter(millimetres_in(c.name, c.unit), c.hold)
        for c in inputs.channels
        if c.counter
    }
    translator.keep("histories", list(histories.values()))
    translator.keep("counters", list(counters.values()))
    # These hold settings that are not numbers, so only those with the same ones share code.
    for at, watch in enumerate(watches):
        translator.keep(f"watch{at}", [watch])
    for at, delays in enumerate(dict.fromkeys(str(each._delays) for each in faults + machines)):
        translator.keep(f"alarms{at}", [m for m in faults + machines if str(m._delays) == delays])

    def stepped(machine: Alarm, demand: Code) -> tuple[str, str]:
        return method(machine, "step", _NOW, demand).text, translator.attribute(
            machine, "sounding"
        ).text

    def demand(alarm: ModelAlarm) -> Any:
        blind = joined("||", [method(histories[n], "is_missing", _NOW) for n in alarm.watches])
        return method(spec, "demand", alarm, _ROW, _PROBABILITIES, blind)

    def feature(at: int) -> Any:
        wanted = inputs.features[at]
        if not wanted.sources:
            return method(histories[wanted.channel], wanted.op.value, _NOW, wanted.window)
        formula, places = inputs._derivations[at - len(inputs.measured)]
        return translator.call(formula, *(Code(f"row[{place}]", REAL) for place in places))

    value = Code("value", REAL)
    pieces = {
        "adds": [method(history, "add", _NOW, value).text for history in histories.values()],
        "increments": {
            name: method(c, "increment", _NOW, value).text for name, c in counters.items()
        },
        "features": [(at, inputs.features[at].name, feature(at).text) for at in plan.needed],
        "coming": [
            method(spec.forecast, "probability", _ROW, _OUTPUT, limit).text
            for limit in (spec.forecast.limits if spec.forecast else ())
        ],
        "alarm_steps": [stepped(m, demand(a)) for m, a in zip(machines, plan.alarms, strict=True)],
        "fault_steps": [
            stepped(machine, method(watch, "demand", _NOW))
            for machine, watch in zip(faults, watches, strict=True)
        ],
        "machines": [
            tuple(translator.attribute(machine, name).text for name in ("state", "deadline"))
            for machine in machines
        ],
    }
    records = [record for record in translator.records if record.fields]
    cells: list[Cells] = []
    return pieces | {
        "enums": [[*map(enum_name, kind)] for kind in (State, Demand, Change, Evidence, Verdict)],
        "records": records,
        "functions": translator.functions,
        "beginnings": [line for record in records for line in beginning(record, cells)],
        "cells": cells,
    }


def beginning(record: Record, cells: list[Cells]) -> list[str]:
    """Statements that give each struct its object's state. Lists get their room in `cells`."""
    lines, every = [], []
    for name, kind in record.fields.items():
        member = name.lstrip("_")
        if kind == COLUMN:
            of_times = name in _COLUMNS_OF_TIMES
            every += [f"{member}.count = 0", f"{member}.of_times = {int(of_times)}"]
            values, member = [], f"{member}.cells"
            for each in record.objects:  # a list is one too long, just before it drops its first
                values.append(room := f"cells{len(cells)}")
                cells.append(Cells(room, "uint32_t" if of_times else REAL, each._capacity + 1))
        else:
            values = [as_kind(getattr(each, name), kind) for each in record.objects]
        if len(set(values)) == 1:
            every.append(f"{member} = {values[0]}")
        else:
            lines += [f"{record.name}[{at}].{member} = {each};" for at, each in enumerate(values)]
    loop = f"for (i = 0; i < {len(record.objects)}; i++) {{"
    return [loop, *(f"    {record.name}[i].{line};" for line in every), "}", *lines]
