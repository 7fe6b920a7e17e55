"""Translates the gateway's own methods to C, so that a node has no second copy of their logic.

It runs their source with the run's settings filled in. What depends only on settings is worked out
here, and what depends on readings becomes C, with each operation on a float in the same order. It
knows only the Python that those methods use, and stops at anything else by file and line.
"""

import ast
import inspect
import re
import textwrap
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cache
from types import FunctionType, MethodType
from typing import Any

from tocsin_firmware.errors import CompileError
from tocsin_firmware.node.py2c import operations
from tocsin_firmware.node.py2c.operations import OPERATORS, apply
from tocsin_firmware.node.py2c.values import (
    BOOL,
    COLUMN,
    ENUM,
    INT,
    REAL,
    ROW,
    VOID,
    Code,
    Place,
    Record,
    as_kind,
    is_known,
    kind_of,
)

_SETTING_UP = frozenset({"__init__", "configure", "load"})
_RETURNS = {"None": VOID, "bool": BOOL, "float": REAL, "Any": REAL, "float | None": REAL}


@cache
def source_of(thing: Any) -> Any:
    return ast.parse(textwrap.dedent(inspect.getsource(thing))).body[0]


@dataclass(frozen=True)
class _Method:
    function: FunctionType
    owner: Place


class Translator:
    def __init__(self) -> None:
        self.records: list[Record] = []
        self.functions: list[str] = []  # each after those that it calls
        self._places: dict[int, Place] = {}
        self._names: dict[Any, str] = {}

    def keep(self, name: str, objects: Sequence[Any]) -> None:
        """Objects of one class that have state. Any other object is taken for a constant."""
        if not objects:
            return
        kind: Any = type(objects[0])
        changing = {
            node.attr
            for method in source_of(kind).body
            if isinstance(method, ast.FunctionDef) and method.name not in _SETTING_UP
            for node in ast.walk(method)
            if isinstance(node, ast.Attribute) and isinstance(node.ctx, ast.Store)
        }
        self.records.append(record := Record(name, list(objects), frozenset(changing)))
        self._places |= {id(each): Place(record, at) for at, each in enumerate(objects)}

    def attribute(self, owner: Any, name: str) -> Any:
        owner = self._places.get(id(owner), owner)
        if not isinstance(owner, Place):
            return getattr(owner, name)
        defined = getattr(type(owner.objects[0]), name, None)
        if isinstance(defined, property):
            return self.call(defined.fget, owner)
        if isinstance(defined, FunctionType):
            return _Method(defined, owner)
        first, *others = (getattr(each, name) for each in owner.objects)
        kind = kind_of(first)
        if (
            name not in owner.record.changing
            and kind != COLUMN
            and others.count(first) == len(others)
        ):
            return first
        owner.record.fields[name] = kind
        text = f"{owner.pointer}->{name.lstrip('_')}"
        return Code(f"(&{text})" if kind == COLUMN else text, kind)

    def method(self, owner: Any, name: str, *values: Any) -> Any:
        return self.call(self.attribute(owner, name), *values)

    def call(self, callee: Any, *values: Any, **named: Any) -> Any:
        if isinstance(callee, _Method):
            callee, values = callee.function, (callee.owner, *values)
        elif isinstance(callee, MethodType):
            callee, values = callee.__func__, (callee.__self__, *values)
        if isinstance(table := getattr(callee, "__self__", None), dict) and not is_known(values):
            return operations.looked_up(table, *values)
        if not isinstance(callee, FunctionType):
            return apply(callee, *values)
        if is_known((*values, *named.values())):
            return callee(*values, **named)
        bound = inspect.signature(callee).bind(*values, **named)
        bound.apply_defaults()
        return self._c_call(callee, bound.arguments)

    def _c_call(self, function: FunctionType, given: dict[str, Any]) -> Code:
        """Numbers are passed, and a function is written for each set of other arguments."""
        source, scope, parameters, arguments = source_of(function), {}, [], []
        read = {node.id for node in ast.walk(source) if isinstance(node, ast.Name)}
        for name, value in given.items():
            if name not in read:
                continue
            if isinstance(value, Place) and len(value.record.objects) > 1:
                parameters.append(f"struct {value.record.name} *self")
                arguments.append(value.pointer)
                value = Place(value.record)
            elif isinstance(value, Code | float | bool):
                parameters.append(f"{kind_of(value)} {name}")
                arguments.append(as_kind(value, kind_of(value)))
                value = Code(name, kind_of(value))
            scope[name] = value
        returns = _RETURNS.get(ast.unparse(source.returns), ENUM)
        key = (function, *scope.values())
        if key not in self._names:
            stem = function.__qualname__.lower().replace("._", ".").replace(".", "_").lstrip("_")
            self._names[key] = name = f"{stem}{len(self._names)}"
            body = _Body(self, function, scope, returns)
            lines = [*body.block(source.body)]
            declared = [f"    {kind} {local};" for local, kind in body.locals.items()]
            said = set(re.findall(r"\w+", "".join(lines)))
            names = (parameter.split()[-1].lstrip("*") for parameter in parameters)
            declared += [f"    (void){each};" for each in names if each not in said]
            head = f"static OUTLINED {returns} {name}({', '.join(parameters) or 'void'})"
            origin = f"/* {function.__module__}.{function.__qualname__} */"
            self.functions.append("\n".join([origin, head, "{", *declared, *lines, "}"]))
        return Code(f"{self._names[key]}({', '.join(arguments)})", returns)


class _Body:
    def __init__(
        self, translator: Translator, function: FunctionType, scope: dict[str, Any], returns: str
    ) -> None:
        self._translator, self._function, self._scope = translator, function, scope
        self._returns = returns
        self.locals: dict[str, str] = {}

    def block(self, statements: Sequence[ast.stmt]) -> Iterator[str]:
        for statement in statements:
            try:
                lines = [*self._statement(statement)]
            except (LookupError, AttributeError) as error:
                line = self._function.__code__.co_firstlineno + statement.lineno - 1
                place = f"{self._function.__module__}, line {line}"
                raise CompileError(f"{place}: firmware has no form of {error}") from error
            yield from (f"    {line}" for line in lines)
            if lines and lines[-1].startswith("return"):
                return

    def _statement(self, node: ast.stmt) -> Iterator[str]:
        match node:
            case ast.Expr(ast.Constant()):
                pass
            case ast.Expr(ast.Call(ast.Attribute(column, "append"), [item])):
                yield f"column_append({self._of(column).text}, {as_kind(self._of(item), REAL)});"
            case ast.Expr(call):
                yield f"{self._of(call).text};"
            case ast.Return(None):
                yield "return;"
            case ast.Return(ast.expr() as value):
                yield f"return {as_kind(self._of(value), self._returns)};"
            case ast.If(test, yes, no):
                yield from self._if(self._of(test), yes, no)
            case ast.Assign(targets, value):
                yield from self._assign(targets, self._of(value))
            case ast.AugAssign(target, op, value):
                result = apply(OPERATORS[type(op)], self._of(target), self._of(value))
                yield from self._store(target, result)
            case ast.Delete(targets):
                for deleted in targets:
                    match deleted:
                        case ast.Subscript(column, ast.Constant(0)):
                            yield f"column_drop_first({self._of(column).text});"
                        case _:
                            raise LookupError(ast.unparse(node))
            case _:
                raise LookupError(ast.unparse(node))

    def _if(self, test: Any, yes: list[ast.stmt], no: list[ast.stmt]) -> Iterator[str]:
        if is_known(test):
            yield from (line[4:] for line in self.block(yes if test else no))
            return
        yield f"if ({as_kind(test, BOOL)}) {{"
        yield from self.block(yes)
        if no:
            yield "} else {"
            yield from self.block(no)
        yield "}"

    def _assign(self, targets: list[ast.expr], value: Any) -> Iterator[str]:
        """Every value is worked out before any is stored, as in Python."""
        values = list(value) if isinstance(targets[0], ast.Tuple) else [value]
        for at, each in enumerate(values if len(targets) + len(values) > 2 else ()):
            if isinstance(each, Code) and each.kind != COLUMN:
                values[at] = self._local(f"held{len(self.locals)}", each.kind)
                yield f"{values[at].text} = {each.text};"
        for target in targets:
            parts = target.elts if isinstance(target, ast.Tuple) else [target]
            for part, each in zip(parts, values, strict=True):
                yield from self._store(part, each)

    def _store(self, target: ast.expr, value: Any) -> Iterator[str]:
        match target:
            case ast.Subscript(column, ast.Slice(None, None, None)):
                yield f"{self._of(column).text}->count = 0;"
                for item in value:
                    yield f"column_append({self._of(column).text}, {as_kind(item, REAL)});"
            case ast.Subscript(column, index):
                place = f"{self._of(column).text}, {as_kind(self._of(index), INT)}"
                yield f"column_set({place}, {as_kind(value, REAL)});"
            case ast.Name(name) if callable(value) or kind_of(value) == COLUMN:
                self._scope[name] = value
            case _:
                if isinstance(target, ast.Name) and target.id not in self._scope:
                    self._scope[target.id] = self._local(target.id, kind_of(value))
                stored = self._of(target)
                yield f"{stored.text} = {as_kind(value, stored.kind)};"

    def _local(self, name: str, kind: str) -> Code:
        self.locals[name] = kind
        return Code(name, kind)

    def _of(self, node: ast.expr) -> Any:
        match node:
            case ast.Constant(value):
                return value
            case ast.Name(name):
                function: Any = self._function
                return (function.__builtins__ | function.__globals__ | self._scope)[name]
            case ast.Attribute(owner, name):
                return self._translator.attribute(self._of(owner), name)
            case ast.Tuple(items) | ast.List(items):
                return tuple(map(self._of, items))
            case ast.UnaryOp(op, operand):
                return apply(OPERATORS[type(op)], self._of(operand))
            case ast.BinOp(left, binary, right):
                return apply(OPERATORS[type(binary)], self._of(left), self._of(right))
            case ast.BoolOp(joiner, parts):
                return self._joined(isinstance(joiner, ast.Or), parts)
            case ast.Compare(left, ops, rights):
                values = [self._of(each) for each in (left, *rights)]
                return operations.joined("&&", [*map(_compared, ops, values, values[1:])])
            case ast.IfExp(test, yes, no):
                if is_known(decided := self._of(test)):
                    return self._of(yes if decided else no)
                return operations.choice(decided, self._of(yes), self._of(no))
            case ast.Call(callee, values, keywords):
                named = {str(keyword.arg): self._of(keyword.value) for keyword in keywords}
                return self._translator.call(self._of(callee), *map(self._of, values), **named)
            case ast.Subscript(column, ast.Slice(ast.expr() as first, None, None)):
                return self._of(column), self._of(first)
            case ast.Subscript(owner, index):
                return _item(self._of(owner), self._of(index))
        raise LookupError(ast.unparse(node))

    def _joined(self, either: bool, parts: list[ast.expr]) -> Any:
        tests = []
        for part in parts:
            tests.append(test := self._of(part))
            if is_known(test) and bool(test) is either:
                break
        return operations.joined("||" if either else "&&", tests)


def _compared(op: ast.cmpop, left: Any, right: Any) -> Any:
    compare: Callable[..., Any] = operations.is_among
    return (
        compare(left, right) if isinstance(op, ast.In) else apply(OPERATORS[type(op)], left, right)
    )


def _item(owner: Any, index: Any) -> Any:
    if not isinstance(owner, Code):
        return owner[index] if is_known(index) else operations.looked_up(owner, index)
    form = "{}[{}]" if owner.kind == ROW else "column_at({}, {})"
    return Code(form.format(owner.text, as_kind(index, INT)), REAL)
