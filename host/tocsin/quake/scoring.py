"""How alarms are scored, and the threshold rule that they are compared with."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from tocsin.quake.accelerogram import Accelerogram
from tocsin_firmware.floats import Array

LEAD_S = 2.0  # a warning that comes later than this before the limit is a miss
WEAK = 0.5  # an alarm is false on an earthquake that stays under this share of the limit
_SHARES = np.array([0.1, 0.15, 0.2, 0.3, 0.4, 0.5, 1.0])
_DISPLACEMENTS_CM = np.array([0.1, 0.2, 0.35, 0.5, np.inf])
_TRIGGER_GAL = 2.5  # the displacement drifts, so the rule reads it only after this


@dataclass(frozen=True)
class QuakeScore:
    strong: int  # the records that reach the limit
    warned: int
    silent: int  # strong records on which it never sounded
    weak: int
    false_alarms: int
    noise: int
    noise_alarms: int
    leads_s: tuple[float, ...]  # on each strong record, in rising order; a late one counts as 0

    @classmethod
    def of(cls, truths: Sequence["Truth"], alarms: Array) -> "QuakeScore":
        strong, weak, noise = (
            np.array([getattr(truth, name) for truth in truths], bool)
            for name in ("is_strong", "is_weak", "is_noise")
        )
        reaches = np.array([truth.reaches for truth in truths])
        leads = np.sort(np.maximum(reaches[strong] - alarms[strong], 0))
        sounded = np.isfinite(alarms)
        return cls(
            strong=int(strong.sum()),
            warned=int((leads >= LEAD_S).sum()),
            silent=int((strong & ~sounded).sum()),
            weak=int(weak.sum()),
            false_alarms=int((weak & sounded).sum()),
            noise=int(noise.sum()),
            noise_alarms=int((noise & sounded).sum()),
            leads_s=tuple(leads.round(2).tolist()),
        )

    @property
    def missed(self) -> int:
        return self.strong - self.warned

    @property
    def median_lead_s(self) -> float | None:
        return round(float(np.median(self.leads_s)), 2) if self.leads_s else None


@dataclass(frozen=True, eq=False)
class Truth:
    """What one record holds, measured against a limit."""

    is_strong: bool
    is_weak: bool
    is_noise: bool
    reaches: float
    rule_alarms: Array  # for each rule: by vertical share, share on any axis, and displacement


def truths_of(record: Accelerogram, is_noise: bool, limits: Sequence[float]) -> list[Truth]:
    vertical = record.motion[:, 0]
    velocity = record.high_passed(vertical.cumsum() / record.rate)
    displacement = np.abs(record.high_passed(velocity.cumsum() / record.rate))
    displacement[record.peak_so_far <= _TRIGGER_GAL] = 0
    by_displacement = record.first_time(np.maximum.accumulate(displacement), _DISPLACEMENTS_CM)
    rising = np.maximum.accumulate(np.abs(vertical))
    truths = []
    for limit in limits:
        by_vertical = record.first_time(rising, _SHARES * limit)
        by_any = record.first_time(record.peak_so_far, _SHARES * limit)
        alarms = np.minimum.outer(np.minimum.outer(by_vertical, by_any), by_displacement)
        is_strong = not is_noise and record.peak >= limit
        is_weak = not is_noise and record.peak < WEAK * limit
        truths.append(Truth(is_strong, is_weak, is_noise, record.reaches(limit), alarms.ravel()))
    return truths


def best_rule(truths: Sequence[Truth]) -> int:
    """Return the place in `Truth.rule_alarms` of the rule with the best critical success index."""
    strong = [truth for truth in truths if truth.is_strong]
    warned = sum(truth.reaches - truth.rule_alarms >= LEAD_S for truth in strong)
    false_alarms = sum(np.isfinite(truth.rule_alarms) for truth in truths if truth.is_weak)
    return int(np.argmax(warned / np.maximum(len(strong) + false_alarms, 1)))


def rule_in_words(rule: int, limit: float) -> str:
    shape = (len(_SHARES), len(_SHARES), len(_DISPLACEMENTS_CM))
    vertical, any_axis, displacement = np.unravel_index(rule, shape)
    text = f"{_SHARES[vertical] * limit:g} gal vertically, or {_SHARES[any_axis] * limit:g} gal"
    if np.isfinite(_DISPLACEMENTS_CM[displacement]):
        return f"{text} on any axis, or {_DISPLACEMENTS_CM[displacement]:g} cm of displacement"
    return f"{text} on any axis"
