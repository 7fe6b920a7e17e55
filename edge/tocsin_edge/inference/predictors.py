"""A compiled model as a function: a native library, an ONNX Runtime session, or pure Python.

A gateway's model process imports only this module, so each import here costs memory for good.
"""

import ctypes
import marshal
import os
import struct
from collections.abc import Callable, Sequence

from tocsin_edge.core import Predict


def load(engine: str, code: bytes, inputs: int, outputs: int) -> Predict:
    """Return the model in `code` as a function. `engine` is the value of an `Engine`."""
    if engine == "onnx":
        return onnx_engine(code)
    if engine == "python":
        return python_engine(code, outputs)
    return native_engine(open_library(code), inputs, outputs)


def serve() -> None:
    """Be a `ModelProcess`: read the model, say so, then answer each row until the gateway stops."""
    with os.fdopen(0, "rb") as requests:
        engine, code, inputs, outputs = marshal.load(requests)
        predict = load(engine, code, inputs, outputs)
        del code
        row, answer = struct.Struct(f"{inputs}f"), struct.Struct(f"{outputs}f")
        os.write(0, b"!")
        while packed := requests.read(row.size):
            os.write(0, answer.pack(*predict(row.unpack(packed))))


def open_library(code: bytes) -> ctypes.CDLL:
    """Load from memory, which works with the disk full, read-only or mounted noexec."""
    # The descriptor stays open: the loader knows a library by its path, so paths must not recur.
    descriptor = os.memfd_create("tocsin-model")
    with os.fdopen(descriptor, "wb", closefd=False) as file:
        file.write(code)
    try:
        return ctypes.CDLL(f"/proc/self/fd/{descriptor}")
    except OSError:
        os.close(descriptor)
        raise


def native_engine(library: ctypes.CDLL, inputs: int, outputs: int) -> Predict:
    """The result is for one thread at a time: it reuses its output buffer."""
    function = getattr(library, "model_predict_proba", None) or library["model_predict"]
    function.restype = None
    pack, unpack = struct.Struct(f"{inputs}f").pack, struct.Struct(f"{outputs}f").unpack
    answer = ctypes.create_string_buffer(4 * outputs)

    def predict(row: Sequence[float]) -> Sequence[float]:
        function(pack(*row), answer)
        return unpack(answer)

    return predict


def python_engine(source: bytes, outputs: int) -> Predict:
    module: dict[str, Callable[..., Sequence[float]]] = {}
    exec(compile(source, "model.py", "exec"), module)
    function = module.get("predict_proba") or module["predict"]
    floats = struct.Struct(f"{outputs}f")

    def predict(row: Sequence[float]) -> Sequence[float]:
        answer = function(row)
        # Rounded as the native engine's answer is, so that both fall on one side of a threshold.
        return floats.unpack(floats.pack(answer) if outputs == 1 else floats.pack(*answer))

    return predict


def onnx_session(graph: bytes):  # type: ignore[no-untyped-def]  # `typing` is 1 MiB
    import onnxruntime  # optional on a gateway, where the user installs it

    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads, options.log_severity_level = 1, 3
    return onnxruntime.InferenceSession(graph, options, providers=["CPUExecutionProvider"])


def onnx_engine(graph: bytes) -> Predict:
    session = onnx_session(graph)
    return lambda row: session.run(None, {"x": [list(row)]})[0][0].tolist()
