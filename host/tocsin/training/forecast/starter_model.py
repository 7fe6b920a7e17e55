"""The starter model's file, and how it is set up for a site.

It is fitted on hourly rows for a warning time of 6 h, with heights scaled so that the usual low is
0 and the flood level 1, and with rain in millimetres. A site's own scale is folded into its inputs.
"""

import hashlib
import json
import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from tocsin.features.selection import forecast_features
from tocsin.training.estimators.quantile_network import QuantileNetwork
from tocsin_edge.base.errors import TocsinError, located
from tocsin_edge.base.files import write_atomically
from tocsin_edge.base.schema import decode, encode
from tocsin_edge.base.units import canonical, unit_from_name
from tocsin_edge.core.portable.bands import Bands
from tocsin_edge.core.portable.channels import Channel, ChannelKind
from tocsin_edge.core.portable.features import Feature, FeatureSet, Op, Scale
from tocsin_edge.core.portable.spec import Experience, Forecast, Rise

FORMAT = 1
SHIPPED = Path(__file__).parent / "starter_data" / "rivers.json"
STEPS_WITHIN = 6
HOUR = 3600.0
LEVEL, RAIN = "level", "rain"
UNITS = (0.01, 0.025, 0.04, 0.03)  # a usual change of the root at 1, 3 and 6 h, and of the peak
_SCALE = Scale(datum=-0.07, lowest=0.02)
_EVAPORATION = re.compile(r"evap|(^|[\W_])p?et($|[\W_])", re.I)
_MILLIMETRES = {"mm": 1.0, "cm": 10.0, "in": 25.4, "m": 1000.0}

Numbers = tuple[float, ...]


def pooled_inputs() -> FeatureSet:
    """Return the features that the starter is fitted on."""
    hold = STEPS_WITHIN * HOUR
    channels = (Channel(LEVEL, ChannelKind.LEVEL, hold), Channel(RAIN, ChannelKind.INCREMENT, hold))
    return replace(forecast_features(channels, HOUR, STEPS_WITHIN * HOUR), scale=_SCALE)


def site_inputs(channels: Sequence[Channel], within: float) -> FeatureSet:
    """Return the same features for a level and any rain gauges, with windows to suit `within`."""
    return forecast_features(tuple(channels), within / STEPS_WITHIN, within)


def suits(forecast: Forecast) -> bool:
    """Return whether the starter can warn of this: a rise, not too soon and not too far ahead."""
    return forecast.condition.sign > 0 and HOUR <= forecast.within <= 48 * HOUR


def is_rain_gauge(channel: Channel) -> bool:
    """Return whether it is an increment that is a depth, and is not evaporation."""
    is_depth = canonical(channel.unit or "mm") in _MILLIMETRES
    is_summed = channel.kind is ChannelKind.INCREMENT
    return is_summed and is_depth and not _EVAPORATION.search(channel.name)


def rain_unit_mm(channel: Channel) -> float:
    """Return a rain gauge's unit in millimetres. With no unit stated, it is taken to be that."""
    unit = canonical(channel.unit or unit_from_name(channel.name) or "mm")
    if unit not in _MILLIMETRES:
        raise TocsinError(f"{channel.name!r} is in {unit}; the starter needs a depth of rain")
    return _MILLIMETRES[unit]


@dataclass(frozen=True)
class StarterInput:
    """One of the network's picks. A window is in steps."""

    is_rain: bool
    op: Op
    window: int
    lag: int
    fill: float
    low: float
    high: float


@dataclass(frozen=True)
class SiteModel:
    network: QuantileNetwork
    inputs: FeatureSet
    forecast: Forecast


@dataclass(frozen=True)
class Starter:
    format: int
    records: tuple[str, ...]  # that it was fitted on
    credit: str
    inputs: tuple[StarterInput, ...]
    layers: tuple[tuple[Numbers, ...], ...]  # each one's weights, and then a row of its biases

    @classmethod
    def load(cls, path: Path = SHIPPED) -> "Starter":
        content = path.read_bytes()
        with located(path):
            try:
                stored = json.loads(content)
                if stored["format"] != FORMAT:
                    raise TocsinError(f"it has format {stored['format']}; upgrade Tocsin")
                starter = decode(cls, stored)
                widths = [len(starter.inputs), *(np.shape(each)[1] for each in starter.layers)]
                is_whole = [len(layer) - 1 for layer in starter.layers] == widths[:-1]
            except (ValueError, KeyError, TypeError, IndexError):
                is_whole = False
            if not is_whole or len(widths) < 2 or widths[-1] <= 3 * len(UNITS):
                raise TocsinError("it is no starter model; give a file that `fit-starter` wrote")
        return starter

    def save(self, path: Path) -> None:
        write_atomically(path, json.dumps(encode(self), separators=(",", ":")).encode() + b"\n")

    def at_site(self, inputs: FeatureSet, forecast: Forecast, low: float) -> SiteModel:
        """Set it up for a river whose usual low is `low`. `inputs` are from `site_inputs`."""
        span = forecast.condition.limit - low
        scale = Scale(low + _SCALE.datum * span, _SCALE.lowest * span)
        inputs, network = replace(inputs, scale=scale), self._network(inputs, low, span)
        width, aheads = len(self.layers[-1][0]), (inputs.step, forecast.within / 2, forecast.within)
        units = tuple(unit * span**0.5 for unit in UNITS)
        bands = Bands(scale, aheads, units, (1.0,) * len(aheads), width)
        nothing = (0.0,) * (width - 3 * len(UNITS))
        name = hashlib.sha256(repr(self.layers).encode()).hexdigest()[:16]
        experience = Experience(name, (nothing,) * len(nothing), (nothing,) * 2 * len(UNITS), 0.0)
        forecast = replace(forecast, rise=Rise(scale), bands=bands, experience=experience)
        return SiteModel(network, inputs, forecast)

    def _network(self, inputs: FeatureSet, low: float, span: float) -> QuantileNetwork:
        """Several rain gauges share each rain input equally. With none, it stands at its fill."""
        level, *gauges = inputs.channels
        (first, bias), *rest = ((np.array(each[:-1]), np.array(each[-1])) for each in self.layers)
        places = {
            (f.channel, f.op, round(f.window / inputs.step), round(f.lag / inputs.step)): at
            for at, f in enumerate(inputs.features)
        }
        sources, bounds, weights = [], [], []
        for pick, row in zip(self.inputs, first, strict=True):
            channels = gauges if pick.is_rain else [level]
            if not channels:
                bias = bias + pick.fill * row
            for channel in channels:
                # The site's feature is `offset + unit * the pooled feature`.
                offset, unit = (low, span) if pick.op is Op.VALUE else (0.0, 1.0)
                if pick.is_rain:
                    unit = 1 / rain_unit_mm(channel)
                sources.append(places[channel.name, pick.op, pick.window, pick.lag])
                bounds.append([offset + unit * each for each in (pick.fill, pick.low, pick.high)])
                weights.append(row / unit / len(channels))
                bias = bias - offset * weights[-1]
        fills, lows, highs = np.transpose(bounds)
        layers = ((np.array(weights), bias), *rest)
        return QuantileNetwork(len(inputs.features), np.array(sources), fills, lows, highs, layers)


def pick_of(feature: Feature, fill: float, low: float, high: float) -> StarterInput:
    window, lag = round(feature.window / HOUR), round(feature.lag / HOUR)
    return StarterInput(feature.channel == RAIN, feature.op, window, lag, fill, low, high)
