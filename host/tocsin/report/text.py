"""A run's figures in a few lines, for the terminal and for the top of a report."""

from collections.abc import Mapping
from typing import Any

from tocsin import survey_summary
from tocsin.evaluation.flood_events import FEWEST_FLOODS, SHORTEST_WARNING
from tocsin.features.faults import SCENARIOS
from tocsin.runs import Run
from tocsin_edge.base.times import format_duration
from tocsin_edge.core.portable.channels import ChannelKind

Metrics = Mapping[str, Any]


def headline(run: Run, metrics: Metrics) -> str:
    score = metrics["held_out"]
    if not (run.spec and run.spec.forecast):
        return f"Macro-F1 {score['macro_f1']:.3f}, accuracy {score['accuracy']:.3f}."
    ahead, rule = (
        format_duration(round(run.spec.forecast.within * SHORTEST_WARNING)),
        metrics["rule"],
    )
    return (
        f"Warned of {score['warned']} of {score['floods']} floods {ahead} or more ahead, with "
        f"{score['false_alarms_a_year']:.1f} false alarms a year. The best simple rule warned of "
        f"{rule['warned']}, with {rule['false_alarms_a_year']:.1f}."
    )


def cautions(metrics: Metrics) -> list[str]:
    """Reasons not to take the headline at its word."""
    score, found = metrics["held_out"], [metrics.get("caution")]
    if score.get("floods", FEWEST_FLOODS) < FEWEST_FLOODS:
        found.append(
            f"Too few floods to judge: {score['floods']}, where it takes {FEWEST_FLOODS} or more. "
            "Treat these figures as a rough guide, and use a longer record if there is one."
        )
    budget = metrics.get("false_alarm_budget")
    if budget is not None and score["false_alarms_a_year"] > budget:
        found.append(
            f"On held-out time the warning went over its budget of {budget:g} false alarms a year."
        )
    return [*filter(None, found), *survey_summary.cautions(metrics)]


def summarise(run: Run) -> str:
    metrics, lines = run.metrics, []
    width = max(len(score["title"]) for score in metrics["models"].values())
    for name, score in metrics["models"].items():
        kept = "  <- kept" * (name == run.model)
        lines.append(f"  {score['title']:{width}}  {_brief(score)}{kept}")
    lines += [f"Held out: {headline(run, metrics)}", *_levels(metrics), *cautions(metrics)]
    if run.rule:
        lines.append(f"The best simple rule: {run.rule.text}")
    channels = run.spec.inputs.channels if run.spec else ()
    for kind, words in (
        (ChannelKind.INCREMENT, "Summed as increments"),
        (ChannelKind.EVENT, "Taken as events"),
    ):
        if names := [channel.name for channel in channels if channel.kind is kind]:
            lines.append(f"{words}: {', '.join(names)}")
    lines += survey_summary.choices(run)
    if run.left_out:
        lines.append("Left out: " + "; ".join(f"{n} ({why})" for n, why in run.left_out.items()))
    return "\n".join(lines)


def summarise_evaluation(run: Run, metrics: Metrics) -> str:
    lines = [headline(run, metrics), *_levels(metrics), *cautions(metrics)]
    lines += survey_summary.describe_gaps(metrics.get("gaps", {}))
    if curves := metrics["stress"]:
        what = "Floods warned, and false alarms a year," if run.rule else "Macro-F1"
        points = next(iter(curves.values()))
        lines.append(f"\n{what} at each severity (the mean of {len(points[0]['seeds'])} seeds)")
        lines.append(" " * 18 + "".join(f"{point['severity']:>13.0%}" for point in points))
        for name, points in curves.items():
            cells = "".join(f"{_cell(point):>13}" for point in points)
            lines.append(f"  {SCENARIOS[name].title:16}{cells}")
    return "\n".join(lines)


def _levels(metrics: Metrics) -> list[str]:
    levels = metrics.get("levels", {})
    return [f"  {name:9}  {_brief(score)}" for name, score in levels.items() if len(levels) > 1]


def _brief(score: Metrics) -> str:
    if "macro_f1" in score:
        return f"macro-F1 {score['macro_f1']:.3f}" + survey_summary.beside_f1(score)
    return f"warned {score['warned']:2}/{score['floods']}, false alarms {score['false_alarms']:2}"


def _cell(point: Metrics) -> str:
    if "macro_f1" in point:
        return f"{point['macro_f1']:.3f}"
    return f"{point['warned']:.1f}, {point['false_alarms_a_year']:.1f}"
