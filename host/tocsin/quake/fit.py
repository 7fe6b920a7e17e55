"""Fits the two forests: how hard the ground will shake, and whether it is the ground at all."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.ndimage import maximum_filter1d
from sklearn.multioutput import MultiOutputRegressor

from tocsin.openmp import provide_libgomp
from tocsin.quake.frames import Frames
from tocsin_edge.base.errors import TocsinError
from tocsin_edge.seismic.features import FEATURES, FOR_CAUSE, FOR_PEAK
from tocsin_edge.seismic.motion import FRAME_S
from tocsin_firmware.floats import Array

HORIZON_S = 9.0
_ROWS = 60_000  # drawn for each forest; neighbouring frames say much the same
_FELT_GAL = 3.0  # weaker frames lead to no alarm, so their cause does not matter
_TREES = {"learning_rate": 0.06, "num_leaves": 24, "min_child_samples": 100, "max_bin": 63}
_TREES |= {"colsample_bytree": 0.4, "extra_trees": True}


@dataclass(frozen=True, eq=False)
class Example:
    """One record's plausible frames, to learn from."""

    event: str | None  # None for noise
    rows: Array
    log_peaks: Array  # of the shaking from each frame to `HORIZON_S` later
    felt: Array

    @classmethod
    def of(cls, frames: Frames, event: str | None) -> "Example":
        span = round(HORIZON_S / FRAME_S)
        coming = maximum_filter1d(frames.peaks, span, origin=-(span // 2), mode="constant")
        peaks = np.maximum(coming, frames.recent_peaks)[frames.plausible]
        felt = frames.recent_peaks[frames.plausible] > _FELT_GAL
        return cls(event, frames.rows, np.log(np.maximum(peaks, 0.1)), felt)


def fit(examples: Sequence[Example], seed: int) -> MultiOutputRegressor:
    random = np.random.default_rng(seed)
    forests = [_fit_peak(examples, random), _fit_cause(examples, random)]
    model = MultiOutputRegressor(forests[0])  # put together by hand, as they learn from other rows
    model.estimators_ = forests
    model.n_features_in_ = len(FEATURES)
    return model


def _fit_peak(examples: Sequence[Example], random: np.random.Generator) -> Any:
    quakes = [each for each in examples if each.event and len(each.rows)]
    if not quakes:
        raise TocsinError("no earthquake record rises above its noise; check their unit")
    weights = _weights(
        quakes, (np.full(len(each.rows), len(each.rows) ** -0.75) for each in quakes)
    )
    drawn = random.choice(len(weights), min(_ROWS, 2 * len(weights)), p=weights)
    rows = np.vstack([each.rows for each in quakes])[drawn]
    peaks = np.concatenate([each.log_peaks for each in quakes])[drawn]
    return _forest("regression", 250, random).fit(_only(FOR_PEAK, rows), peaks)


def _fit_cause(examples: Sequence[Example], random: np.random.Generator) -> Any:
    parts = []
    for is_quake in (True, False):
        side = [each for each in examples if bool(each.event) is is_quake and each.felt.any()]
        if not side:
            raise TocsinError(f"no earthquake record reaches {_FELT_GAL:g} gal; check their unit")
        # The first seconds count most, since that is when an alarm is decided.
        early = (each.felt / (60.0 + np.cumsum(each.felt)) for each in side)
        weights = _weights(side, early)
        drawn = random.choice(len(weights), min(_ROWS // 2, 2 * len(weights)), p=weights)
        parts.append(np.vstack([each.rows for each in side])[drawn])
    causes = np.repeat([1.0, 0.0], [len(part) for part in parts])
    forest = _forest("cross_entropy", 200, random).set_params(learning_rate=0.12, num_leaves=48)
    return forest.fit(_only(FOR_CAUSE, np.vstack(parts)), causes)


def _only(names: Sequence[str], rows: Array) -> Array:
    """Blank the other features, so that no tree splits on them."""
    return np.where(np.isin(FEATURES, names), rows, np.float32(0))


def _weights(examples: Sequence[Example], by_frame: Iterable[Array]) -> Array:
    """Keep an earthquake that hundreds of stations recorded from outweighing the rest."""
    records = Counter(each.event for each in examples)
    pairs = zip(examples, by_frame, strict=True)
    weights = np.concatenate([own / records[each.event] ** 0.5 for each, own in pairs])
    return np.asarray(weights / weights.sum())


def _forest(objective: str, trees: int, random: np.random.Generator) -> Any:
    provide_libgomp()
    from lightgbm import LGBMRegressor

    settings: dict[str, Any] = {"deterministic": True, "force_col_wise": True, **_TREES}
    seed = int(random.integers(2**31))
    return LGBMRegressor(
        objective=objective, n_estimators=trees, random_state=seed, n_jobs=1, verbose=-1, **settings
    )
