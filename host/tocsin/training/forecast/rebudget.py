"""Gives a trained warning its false-alarm budget, for `train` and for `tocsin budget` alike."""

from dataclasses import replace
from pathlib import Path

from tocsin import runs
from tocsin.evaluation.floods.budget import alarms_within, check_budget
from tocsin.evaluation.floods.hindcast import Hindcast
from tocsin.evaluation.result import EvaluatedRun
from tocsin.evaluation.warning_scores import with_warning_scores
from tocsin.metrics import ForecastMetrics
from tocsin.report.page import report_files
from tocsin.runs import AlarmChoices, Baseline, Run, Task
from tocsin.training.forecast.baselines import in_words
from tocsin_edge.base.errors import TocsinError
from tocsin_edge.core.portable.spec import ModelSpec
from tocsin_firmware.model import CompiledModel


def load_warning(folder: Path) -> tuple[Run, CompiledModel]:
    """Load a run whose budget can be changed."""
    run, model = runs.load(folder)
    if run.task is not Task.FORECAST:
        raise TocsinError(f"{folder}: only a run that was trained with --warn has a budget")
    if not (run.choices and (folder / runs.HINDCAST).is_file()):
        raise TocsinError(
            f"{folder}: it has no {runs.HINDCAST} to judge a budget by; train it on a record again"
        )
    return run, model


def set_budget(folder: Path, budget: float | None, output: Path) -> tuple[Run, Path | None]:
    """Write the run with this budget, or with the default thresholds if it is None. Return the new
    run, and where any run that was in `output` has been moved."""
    check_budget(budget)
    runs.check_destination(output)
    run, model = load_warning(folder)
    assert run.spec
    assert run.spec.forecast
    assert isinstance(run.metrics, ForecastMetrics)
    hindcast = Hindcast.load(folder / runs.HINDCAST, run.spec.forecast, budget)
    run = replace(within_budget(run, hindcast), metrics=with_warning_scores(run.metrics, hindcast))
    files = report_files(EvaluatedRun(run, model, output, hindcast))
    return run, runs.save(output, run, model.ir, model.evidence, files)


def within_budget(run: Run, hindcast: Hindcast) -> Run:
    """Return the run with the thresholds for the hindcast's budget, and those to go back to."""
    assert run.spec
    choices = run.choices or AlarmChoices(run.spec.alarms, hindcast.model.sweep)
    spec = replace(run.spec, alarms=alarms_within(choices, hindcast.budget))
    rule = run.rule and _rule_within(run.rule, spec, hindcast)
    return replace(run, spec=spec, choices=choices, rule=rule)


def _rule_within(rule: Baseline, spec: ModelSpec, hindcast: Hindcast) -> Baseline:
    assert spec.forecast
    choices = rule.choices or AlarmChoices((rule.alarm,), hindcast.rule.sweep)
    alarms = alarms_within(choices, hindcast.budget)
    by_rule = replace(
        spec, alarms=alarms, forecast=replace(spec.forecast, rise=rule.rise, bands=None)
    )
    return replace(rule, alarm=alarms[0], choices=choices, text=in_words(rule.projection, by_rule))
