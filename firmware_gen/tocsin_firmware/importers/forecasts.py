"""Tocsin's own models of a river's coming level."""

from collections.abc import Callable
from typing import Any

from tocsin_firmware.importers.folding.view import View
from tocsin_firmware.importers.parts import Imported, linear, side_by_side, unsupported
from tocsin_firmware.ir import Apply, Pick, Select, Stages


def quantile_network(model: Any, view: View) -> Imported:
    if view.steps:
        raise unsupported(model, "a transformer before it")
    settings = (each.tolist() for each in (model.sources, model.fills, model.lows, model.highs))
    picks = (
        Pick(at, fill=f, low=low, high=high) for at, f, low, high in zip(*settings, strict=True)
    )
    stages: Stages = (Select(tuple(picks)), linear(*model.layers[0]))
    for layer in model.layers[1:]:
        stages += (Apply.RELU, linear(*layer))
    return Imported(stages)


def joined(convert: Callable[[Any, View], Imported], model: Any, view: View) -> Imported:
    return Imported(side_by_side([convert(each, view).stages for each in model.estimators_]))
