"""An earthquake run's report."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from tocsin.quake.accelerogram import Accelerogram
from tocsin.quake.run import Comparison, QuakeRun
from tocsin.quake.scoring import LEAD_S, WEAK, QuakeScore, Truth
from tocsin.report import plots
from tocsin.report.page import render
from tocsin.report.waveforms import waveform

_SHOWN = 6  # waveforms of each kind
_LONGEST_LEAD_S = 15.0


@dataclass(frozen=True, eq=False)
class Outcome:
    """When the model and the rule sounded on one held-out record. Infinity is never."""

    record: Accelerogram
    truth: Truth
    alarm: float
    rule_alarm: float

    @property
    def lead(self) -> float:
        return self.truth.reaches - self.alarm


@dataclass(frozen=True)
class Gallery:
    title: str
    count: int
    charts: list[tuple[str, str, str]]  # each one's record, caption and drawing


def headline(run: QuakeRun) -> str:
    at = run.nearest
    text = (
        f"On earthquakes that it had not seen, it warned {LEAD_S:g} s or more before "
        f"{at.limit:g} gal on {at.model.warned} of {at.model.strong} records (the best rule: "
        f"{at.rule.warned}), with {at.model.false_alarms} false alarms on {at.model.weak} weak "
        f"ones (the rule: {at.rule.false_alarms})."
    )
    if at.model.noise:
        text += (
            f" It sounded on {at.model.noise_alarms} of {at.model.noise} records of noise "
            f"(the rule: {at.rule.noise_alarms})."
        )
    return text


def render_report(run: QuakeRun, outcomes: Sequence[Outcome]) -> str:
    return render(
        "quake",
        run=run,
        at=run.nearest,
        headline=headline(run),
        lead_s=LEAD_S,
        weak=WEAK,
        leads=_leads(run.nearest),
        galleries=_galleries(outcomes, run.thresholds.limit),
    )


def _leads(at: Comparison) -> str:
    def line(title: str, score: QuakeScore, colour: int) -> plots.Line:
        seconds = np.arange(0.25, _LONGEST_LEAD_S + 0.1, 0.25)
        counts = score.strong - np.searchsorted(score.leads_s, seconds)
        return plots.Line(title, seconds.tolist(), counts.tolist(), colour)

    drawn = [line("This run", at.model, 0), line("Rule", at.rule, 1)]
    return plots.lines(drawn, "Seconds of warning, at least", "Strong records")


def _galleries(outcomes: Sequence[Outcome], limit: float) -> list[Gallery]:
    strongest_first = sorted(outcomes, key=lambda each: -each.record.peak)
    strong = [each for each in strongest_first if each.truth.is_strong]
    sounded = [each for each in strongest_first if np.isfinite(each.alarm)]
    kinds = {
        "Warned in time": [each for each in strong if each.lead >= LEAD_S],
        "Missed, or warned late": [each for each in strong if each.lead < LEAD_S],
        "False alarms": [each for each in sounded if each.truth.is_weak],
        "Alarms on noise": [each for each in sounded if each.truth.is_noise],
    }
    galleries = []
    for title, members in kinds.items():
        if members:
            spread = np.unique(np.linspace(0, len(members) - 1, _SHOWN).round().astype(int))
            galleries.append(
                Gallery(title, len(members), [_chart(members[at], limit) for at in spread])
            )
    return galleries


def _chart(outcome: Outcome, limit: float) -> tuple[str, str, str]:
    record, caption = outcome.record, f"Peak {outcome.record.peak:.0f} gal"
    centre = outcome.alarm
    if outcome.truth.is_strong:
        centre = outcome.truth.reaches
        if np.isinf(outcome.alarm):
            caption += ", no alarm"
        else:
            caption += (
                f", alarm {abs(outcome.lead):.1f} s {'ahead' if outcome.lead > 0 else 'late'}"
            )
    shown = (record.times > min(centre - 8, outcome.alarm - 3)) & (record.times < centre + 8)
    times, motion = record.times[shown], record.motion[shown]
    return record.name, caption, waveform(times, motion, limit, outcome.alarm, outcome.rule_alarm)
