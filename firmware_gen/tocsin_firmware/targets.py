"""Every target: how to write it, and how to run what was written so that it can be verified."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from tocsin_edge.inference.predictors import onnx_session, python_engine
from tocsin_firmware.backends.c.source import c_files
from tocsin_firmware.backends.python.source import python_files
from tocsin_firmware.floats import Array
from tocsin_firmware.ir import Model
from tocsin_firmware.native import NativeCode
from tocsin_firmware.options import Options

Files = dict[str, bytes]
Runner = Callable[[Array], Array]

READABLE = ("readable-c", "readable-python", "javascript", "go", "rust", "java", "csharp")


@dataclass(frozen=True)
class Target:
    write: Callable[[Model, Options], Files]
    load: Callable[[Files, Model, Options], Runner]
    max_rows: int  # that verification runs through it


def _load_c(files: Files, model: Model, options: Options) -> Runner:
    return NativeCode(files[f"{options.name}.c"], model, options.name).predict


def _load_python(files: Files, model: Model, options: Options) -> Runner:
    predict = python_engine(files[f"{options.name}.py"], model.outputs)
    return lambda rows: np.array([predict(row) for row in rows.tolist()])


def _write_onnx(model: Model, options: Options) -> Files:
    from tocsin_firmware.backends.onnx_graph import onnx_files

    return onnx_files(model, options)


def _load_onnx(files: Files, _: Model, options: Options) -> Runner:
    session = onnx_session(files[f"{options.name}.onnx"])
    return lambda rows: np.vstack(
        [session.run(None, {"x": rows[at : at + 1024]})[0] for at in range(0, len(rows), 1024)]
    )


def _write_readable(language: str, model: Model, options: Options) -> Files:
    from tocsin_firmware.backends.readable.languages import readable_files

    return readable_files(language, model, options)


def _load_readable(files: Files, model: Model, options: Options) -> Runner:
    """Run the same program in its Python spelling, so that users need no toolchain."""
    module: dict[str, Any] = {}
    if (name := f"{options.name}.py") not in files:
        files = _write_readable("readable-python", model, options)
    exec(files[name], module)
    return lambda rows: np.vstack([module["score"](row) for row in rows.tolist()])


TARGETS = {
    "c": Target(c_files, _load_c, 1_000_000),
    "python": Target(python_files, _load_python, 4000),
    "onnx": Target(_write_onnx, _load_onnx, 20_000),
    **{name: Target(partial(_write_readable, name), _load_readable, 2000) for name in READABLE},
}
