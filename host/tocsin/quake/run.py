"""An earthquake run. Its folder holds the same three files as any other run's."""

import json
from dataclasses import dataclass
from pathlib import Path

from tocsin import runs
from tocsin.quake.scoring import QuakeScore
from tocsin_edge.base.errors import TocsinError, located
from tocsin_edge.base.schema import decode
from tocsin_edge.seismic.features import FEATURES, Thresholds
from tocsin_edge.seismic.motion import DEFINITION
from tocsin_firmware.model import CompiledModel

FORMAT = 2  # 0.1.0 takes any run of format 1 for its own


@dataclass(frozen=True)
class Comparison:
    """The model and the rule at one limit, on earthquakes that neither was fitted on."""

    limit: float
    model: QuakeScore
    rule: QuakeScore
    rule_text: str


@dataclass(frozen=True, kw_only=True)
class QuakeRun:
    thresholds: Thresholds
    comparisons: tuple[Comparison, ...]
    earthquakes: int
    records: int
    folds: int
    seed: int
    credits: tuple[str, ...] = ()  # the sources of the starter model's records
    definition: int = DEFINITION
    task: str = "quake"
    format: int = FORMAT

    @property
    def description(self) -> str:
        return f"warns of ground shaking of {self.thresholds.limit:g} gal"

    @property
    def nearest(self) -> Comparison:
        """The figures at this run's limit, or at the nearest limit that was scored."""
        limit = self.thresholds.limit
        return min(self.comparisons, key=lambda c: max(c.limit / limit, limit / c.limit))


def thresholds_for(limit: float) -> Thresholds:
    """The model's guess at the peak is as often low as high, and a miss is worse than a false
    alarm. So it warns when it expects about 70% of the limit."""
    return Thresholds(limit, expected=round(0.72 * limit, 2), confidence=0.87)


def load(folder: Path) -> tuple[QuakeRun, CompiledModel]:
    if not runs.is_quake(folder):
        raise TocsinError(
            f"{folder}: it is not an earthquake run; give the folder that `tocsin quake starter` "
            "or `tocsin quake train` wrote"
        )
    index, model_file, *_ = runs.files(folder)
    with located(index):
        stored = json.loads(index.read_bytes())
        if (stored.get("format"), stored.get("definition")) != (FORMAT, DEFINITION):
            raise TocsinError("a later Tocsin wrote it; upgrade Tocsin")
        run = decode(QuakeRun, stored)
    model = CompiledModel.load(model_file)
    if len(model.features) != len(FEATURES):
        raise TocsinError(f"{folder}: its files do not belong together; train again")
    return run, model
