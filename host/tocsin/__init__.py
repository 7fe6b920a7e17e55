"""Tocsin's host: train on a station's records, compile, sign.

model = tocsin.compile(fitted, sample=X)
"""

from typing import TYPE_CHECKING, Any

from tocsin_edge.base.errors import TocsinError
from tocsin_firmware.errors import CompileError

if TYPE_CHECKING:
    from tocsin_firmware.model import CompiledModel, compile

__all__ = ["CompileError", "CompiledModel", "TocsinError", "compile"]


def __getattr__(name: str) -> Any:
    """The compiler is imported on first use, so that the command starts at once."""
    if name not in __all__:
        raise AttributeError(f"module 'tocsin' has no attribute {name!r}")
    from tocsin_firmware import model

    return getattr(model, name)
