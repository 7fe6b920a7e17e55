"""The engines that can run a compiled model, and the processors that a bundle is built for."""

import os
import sys
from enum import Enum


class Engine(Enum):
    NATIVE = "native"
    ONNX = "onnx"
    PYTHON = "python"


ARCHITECTURES = ("x86_64", "aarch64", "armv7", "armv6")


def runnable_architectures() -> list[str]:
    """Those that this process can load, best first."""
    if sys.platform != "linux":
        return []
    machine = os.uname().machine.lower()
    # A 64-bit kernel under a 32-bit system is Raspberry Pi OS's default on a Pi 4.
    if sys.maxsize > 2**32:
        return [name for name in ARCHITECTURES if name == machine]
    if machine.startswith(("aarch64", "armv8", "armv7")):
        return ["armv7", "armv6"]
    return ["armv6"] if machine.startswith("armv6") else []
