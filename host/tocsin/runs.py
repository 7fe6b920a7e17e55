"""A run: the folder that training writes, and that every later step reads.

run.json     what was learned from what, the feature definitions, alarm settings and metrics
model.npz    the model in the compiler's form, with answers from its training library
report.html
"""

import json
import shutil
import uuid
from dataclasses import dataclass, field
from itertools import count
from pathlib import Path
from typing import Any

from tocsin.records.table import Source
from tocsin_edge.base.errors import TocsinError, located
from tocsin_edge.base.files import write_atomically
from tocsin_edge.base.schema import decode, encode
from tocsin_edge.core.portable.spec import ModelAlarm, ModelSpec, Projection, Rise
from tocsin_firmware import ir, storage
from tocsin_firmware.model import CompiledModel
from tocsin_firmware.verification.compare import Evidence

FORMAT = 1
REPORT = "report.html"
_INDEX, _MODEL = "run.json", "model.npz"


@dataclass(frozen=True)
class Baseline:
    """The best simple rule, kept so that `evaluate` can show it beside the model."""

    text: str
    projection: Projection
    rise: Rise
    alarm: ModelAlarm


@dataclass(frozen=True)
class Run:
    format: int
    description: str
    recipe: str
    method: str  # how the figures were made
    model: str
    features: tuple[str, ...]
    classes: tuple[str, ...]
    spec: ModelSpec | None  # None if no gateway can feed it
    target: str | None
    normal: str | None  # the class with no alarm
    rule: Baseline | None
    time_columns: tuple[str, ...]
    id_column: str | None
    left_out: dict[str, str]
    metrics: dict[str, Any]
    data: tuple[Source, ...]
    span: tuple[str, ...]
    versions: dict[str, str]
    seed: int
    # Those seen in training, for each categorical column. The model takes text as its place here.
    categories: dict[str, tuple[str, ...]] = field(default_factory=dict)

    @property
    def is_for_tables(self) -> bool:
        """Its features are a table's columns, and each row stands by itself."""
        return not self.time_columns


def files(folder: Path) -> list[Path]:
    return [folder / name for name in (_INDEX, _MODEL, REPORT)]


def check_destination(folder: Path) -> None:
    is_empty = folder.is_dir() and not any(folder.iterdir())
    if folder.exists() and not is_empty and not (folder / _INDEX).is_file():
        raise TocsinError(f"{folder}: it exists and is not a run; choose another name with -o")
    if folder.resolve() in (Path.cwd(), *Path.cwd().parents):
        raise TocsinError(f"{folder}: a run needs a folder of its own; name one with -o")


def save(folder: Path, run: Run, model: ir.Model, evidence: Evidence, report: str) -> Path | None:
    """The run appears whole or not at all. One that was there is moved to the returned path."""
    check_destination(folder)
    folder = folder.resolve()
    draft, moved = folder.with_name(f".{folder.name}.{uuid.uuid4().hex[:8]}.part"), None
    draft.mkdir(parents=True)
    try:
        storage.save(draft / _MODEL, model, evidence)
        write_atomically(draft / REPORT, report.encode())
        write_atomically(
            draft / _INDEX, json.dumps(encode(run), indent=2, allow_nan=False).encode()
        )
        if (folder / _INDEX).exists():
            names = (folder.with_name(f"{folder.name}.old-{number}") for number in count(1))
            moved = folder.rename(next(name for name in names if not name.exists()))
        elif folder.exists():
            folder.rmdir()
        draft.rename(folder)
    finally:
        shutil.rmtree(draft, ignore_errors=True)
    return moved


def load(folder: Path) -> tuple[Run, CompiledModel]:
    index = folder / _INDEX
    if not index.is_file():
        raise TocsinError(f"{folder}: it is not a run; give the folder that `tocsin train` wrote")
    with located(index):
        try:
            stored = json.loads(index.read_bytes())
            if stored["format"] != FORMAT:
                raise TocsinError(f"it has format {stored['format']}; upgrade Tocsin")
        except (ValueError, KeyError, TypeError):
            raise TocsinError("it is damaged; restore it, or train again") from None
        run = decode(Run, stored)
    model = CompiledModel.load(folder / _MODEL)
    defined = [feature.name for feature in run.spec.inputs.features] if run.spec else run.features
    if model.features != list(defined):
        raise TocsinError(f"{folder}: {_INDEX} and {_MODEL} do not belong together; train again")
    return run, model
