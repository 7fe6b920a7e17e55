"""The columns of `tocsin predict` that say how high and when."""

import numpy as np

from tocsin_edge.base.times import format_duration
from tocsin_edge.core.forecast.outlook import percentiles, times_to
from tocsin_edge.core.portable.spec import ModelSpec
from tocsin_firmware.floats import Array


def forecast_columns(spec: ModelSpec, rows: Array, outputs: Array) -> dict[str, Array]:
    """Return each column by its name, given the model's rows and outputs. NaN is a blank cell."""
    assert spec.forecast
    assert spec.forecast.bands
    bands = spec.forecast.bands
    found: Array = np.array(percentiles(bands, list(rows.T), list(outputs.T), np))
    names = [*map(format_duration, bands.aheads), "peak"]
    columns = {
        f"forecast_{name}_p{percent}": values
        for name, band in zip(names, found, strict=True)
        for percent, values in zip((10, 50, 90), band, strict=True)
    }
    worst = (bands.scale.sign * found[-1]).max(axis=0)
    # Alarms that differ only in their certainty share a limit, and the first names it.
    named = {spec.limit(alarm): alarm.name for alarm in reversed(spec.alarms)}
    for limit in spec.forecast.limits:
        seconds = np.full((len(rows), 2), np.nan)
        for at in np.flatnonzero(worst >= bands.scale.sign * limit):
            seconds[at] = np.array(
                times_to(limit, bands, rows[at, 0], found[..., at].tolist()), float
            )
        columns[f"{named[limit]}_likely_in_h"] = (seconds[:, 0] / 3600).round(3)
        columns[f"{named[limit]}_earliest_in_h"] = (seconds[:, 1] / 3600).round(3)
    return {name: values.astype(np.float32) for name, values in columns.items()}
