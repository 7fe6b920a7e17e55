"""Translates the gateway's own methods to C, so that a node has no second copy of their logic.

It runs their source with the run's settings filled in. What depends only on settings is worked out
here, and what depends on readings becomes C, with each operation on a float in the same order.
`tocsin_edge.core.portable` states the Python that it knows. It refuses the rest by file and line.
"""

import ast
import builtins
import inspect
import math
import re
import textwrap
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from enum import Enum
from functools import cache
from types import FunctionType, MethodType
from typing import Any, cast

from tocsin_firmware.errors import CompileError
from tocsin_firmware.node.py2c import operations, values
from tocsin_firmware.node.py2c.operands import Frames, local_real
from tocsin_firmware.node.py2c.operations import OPERATORS, apply
from tocsin_firmware.node.py2c.values import (
    BOOL,
    COLUMN,
    INT,
    OPERAND,
    REAL,
    ROW,
    VOID,
    Code,
    Place,
    Untranslatable,
    as_kind,
    assignment,
    is_known,
    kind_of,
    passed_as,
    variable,
)

PORTABLE = "tocsin_edge.core.portable"
_SETTING_UP = frozenset({"__init__", "__post_init__", "configure", "load"})
_C_WORDS = "auto bool case char const default do double float int long new short signed switch"
_UNKNOWN = "it is outside the subset that tocsin_edge.core.portable states"


@cache
def source_of(thing: Any) -> Any:
    return ast.parse(textwrap.dedent(inspect.getsource(thing))).body[0]


@cache
def _state_of(kind: Any) -> frozenset[str]:
    """Return the attributes that a class's methods change once it is set up."""
    return frozenset(
        node.attr
        for owner in kind.__mro__
        if owner.__module__.startswith(kind.__module__.partition(".")[0])
        for method in source_of(owner).body
        if isinstance(method, ast.FunctionDef) and method.name not in _SETTING_UP
        for node in ast.walk(method)
        if isinstance(node, ast.Attribute) and isinstance(node.ctx, ast.Store)
    )


class Translator:
    """Collects the C functions and structs for the calls that it is asked to make."""

    def __init__(self, package: str = PORTABLE) -> None:
        self.records: list[values.Record] = []
        self.functions: list[str] = []  # each after those that it calls
        self.frames = Frames()
        self._package = package
        self._places: dict[int, Place] = {}
        self._written: dict[Any, Code | None] = {}  # None while the function is being written

    def keep(self, name: str, objects: Sequence[Any]) -> None:
        """Give structs to objects of one class that have state. Other objects are constants."""
        if objects:
            self.records.append(record := values.Record(name, list(objects)))
            for at, each in enumerate(objects):
                self._places[id(each)] = Place(record, f"(&{name}[{at}])", at)

    def place_of(self, kept: Any) -> Place:
        return self._places[id(kept)]

    def _is_portable(self, thing: Any) -> bool:
        return f"{thing.__module__}.".startswith(f"{self._package}.")

    def _placed(self, value: Any) -> Any:
        if type(value) is tuple:
            return tuple(map(self._placed, value))
        if id(value) not in self._places and self._is_portable(kind := cast(Any, type(value))):
            held = getattr(value, "__dict__", {}).values()
            if _state_of(kind) or any(id(each) in self._places for each in held):
                raise Untranslatable(f"this {kind.__name__} has state; give it to Translator.keep")
        return self._places.get(id(value), value)

    def attribute(self, owner: Any, name: str) -> Any:
        if not isinstance(owner := self._placed(owner), Place):
            return getattr(owner, name)
        record, kind = owner.record, cast(Any, type(owner.record.objects[0]))
        defined = inspect.getattr_static(kind, name, None)
        if isinstance(defined, property):
            return self.call(defined.fget, owner)
        if isinstance(defined, FunctionType):
            return MethodType(defined, owner)
        every = [getattr(each, name) for each in record.objects]
        first, *others = every if owner.index is None else [every[owner.index]]
        member = name.lstrip("_")
        is_list = isinstance(first, list)
        if not is_list and name not in _state_of(kind) and others.count(first) == len(others):
            return first
        if is_list and any(every):
            raise Untranslatable(f"the list {name} must start empty, or be a tuple")
        if member in _C_WORDS.split() or (member != name and hasattr(record.objects[0], member)):
            raise Untranslatable(f"the name {member} is taken in C; rename {name}")
        stored = COLUMN if is_list else values.common_kind(*every)
        if stored == REAL and name not in _state_of(kind):
            stored = OPERAND
        record.fields[name], text = stored, f"{owner.pointer}->{member}"
        return variable(f"(&{text})" if is_list else text, stored)

    def method(self, owner: Any, name: str, *given: Any) -> Any:
        return self.call(self.attribute(owner, name), *given)

    def call(self, callee: Any, *given: Any, **named: Any) -> Any:
        if isinstance(callee, MethodType):
            callee, given = callee.__func__, (callee.__self__, *given)
        if not isinstance(callee, FunctionType):
            table = getattr(callee, "__self__", None)
            is_get = isinstance(table, dict) and callee.__name__ == "get"
            if named or (isinstance(table, dict | list | set) and not is_get):
                raise Untranslatable(_UNKNOWN)
            if isinstance(table, dict) and not is_known(given):
                return operations.looked_up(table, *given)
            return apply(callee, *given)
        if not self._is_portable(callee) or callee.__closure__ or hasattr(callee, "__wrapped__"):
            name = f"{callee.__module__}.{callee.__qualname__}"
            raise Untranslatable(f"{name} is not a plain function in {self._package}")
        bound = inspect.signature(callee).bind(*given, **named)
        bound.apply_defaults()
        arguments = {name: self._placed(value) for name, value in bound.arguments.items()}
        if is_known([*arguments.values()]):
            return callee(*given, **named)
        return self._c_call(callee, arguments)

    def _c_call(self, function: FunctionType, given: dict[str, Any]) -> Code:
        """Numbers are passed, and a function is written for each set of other arguments."""
        scope, parameters, arguments, reals = {}, [], [], []
        read = {node.id for node in ast.walk(source_of(function)) if isinstance(node, ast.Name)}
        for name, value in given.items():
            if name not in read:
                continue
            if isinstance(value, Place) and len(value.record.objects) > 1:
                parameters.append(f"struct {value.record.name} *{name}_")
                arguments.append(value.pointer)
                value = Place(value.record, f"{name}_")
            elif isinstance(value, Code | float) and kind_of(value) == REAL:
                parameters.append(f"{OPERAND} {name}_given")
                arguments.append(as_kind(value, REAL))
                value = local_real(f"{name}_")
                reals.append(f"{name}_")
            elif isinstance(value, Code | bool):
                parameters.append(f"{kind_of(value)} {name}_")
                arguments.append(as_kind(value, kind_of(value)))
                value = Code(f"{name}_", kind_of(value))
            scope[name] = value
        key = (function, *((type(value), value) for value in scope.values()))
        if key not in self._written:
            self._written[key] = None
            self._written[key] = self._write(function, scope, parameters, reals)
        if (written := self._written[key]) is None:
            raise Untranslatable("it is recursive")
        return Code(f"{written.text}({', '.join(arguments)})", written.kind, written.changes_state)

    def _write(
        self, function: FunctionType, scope: dict[str, Any], parameters: list[str], reals: list[str]
    ) -> Code:
        stem = function.__qualname__.lower().replace("._", ".").replace(".", "_").lstrip("_")
        name, body = f"{stem}{len(self._written) - 1}", _Function(self, function, scope)
        lines = [*body.block(source_of(function).body)]
        if body.returns in (REAL, values.ENUM) and not "".join(lines[-1:]).startswith("return"):
            lines.append(f"return {as_kind(None, body.returns)};")
        words = set(re.findall(r"\w+", " ".join(lines)))
        names = (each.split()[-1].lstrip("*") for each in parameters if OPERAND not in each.split())
        unused = [f"(void){each};" for each in names if each not in words]
        opening = self.frames.opening(name, reals, body.reals, lines)
        lines = [*body.declarations, *opening, *unused, *lines]
        taken = ", ".join(parameters) or "void"
        head = f"static OUTLINED {passed_as(body.returns)} {name}({taken})"
        origin = f"/* {function.__module__}.{function.__qualname__} */"
        self.functions.append("\n".join([origin, head, "{", *_indented(lines), "}"]))
        return Code(name, body.returns, body.changes_state)


class _Function:
    """One function's statements in C. A name gets a `_`, so that it hides none of C's."""

    def __init__(self, translator: Translator, function: Any, scope: dict[str, Any]) -> None:
        self._translator, self._function, self._scope = translator, function, scope
        self.declarations: list[str] = []
        self.reals: list[str] = []  # the locals that are floats, which `Frames` declares
        self.changes_state = False
        returns = function.__annotations__["return"]
        self.returns = VOID if returns is None else values.kind_of_type(returns)

    @contextmanager
    def _refusing(self, node: ast.stmt | ast.expr) -> Iterator[None]:
        try:
            yield
        except (Untranslatable, LookupError, AttributeError, TypeError, ValueError) as error:
            line = self._function.__code__.co_firstlineno + node.lineno - 1
            reason = error if isinstance(error, Untranslatable) else f"{_UNKNOWN} ({error})"
            raise CompileError(
                f"{self._function.__module__}, line {line}: firmware has no form of "
                f"`{ast.unparse(node).splitlines()[0]}`: {reason}"
            ) from error

    def block(self, statements: Sequence[ast.stmt]) -> Iterator[str]:
        for statement in statements:
            with self._refusing(statement):
                lines = [*self._statement(statement)]
            yield from lines
            if lines and lines[-1].startswith("return"):
                return

    def _statement(self, node: ast.stmt) -> Iterator[str]:
        match node:
            case ast.Expr(ast.Constant()) | ast.Pass():
                pass
            case ast.Expr(ast.Call(ast.Attribute(column, "append"), [item])):
                yield self._change("py_append({}, {})", column, as_kind(self._of(item), REAL))
            case ast.Expr(ast.Call() as call):
                done = self._of(call, alone=True)
                yield f"(void)value_of({done.text});" if done.kind == REAL else f"{done.text};"
            case ast.Return(None | ast.Constant(None)) if self.returns == VOID:
                yield "return;"
            case ast.Return(value) if self.returns != VOID:
                text = as_kind(value and self._of(value, alone=True), self.returns)
                may_be_local = self.returns == REAL and text.startswith(("AT(", "("))
                yield f"return py_copy({text});" if may_be_local else f"return {text};"
            case ast.If(test, yes, no):
                if is_known(decided := self._test(test, alone=True)):
                    yield from self.block(yes if decided else no)
                    return
                yield from (f"if ({decided.text}) {{", *_indented([*self.block(yes)]))
                if no:
                    yield from ("} else {", *_indented([*self.block(no)]))
                yield "}"
            case ast.Assign([ast.Name() | ast.Attribute() as target], value):
                yield from self._store(target, self._of(value, alone=True))
            case ast.Assign([ast.Tuple(parts)], ast.Tuple(items)) if _are_apart(parts, items):
                for part, item in zip(parts, items, strict=True):
                    yield from self._store(part, self._of(item))
            case ast.Assign(targets, value):  # as in Python, nothing is stored until all is read
                held = self._held(self._of(value, alone=True), lines := list[str]())
                yield from lines
                for each in targets:
                    yield from self._store(each, held)
            case ast.AugAssign(target, op, value):
                result = apply(OPERATORS[type(op)], self._of(target), self._of(value))
                yield from self._store(target, result)
            case ast.Delete(targets) if all(ast.unparse(t).endswith("[0]") for t in targets):
                yield from (
                    self._change("column_drop_first({})", vars(t)["value"]) for t in targets
                )
            case _:
                raise Untranslatable(_UNKNOWN)

    def _change(self, form: str, column: ast.expr, *texts: str) -> str:
        self.changes_state = True
        return form.format(as_kind(self._of(column), COLUMN), *texts) + ";"

    def _held(self, value: Any, lines: list[str]) -> Any:
        if isinstance(value, tuple):
            return tuple(self._held(each, lines) for each in value)
        if not isinstance(value, Code) or value.kind in (COLUMN, ROW):
            return value
        held = self._local(f"held{len(self.declarations) + len(self.reals)}", value.kind)
        lines.append(assignment(held, value))
        return held

    def _local(self, name: str, kind: str) -> Code:
        if kind == VOID:
            raise Untranslatable("the call returns nothing")
        if kind == REAL:
            self.reals.append(name)
            return local_real(name)
        self.declarations.append(f"{kind} {name};")
        return Code(name, kind)

    def _store(self, target: ast.expr, value: Any) -> Iterator[str]:
        match target:
            case ast.Tuple(parts):
                for part, each in zip(parts, value, strict=True):
                    yield from self._store(part, each)
            case ast.Subscript(column, ast.Slice(None, None, None)):
                yield self._change("{}->count = 0", column)
                for item in value:
                    yield self._change("py_append({}, {})", column, as_kind(item, REAL))
            case ast.Subscript(column, index):
                texts = as_kind(self._of(index), INT), as_kind(value, REAL)
                yield self._change("py_set_item({}, {}, {})", column, *texts)
            case ast.Name(name) if name not in self._scope and not _is_number(value):
                if isinstance(value, tuple) and not is_known(value):
                    raise Untranslatable("a tuple can only be a constant")
                self._scope[name] = value  # another name for a list, an object or a function
            case ast.Name() | ast.Attribute(ast.Name("self")):
                if isinstance(target, ast.Name) and target.id not in self._scope:
                    self._scope[target.id] = self._local(f"{target.id}_", kind_of(value))
                self.changes_state |= isinstance(target, ast.Attribute)
                if is_known(stored := self._of(target)) or not _is_number(stored):
                    raise Untranslatable("that name stands for a constant, a list or an object")
                yield assignment(stored, value)
            case _:
                raise Untranslatable("only an object's own methods may change it")

    def _test(self, node: ast.expr, alone: bool = False) -> Any:
        """Return an expression's truth."""
        match node:
            case ast.BoolOp(joiner, parts):
                return self._either(isinstance(joiner, ast.Or), parts, self._test)
            case ast.UnaryOp(ast.Not(), operand):
                return operations.negated(self._test(operand, alone))
        return operations.truth(self._of(node, alone))

    def _either(self, is_or: bool, parts: list[ast.expr], read: Callable[[ast.expr], Any]) -> Any:
        """Return `and` or `or`, which give the operand that decides, and not just its truth."""
        left = read(parts[0])
        if len(parts) == 1 or (is_known(left) and bool(left) is is_or):
            return left
        right = self._either(is_or, parts[1:], read)
        if is_known(left):
            return right
        if kind_of(left) == kind_of(right) == BOOL:
            return operations.joined("||" if is_or else "&&", [left, right])
        return operations.choice(
            operations.truth(left), *((left, right) if is_or else (right, left))
        )

    def _of(self, node: ast.expr, alone: bool = False) -> Any:
        """C evaluates operands in any order, so a call that changes state must stand `alone`."""
        with self._refusing(node):
            value = self._expression(node)
            if isinstance(value, Code) and value.changes_state:
                if not alone:
                    raise Untranslatable("it changes state, so first assign its result to a name")
                self.changes_state = True
            return value

    def _expression(self, node: ast.expr) -> Any:
        match node:
            case ast.Constant(value):
                return value
            case ast.Name(name):
                return (vars(builtins) | self._function.__globals__ | self._scope)[name]
            case ast.Attribute(owner, name):
                return self._translator.attribute(self._of(owner), name)
            case ast.Tuple(items) | ast.List(items):
                return tuple(map(self._of, items))
            case ast.UnaryOp(ast.Not()):
                return self._test(node)
            case ast.UnaryOp(op, operand) if type(op) in OPERATORS:
                return apply(OPERATORS[type(op)], self._of(operand))
            case ast.BinOp(left, binary, right) if type(binary) in OPERATORS:
                return apply(OPERATORS[type(binary)], self._of(left), self._of(right))
            case ast.BoolOp(joiner, parts):
                return self._either(isinstance(joiner, ast.Or), parts, self._of)
            case ast.Compare(left, ops, rights):
                sides = [self._of(each) for each in (left, *rights)]
                tests = map(operations.compared, map(type, ops), sides, sides[1:])
                return operations.joined("&&", [*tests])
            case ast.IfExp(test, yes, no):
                if is_known(decided := self._test(test)):
                    return self._of(yes if decided else no)
                return operations.choice(decided, self._of(yes), self._of(no))
            case ast.Call(callee, [ast.Subscript(column, ast.Slice(first, None, None))]) if (
                self._of(callee) is math.fsum
            ):
                start = as_kind(self._of(first), INT) if first else 0
                return Code(f"py_sum({as_kind(self._of(column), COLUMN)}, {start})", REAL)
            case ast.Call(callee, given, keywords):
                named = {str(keyword.arg): self._of(keyword.value) for keyword in keywords}
                return self._translator.call(self._of(callee), *map(self._of, given), **named)
            case ast.Subscript(owner, index):
                return _item(self._of(owner), self._of(index))
        raise Untranslatable(_UNKNOWN)


def _are_apart(targets: Sequence[ast.expr], items: Sequence[ast.expr]) -> bool:
    """Return whether no item can read a target, so that each may be stored at once."""
    read = {node.id for item in items for node in ast.walk(item) if isinstance(node, ast.Name)}
    if all(isinstance(each, ast.Name) for each in targets):
        return read.isdisjoint(map(ast.unparse, targets))
    are_plain = all(isinstance(each, ast.Name | ast.Constant) for each in items)
    return are_plain and all(isinstance(each, ast.Attribute) for each in targets)


def _is_number(value: Any) -> bool:
    """Return whether a C variable can hold it. Enums and None count as numbers."""
    if isinstance(value, Code):
        return value.kind not in (COLUMN, ROW)
    return isinstance(value, float | int | Enum | None)


def _item(owner: Any, index: Any) -> Any:
    if isinstance(owner, dict) and not is_known(index):
        return operations.looked_up(owner, index, [*owner.values()][-1])
    if not isinstance(owner, Code):
        return owner[index]
    if owner.kind != ROW:
        return Code(f"py_item({as_kind(owner, COLUMN)}, {as_kind(index, INT)})", REAL)
    if is_known(index) and index < 0:
        raise Untranslatable("a row has no known end to count from")
    return variable(f"{owner.text}[{as_kind(index, INT)}]", REAL)


def _indented(lines: list[str]) -> list[str]:
    return [f"    {line}" for line in lines]
