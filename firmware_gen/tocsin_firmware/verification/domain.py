"""Learns which inputs the training library rejects, by asking it."""

from collections.abc import Callable
from math import inf, nan

import numpy as np

from tocsin_firmware import floats
from tocsin_firmware.floats import LARGEST, Array
from tocsin_firmware.importers.folding.library_forest import single_precision
from tocsin_firmware.importers.folding.sample import Sample
from tocsin_firmware.importers.folding.thresholds import last_at_most
from tocsin_firmware.importers.folding.view import ImportNotes
from tocsin_firmware.ir import Domain, Lookup, look_up
from tocsin_firmware.verification.oracle import Oracle


def find_domain(oracle: Oracle, sample: Sample, notes: ImportNotes) -> Domain:
    width = len(sample.names)
    base = sample.encode(1)
    numbers = np.array([not sample.is_text(at) for at in range(width)])

    def accepts(inputs: Array, values: Array) -> bool:
        row = base.copy()
        row[0, inputs] = values[inputs]
        try:
            return bool(np.isfinite(oracle.answer(sample.decode(row))).all())
        except (ValueError, TypeError, OverflowError):
            return False

    def accepted(asked: Array, values: Array) -> Array:
        """For each input, whether the library takes that value. True where it is not asked."""
        asked = asked.copy()
        for refusal in notes.refusals:
            at = refusal.source
            asked[at] &= not look_up(refusal, values[at : at + 1])[0, 0]
        found = np.ones(width, bool)
        _find_rejected(np.flatnonzero(asked), lambda some: accepts(some, values), notes, found)
        return found

    takes_nan = accepted(np.ones(width, bool), np.full(width, nan, np.float32))
    bounds = []
    for sign in (-1.0, 1.0):
        takes_infinity = accepted(numbers, np.full(width, sign * inf, np.float32))
        bound = np.full(width, LARGEST, np.float32)
        if not takes_infinity.all():
            # A scaler can carry a finite input past float32's range, which some models reject.
            last = _last_finite(notes, width, sign)
            asked = ~takes_infinity & (last < LARGEST)
            bound = np.where(accepted(asked, sign * floats.after(last)), bound, last)
        bounds.append(floats.to_float32(sign * np.where(takes_infinity, inf, bound)))
    low, high = bounds
    for source, first, end in sorted(notes.undefined):
        if not accepts(np.array([source]), np.full(width, end, np.float32)):
            if first <= low[source]:
                low[source] = max(low[source], floats.after(end))
            else:
                edges = floats.to_float32([floats.before(first), end])
                notes.refusals.append(Lookup(source, edges, np.array([[0.0], [1.0], [0.0], [0.0]])))
    return Domain(low, high, takes_nan, tuple(notes.refusals))


def _find_rejected(
    inputs: Array, accepts: Callable[[Array], bool], notes: ImportNotes, found: Array
) -> None:
    if not len(inputs) or accepts(inputs):
        return
    if len(inputs) == 1 or not notes.columns_differ:
        found[inputs] = False
        return
    for half in np.array_split(inputs, 2):
        _find_rejected(half, accepts, notes, found)


def _last_finite(notes: ImportNotes, width: int, sign: float) -> Array:
    """For each input, the largest magnitude of this sign that no scaler makes infinite."""
    last = np.full(width, LARGEST, np.float32)
    for view, seen in notes.scaled:
        columns = [c for c in seen if view.columns[c].is_linear and view.columns[c].scale > 1]
        limits = np.full(len(columns), LARGEST if sign > 0 else np.nextafter(-LARGEST, -inf))
        found = last_at_most(view, np.array(columns, int), limits, single_precision)
        sources = np.array([view.columns[at].source for at in columns], int)
        np.minimum.at(last, sources, np.abs(floats.at_position(found + (sign < 0))))
    return last
