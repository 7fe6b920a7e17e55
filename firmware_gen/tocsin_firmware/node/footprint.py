"""How much of a board a node takes. Where no image is linked, it is worked out from the source."""

import re
from dataclasses import dataclass

from tocsin_firmware.node.boards import Board
from tocsin_firmware.node.library import SOURCE, Library
from tocsin_firmware.node.py2c.values import BOOL, COLUMN, ENUM, OPERAND, REAL

# Bytes, fitted with a margin to what avr-gcc gives, which is more than a 32-bit compiler does.
_FIXED_CODE, _CODE_TO_SIMULATE = 10_600, 1000
_CODE_TO_FLOOR_DIVIDE, _CODE_TO_ROUND, _CODE_TO_SHARE_A_SCREEN = 750, 600, 1100
_CODE_A_FOREST, _CODE_A_FUNCTION, _CODE_A_CALL = 900, 30, 14
_CODE_A_MODELS_CALL, _CODE_A_CHANNEL_OR_ALARM, _CODE_A_FEATURE = 30, 60, 12
_FIXED_STATE, _FIXED_STACK = 100, 195
_AVR_SIZES = {REAL: 8, COLUMN: 5, ENUM: 1, BOOL: 1, OPERAND: 2}
_OTHER_SIZES = {REAL: 8, COLUMN: 16, ENUM: 8, BOOL: 8, OPERAND: 8}
_CALL = re.compile(r"\b(?!(?:if|for|switch|return|AT|K)\()\w+\(")


@dataclass(frozen=True)
class Footprint:
    flash: int
    ram: int  # with the stack
    measured: bool = False

    def fits(self, board: Board) -> bool:
        return self.flash <= (board.flash or self.flash) and self.ram <= (board.ram or self.ram)


def stack_bytes(library: Library, board: Board) -> int:
    """Return a bound on the stack: a row as floats, the model's vectors, and frames."""
    inference, features = library.inference, len(library.plan.spec.inputs.features)
    vectors = 4 * features + 8 * sum(inference.buffers) + 4 * inference.floats
    return vectors + 12 * library.plan.model.outputs + (_FIXED_STACK if board.is_avr else 1024)


def estimate(library: Library, board: Board, forests: int = 0) -> Footprint:
    """Estimate flash and RAM, allowing for the code, but not the tables, of more `forests`."""
    forests += library.files[SOURCE].count(b"_sums(const float")
    flash = _code_bytes(library) + _CODE_A_FOREST * forests + library.inference.table_bytes
    ram = _state_bytes(library, board) + stack_bytes(library, board)
    return Footprint(board.core[0] + flash, board.core[1] + ram)


def _code_bytes(library: Library) -> int:
    plan, program, own = library.plan, library.program, library.program.text
    code = _FIXED_CODE + _CODE_A_FUNCTION * len(program.functions)
    code += _CODE_A_FEATURE * len(plan.needed)
    shares = any(each.name == "screens" and len(each.objects) > 1 for each in program.records)
    code += _CODE_TO_SHARE_A_SCREEN if shares else 0
    code += _CODE_A_CALL * len(_CALL.findall(own))
    code += _CODE_A_MODELS_CALL * len(_CALL.findall("\n".join(library.inference.statements)))
    code += _CODE_TO_SIMULATE if plan.simulated else 0
    code += _CODE_TO_ROUND if "py_round(" in own else 0
    code += _CODE_TO_FLOOR_DIVIDE if "py_floor_div(" in own else 0
    names = [channel.name for channel in library.channels] + [alarm.name for alarm in plan.alarms]
    return code + sum(_CODE_A_CHANNEL_OR_ALARM + 2 * len(name.encode()) for name in names)


def _state_bytes(library: Library, board: Board) -> int:
    program, sizes = library.program, _AVR_SIZES if board.is_avr else _OTHER_SIZES
    state = sum(cells.count * sizes.get(cells.kind, 4) for cells in program.cells)
    for record in program.records:
        state += len(record.objects) * sum(sizes.get(kind, 4) for kind in record.fields.values())
    state += 8 * program.locals + 9 * program.temporaries
    state += 24 * len(library.channels) + 8 * len(library.plan.spec.classes)
    return int(state + _FIXED_STATE + library.token_bytes)
