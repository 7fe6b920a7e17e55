"""Exact 90% confidence intervals, which treat floods and false alarms as independent."""

import numpy as np
from scipy.special import bdtr, betaincinv, gammaincinv

from tocsin.metrics import Interval
from tocsin_firmware.floats import Array

CONFIDENCE = 0.9
_TAIL = (1 - CONFIDENCE) / 2


def share_interval(count: int, of: int) -> Interval:
    """Return the Clopper-Pearson interval of a proportion."""
    low = betaincinv(count, of - count + 1, _TAIL) if count else 0.0
    high = betaincinv(count + 1, of - count, 1 - _TAIL) if count < of else 1.0
    return float(low), float(high)


def rate_interval(count: int, years: float) -> Interval:
    """Return the interval of a Poisson count's yearly rate."""
    low = gammaincinv(count, _TAIL) if count else 0.0
    return float(low / years), float(gammaincinv(count + 1, 1 - _TAIL) / years)


def median_interval(values: Array) -> Interval | None:
    """Return the median's interval, between two of the values; None if there are too few."""
    outside = int((bdtr(np.arange(len(values)), len(values), 0.5) <= _TAIL).sum())
    return tuple(np.sort(values)[[outside - 1, -outside]].tolist()) if outside else None
