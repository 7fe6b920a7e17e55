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
_EVT_VERTICALS = (
    "Z",
    "V",
    "UP",
    "UD",
)  # as a station's owner may have named the channel
_CALIBRATED = ("KNET", "KINEMETRICS_EVT")  # ObsPy gives these a `calib` in m/s²
_SAC_ACCELERATION, _GAL_IN_NM = 8, 1e-7
_SAC_OTHERS = {6: "displacement", 7: "velocity"}
_FAINTEST_GAL = 1e-3  # a whole record that spans less than this is in some other unit
_A_WAVEFORM = "a waveform; convert it to miniSEED or CSV, or move it away"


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
                    inventory += _opened(obspy.read_inventory, path, "StationXML; move it away")
        yield from _records(paths, root, inventory, scale)


def _opened(read: Any, path: Path, kind: str) -> Any:
    """`kind` says what it should be, and what to do if it is not."""
    with path.open("rb") as file, warnings.catch_warnings():  # ObsPy takes a name as a pattern
        warnings.simplefilter("ignore")
        try:
            return read(file)
        except Exception:  # each of ObsPy's readers fails in its own way
            raise TocsinError(f"{path}: ObsPy cannot read it as {kind}") from None


def _records(
    paths: list[Path], root: Path, inventory: Any, scale: float | None
) -> Iterator[Accelerogram]:
    import obspy

    instruments: dict[str, dict[str, list[Any]]] = defaultdict(lambda: defaultdict(list))
    sources: dict[str, Path] = {}
    for path in paths:
        stream = _opened(obspy.read, path, _A_WAVEFORM)
        for trace in stream:
            instrument, axis = _place(trace, stream)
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


def _place(trace: Any, stream: Any) -> tuple[str, str | None]:
    """Return which instrument a trace is from, and which of its axes."""
    stats = trace.stats
    station, channel = f"{stats.network}.{stats.station}.{stats.location}", stats.channel.upper()
    if stats._format in _CALIBRATED:  # each file holds one trigger, and a folder may hold several
        station += stats.starttime.strftime("%Y%m%dT%H%M%S")
    if channel[:2] in _KNET_AXES:
        return f"{station}.{channel[2:]}", _KNET_AXES[channel[:2]]
    if stats._format == "KINEMETRICS_EVT":  # three channels to each sensor
        sensor, at = divmod(int(channel), 3)
        names = [t.stats.kinemetrics_evt.chan_id.upper() for t in stream[3 * sensor :][:3]]
        vertical = next((n for n, name in enumerate(names) if name.endswith(_EVT_VERTICALS)), 2)
        return f"{station}.{sensor + 1}", "zxy"[(at - vertical) % 3]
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
    scales = [_scale(axis[0], inventory, scale) for axis in axes]
    if None in scales and traces[0].data.dtype.kind == "f":
        scales = [scale_from_gravity(samples[:20].mean(axis=0))] * 3
    if None in scales:
        raise TocsinError(
            f"nothing gives the unit of {traces[0].id}; put its StationXML in the folder, "
            "or give --unit"
        )
    samples *= np.array(scales)
    if traces[0].data.dtype.kind == "f" and 0 < np.ptp(samples, axis=0).max() < _FAINTEST_GAL:
        raise TocsinError(
            f"in the unit that is stated for it, {traces[0].id} moves less than {_FAINTEST_GAL} "
            "gal; give the right one with --unit, and move any StationXML away"
        )
    return Accelerogram.of(name, shared / rate, samples)


def _scale(trace: Any, inventory: Any, given: float | None) -> float | None:
    """Return the gal in one count: by the file's own header, StationXML, or else as `given`."""
    stats = trace.stats
    if stats._format in _CALIBRATED:
        return 100.0 * float(stats.calib)
    quantity = stats.sac.get("idep") if "sac" in stats else None
    if quantity in _SAC_OTHERS:
        raise TocsinError(f"{trace.id} holds {_SAC_OTHERS[quantity]}, and not acceleration")
    if quantity == _SAC_ACCELERATION:  # SAC means nm/s² by it, but many programs write other units
        return given or _GAL_IN_NM
    matching = inventory.select(*trace.id.split("."), time=stats.starttime)
    for channel in (c for network in matching for station in network for c in station):
        if channel.response and (sensitivity := channel.response.instrument_sensitivity):
            if (scale := gal_in(sensitivity.input_units)) is None:
                raise TocsinError(
                    f"{trace.id} measures {sensitivity.input_units}, and is no accelerometer"
                )
            return scale / float(sensitivity.value)
    return given
