"""What a back end is asked for."""

import re
from dataclasses import dataclass, replace

from tocsin_edge.base.errors import suggest
from tocsin_firmware import passes
from tocsin_firmware.errors import CompileError
from tocsin_firmware.ir import Model

_GOALS = {
    "speed": frozenset({*passes.PASSES, "masks", "feature_tables", "boxes", "branches"}),
    "size": frozenset({*passes.PASSES, "packing"}),
    "mcu": frozenset({*passes.PASSES, "only_branches"}),
    "none": frozenset[str](),
}


@dataclass(frozen=True)
class Options:
    name: str = "model"
    optimisations: frozenset[str] = _GOALS["speed"]

    @classmethod
    def of(cls, name: str, optimize: str) -> "Options":
        if not re.fullmatch(r"[A-Za-z][A-Za-z0-9_]{0,63}", name):
            raise CompileError(f"the name {name!r} must be a letter, then letters, digits or _")
        if optimize not in _GOALS:
            raise CompileError(f"optimize={optimize!r} is unknown; {suggest(optimize, _GOALS)}")
        return cls(name, _GOALS[optimize])

    @property
    def for_microcontroller(self) -> bool:
        return bool({"packing", "only_branches"} & self.optimisations)

    def rewrite(self, model: Model) -> Model:
        for name, rewrite in passes.PASSES.items():
            if name in self.optimisations:
                model = replace(model, stages=passes.each_forest(model.stages, rewrite))
        return model
