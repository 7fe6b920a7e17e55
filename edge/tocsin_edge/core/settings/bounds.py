"""What a channel's name, unit and limits say about how it can move, before any reading comes."""

from collections.abc import Sequence
from dataclasses import dataclass
from math import inf, nan

from tocsin_edge.core.portable.channels import Channel
from tocsin_edge.core.portable.screen import Bounds
from tocsin_edge.core.settings.channel_names import Dynamics, dynamics_from_name, is_distance_down

_METRES = {"m": 1.0, "cm": 0.01, "mm": 0.001, "ft": 0.3048, "in": 0.0254}
_RIVER_SPAN_M = 3.0  # a limit may be a height above the sea, which says nothing of the river's size
_UNWATCHED_SPAN_M = 1.0
_FAR_STAGE, _LEAST_FAR_M, _FAR_FLOW = 4.0, 10.0, 10.0
_DEADBAND = 0.02  # of a limit
_DEADBAND_M = (0.05, 0.1)


@dataclass(frozen=True)
class Limits:
    """The limits that rules and the model put on one channel."""

    above: Sequence[float] = ()
    below: Sequence[float] = ()
    rise: Sequence[float] = ()


def metres_in(channel: Channel) -> float | None:
    """The size of its unit, if it is a water level."""
    if dynamics_from_name(channel.name, channel.unit) is Dynamics.FLOW:
        return None
    return _METRES.get(channel.unit or "")


def span_of(channel: Channel, limit: float) -> float:
    """The likely height from a channel's usual level to this limit."""
    if metres := metres_in(channel):
        return min(abs(limit), _RIVER_SPAN_M / metres) or _UNWATCHED_SPAN_M / metres
    return abs(limit)


def default_deadband(channel: Channel, limit: float) -> float:
    """Enough that a ripple on the water does not switch an alarm on and off."""
    deadband = _DEADBAND * abs(limit)
    if metres := metres_in(channel):
        least, most = (each / metres for each in _DEADBAND_M)
        return min(max(deadband, least), most, abs(limit) / 4 or least)
    return deadband


def is_screened(channel: Channel, limits: Limits) -> bool:
    """Gusts and switches leap by nature. A switch is known by its limit, and by having no unit."""
    dynamics, every = dynamics_from_name(channel.name, channel.unit), [*limits.above, *limits.below]
    is_switch = bool(every) and not channel.unit and set(every) <= {0, 0.5, 1}
    return dynamics is not Dynamics.ERRATIC and not (is_switch and dynamics is Dynamics.UNKNOWN)


def bounds_for(channel: Channel, limits: Limits, max_rate: float | None = None) -> Bounds:
    if not is_screened(channel, limits):
        return Bounds(span=inf)
    dynamics, metres = dynamics_from_name(channel.name, channel.unit), metres_in(channel)
    sign = -1.0 if is_distance_down(channel.name) and not limits.above else 1.0
    floods, droughts = (limits.above, limits.below) if sign > 0 else (limits.below, limits.above)
    limit = max((sign * each for each in floods), default=nan)
    spans = [span_of(channel, each) for each in (*floods, *droughts)]
    span = max(spans, default=_UNWATCHED_SPAN_M / metres if metres else 0.0)
    is_watched = bool(floods or limits.rise)
    falls_from = inf
    if dynamics in (Dynamics.STAGE, Dynamics.FLOW) or (dynamics is Dynamics.UNKNOWN and is_watched):
        # Where a low level is a hazard too, only a fall out of a flood is held to be false.
        falls_from = min((sign * each for each in floods), default=inf) if droughts else -inf
    return Bounds(
        sign,
        limit,
        span,
        most_in_line=min([inf, *(s / 4 for s in spans if s), *(r / 2 for r in limits.rise)]),
        most_a_second=max_rate / 3600 if max_rate else inf,
        far=_FAR_STAGE if metres else _FAR_FLOW if floods and span else inf,
        least_far=_LEAST_FAR_M / metres if metres else 0.0,
        falls_from=falls_from,
    )
