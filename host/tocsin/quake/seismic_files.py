"""miniSEED with StationXML, and the strong-motion formats, read through ObsPy."""

import warnings
from collections import defaultdict
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from tocsin.quake.accelerogram import Accelerogram
from tocsin_edge.base.errors import TocsinError, located
from tocsin_edge.seismic.units import gal_in, scale_from_gravity

# The last letter of a SEED channel, or the start of a K-NET or KiK-net one.
_AXES = {"Z": "z", "3": "z", "E": "x", "1": "x", "X": "x", "N": "y", "2": "y", "Y": "y"}
_KNET_AXES = {"UD": "z", "EW": "x", "NS": "y"}
_CALIBRATED = ("KNET", "KINEMETRICS_EVT")  # ObsPy gives these a `calib` in m/s²
_SAC_ACCELERATION, _GAL_IN_NM = 8, 1e-7


def read_seismic(files: Sequence[Path], root: Path, scale: float | None) -> Iterator[Accelerogram]:
    """Read a record for each instrument in each folder. Its axes may be in separate files."""
    try:
        import obspy
    except ImportError:
        raise TocsinError(
            f"{files[0]}: it is no CSV or Parquet file, so it needs ObsPy; "
            "install that with `pip install 'tocsin[seismic]'`"
        ) from None
    folders: dict[Path, list[Path]] = defaultdict(list)
    for path in files:
        if path.suffix.lower() != ".xml":
            folders[path.parent].append(path)
    for folder, paths in folders.items():
        inventory = obspy.Inventory()
        for near in (folder, *folder.parents):
            if near.is_relative_to(root):
                for path in sorted(near.glob("*.[xX][mM][lL]")):
                    inventory += _opened(obspy.read_inventory, path, "StationXML")
        yield from _records(paths, root, inventory, scale)


def _opened(read: Any, path: Path, kind: str) -> Any:
    with path.open("rb") as file, warnings.catch_warnings():  # ObsPy takes a name as a pattern
        warnings.simplefilter("ignore")
        try:
            return read(file)
        except Exception:  # each of ObsPy's readers fails in its own way
            raise TocsinError(f"{path}: ObsPy cannot read it as {kind}; move it away") from None


def _records(
    paths: list[Path], root: Path, inventory: Any, scale: float | None
) -> Iterator[Accelerogram]:
    import obspy

    instruments: dict[str, dict[str, list[Any]]] = defaultdict(lambda: defaultdict(list))
    sources: dict[str, Path] = {}
    for path in paths:
        for trace in _opened(obspy.read, path, "a waveform"):
            instrument, axis = _place(trace)
            if axis:
                sources.setdefault(instrument, path)
                instruments[instrument][axis].append(trace)
    # A Raspberry Shake, like many stations, records a geophone beside its accelerometer.
    stations = {name.rsplit(".", 2)[0] for name in instruments if name.endswith("N")}
    kept = [n for n in instruments if n.endswith("N") or n.rsplit(".", 2)[0] not in stations]
    if not kept:
        raise TocsinError(f"{paths[0]}: its channels name no axes; name them like HNZ, HNE and HNN")
    for instrument in kept:
        path, axes = sources[instrument], instruments[instrument]
        name = path.relative_to(root).as_posix()
        if sum(sources[other] == path for other in kept) > 1:
            name += f"#{instrument}"
        with located(path):
            if len(axes) < 3:
                raise TocsinError(f"{instrument} lacks an axis; put all three in one folder")
            yield _joined(name, [axes[axis] for axis in "zxy"], inventory, scale)


def _place(trace: Any) -> tuple[str, str | None]:
    """Return which instrument a trace is from, and which of its axes."""
    stats = trace.stats
    station, channel = f"{stats.network}.{stats.station}.{stats.location}", stats.channel.upper()
    if channel[:2] in _KNET_AXES:
        return f"{station}.{channel[2:]}", _KNET_AXES[channel[:2]]
    if stats._format == "KINEMETRICS_EVT" and channel in ("0", "1", "2"):
        return f"{station}.", "xyz"[int(channel)]
    return f"{station}.{channel[:-1]}", _AXES.get(channel[-1:])


def _joined(name: str, axes: list[list[Any]], inventory: Any, scale: float | None) -> Accelerogram:
    traces = [trace for axis in axes for trace in axis]
    rate = traces[0].stats.sampling_rate
    if any(abs(trace.stats.sampling_rate / rate - 1) > 1e-3 for trace in traces):
        raise TocsinError("its axes have different sample rates; resample them")
    start = min(trace.stats.starttime for trace in traces)
    numbers, values = [], []
    for axis in axes:
        firsts = [round((trace.stats.starttime - start) * rate) for trace in axis]
        spans = [at + np.arange(len(trace)) for at, trace in zip(firsts, axis, strict=True)]
        own, kept = np.unique(np.concatenate(spans), return_index=True)
        numbers.append(own)
        values.append(np.concatenate([trace.data for trace in axis]).astype(float)[kept])
    shared = np.intersect1d(np.intersect1d(numbers[0], numbers[1]), numbers[2])
    if len(shared) < 2:
        raise TocsinError("its axes cover different times")
    columns = zip(numbers, values, strict=True)
    samples = np.column_stack([each[own.searchsorted(shared)] for own, each in columns])
    scales = [_stated_scale(axis[0], inventory) or scale for axis in axes]
    if None in scales and traces[0].data.dtype.kind == "f":
        scales = [scale_from_gravity(samples[:20].mean(axis=0))] * 3
    if None in scales:
        raise TocsinError(
            f"nothing gives the unit of {traces[0].id}; put its StationXML in the folder, "
            "or give --unit"
        )
    return Accelerogram.of(name, shared / rate, samples * np.array(scales))


def _stated_scale(trace: Any, inventory: Any) -> float | None:
    """Return the gal in one count, from StationXML or from the file's own header."""
    stats = trace.stats
    if stats._format in _CALIBRATED:
        return 100.0 * float(stats.calib)
    matching = inventory.select(*trace.id.split("."), time=stats.starttime)
    for channel in (c for network in matching for station in network for c in station):
        if channel.response and (sensitivity := channel.response.instrument_sensitivity):
            if (scale := gal_in(sensitivity.input_units)) is None:
                raise TocsinError(
                    f"{trace.id} measures {sensitivity.input_units}, and is no accelerometer"
                )
            return scale / float(sensitivity.value)
    if stats._format == "SAC" and stats.sac.get("idep") == _SAC_ACCELERATION:
        return _GAL_IN_NM
    return None
