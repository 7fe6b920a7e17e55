"""A run's model in a node's C, where doubles may be done in software and tables are in flash."""

import numpy as np

from tocsin_firmware import ir
from tocsin_firmware.backends.c import keys
from tocsin_firmware.backends.c.packed import pack
from tocsin_firmware.errors import CompileError
from tocsin_firmware.floats import Array
from tocsin_firmware.node.py2c.values import real

_INPUT = "real_of_float(x[{0}])"  # a vector is the text of its value at an index
_ONE = real(1)
_ON_EACH = {
    ir.Apply.SIGMOID: f"DIV({_ONE}, ADD(real_exp(NEG({{0}})), {_ONE}))",
    ir.Apply.EXP: "real_exp({0})",
    ir.Apply.RELU: f"real_max({real(0)}, {{0}})",
    ir.Apply.TANH: "real_tanh({0})",
}


def reals(name: str, values: Array) -> str:
    items = ",\n    ".join(map(real, np.ravel(values).tolist()))
    return f"static const real {name}[] ROM = {{\n    {items}\n}};"


class Inference:
    """A model as C statements, which read the floats `x`. `result` is the i-th output."""

    def __init__(self, model: ir.Model, stages: ir.Stages) -> None:
        self.definitions: list[str] = []
        self.statements: list[str] = []
        self.buffers: list[int] = []  # the width of each
        self.table_bytes = 0
        self.floats = 0  # the most inputs of a forest that is not first
        self._check(model.domain)
        self.result = self._chain(stages, _INPUT, len(model.features)).format("i")

    def _check(self, domain: ir.Domain) -> None:
        if domain.refusals:
            raise CompileError("a node reads numbers, and this model takes categories")
        first, span = keys.span_of(domain.low, domain.high)
        limits = np.column_stack([first, span, domain.takes_nan])
        ends = [*np.flatnonzero(np.diff(limits, axis=0).any(axis=1)) + 1, len(limits)]
        for start, end in zip([0, *ends], ends, strict=False):
            low, width, takes_nan = limits[start].tolist()
            if (low, width, takes_nan) != (0, keys.INFINITY, 1):
                test = f"is_outside(x[i], {low}u, {width}u, {takes_nan})"
                self.statements.append(f"for (i = {start}; i < {end}; i++) if ({test}) return;")

    def _chain(self, stages: ir.Stages, given: str, width: int) -> str:
        for stage in stages:
            inputs, width = width, ir.width_after((stage,), width)
            if isinstance(stage, ir.Select) and (fills := _only_fills(stage)) is not None:
                given = f"filled({given}, real_at({self._table(fills)}, {{0}}))"  # with no buffer
                continue
            out = f"v{len(self.buffers)}"
            self.buffers.append(width)
            self._stage(stage, given, inputs, out, width)
            given = f"{out}[{{0}}]"
        return given

    def _stage(self, stage: ir.Stage, given: str, inputs: int, out: str, width: int) -> None:
        emit, each = self.statements.append, f"for (i = 0; i < {width}; i++) "
        v = given.format

        match stage:
            case ir.Forest() if not stage.sets:
                if given != _INPUT:
                    self.floats = max(self.floats, inputs)
                    emit(f"for (i = 0; i < {inputs}; i++) floats[i] = float_of({v('i')});")
                self._forest(stage, "x" if given == _INPUT else "floats", out)
            case ir.Select() if not any(pick.blank for pick in stage.picks):
                for at, pick in enumerate(stage.picks):
                    emit(f"{out}[{at}] = {_picked(pick, v(pick.source))};")
            case ir.Linear():
                weights, bias = self._table(stage.weights), self._table(stage.bias)
                emit(f"{each}{out}[i] = real_at({bias}, i);")
                emit(f"for (k = 0; k < {inputs}; k++) {each}{{")
                emit(f"    real weight = real_at({weights}, k * {width} + i);")
                emit(f"    if (BITS(weight)) {out}[i] = ADD(MUL({v('k')}, weight), {out}[i]);")
                emit("}")
            case ir.Apply() if stage in _ON_EACH:
                emit(f"{each}{out}[i] = {_ON_EACH[stage].format(v('i'))};")
            case ir.Apply.SOFTMAX | ir.Apply.NORMALISE:
                emit(f"{each}{out}[i] = {v('i')};")
                emit(f"apply_{stage.value}({out}, {width});")
            case ir.Parallel():
                start = 0
                for branch in stage.branches:
                    part, count = self._chain(branch, given, inputs), ir.width_after(branch, inputs)
                    emit(f"for (i = 0; i < {count}; i++) {out}[{start} + i] = {part.format('i')};")
                    start += count
            case _:
                name = stage.value if isinstance(stage, ir.Apply) else type(stage).__name__.lower()
                raise CompileError(f"a node cannot run this model's {name}; train with --board")

    def _forest(self, forest: ir.Forest, floats: str, out: str) -> None:
        packed, name, count = pack(forest), f"forest{len(self.definitions)}", len(forest.bias)
        self.definitions.append(packed.function(name))
        self.table_bytes += packed.size
        bits, bias = packed.facts["bits"], self._table(forest.bias)
        share = f"DIV(real_of((int{bits}_t)sums[i], 0), {real(forest.divisor)})"
        self.statements += [
            "{",
            f"    uint{bits}_t sums[{count}];",
            f"    {name}_sums({floats}, sums);",
            f"    for (i = 0; i < {count}; i++) {out}[i] = ADD({share}, real_at({bias}, i));",
            "}",
        ]

    def _table(self, values: Array) -> str:
        name = f"table{len(self.definitions)}"
        self.definitions.append(reals(name, values))
        self.table_bytes += 8 * values.size
        return name


def _only_fills(stage: ir.Select) -> Array | None:
    fills = [pick.fill for pick in stage.picks]
    plain = all(p.source == at and not (p.blank or p.clips()) for at, p in enumerate(stage.picks))
    return np.array(fills) if plain and None not in fills else None


def _picked(pick: ir.Pick, value: str) -> str:
    if pick.fill is not None:
        value = f"filled({value}, {real(pick.fill)})"
    for limit, beyond in pick.clips():
        value = f"real_{'max' if beyond == '<' else 'min'}({value}, {real(limit)})"
    return value
