"""The gateway's `Motion`, translated to C, which turns a whole record into frames at once."""

import ctypes
import tempfile
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache, reduce
from pathlib import Path

import jinja2
import numpy as np

from tocsin.quake.accelerogram import Accelerogram
from tocsin_edge.seismic import motion
from tocsin_edge.seismic.features import LEVELS, Thresholds, features
from tocsin_firmware import toolchain
from tocsin_firmware.floats import Array
from tocsin_firmware.node.library import render
from tocsin_firmware.node.py2c.program import program_of
from tocsin_firmware.node.py2c.translate import Translator
from tocsin_firmware.node.py2c.values import REAL, Code, as_kind

_COLUMNS = ("peak", "screen.peak", "screen.plausible", "screen.shaking", *LEVELS)


@dataclass(frozen=True, eq=False)
class Frames:
    """A record's frames. The model is asked only about the plausible ones."""

    times: Array  # of each frame's last sample
    peaks: Array
    recent_peaks: Array
    shaking: Array
    plausible: Array  # the numbers of those frames
    rows: Array  # their features

    def first_alarm(self, thresholds: Thresholds, answers: Array) -> float:
        """Return when the alarm first sounds, or infinity. `answers` are the model's, to `rows`."""
        sounds = thresholds.is_reached(self.shaking)
        sounds[self.plausible] |= thresholds.is_coming(*answers.astype(np.float64).T)
        return float(self.times[sounds.argmax()]) if sounds.any() else np.inf


def frames_of(record: Accelerogram) -> Frames:
    samples = np.ascontiguousarray(record.samples, np.float64)
    table = np.empty((len(samples) // 2 + 1, 1 + len(_COLUMNS)))
    table = table[: _native()(samples, len(samples), record.rate, table)]
    last_samples, peaks, recent_peaks, is_plausible, shaking = table[:, :5].T.copy()
    plausible = np.flatnonzero(is_plausible)
    rows = np.column_stack(features(list(table[plausible, 5:].T))).astype(np.float32)
    times = record.times[last_samples.astype(int)]
    return Frames(times, peaks, recent_peaks, shaking, plausible, rows)


@cache
def _native() -> Callable[[Array, int, float, Array], int]:
    """The C function keeps its state in statics, so it is for one thread at a time."""
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as folder:
        path = Path(folder, "motion.so")
        path.write_bytes(toolchain.shared_library(_source(), toolchain.HOST))
        function = ctypes.PyDLL(str(path)).frames_of
    array = np.ctypeslib.ndpointer(np.float64, flags="C")
    function.argtypes = (array, ctypes.c_int64, ctypes.c_double, array)
    function.restype = ctypes.c_int64
    return function


def _source() -> bytes:
    translator, root = Translator(motion.__name__), motion.Motion()

    def keep(name: str, part: object) -> None:
        translator.keep(name, [part])
        for attribute, value in vars(part).items():
            if type(value).__module__ == motion.__name__:
                keep(f"{name}_{attribute}", value)

    keep("motion", root)
    sample = [Code(f"sample[{axis}]", REAL) for axis in range(3)]
    start = translator.method(root, "start", Code("rate", REAL), *sample).text
    add = translator.method(root, "add", *sample).text
    columns = [reduce(translator.attribute, name.split("."), root) for name in _COLUMNS]
    return render(
        "motion.c",
        jinja2.PackageLoader(str(__package__)),
        program=program_of(translator, [start, add]),
        start=start,
        add=add,
        columns=[as_kind(column, REAL) for column in columns],
    )
