"""Training with `--warn`: checks the request against the record, and sets up the forecast."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from tocsin.evaluation.forecast import Forecaster, evaluate_forecast, peaks_ahead
from tocsin.evaluation.stress import QUICK
from tocsin.features.matrix import Degradation, complete, degraded_copies, measure
from tocsin.features.selection import forecast_features
from tocsin.features.sources import gateway_source
from tocsin.metrics import ForecasterScore
from tocsin.records.timeline import Timeline, usual_step
from tocsin.runs import Baseline, ModelCard
from tocsin.training.columns import choose_columns, describe_channels
from tocsin.training.cross_validation import CrossValidation, cross_validate, time_folds
from tocsin.training.estimators.registry import ESTIMATORS, SERIES_MODELS, model_names
from tocsin.training.forecast import board_budget
from tocsin.training.forecast.baselines import RULES, in_words, rules_for
from tocsin.training.forecast.fit import BLEND, CLASSES, ForecastLearner, Tuning
from tocsin.training.forecast.thresholds import AlarmTargets
from tocsin.training.job import Trained, TrainingJob, blocks_method
from tocsin.training.request import parse_condition
from tocsin_edge.base.errors import TocsinError, located
from tocsin_edge.base.times import duration_option, format_duration
from tocsin_edge.core.portable.channels import ChannelKind
from tocsin_edge.core.portable.features import FeatureSet
from tocsin_edge.core.portable.spec import Forecast
from tocsin_firmware.floats import Array
from tocsin_firmware.node.boards import board_called

_DROPOUTS = Degradation(most_dropped=0.3)
_RULE = "rule"  # for --model: the best of them
_MAX_SAMPLE_ROWS = 40_000


@dataclass(frozen=True, eq=False)
class ModelSelection:
    """The forecasters that were asked for, and the rules, compared on one set of features."""

    learner: ForecastLearner
    wanted: Array  # the moments that have a row
    found: CrossValidation
    titles: dict[str, str]
    allowed: list[str]  # those that may be kept
    rules: list[str]

    def score(self, title: str, names: Sequence[str]) -> ForecasterScore:
        """Score, on held-out time, whichever of these forecasters training would keep."""
        on, rows = self.found.gather(names, self.learner.warning)
        score, loss = self.learner.floods(rows).score(on), self.found.losses[self.found.best(names)]
        return ForecasterScore(**vars(score), title=title, tuning_loss=loss)

    def held_out(self, names: Sequence[str]) -> Forecaster:
        spec, chosen = self.learner.spec, self.found.chosen(names)
        return Forecaster([(r.rows, spec(r.fitted, r.settings), r.fitted.predict) for r in chosen])


def train_forecast(job: TrainingJob) -> Trained:
    request, table = job.request, job.table
    targets = AlarmTargets(request.severities, request.false_alarms)
    board = board_called(request.board) if request.board else None
    asked = model_names(request.models, [*SERIES_MODELS, _RULE, BLEND])
    condition = parse_condition(str(request.warn))
    condition = replace(condition, channel=table.column(condition.channel))
    forecast = Forecast(condition, duration_option("--within", str(request.within)))
    columns, left_out = choose_columns(table, request, job.reserved, [condition.channel])
    timeline = job.timeline(columns)
    features = _features(job, forecast, timeline)

    select = partial(_select, job, forecast, timeline, targets, asked)
    budget, levels = None, len({"warning", *targets.severities})
    if board:
        budget = board_budget.budget(board, features, forecast, levels)
    selection = select(budget.features, budget.leaves) if budget else select(features)
    learner, found, titles = selection.learner, selection.found, selection.titles
    models = {name: selection.score(title, [name]) for name, title in titles.items()}
    if budget and budget.binds(features, len(timeline.times)):
        free = select(features)
        models["unlimited"] = free.score("the best without --board", free.allowed)

    best, best_rule = found.best(selection.allowed), found.best(selection.rules)
    job.progress(f"Fitting {titles[best]} on every row", 0.74)
    fitted, copies = learner.fit(best, learner.usable), learner.copies
    spec = learner.spec(fitted, found.settings[best])
    sample = np.concatenate(copies[:, :: -(-copies[..., 0].size // _MAX_SAMPLE_ROWS)])
    sample = complete(spec.inputs, sample).astype(fitted.dtype)
    # The budget is for usual trees. Those that share fewer thresholds take a little more.
    while board and budget and not board_budget.fits(board, spec, fitted.estimator, sample):
        budget = budget.smaller(board)
        fitted = replace(learner, max_leaves=budget.leaves).fit(best, learner.usable)

    ours, rule = selection.held_out(selection.allowed), selection.held_out(selection.rules)
    source, progress = gateway_source(learner.inputs, timeline), job.stage(0.78, 0.93)
    evaluation = evaluate_forecast(source, selection.wanted, copies[0], ours, rule, QUICK, progress)
    evaluation = evaluation.updated(models=models, false_alarm_budget=request.false_alarms)
    card = ModelCard(
        description=f"warns of {condition} within {format_duration(forecast.within)}",
        method=blocks_method(titles[best]),
        model=best,
        features=source.names,
        classes=CLASSES,
        left_out=left_out,
        spec=spec,
        rule=_baseline(learner, best_rule, found.settings[best_rule]),
    )
    return Trained(card, fitted.estimator, sample, evaluation, source)


def _features(job: TrainingJob, forecast: Forecast, timeline: Timeline) -> FeatureSet:
    channels, pace = describe_channels(job.table, timeline, job.request), usual_step(timeline.times)
    if channels[0].kind is ChannelKind.EVENT:
        raise TocsinError(
            f"{channels[0].name!r} reports events, which cannot be forecast; use a rule in "
            f"gateway.toml, or say --level {channels[0].name}"
        )
    if forecast.within < pace:
        raise TocsinError(f"--within must be at least the record's step, {format_duration(pace)}")
    return forecast_features(channels, pace, forecast.within)


def _select(
    job: TrainingJob,
    forecast: Forecast,
    timeline: Timeline,
    targets: AlarmTargets,
    asked: Sequence[str],
    features: FeatureSet,
    max_leaves: int | None = None,
) -> ModelSelection:
    seed, pace = job.request.seed, usual_step(timeline.times)
    steps = (timeline.times - timeline.times[0] + pace / 2) // features.step
    wanted = (np.diff(steps, prepend=-1) > 0) | (features.step == pace)  # one row a step is enough
    degraded = degraded_copies(features, timeline, wanted, [_DROPOUTS], seed)
    copies = np.stack([measure(features, timeline, wanted), *degraded])
    times, values = timeline.times[wanted], copies[0, :, 0]
    peaks = peaks_ahead(forecast, features.channels[0].kind, timeline, times, values)
    rules = rules_for(features.measured, forecast)
    titles, blended = _entries(asked, rules)
    learner = ForecastLearner(
        forecast, features, times, copies, peaks, targets, seed, blended, max_leaves
    )
    job.require_rows(int(learner.usable.sum()))
    with located(job.table.origin):
        if len(set(learner.holds[learner.usable].tolist())) < 2:
            raise TocsinError(
                f"{forecast.condition} is {'always' if learner.holds.any() else 'never'} true, so "
                f"there is only one class; choose a limit from {np.nanmin(values):g} to "
                f"{np.nanmax(values):g}"
            )
        longest = max(features.span(channel.name) for channel in features.channels)
        folds = time_folds(times, learner.usable, longest, forecast.within)
    found = cross_validate(learner, titles, folds, job.stage(0.1, 0.7))
    allowed = [name for name in titles if (_RULE if name in RULES else name) in asked]
    return ModelSelection(learner, wanted, found, titles, allowed, rules)


def _entries(asked: Sequence[str], rules: Sequence[str]) -> tuple[dict[str, str], str | None]:
    """Return the title of each forecaster to try, and the model that is blended."""
    titles = {name: ESTIMATORS[name].title for name in SERIES_MODELS if name in asked}
    by_rule = {name: RULES[name].title for name in rules}
    if BLEND not in asked:
        return titles | by_rule, None
    blended = next((name for name in reversed(titles) if ESTIMATORS[name].regressor), "xgboost")
    title = ESTIMATORS[blended].title
    return titles | {blended: title} | by_rule | {BLEND: f"blend of {title} and rule"}, blended


def _baseline(learner: ForecastLearner, name: str, tuning: Tuning) -> Baseline:
    fitted = learner.fit(name, learner.usable)
    spec = learner.spec(fitted, tuning)
    assert fitted.rule
    assert spec.forecast
    assert spec.forecast.rise
    return Baseline(in_words(fitted.rule, spec), fitted.rule, spec.forecast.rise, spec.alarms[0])
