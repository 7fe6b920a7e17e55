"""m2cgen's interpreters, taught to write a `Program`."""

import json
from collections.abc import Iterator
from dataclasses import dataclass
from math import isfinite
from typing import Any

import numpy as np
from m2cgen import ast, interpreters

from tocsin_firmware.backends.readable.program import Expr, Program
from tocsin_firmware.errors import CompileError
from tocsin_firmware.ir import Forest, Linear, Model, every_stage
from tocsin_firmware.options import Options

MAX_NODES = 200_000
_MAX_JAVA_NUMBERS = 28_000  # a class holds 65,535 constants, and a double counts as two
_JAVA_METHOD_SIZE = 3000  # in expressions
_PYTHON_HEAD = "from array import array\n"


@dataclass(frozen=True)
class Language:
    interpreter: str  # m2cgen's name for it
    suffix: str
    nan: str
    infinity: str
    rounded: str
    head: str = ""
    comment: str = "//"


LANGUAGES = {
    "readable-c": Language("C", "c", "NAN", "INFINITY", "(double)(float)({})"),
    "readable-python": Language(
        "Python", "py", 'float("nan")', 'float("inf")', 'array("f", [{}])[0]', _PYTHON_HEAD, "#"
    ),
    "javascript": Language("Javascript", "js", "NaN", "Infinity", "Math.fround({})"),
    "go": Language("Go", "go", "math.NaN()", "math.Inf(1)", "float64(float32({}))", "package {}\n"),
    "rust": Language("Rust", "rs", "f64::NAN", "f64::INFINITY", "({}) as f32 as f64"),
    "java": Language("Java", "java", "Double.NaN", "Double.POSITIVE_INFINITY", "(float)({})"),
    "csharp": Language("CSharp", "cs", "double.NaN", "double.PositiveInfinity", "(float)({})"),
}


class ProgramExpr(ast.Expr):  # type: ignore[misc]
    """The program, as the one expression that an interpreter is given."""

    def __init__(self, program: Program) -> None:
        self.program, self.output_size = program, len(program.outputs)
        self.result = ast.VectorVal(program.outputs) if self.output_size > 1 else program.outputs[0]

    def needed_steps(self) -> list[tuple[int, Expr]]:
        """Return the steps that the result reads. Go will not compile an unread variable."""
        needed, found = {ref.index for ref in _parts(self.result, ast.FeatureRef)}, []
        for index, step in reversed(list(enumerate(self.program.steps, self.program.inputs))):
            if index in needed:
                needed |= {ref.index for ref in _parts(step, ast.FeatureRef)}
                found.append((index, step))
        return found[::-1]


class Group(ast.Expr):  # type: ignore[misc]
    """Steps that make up one Java method."""

    def __init__(self, steps: list[tuple[int, Expr]]) -> None:
        self.steps = steps


def _parts(expr: Expr, kind: type) -> Iterator[Expr]:
    pending = [expr]
    while pending:
        if isinstance(expr := pending.pop(), kind):
            yield expr
        nested = (inner(expr) for k, inner in ast.NESTED_EXPRS_MAPPINGS if isinstance(expr, k))
        pending += next(nested, [])


def _writer(language: Language) -> Any:
    interpreter = getattr(interpreters, f"{language.interpreter}Interpreter")

    class Writer(interpreter):  # type: ignore[misc, valid-type]
        ast_size_per_subroutine_threshold = 1 << 60  # methods are cut by `interpret_program_expr`

        def __init__(self, **settings: str) -> None:
            super().__init__(**settings)
            self.variables: dict[int, str] = {}

        def interpret_num_val(self, expr: Expr, **context: Any) -> Any:
            if isfinite(expr.value):
                return super().interpret_num_val(expr, **context)
            self.with_math_module = True
            if expr.value != expr.value:
                return language.nan
            return language.infinity if expr.value > 0 else f"-{language.infinity}"

        def interpret_rounded(self, expr: Expr, **_: Any) -> str:
            return language.rounded.format(self._do_interpret(expr.expr))

        def interpret_feature_ref(self, expr: Expr, **context: Any) -> Any:
            return self.variables.get(expr.index) or super().interpret_feature_ref(expr, **context)

        def interpret_program_expr(self, whole: ProgramExpr, **_: Any) -> Any:
            if language is LANGUAGES["java"]:
                self._call_methods(whole)
                return self._do_interpret(whole.result)
            for index, step in whole.needed_steps():
                name = text = self._do_interpret(step)
                if not isinstance(step, ast.IfExpr):  # which has made a variable already
                    name = self._cg.add_var_declaration(1)
                    self._cg.add_var_assignment(name, text, 1)
                self.variables[index] = name
            return self._do_interpret(whole.result)

        def _call_methods(self, whole: ProgramExpr) -> None:
            """Java's methods are small, so steps are shared out, and kept in one array."""
            steps, program = whole.needed_steps(), whole.program
            numbers = {n.value for _, step in steps for n in _parts(step, ast.NumVal)}
            if len(numbers) > _MAX_JAVA_NUMBERS:
                raise CompileError(
                    f"the model has {len(numbers)} constants, and a Java class holds about "
                    f"{_MAX_JAVA_NUMBERS}; use the onnx target from Java"
                )
            length = program.inputs + len(program.steps)
            self._cg.add_code_line(f"input = java.util.Arrays.copyOf(input, {length});")
            groups, size = [Group([])], 0
            for step in steps:
                if (size := size + (own := ast.count_exprs(step[1]))) > _JAVA_METHOD_SIZE:
                    groups, size = [*groups, Group([])], own
                groups[-1].steps.append(step)
            for number, group in enumerate(groups):
                self.enqueue_subroutine(f"part{number}", group)
                self._cg.add_code_line(f"part{number}(input);")

        def interpret_group(self, group: Group, **_: Any) -> str:
            for index, step in group.steps:
                self._cg.add_var_assignment(f"input[{index}]", self._do_interpret(step), 1)
            return "0"

    return Writer


def readable_files(target: str, model: Model, options: Options) -> dict[str, bytes]:
    language, name = LANGUAGES[target], options.name
    forests = [stage for stage in every_stage(model.stages) if isinstance(stage, Forest)]
    sums = [stage for stage in every_stage(model.stages) if isinstance(stage, Linear)]
    nodes = sum(f.value.size for f in forests) + sum(np.count_nonzero(s.weights) for s in sums)
    if nodes > MAX_NODES:
        raise CompileError(
            f"the model has {nodes} nodes and weights, and readable source is limited to "
            f"{MAX_NODES}; use the c, python or onnx target"
        )
    settings = {"class_name": name[0].upper() + name[1:]} if target in ("java", "csharp") else {}
    stem = settings.get("class_name", name)
    code = _writer(language)(**settings).interpret(ProgramExpr(Program(options.rewrite(model))))
    note = f"{language.comment} Generated by Tocsin. {name}.json names the inputs and outputs.\n"
    return {
        f"{stem}.{language.suffix}": (note + language.head.format(name) + code).encode(),
        f"{name}.json": json.dumps(model.metadata(), indent=2).encode(),
    }
