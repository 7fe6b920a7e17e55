"""A run's figures in a few lines, for the terminal and for the top of a report."""

from collections.abc import Iterator, Mapping, Sequence

from tocsin.evaluation.flood_events import MIN_FLOODS
from tocsin.features.faults import SCENARIOS
from tocsin.metrics import (
    ClassifierScore,
    ClassMetrics,
    FloodScore,
    FloodStressPoint,
    ForecastMetrics,
    Gaps,
    LabelStressPoint,
    Metrics,
    TabularMetrics,
)
from tocsin.runs import Run, Task
from tocsin_edge.base.times import format_duration
from tocsin_edge.core.flood_scores import SHORTEST_WARNING
from tocsin_edge.core.portable.channels import ChannelKind

_GAPS = {"blank": "Blank cells", "unseen": "Categories not seen in training"}
_KINDS = {ChannelKind.INCREMENT: "Summed as increments", ChannelKind.EVENT: "Taken as events"}


def headline(run: Run) -> str:
    metrics = run.metrics
    if isinstance(metrics, ClassMetrics):
        return (
            f"Macro-F1 {metrics.held_out.macro_f1:.3f}, accuracy {metrics.held_out.accuracy:.3f}."
        )
    score, rule = metrics.held_out, metrics.rule
    ahead = format_duration(round(run.within * SHORTEST_WARNING))
    return (
        f"Warned of {score.warned} of {score.floods} floods {ahead} or more ahead, with "
        f"{score.false_alarms_a_year:.1f} false alarms a year. The best simple rule warned of "
        f"{rule.warned}, with {rule.false_alarms_a_year:.1f}."
    )


def cautions(metrics: Metrics) -> Iterator[str]:
    """Yield the reasons not to take the headline at its word."""
    if metrics.caution:
        yield metrics.caution
    if isinstance(metrics, ForecastMetrics):
        score, budget = metrics.held_out, metrics.false_alarm_budget
        if score.floods < MIN_FLOODS:
            yield (
                f"Too few floods to judge: {score.floods}, where it takes {MIN_FLOODS} or more. "
                "Treat these figures as a rough guide, and use a longer record if there is one."
            )
        if budget is not None and score.false_alarms_a_year > budget:
            yield f"The held-out warning went over its budget of {budget:g} false alarms a year."
    if isinstance(metrics, TabularMetrics):
        if metrics.too_large:
            yield f"Could not be made to fit --max-size: {', '.join(metrics.too_large)}."
        if (search := metrics.search) and len(search.trials) < search.planned:
            yield (
                f"The search ran out of time after {len(search.trials)} of {search.planned} "
                "trials. The same command goes on from there."
            )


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
    if run.categories:
        lines.append(f"Taken as categories: {', '.join(run.categories)}")
    if isinstance(metrics, TabularMetrics):
        if settings := metrics.models[run.model].settings:
            lines.append("Settings found: " + ", ".join(f"{n}={v}" for n, v in settings.items()))
        if metrics.bytes:
            lines.append(f"Compiled, it takes {metrics.bytes / 1000:,.0f} kB.")
    if run.left_out:
        lines.append("Left out: " + "; ".join(f"{n} ({why})" for n, why in run.left_out.items()))
    return "\n".join(lines)


def summarise_evaluation(run: Run) -> str:
    lines = [_overview(run)]
    if isinstance(run.metrics, TabularMetrics):
        lines += describe_gaps(run.metrics.gaps)
    curves: Mapping[str, Sequence[LabelStressPoint | FloodStressPoint]] = run.metrics.stress
    if curves:
        what = (
            "Floods warned, and false alarms a year," if run.task is Task.FORECAST else "Macro-F1"
        )
        points = next(iter(curves.values()))
        lines.append(f"\n{what} at each severity (the mean of {len(points[0].seeds)} seeds)")
        lines.append(" " * 18 + "".join(f"{point.severity:>13.0%}" for point in points))
        for name, points in curves.items():
            cells = "".join(f"{_cell(point):>13}" for point in points)
            lines.append(f"  {SCENARIOS[name].title:16}{cells}")
    return "\n".join(lines)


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
    return "\n".join([*lines, *cautions(run.metrics)])


def _brief(score: ClassifierScore | FloodScore) -> str:
    if isinstance(score, FloodScore):
        return f"warned {score.warned:2}/{score.floods}, false alarms {score.false_alarms:2}"
    text = f"macro-F1 {score.macro_f1:.3f}"
    if score.bytes:
        text += f", accuracy {score.accuracy:.3f}, log loss {score.tuning_loss:.3f}"
        text += f", {score.bytes / 1000:6,.0f} kB"
    return text


def _cell(point: LabelStressPoint | FloodStressPoint) -> str:
    if isinstance(point, LabelStressPoint):
        return f"{point.macro_f1:.3f}"
    return f"{point.warned:.1f}, {point.false_alarms_a_year:.1f}"
