"""What a report is about."""

from dataclasses import dataclass
from typing import Any

from tocsin.evaluation.flood_events import FloodView
from tocsin.runs import Run
from tocsin_firmware.model import CompiledModel


@dataclass(frozen=True, eq=False)
class Subject:
    run: Run
    metrics: dict[str, Any]  # the run's own, or those from another record
    method: str  # how they were made
    model: CompiledModel
    floods: FloodView | None = None
