"""Trees as nested conditional expressions."""

from collections.abc import Sequence

import numpy as np

from tocsin_firmware import floats, ir
from tocsin_firmware.backends.python.module import Module, number

_MAX_DEPTH = 24  # well inside what the parsers of CPython and MicroPython can nest


class Branches:
    """Writes trees as expressions. A leaf's values share one integer, to cost one addition."""

    def __init__(self, forest: ir.Forest, module: Module) -> None:
        self.bits = int(ir.largest_sum(forest)).bit_length() + 1
        self._forest, self._module = forest, module
        self._feature, self._member = forest.feature.tolist(), forest.member.tolist()
        self._left, self._right = forest.left.tolist(), forest.right.tolist()
        self._nan_left, self._value = forest.nan_left.tolist(), forest.value.tolist()
        self._limit = floats.widen(forest.threshold).tolist()
        self._sets: dict[int, tuple[str, bool]] = {}

    def packed(self, values: Sequence[float]) -> str:
        if len(values) == 1:
            return repr(float(values[0]))
        return str(sum(int(value) << self.bits * at for at, value in enumerate(values)))

    def of(self, root: int, v: Sequence[str]) -> str:
        """Return a tree as an expression. Subtrees too deep to nest become functions."""
        pending: list[tuple[int, str]] = []
        expression = self._nested(root, v, 0, pending)
        while pending:
            node, name = pending.pop()
            body = self._nested(node, _Indexed(), 0, pending)
            self._module.definitions.append(f"def {name}(x):\n    return {body}\n")
        return expression

    def function(self, root: int) -> str:
        """Return a tree as a function that takes the forest's inputs as one sequence."""
        return f"lambda x: {self.of(root, _Indexed())}"

    def _nested(
        self, node: int, v: Sequence[str], depth: int, pending: list[tuple[int, str]]
    ) -> str:
        if self._feature[node] < 0:
            return self.packed(self._value[node])
        if depth == _MAX_DEPTH:
            pending.append((node, self._module.new_name("_Deep")))
            inputs = "x" if isinstance(v, _Indexed) else self._module.together(v)
            return f"{pending[-1][1]}({inputs})"
        test, true_is_left = self._test(node, v[self._feature[node]])
        sides = (self._left[node], self._right[node])
        yes, no = sides if true_is_left else sides[::-1]
        first, second = (self._nested(side, v, depth + 1, pending) for side in (yes, no))
        return f"{first if self._feature[yes] < 0 else f'({first})'} if {test} else {second}"

    def _test(self, node: int, value: str) -> tuple[str, bool]:
        """Return a split's test, which is false on NaN's side, and whether true means left."""
        member = self._member[node]
        if member < 0:
            sign = ">" if self._nan_left[node] else "<="
            return f"{value} {sign} {number(self._limit[node])}", sign == "<="
        if member not in self._sets:
            left = self._forest.sets[member]
            fewer = bool(2 * left.sum() <= len(left))
            codes = np.flatnonzero(left == fewer).astype(float).tolist()
            test = f"== {codes[0]}" if len(codes) == 1 else ""
            test = test or f"in {self._module.constant(f'set({codes})')}"
            self._sets[member] = test, fewer
        test, true_is_left = self._sets[member]
        return f"{value} {test}", true_is_left


class _Indexed(list[str]):
    def __getitem__(self, at: object) -> str:  # type: ignore[override]
        return f"x[{at}]"
