"""Tocsin's own classifier that has one model for known places, and another for the rest."""

from collections.abc import Callable
from typing import Any

import numpy as np

from tocsin_firmware.importers.folding.view import View
from tocsin_firmware.importers.parts import Imported, linear, side_by_side, unsupported
from tocsin_firmware.ir import Apply, Pick, Select


def by_place(convert: Callable[[Any, View], Imported], model: Any, view: View) -> Imported:
    """The gate is 1 or 0. Taking 2 from a probability and then clipping at 0 switches it off."""
    if view.steps:
        raise unsupported(model, "a transformer before it")
    view.notes.columns_differ = True
    gate = (
        *side_by_side([(vote,) for vote in model.votes]),
        linear(np.ones((len(model.votes), 1))),
        Select((Pick(0, low=0.0, high=1.0),)),
    )
    members = [convert(each, view).stages for each in (model.known, model.elsewhere)]
    count = len(model.classes_)
    switch = np.vstack([np.eye(2 * count), np.repeat([2.0, -2.0], count)])
    return Imported(
        (
            *side_by_side([*members, gate]),
            linear(switch, np.repeat([-2.0, 0.0], count)),
            Apply.RELU,
            linear(np.vstack([np.eye(count)] * 2)),
        )
    )
