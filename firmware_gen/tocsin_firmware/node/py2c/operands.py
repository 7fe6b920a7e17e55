"""What `operands.c` must hold for translated code: its constants, locals and temporaries."""

import re
from collections.abc import Sequence

from tocsin_firmware.node.py2c.values import REAL, Code, variable

OWN_TEMPORARIES = 3  # the most that a function of the templates holds
_CONSTANT = re.compile(r"\bK\([^,]+, (0x\w+)\)")
_BRACKET = re.compile(r"(\w*)([()])")
_DEFINITION = re.compile(r"^static .* (\w+)\(", re.MULTILINE)
_PLACE_OF_CONSTANTS = "/* The constants. */\n"
_LONG_OPERATIONS = [
    f"py_{name}" for name in ["floor_div", "round", "log", "exp", "sqrt", "tanh", "asinh", "sum"]
]
_COPIED_AT_ONCE = 3
_NOT_CALLS = frozenset({"", "AT", "K", "NEG"})


def local_real(name: str) -> Code:
    return variable(f"locals[{name}]", REAL)


class Frames:
    """Places each function's floats in one static array, above those of all that it calls.

    Nothing is recursive, and on an AVR a frame on the stack costs more code than most bodies do.
    """

    def __init__(self) -> None:
        self._ends: dict[str, int] = {}

    def end_of(self, texts: Sequence[str]) -> int:
        """Return the first place that no function which these texts call will write to."""
        words = re.findall(r"\w+", " ".join(texts))
        return max(self._ends.get(word, 0) for word in ("", *words))

    def opening(
        self, function: str, given: Sequence[str], own: Sequence[str], body: Sequence[str]
    ) -> list[str]:
        """Return the lines that name a function's floats, and copy in those that it is given, since
        an operand can be read only once."""
        start = self.end_of(body)
        names = [*given, *own]
        self._ends[function] = start + len(names)
        if not names:
            return []
        lines = [f"enum {{ {', '.join([f'{names[0]} = {start}', *names[1:]])} }};"]
        for at in range(0, len(given), _COPIED_AT_ONCE):
            some = given[at : at + _COPIED_AT_ONCE]
            operands = ", ".join(f"{name}given" for name in some)
            lines.append(f"receive{len(some)}(&locals[{some[0]}], {operands});")
        return lines


def with_constants(source: str) -> str:
    """Return C that includes `operands.c`, with a definition for each constant that lacks one."""
    used = sorted(bits for bits in set(_CONSTANT.findall(source)) if f"_{bits} ROM" not in source)
    lines = (f"static const real constant_{bits} ROM = {bits}u;\n" for bits in used)
    return source.replace(_PLACE_OF_CONSTANTS, _PLACE_OF_CONSTANTS + "".join(lines), 1)


def temporaries_for(functions: Sequence[str], statements: Sequence[str]) -> int:
    """Return a bound on those in use at once. Each function comes after those that it calls."""
    needs = dict.fromkeys(_LONG_OPERATIONS, OWN_TEMPORARIES)
    for function in functions:
        needs[_DEFINITION.findall(function)[0]] = _temporaries(function, needs)
    return max(_temporaries("\n".join(statements), needs), OWN_TEMPORARIES)


def _temporaries(text: str, needs: dict[str, int]) -> int:
    """While one argument of a call is worked out, each of the others may hold a temporary."""
    names: list[str] = []
    inner: list[list[int]] = [[]]  # for each open bracket, what each closed one in it needs
    for name, bracket in _BRACKET.findall(text):
        if bracket == "(":
            names.append(name)
            inner.append([])
            continue
        name, parts = names.pop(), inner.pop()
        need = max(parts, default=0)
        if name not in _NOT_CALLS:
            need = max(need + len(parts) - 1, needs.get(name, 1))
        if need:
            inner[-1].append(need)
    return max(inner[0], default=1)
