"""Generated C, built for this machine and loaded into this process."""

import ctypes
import tempfile
from collections.abc import Callable
from importlib import import_module
from pathlib import Path
from typing import Any

import numpy as np

from tocsin_edge.core import Predict
from tocsin_edge.inference.predictors import native_engine
from tocsin_firmware import toolchain
from tocsin_firmware.backends.c import text
from tocsin_firmware.backends.c.source import entry_point
from tocsin_firmware.floats import Array
from tocsin_firmware.ir import Model

_NEW_ARRAY = 93  # PyArray_New's fixed place in numpy's table of functions


class NativeCode:
    """A loaded model. `quick` scores a plain array of floats, and gives None for other input."""

    def __init__(self, source: bytes, model: Model, name: str) -> None:
        glue = text.render("from_python.c", model=model, function=entry_point(model, name))
        code = toolchain.shared_library(source + glue.encode(), toolchain.HOST)
        with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as folder:
            Path(folder, "model.so").write_bytes(code)
            self._library = ctypes.CDLL(str(Path(folder, "model.so")))
        self._inputs, self._outputs = len(model.features), model.outputs
        self.quick = _as_builtin(self._library)

    def predict(self, rows: Array) -> Array:
        """One row of outputs for each row."""
        answers = self.quick(np.require(rows, np.float32, ["C", "A", "E"]).view(np.float32))
        assert answers is not None
        return answers.reshape(len(rows), self._outputs)

    def engine(self) -> Predict:
        """Return a function that scores one row a call, exactly as a gateway does."""
        return native_engine(self._library, self._inputs, self._outputs)


def _as_builtin(library: ctypes.CDLL) -> Callable[[Any], Array | None]:
    """Fills in `tocsin_python` of from_python.c, and wraps its method as a built-in function."""
    python, pointer, anything = ctypes.pythonapi, ctypes.c_void_p, ctypes.py_object
    open_capsule = ctypes.PYFUNCTYPE(pointer, anything, pointer)(("PyCapsule_GetPointer", python))
    numpy_table = open_capsule(import_module("numpy._core.multiarray")._ARRAY_API, None)
    functions = (python.Py_IncRef, python.PyEval_SaveThread, python.PyEval_RestoreThread)
    fields = [
        object.__basicsize__,
        *map(id, (np.ndarray, np.dtype(np.float32), np.dtype(np.float64))),
        ctypes.cast(numpy_table, ctypes.POINTER(pointer))[_NEW_ARRAY],
        *(ctypes.cast(function, pointer).value for function in functions),
    ]
    (pointer * len(fields)).in_dll(library, "tocsin_python")[:] = fields
    wrap = ctypes.PYFUNCTYPE(anything, pointer, anything, pointer)(("PyCFunction_NewEx", python))
    builtin: Callable[[Any], Array | None] = wrap(
        ctypes.addressof(pointer.in_dll(library, "tocsin_method")), anything(None), None
    )
    return builtin
