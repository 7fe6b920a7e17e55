"""Training with `--warn`: checks the request against the record, and sets up the forecast."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from tocsin.evaluation.forecast import Forecaster, judge_warning, peaks_ahead
from tocsin.evaluation.stress import GLANCE
from tocsin.features import selection as inputs
from tocsin.features import sources as feeds
from tocsin.features.matrix import Damage, complete, training_copies
from tocsin.records.timeline import Timeline, usual_step
from tocsin.runs import Baseline
from tocsin.training.columns import choose_columns, describe_channels
from tocsin.training.cross_validation import Blocks
from tocsin.training.estimators import MODELS, ModelKind, model_names
from tocsin.training.forecast import board_budget
from tocsin.training.forecast.baselines import RULES, in_words, rules_for
from tocsin.training.forecast.fit import BLEND, CLASSES, Forecasting, Tuning
from tocsin.training.forecast.thresholds import MISS_COSTS, Wishes
from tocsin.training.job import Job, Trained, blocks_method
from tocsin.training.request import Request, parse_condition
from tocsin_edge.base.errors import TocsinError, suggest
from tocsin_edge.base.schema import encode
from tocsin_edge.base.times import duration_option, format_duration
from tocsin_edge.core.portable.channels import ChannelKind
from tocsin_edge.core.portable.features import FeatureSet
from tocsin_edge.core.portable.spec import Forecast
from tocsin_firmware.node.boards import board_called

_DAMAGE = Damage(most_dropped=0.3)
_RULE = "rule"  # for --model: the best of them
_MOST_SAMPLE_ROWS = 40_000


class _Contest:
    """Every forecaster that was asked for, and the rules, compared on one set of features."""

    def __init__(
        self,
        job: Job,
        forecast: Forecast,
        timeline: Timeline,
        features: FeatureSet,
        kinds: Mapping[str, ModelKind],
        asked: Sequence[str],
    ) -> None:
        condition, seed, pace = forecast.condition, job.request.seed, usual_step(timeline.times)
        steps = (timeline.times - timeline.times[0] + pace / 2) // features.step
        # One row a step is enough.
        self.wanted = (np.diff(steps, prepend=-1) > 0) | (features.step == pace)
        self.features, times = features, timeline.times[self.wanted]
        self.copies = copies = training_copies(features, timeline, self.wanted, [_DAMAGE], seed)
        values = copies[0, :, 0]
        peaks = peaks_ahead(forecast, features.channels[0].kind, timeline, times, values)
        self.rules = rules_for(features.measured, forecast)
        self.titles, blended = _entries(asked, self.rules)
        self.task = task = Forecasting(
            forecast, features, times, copies, peaks, _wishes(job.request), seed, blended, kinds
        )
        job.require_rows(int(task.usable.sum()))
        if len(set(task.holds[task.usable].tolist())) < 2:
            raise TocsinError(
                f"{job.table.origin}: {condition} is {'always' if task.holds.any() else 'never'} "
                f"true, so there is only one class; choose a limit from {np.nanmin(values):g} to "
                f"{np.nanmax(values):g}"
            )
        longest = max(features.span(channel.name) for channel in features.channels)
        self.found = job.compare(task, self.titles, Blocks.of_time(times, longest, forecast.within))
        self.allowed = [name for name in self.titles if (_RULE if name in RULES else name) in asked]
        self._floods = task.floods(np.ones(len(times), bool))

    def figures(self, title: str, names: Sequence[str]) -> dict[str, Any]:
        """Held out, for whichever of these forecasters training would keep."""
        score = self._floods.score(self.found.outcome(names).alarms[:, 0])
        loss = self.found.losses[self.found.best(names)]
        return {"title": title, "tuning_loss": loss, **encode(score)}


def learn_warning(job: Job) -> Trained:
    request, table, wishes = job.request, job.table, _wishes(job.request)
    board = board_called(request.board) if request.board else None
    asked = model_names(request.models, [*MODELS, _RULE, BLEND])
    condition = parse_condition(str(request.warn))
    condition = replace(condition, channel=table.column(condition.channel))
    forecast = Forecast(condition, duration_option("--within", str(request.within)))
    columns, left_out = choose_columns(table, request, job.reserved, [condition.channel])
    timeline = job.timeline(columns)
    channels, pace = (
        describe_channels(table, timeline, request),
        usual_step(timeline.times),
    )
    if channels[0].kind is ChannelKind.EVENT:
        raise TocsinError(
            f"{condition.channel!r} reports events, which cannot be forecast; use a rule in "
            f"gateway.toml, or say --level {condition.channel}"
        )
    if forecast.within < pace:
        raise TocsinError(f"--within must be at least the record's step, {format_duration(pace)}")

    def contest_with(features: FeatureSet, kinds: Mapping[str, ModelKind]) -> _Contest:
        return _Contest(job, forecast, timeline, features, kinds, asked)

    features, unlimited = inputs.forecast_features(channels, pace, forecast.within), {}
    room = board and board_budget.budget(
        board, features, forecast, len({"warning", *wishes.severities})
    )
    if board and room:
        contest = contest_with(room.features, room.kinds(MODELS))
        if room.binds(features, MODELS, len(timeline.times)):
            free = contest_with(features, MODELS)
            unlimited = {"unlimited": free.figures("the best without --board", free.allowed)}
    else:
        contest = contest_with(features, MODELS)
    task, found, titles, features = contest.task, contest.found, contest.titles, contest.features
    copies, wanted, rules, allowed = contest.copies, contest.wanted, contest.rules, contest.allowed
    best, best_rule = found.best(allowed), found.best(rules)
    job.progress(f"Fitting {titles[best]} on every row", 0.74)
    fitted, feed = task.fit(best, task.usable), feeds.streamed(features, timeline)
    spec = task.spec(fitted, found.settings[best])
    sample = np.concatenate(copies[:, :: -(-copies[..., 0].size // _MOST_SAMPLE_ROWS)])
    sample = complete(spec.inputs, sample).astype(fitted.dtype)
    # The budget is for usual trees. Those that share fewer thresholds take a little more.
    while board and room and not board_budget.fits(board, spec, fitted.estimator, sample):
        room = room.smaller(board)
        fitted = task.with_kinds(room.kinds(MODELS)).fit(best, task.usable)

    def held_out(names: Sequence[str]) -> Forecaster:
        return Forecaster(
            [
                (rows, task.spec(entry.fitted, entry.settings), entry.fitted.predict)
                for rows, entry in found.chosen(names)
            ]
        )

    return Trained(
        description=f"warns of {condition} within {format_duration(forecast.within)}",
        method=blocks_method("blocks of time", titles[best]),
        model=best,
        estimator=fitted.estimator,
        sample=sample,
        features=tuple(feature.name for feature in features.features),
        classes=CLASSES,
        left_out=left_out,
        feed=feed,
        findings=judge_warning(
            feed, wanted, copies[0], held_out(allowed), held_out(rules), GLANCE, job.judging
        ),
        models={name: contest.figures(title, [name]) for name, title in titles.items()} | unlimited,
        spec=spec,
        rule=_baseline(task, best_rule, found.settings[best_rule]),
    )


def _wishes(request: Request) -> Wishes:
    for severity in request.severities:
        if severity not in MISS_COSTS:
            raise TocsinError(
                f"--severity {severity!r} is unknown; {suggest(severity, MISS_COSTS)}"
            )
    return Wishes(request.severities, request.false_alarms)


def _entries(asked: Sequence[str], rules: Sequence[str]) -> tuple[dict[str, str], str | None]:
    """The title of each forecaster to try, and the model that is blended."""
    titles = {name: kind.title for name, kind in MODELS.items() if name in asked}
    by_rule = {name: RULES[name].title for name in rules}
    if BLEND not in asked:
        return titles | by_rule, None
    blended = next((name for name in reversed(titles) if MODELS[name].regressor), "xgboost")
    title = MODELS[blended].title
    return titles | {blended: title} | by_rule | {BLEND: f"blend of {title} and rule"}, blended


def _baseline(task: Forecasting, name: str, tuning: Tuning) -> Baseline:
    fitted = task.fit(name, task.usable)
    spec = task.spec(fitted, tuning)
    assert fitted.rule
    assert spec.forecast
    assert spec.forecast.rise
    return Baseline(in_words(fitted.rule, spec), fitted.rule, spec.forecast.rise, spec.alarms[0])
