"""The features that are made from each channel."""

from collections.abc import Iterable, Sequence
from itertools import pairwise

from tocsin_edge.core.portable.channels import Channel, ChannelKind
from tocsin_edge.core.portable.features import Feature, FeatureSet, Op

# As multiples of the warning time. At 6 h: 1 h to 2 d for rises, and 1 h to 7 d for rain, whose
# longest sums say how wet the ground is.
_OWN_CHANGES = (1 / 6, 1 / 3, 1 / 2, 1, 2, 8)
_OTHER_CHANGES = (1 / 6, 1 / 2, 1, 4)
_RECENT_TOTALS = (1 / 6, 1 / 3, 1 / 2, 1, 2)
_LONG_TOTALS = (4, 12, 28)
_MAX_STEPS_WITHIN = 12
_CONTEXT_STEPS = 6


def present_features(channels: tuple[Channel, ...], step: float) -> FeatureSet:
    """Choose features to label the present. A little of the past stands in for lost readings."""
    features = [feature for channel in channels for feature in _present(channel, step)]
    features += [
        Feature(channel.name, Op.TOTAL, _CONTEXT_STEPS * step)
        for channel in channels
        if channel.kind is ChannelKind.INCREMENT
    ]
    # A change of exactly nothing gives away a sensor that has stuck.
    features += [
        Feature(channel.name, Op.CHANGE, step)
        for channel in channels
        if channel.kind is ChannelKind.LEVEL
    ]
    return FeatureSet(step, channels, tuple(features))


def forecast_features(channels: tuple[Channel, ...], pace: float, within: float) -> FeatureSet:
    """Choose features to forecast the first channel. Windows scale with the warning time."""
    step = pace * max(within // (pace * _MAX_STEPS_WITHIN), 1)

    def over(channel: Channel, op: Op, shares: Iterable[float]) -> list[Feature]:
        windows = dict.fromkeys(step * max(round(share * within / step), 1) for share in shares)
        return [Feature(channel.name, op, window) for window in windows]

    features = []
    for channel in channels:
        features += _present(channel, step)
        if channel.kind is ChannelKind.INCREMENT:
            recent = over(channel, Op.TOTAL, _RECENT_TOTALS)
            features += recent + over(channel, Op.TOTAL, _LONG_TOTALS)
            # Rain that has yet to reach the gauge matters more than rain that has.
            features += [
                Feature(channel.name, Op.EARLIER, longer.window, shorter.window)
                for shorter, longer in pairwise(recent)
            ]
        elif channel is channels[0]:
            features += over(channel, Op.GROWTH, _OWN_CHANGES)
            features += over(channel, Op.BEND, _OWN_CHANGES[:1])
        elif channel.kind is ChannelKind.LEVEL:
            features += over(channel, Op.CHANGE, _OTHER_CHANGES)
    return FeatureSet(step, channels, _in_order(features))


def _in_order(features: Sequence[Feature]) -> tuple[Feature, ...]:
    measured = [source for feature in features for source in feature.sources or [feature]]
    return tuple(dict.fromkeys([*measured, *features]))


def _present(channel: Channel, step: float) -> list[Feature]:
    if channel.kind is ChannelKind.INCREMENT:
        return [Feature(channel.name, Op.TOTAL, step)]
    age = [Feature(channel.name, Op.AGE)] if channel.kind is ChannelKind.LEVEL else []
    return [Feature(channel.name, Op.VALUE), *age]
