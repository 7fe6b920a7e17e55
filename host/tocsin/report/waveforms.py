"""Draws an accelerogram, with its limit and alarms, as SVG."""

import numpy as np

from tocsin_firmware.floats import Array

_WIDTH, _HEIGHT, _MARGIN = 300, 130, 16
_HORIZONTAL, _VERTICAL, _LIMIT, _ALARM, _RULE = (
    "#8fb4dc",
    "#1c2430",
    "#b3261e",
    "#e08a00",
    "#6b7480",
)


def waveform(times: Array, motion: Array, limit: float, alarm: float, rule_alarm: float) -> str:
    """`motion` has a row of z, x and y for each time. An alarm outside `times` is not drawn."""
    middle = (_HEIGHT - _MARGIN) / 2
    scale = (middle - 2) / float(np.clip(np.abs(motion).max(), 1.15 * limit, 3 * limit))
    span = (times[0], times[-1])
    places = np.interp(times, span, (0, _WIDTH))
    heights = np.clip(middle - motion * scale, 0, 2 * middle)
    parts = [_trace(places, heights[:, axis], _HORIZONTAL) for axis in (2, 1)]
    parts.append(_trace(places, heights[:, 0], _VERTICAL))
    for height in (middle - limit * scale, middle + limit * scale):
        parts.append(f'<path d="M0 {height:.0f}H{_WIDTH}" stroke="{_LIMIT}" stroke-dasharray="4"/>')
    for time, colour, width in ((rule_alarm, _RULE, 1), (alarm, _ALARM, 2.5)):
        if span[0] <= time <= span[1]:
            line = f"M{np.interp(time, span, (0, _WIDTH)):.0f} 0V{2 * middle:.0f}"
            parts.append(f'<path d="{line}" stroke="{colour}" stroke-width="{width}"/>')
    step = 5 * int((span[1] - span[0]) / 30 + 1)
    for second in range(step * int(span[0] / step + 1.2), int(span[1] - step / 8) + 1, step):
        place = f'x="{np.interp(second, span, (0, _WIDTH)):.0f}" y="{_HEIGHT - 3}"'
        parts.append(f'<text {place} fill="{_RULE}">{second} s</text>')
    style = 'fill="none" font-size="11" text-anchor="middle"'
    return f'<svg viewBox="0 0 {_WIDTH} {_HEIGHT}" role="img" {style}>{"".join(parts)}</svg>'


def _trace(places: Array, heights: Array, colour: str) -> str:
    """Keep the highest and lowest sample at each place, so that no peak is lost."""
    columns, starts = np.unique(places.astype(int), return_index=True)
    lows, highs = np.minimum.reduceat(heights, starts), np.maximum.reduceat(heights, starts)
    points = zip(columns, lows, highs, strict=True)
    path = "L".join(f"{x} {low:.1f}V{high:.1f}" for x, low, high in points)
    return f'<path d="M{path}" stroke="{colour}" stroke-width="0.6"/>'
