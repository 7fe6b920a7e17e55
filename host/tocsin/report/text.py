"""A run's figures in a few lines, for the terminal and for the top of a report."""

from collections.abc import Iterator, Mapping, Sequence

from tocsin.evaluation.floods.events import MIN_FLOODS
from tocsin.features.faults import SCENARIOS
from tocsin.metrics import (
    ClassifierScore,
    ClassMetrics,
    FloodScore,
    FloodStressPoint,
    ForecastMetrics,
    Gaps,
    LabelStressPoint,
    TabularMetrics,
    TaskMetrics,
)
from tocsin.report.wording import (
    MIN_YEARS,
    counted,
    duration,
    false_alarms_in,
    fixed,
    record_length,
    terms_for,
)
from tocsin.runs import Run, Task
from tocsin_edge.core.forecast.flood_scores import SHORTEST_WARNING
from tocsin_edge.core.portable.channels import ChannelKind

_GAPS = {"blank": "Blank cells", "unseen": "Categories not seen in training"}
_KINDS = {ChannelKind.INCREMENT: "Summed as increments", ChannelKind.EVENT: "Taken as events"}


def headline(run: Run) -> str:
    metrics = run.metrics
    if isinstance(metrics, ClassMetrics):
        text = f"Macro-F1 {metrics.held_out.macro_f1:.3f}, accuracy {metrics.held_out.accuracy:.3f}"
        if isinstance(metrics, TabularMetrics) and (new := metrics.new_places):
            low, high = new.intervals["macro_f1"]
            return (
                f"{text} in places that have grades. In a new district, macro-F1 "
                f"{new.score.macro_f1:.3f} (likely {low:.2f} to {high:.2f}), accuracy "
                f"{new.score.accuracy:.3f}; always the commonest grade gives "
                f"{new.commonest['macro_f1']:.3f} and {new.commonest['accuracy']:.3f}."
            )
        return f"{text}."
    score, rule = metrics.held_out, metrics.rule
    return (
        f"Warned of {score.warned} of {counted(score.floods, terms_for(run).event)} "
        f"{duration(run.within * SHORTEST_WARNING)} or more ahead, with "
        f"{false_alarms_in(score.false_alarms, score.years)}. The best simple rule warned of "
        f"{rule.warned}, with {counted(rule.false_alarms, 'false alarm')}."
    )


def cautions(run: Run) -> Iterator[str]:
    """Yield the reasons not to take the headline at its word."""
    metrics = run.metrics
    if metrics.caution:
        yield metrics.caution
    if (years := years_judged(metrics)) is not None and years < MIN_YEARS:
        yield f"The record covers {record_length(years)}, which is too short for a yearly rate."
    if isinstance(metrics, ForecastMetrics):
        score, budget = metrics.held_out, metrics.false_alarm_budget
        if score.floods < MIN_FLOODS:
            yield (
                f"Too few {terms_for(run).events} to judge: {score.floods}, where it takes "
                f"{MIN_FLOODS} or more. Treat these figures as a rough guide, and use a longer "
                "record if there is one."
            )
        if budget is not None and round(score.false_alarms_a_year, 1) > budget:
            yield f"The held-out warning went over its budget of {budget:g} false alarms a year."
    if isinstance(metrics, TabularMetrics):
        if metrics.too_large:
            yield f"Could not be made to fit --max-size: {', '.join(metrics.too_large)}."
        if (search := metrics.search) and len(search.trials) < search.planned:
            yield (
                f"The search ran out of time after {len(search.trials)} of {search.planned} "
                "trials. The same command goes on from there."
            )


def years_judged(metrics: TaskMetrics) -> float | None:
    """Return the time over which alarms were scored; None if the run has none."""
    if isinstance(metrics, ForecastMetrics):
        return metrics.held_out.years
    return next((hazard.years for hazard in metrics.hazards.values()), None)


def summarise(run: Run) -> str:
    metrics, lines = run.metrics, []
    width = max(len(score.title) for score in metrics.models.values())
    for name, score in metrics.models.items():
        kept = "  <- kept" if name == run.model else ""
        lines.append(f"  {score.title:{width}}  {_brief(score)}{kept}")
    lines.append(f"Held out: {_overview(run)}")
    if run.rule:
        lines.append(f"The best simple rule: {run.rule.text}")
    channels = run.spec.inputs.channels if run.spec else ()
    for kind, words in _KINDS.items():
        if names := [channel.name for channel in channels if channel.kind is kind]:
            lines.append(f"{words}: {', '.join(names)}")
    if run.places:
        lines.append(f"Taken as places: {', '.join(run.places)}")
    if run.categories:
        lines.append(f"Taken as categories: {', '.join(run.categories)}")
    if isinstance(metrics, TabularMetrics):
        if settings := metrics.models[run.model].settings:
            lines.append("Settings found: " + ", ".join(f"{n}={v}" for n, v in settings.items()))
        if metrics.bytes:
            lines.append(f"Compiled, it takes {metrics.bytes / 1000:,.0f} kB.")
    if run.left_out:
        names_for: dict[str, list[str]] = {}
        for name, why in run.left_out.items():
            names_for.setdefault(why, []).append(name)
        groups = (f"{', '.join(names)} ({why})" for why, names in names_for.items())
        lines.append("Left out: " + "; ".join(groups))
    return "\n".join(lines)


def summarise_evaluation(run: Run) -> str:
    lines = [_overview(run)]
    if isinstance(run.metrics, TabularMetrics):
        lines += describe_gaps(run.metrics.gaps)
    curves: Mapping[str, Sequence[LabelStressPoint | FloodStressPoint]] = run.metrics.stress
    if curves:
        what, years = "Macro-F1", years_judged(run.metrics) or 0.0
        if run.task is Task.FORECAST:
            events = terms_for(run).events.capitalize()
            what = f"{events} warned of, and false alarms in {record_length(years)},"
        points = next(iter(curves.values()))
        lines.append(f"\n{what} at each severity (the mean of {len(points[0].seeds)} seeds)")
        lines.append(" " * 18 + "".join(f"{point.severity:>13.0%}" for point in points))
        for name, points in curves.items():
            cells = "".join(f"{_cell(point, years):>13}" for point in points)
            lines.append(f"  {SCENARIOS[name].title:16}{cells}")
    return "\n".join(lines)


def summarise_budgets(run: Run) -> str:
    metrics = run.metrics
    assert isinstance(metrics, ForecastMetrics)
    rows = [("Budget a year", "Warned of", "False alarms", "A year", "Lead time", "")]
    for option in metrics.budgets:
        score = option.score
        rows.append(
            (
                "default" if option.budget is None else f"{option.budget:g}",
                f"{score.warned} of {score.floods}",
                str(score.false_alarms),
                fixed(score.false_alarms_a_year if score.years >= MIN_YEARS else None, 1),
                duration(score.median_warning_s),
                "<- set" if option.budget == metrics.false_alarm_budget else "",
            )
        )
    lines = ["{:>13}{:>12}{:>14}{:>8}{:>11}  {}".format(*row).rstrip() for row in rows]
    return "\n".join([*lines, f"Held out: {_overview(run)}"])


def describe_gaps(gaps: Gaps) -> list[str]:
    return [
        f"{_GAPS[kind]}: " + ", ".join(f"{name} ({count:,})" for name, count in counts.items())
        for kind, counts in gaps.items()
        if counts
    ]


def _overview(run: Run) -> str:
    lines = [headline(run)]
    if isinstance(run.metrics, ForecastMetrics) and len(run.metrics.levels) > 1:
        lines += [f"  {name:9}  {_brief(score)}" for name, score in run.metrics.levels.items()]
    return "\n".join([*lines, *cautions(run)])


def _brief(score: ClassifierScore | FloodScore) -> str:
    if isinstance(score, FloodScore):
        return f"warned {score.warned:2}/{score.floods}, false alarms {score.false_alarms:2}"
    text = f"macro-F1 {score.macro_f1:.3f}"
    if score.bytes:
        text += f", accuracy {score.accuracy:.3f}, log loss {score.tuning_loss:.3f}"
        text += f", {score.bytes / 1000:6,.0f} kB"
    return text


def _cell(point: LabelStressPoint | FloodStressPoint, years: float) -> str:
    if isinstance(point, LabelStressPoint):
        return f"{point.macro_f1:.3f}"
    return f"{point.warned:.1f}, {point.false_alarms_a_year * years:.1f}"
