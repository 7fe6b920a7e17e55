"""The ways to run a compiled model: as a native library, in ONNX Runtime, and in pure Python."""

import ctypes
import os
import platform
import struct
import sys
from collections.abc import Sequence
from enum import Enum
from typing import Any

from tocsin_edge.core.pipeline import Predict


class Engine(Enum):
    NATIVE = "native"
    ONNX = "onnx"
    PYTHON = "python"


ARCHITECTURES = ("x86_64", "aarch64", "armv7", "armv6")


def runnable_architectures() -> list[str]:
    """Those that this process can load, best first."""
    if sys.platform != "linux":
        return []
    machine = platform.machine().lower()
    # A 64-bit kernel under a 32-bit system is Raspberry Pi OS's default on a Pi 4.
    if sys.maxsize > 2**32:
        return [name for name in ARCHITECTURES if name == machine]
    if machine.startswith(("aarch64", "armv8", "armv7")):
        return ["armv7", "armv6"]
    return ["armv6"] if machine.startswith("armv6") else []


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
    function = library["model_predict" if outputs == 1 else "model_predict_proba"]
    function.restype = None
    pack, unpack = struct.Struct(f"{inputs}f").pack, struct.Struct(f"{outputs}f").unpack
    answer = ctypes.create_string_buffer(4 * outputs)

    def predict(row: Sequence[float]) -> Sequence[float]:
        function(pack(*row), answer)
        return unpack(answer)

    return predict


def python_engine(source: bytes, outputs: int) -> Predict:
    module: dict[str, Any] = {}
    exec(compile(source, "model.py", "exec"), module)
    function = module["predict" if outputs == 1 else "predict_proba"]
    floats = struct.Struct(f"{outputs}f")

    def predict(row: Sequence[float]) -> Sequence[float]:
        answer = function(row)
        # Rounded as the native engine's answer is, so that both fall on one side of a threshold.
        return floats.unpack(floats.pack(answer) if outputs == 1 else floats.pack(*answer))

    return predict


def onnx_session(graph: bytes) -> Any:
    import onnxruntime  # optional on a gateway, where the user installs it

    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads, options.log_severity_level = 1, 3
    return onnxruntime.InferenceSession(graph, options, providers=["CPUExecutionProvider"])


def onnx_engine(graph: bytes) -> Predict:
    session = onnx_session(graph)
    return lambda row: session.run(None, {"x": [list(row)]})[0][0].tolist()
