"""A verified model on disk: the IR and the library's answers, as arrays and JSON with no pickle."""

import dataclasses
import io
import json
import zipfile
import zlib
from enum import Enum
from pathlib import Path
from typing import Any

import numpy as np

from tocsin_edge.base.errors import TocsinError
from tocsin_edge.base.files import write_atomically
from tocsin_firmware import ir
from tocsin_firmware.floats import Array
from tocsin_firmware.verification.compare import Evidence

FORMAT = 1
_KEPT_ROWS = 4000
_KINDS: dict[str, Any] = {
    kind.__name__: kind
    for kind in (*ir.Stage.__args__, ir.Pick, ir.Box, ir.Domain, ir.Model, Evidence)
}


def save(path: Path, model: ir.Model, evidence: Evidence) -> None:
    arrays: dict[str, Any] = {}
    parts = _flatten((model, evidence.thinned(_KEPT_ROWS)), arrays)
    index = json.dumps({"format": FORMAT, "parts": parts}).encode()
    content = io.BytesIO()
    np.savez_compressed(content, index=np.frombuffer(index, np.uint8), **arrays)
    write_atomically(path, content.getvalue())


def load(path: Path) -> tuple[ir.Model, Evidence]:
    try:
        with np.load(path, allow_pickle=False) as arrays:
            index = json.loads(arrays["index"].tobytes())
            if index["format"] != FORMAT:
                raise TocsinError(f"{path}: it has format {index['format']}; upgrade Tocsin")
            model, evidence = _rebuild(index["parts"], arrays)
    except (ValueError, KeyError, TypeError, EOFError, zipfile.BadZipFile, zlib.error):
        raise TocsinError(f"{path}: it is damaged; restore it, or train again") from None
    return model, evidence


def _flatten(value: Any, arrays: dict[str, Array]) -> Any:
    if isinstance(value, np.ndarray):
        arrays[name := f"a{len(arrays)}"] = value
        return {"array": name}
    if isinstance(value, Enum):
        return {"kind": type(value).__name__, "fields": {"value": value.value}}
    if dataclasses.is_dataclass(value):
        fields = {f.name: getattr(value, f.name) for f in dataclasses.fields(value)}
        flat = {name: _flatten(item, arrays) for name, item in fields.items()}
        return {"kind": type(value).__name__, "fields": flat}
    if isinstance(value, tuple):
        return [_flatten(item, arrays) for item in value]
    return value.item() if isinstance(value, np.generic) else value


def _rebuild(value: Any, arrays: Any) -> Any:
    if isinstance(value, list):
        return tuple(_rebuild(item, arrays) for item in value)
    if not isinstance(value, dict):
        return value
    if "array" in value:
        return arrays[value["array"]]
    fields = {name: _rebuild(item, arrays) for name, item in value["fields"].items()}
    return _KINDS[value["kind"]](**fields)
