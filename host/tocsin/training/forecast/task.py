"""Training with `--warn`: checks the request against the record, and sets up the forecast."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from tocsin.evaluation.floods.events import MIN_FLOODS, Floods
from tocsin.evaluation.forecast import Forecaster, evaluate_forecast, peaks_ahead
from tocsin.evaluation.stress import QUICK
from tocsin.features.matrix import Degradation, coarsened, complete, degraded_copies, measure
from tocsin.features.selection import forecast_features
from tocsin.features.sources import gateway_source
from tocsin.metrics import ForecasterScore
from tocsin.progress import Progress
from tocsin.records.timeline import Timeline, usual_step
from tocsin.runs import Baseline, ModelCard
from tocsin.training.cross_validation import CrossValidation, Fold, cross_validate, time_folds
from tocsin.training.estimators.registry import ESTIMATORS, SERIES_MODELS, model_names
from tocsin.training.forecast import board_budget
from tocsin.training.forecast.baselines import RULES, in_words, rules_for
from tocsin.training.forecast.fit import (
    BLEND,
    NETWORK,
    STARTER,
    WITH_BANDS,
    ForecastLearner,
    Tuning,
)
from tocsin.training.forecast.inputs import is_gauge, read_inputs
from tocsin.training.forecast.limits import Goal, parse_goal
from tocsin.training.forecast.starter_model import STEPS_WITHIN, is_rain_gauge, site_inputs, suits
from tocsin.training.forecast.thresholds import standard_alarms
from tocsin.training.job import Trained, TrainingJob, blocks_method
from tocsin.training.request import Request
from tocsin_edge.base.errors import TocsinError, located
from tocsin_edge.base.times import format_duration
from tocsin_edge.core.forecast.flood_scores import YEAR_S
from tocsin_edge.core.portable.channels import Channel, ChannelKind
from tocsin_edge.core.portable.features import Feature, FeatureSet, Op
from tocsin_firmware.floats import Array
from tocsin_firmware.node.boards import board_called

_DROPOUTS = Degradation(most_dropped=0.3)
_FOR_BANDS = Degradation(most_dropped=0.5, pauses=True, noise=0.005)
_FLOODS_WITH_UPSTREAM = 3  # the starter cannot use a gauge upstream, which teaches much
_STRESS = replace(QUICK, max_values=50_000)  # of calm rows; all those near an alarm are used too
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
    goal = parse_goal(request.conditions, str(request.within), request.severities, table.column)
    board = board_called(request.board) if request.board else None
    asked = _models_asked(request, goal)
    timeline, channels, left_out = read_inputs(job, goal.forecast)
    pace, within = usual_step(timeline.times), goal.forecast.within
    if within < pace:
        raise TocsinError(f"--within must be at least the record's step, {format_duration(pace)}")
    features = forecast_features(channels, pace, within)
    if _builds_on_starter(request, goal, timeline, channels):
        asked, rain = [STARTER], [c for c in channels[1:] if is_rain_gauge(c)]
        unused = (channel.name for channel in channels[1:] if channel not in rain)
        left_out |= dict.fromkeys(unused, "the starter model reads only the level and the rain")
        features = site_inputs([channels[0], *rain], within)
        timeline = replace(
            timeline, channels={c.name: timeline.channels[c.name] for c in features.channels}
        )

    select, budget = partial(_select, job, goal, timeline, asked), None
    if board:
        alarms = len(standard_alarms(goal.forecast, goal.targets))
        budget = board_budget.budget(board, features, goal.forecast, alarms)
    selection = select(budget.features, budget.leaves) if budget else select(features)
    learner, found, titles = selection.learner, selection.found, selection.titles
    models = {name: selection.score(title, [name]) for name, title in titles.items()}
    if budget and budget.binds(features, len(timeline.times)):
        free = select(features)
        models["unlimited"] = free.score("the best without --board", free.allowed)

    best, best_rule = found.best(selection.allowed), found.best(selection.rules)
    job.progress(f"Fitting {titles[best]} on every row", 0.74)
    fitted, copies = learner.fit(best, learner.usable), learner.copies
    spec = learner.spec(learner.calibrated(fitted, found.results[best]), found.settings[best])
    sample = np.concatenate(copies[:, :: -(-copies[..., 0].size // _MAX_SAMPLE_ROWS)])
    sample = complete(spec.inputs, sample).astype(fitted.dtype)
    # The budget is for usual trees. Those that share fewer thresholds take a little more.
    while board and budget and not board_budget.fits(board, spec, fitted.estimator, sample):
        budget = budget.smaller(board)
        fitted = replace(learner, max_leaves=budget.leaves).fit(best, learner.usable)

    ours, rule = selection.held_out(selection.allowed), selection.held_out(selection.rules)
    inputs, coarse, wanted = coarsened(learner.inputs, timeline, selection.wanted)
    source, progress = gateway_source(inputs, coarse), job.stage(0.78, 0.93)
    evaluation = evaluate_forecast(
        source, wanted, copies[0], ours, rule, _STRESS, progress, request.false_alarms
    )
    evaluation = evaluation.updated(models=models)
    card = ModelCard(
        description=goal.description,
        method=blocks_method(titles[best]),
        model=best,
        features=source.names,
        classes=spec.classes,
        left_out=left_out,
        spec=spec,
        rule=_baseline(learner, best_rule, found.settings[best_rule]),
    )
    return Trained(card, fitted.estimator, sample, evaluation, source)


def _models_asked(request: Request, goal: Goal) -> list[str]:
    """A board has room for the probability alone, and gets the best model that gives that."""
    smaller = [*SERIES_MODELS, _RULE, BLEND]
    default = smaller if request.board else [NETWORK]
    asked = model_names(request.models or default, [*WITH_BANDS, *smaller])
    if request.board and (large := [name for name in asked if name in WITH_BANDS]):
        raise TocsinError(f"--model {large[0]} is not made to fit a board; leave out one of them")
    if STARTER in asked and len(asked) > 1:
        raise TocsinError("--model starter reads other features than the rest; give it alone")
    if request.rain_forecast and asked != [NETWORK]:
        raise TocsinError("only the default model reads --rain-forecast; leave out --model")
    if goal.forecast.other_limits and "logistic" in asked:
        if request.models:
            raise TocsinError("--model logistic learns one limit alone; choose another model")
        asked.remove("logistic")
    return asked


def _builds_on_starter(
    request: Request, goal: Goal, timeline: Timeline, channels: Sequence[Channel]
) -> bool:
    """Return whether it is asked for, or a river's record is too short to learn from alone."""
    forecast, watched = goal.forecast, channels[0]
    values = timeline.channels[watched.name]
    read_at = timeline.times[~np.isnan(values)]
    can = suits(forecast) and watched.kind is ChannelKind.LEVEL and len(read_at) > 1
    can = can and usual_step(read_at) <= forecast.within / STEPS_WITHIN
    if STARTER in request.models and not can:
        raise TocsinError(
            "the starter warns of a rising level, from 1h to 2d ahead, and needs six readings in "
            "that time; leave out --model"
        )
    if request.models or request.board or request.rain_forecast or not can:
        return STARTER in request.models
    floods = len(Floods(timeline.times, forecast.condition.holds(values), forecast.within).rows)
    has_upstream = any(is_gauge(channel.name) for channel in channels[1:])
    is_short = len(read_at) * usual_step(read_at) < YEAR_S
    enough = _FLOODS_WITH_UPSTREAM if has_upstream else MIN_FLOODS
    return is_short and floods < enough and is_gauge(watched.name)


def _select(
    job: TrainingJob,
    goal: Goal,
    timeline: Timeline,
    asked: Sequence[str],
    features: FeatureSet,
    max_leaves: int | None = None,
) -> ModelSelection:
    forecast, seed, pace = goal.forecast, job.request.seed, usual_step(timeline.times)
    steps = (timeline.times - timeline.times[0] + pace / 2) // features.step
    is_apart = np.diff(timeline.times, prepend=-np.inf) > 0.75 * features.step
    wanted = (np.diff(steps, prepend=-1) > 0) | is_apart  # one row a step is enough
    faults = _FOR_BANDS if asked[0] in WITH_BANDS else _DROPOUTS
    degraded = degraded_copies(*coarsened(features, timeline, wanted), [faults], seed)
    copies = np.stack([measure(features, timeline, wanted), *degraded])
    times, values = timeline.times[wanted], copies[0, :, 0]
    peaks = peaks_ahead(forecast, features.channels[0].kind, timeline, times, values)
    rules = rules_for(features.measured, forecast)
    titles, blended = _entries(asked, rules)
    rain_ahead = None
    if job.request.rain_forecast:
        rain_ahead = features.features.index(
            Feature(job.table.column(job.request.rain_forecast), Op.VALUE)
        )
    learner = ForecastLearner(
        forecast,
        features,
        times,
        copies,
        peaks,
        goal.targets,
        seed,
        blended,
        max_leaves,
        rain_ahead,
    )
    job.require_rows(int(learner.usable.sum()))
    with located(job.table.origin):
        holds = learner.holds[learner.usable]
        if holds.all() or not (holds.any() or set(asked) <= set(WITH_BANDS)):
            raise TocsinError(
                f"{forecast.condition} is {'always' if learner.holds.any() else 'never'} true, so "
                f"there is only one class; choose a limit from {np.nanmin(values):g} to "
                f"{np.nanmax(values):g}"
            )
        longest = max(features.span(channel.name) for channel in features.channels)
        folds = time_folds(times, learner.usable, longest, forecast.within)
    if not holds.any():
        job.table.note(
            f"{forecast.condition} is never true in this record, which runs from "
            f"{np.nanmin(values):g} to {np.nanmax(values):g}; no flood tests the warning"
        )
    found = _compare(learner, titles, folds, _RULE in asked, job.stage(0.1, 0.7))
    allowed = [name for name in titles if (_RULE if name in RULES else name) in asked]
    return ModelSelection(learner, wanted, found, titles, allowed, rules)


def _compare(
    learner: ForecastLearner,
    names: Collection[str],
    folds: Sequence[Fold],
    rules_compete: bool,
    progress: Progress,
) -> CrossValidation:
    """A forecaster with nothing to tune, and no rival to be chosen from, needs no inner splits."""
    models = [name for name in names if name not in RULES]
    if len(models) != 1 or learner.is_tuned(models[0]) or rules_compete:
        return cross_validate(learner, names, folds, progress)
    ours = cross_validate(learner, models, [Fold(fold.outer) for fold in folds], progress)
    rules = cross_validate(learner, [name for name in names if name in RULES], folds)
    return CrossValidation(
        {**ours.results, **rules.results},
        {**ours.settings, **rules.settings},
        {**ours.losses, **rules.losses},
    )


def _entries(asked: Sequence[str], rules: Sequence[str]) -> tuple[dict[str, str], str | None]:
    """Return the title of each forecaster to try, and the model that is blended."""
    titles = {name: title for name, title in WITH_BANDS.items() if name in asked}
    titles |= {name: ESTIMATORS[name].title for name in SERIES_MODELS if name in asked}
    by_rule = {name: RULES[name].title for name in rules}
    if BLEND not in asked:
        return titles | by_rule, None
    blended = next(
        (name for name in reversed(SERIES_MODELS) if name in asked and ESTIMATORS[name].regressor),
        "xgboost",
    )
    title = ESTIMATORS[blended].title
    return titles | {blended: title} | by_rule | {BLEND: f"blend of {title} and rule"}, blended


def _baseline(learner: ForecastLearner, name: str, tuning: Tuning) -> Baseline:
    fitted = learner.fit(name, learner.usable)
    spec = learner.spec(fitted, tuning)
    assert fitted.rule
    assert spec.forecast
    assert spec.forecast.rise
    return Baseline(in_words(fitted.rule, spec), fitted.rule, spec.forecast.rise, spec.alarms[0])
