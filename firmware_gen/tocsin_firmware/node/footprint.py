"""How much of a board a node takes. Where no image is linked, it is worked out from the source."""

import re
from dataclasses import dataclass

from tocsin_firmware.node.boards import Board
from tocsin_firmware.node.library import SOURCE, Library
from tocsin_firmware.node.py2c.values import COLUMN, ENUM, REAL

# Bytes, fitted with a margin to what avr-gcc gives, which is more than a 32-bit compiler does.
_FIXED_CODE, _CODE_TO_READ_TIMES, _CODE_TO_COUNT = 13_250, 900, 2300
_CODE_TO_FLOOR_DIVIDE = 900
_CODE_A_FOREST, _CODE_A_FUNCTION, _CODE_A_CALL = 900, 60, 30
_FIXED_STATE, _FIXED_STACK = 100, 300
_CALL = re.compile(r"\b(?!if|for|switch|return)\w+\(")


@dataclass(frozen=True)
class Footprint:
    flash: int
    ram: int  # with the stack
    measured: bool = False

    def fits(self, board: Board) -> bool:
        return self.flash <= (board.flash or self.flash) and self.ram <= (board.ram or self.ram)


def stack_bytes(library: Library, board: Board) -> int:
    """Return a bound on the stack: a row as reals and floats, the model's vectors, and frames."""
    inference, features = library.inference, len(library.plan.spec.inputs.features)
    vectors = 12 * features + 8 * sum(inference.buffers) + 4 * inference.floats
    return vectors + 12 * library.plan.model.outputs + (_FIXED_STACK if board.is_avr else 1024)


def estimate(library: Library, board: Board, forests: int = 0) -> Footprint:
    """Estimate flash and RAM, allowing for the code, but not the tables, of more `forests`."""
    plan, logic, inference = library.plan, library.logic, library.inference
    own = [*logic["functions"], *logic["beginnings"], *inference.statements]
    own += [expression for _, _, expression in logic["features"]]
    calls = len(_CALL.findall("\n".join(own))) + 4 * len(library.channels) + 4 * len(plan.alarms)
    forests += library.files[SOURCE].count(b"_sums(const float")
    code = _FIXED_CODE + _CODE_A_CALL * calls + _CODE_A_FOREST * forests
    code += _CODE_A_FUNCTION * len(logic["functions"])
    code += _CODE_TO_READ_TIMES if plan.simulated else 0
    code += _CODE_TO_COUNT if logic["increments"] else 0
    code += _CODE_TO_FLOOR_DIVIDE if "python_floor_divide(" in "".join(own) else 0
    named = [channel.name for channel in library.channels] + [alarm.name for alarm in plan.alarms]
    names = sum(2 * len(name.encode()) + 6 for name in named)
    sizes = {REAL: 8, COLUMN: 5, ENUM: 1} if board.is_avr else {REAL: 8, COLUMN: 16, ENUM: 8}
    state = sum(cells.count * sizes.get(cells.kind, 4) for cells in logic["cells"])
    for record in logic["records"]:
        state += len(record.objects) * sum(sizes.get(kind, 4) for kind in record.fields.values())
    state += 24 * len(library.channels) + 8 * (len(plan.spec.classes) + len(logic["increments"]))
    state += _FIXED_STATE + library.token_bytes
    return Footprint(
        board.core[0] + code + names + inference.table_bytes,
        board.core[1] + state + stack_bytes(library, board),
    )
