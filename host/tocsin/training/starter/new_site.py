"""`tocsin starter`: a run for a site that has no record."""

import html
import math
import platform
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

import tocsin
from tocsin import runs
from tocsin.features.matrix import complete
from tocsin.metrics import ForecastMetrics, WarningScore
from tocsin.runs import Baseline, Run, Task
from tocsin.training.forecast.baselines import in_words
from tocsin.training.forecast.limits import Goal
from tocsin.training.forecast.starter_model import (
    HOUR,
    STEPS_WITHIN,
    SiteModel,
    Starter,
    site_inputs,
    suits,
)
from tocsin.training.forecast.thresholds import classes_of, standard_alarms
from tocsin_edge.base.errors import TocsinError, repeated
from tocsin_edge.base.readings import LARGEST, TIME_FIELD
from tocsin_edge.base.units import unit_from_name
from tocsin_edge.core.portable.channels import Channel, ChannelKind
from tocsin_edge.core.portable.features import Feature, Op
from tocsin_edge.core.portable.spec import ModelSpec, Projection, Rise
from tocsin_firmware.floats import Array

_LEAST_HOLD = 1.5 * HOUR  # the sensors' rate is unknown, and may be hourly
_SAMPLE_ROWS = 2000
_NO_SCORE = WarningScore(0, 0, 0, 0, 0.0, 0.0, years=0.0, median_warning_s=None, intervals={})


def write_starter(
    starter: Starter, goal: Goal, low: float, rain: Sequence[str], folder: Path
) -> tuple[Run, Path | None]:
    """Return the new run, and where any run that was in `folder` has been moved."""
    runs.check_destination(folder)
    site = starter.at_site(
        site_inputs(_channels(goal, low, rain), goal.forecast.within), goal.forecast, low
    )
    alarms = standard_alarms(site.forecast, goal.targets)
    spec = ModelSpec(site.inputs, classes_of(goal.targets), alarms, site.forecast)
    compiled = tocsin.compile(site.network, _made_up_rows(site))
    names = tuple(feature.name for feature in site.inputs.features)
    run = Run(
        description=goal.description,
        method=(
            f"This is the starter model, fitted on {len(starter.records)} records of other rivers. "
            "It has seen nothing of this one, so it has no figures yet. On a gateway it learns how "
            "its own river answers rain. `tocsin evaluate` judges it once there is a record."
        ),
        model="starter",
        features=names,
        classes=spec.classes,
        left_out={},
        spec=spec,
        rule=_untuned_rule(spec),
        format=runs.FORMAT,
        task=Task.FORECAST,
        recipe="default",
        time_columns=(TIME_FIELD,),
        id_column=None,
        data=(),
        span=(),
        versions={"python": platform.python_version(), "numpy": np.__version__},
        seed=0,
        metrics=ForecastMetrics(
            held_out=_NO_SCORE, rule=_NO_SCORE, levels={}, floods=(), trade_off={}
        ),
    )
    model = replace(compiled.ir, features=names, named=True)
    files = {runs.REPORT: _page(run, starter).encode()}
    return run, runs.save(folder, run, model, compiled.evidence, files)


def _channels(goal: Goal, low: float, rain: Sequence[str]) -> list[Channel]:
    forecast, watched = goal.forecast, goal.forecast.condition.channel
    if not suits(forecast):
        raise TocsinError(
            "the starter warns of a rising river (>= or >), from 1h to 2d ahead; "
            "for anything else, use `tocsin train` on a record"
        )
    if not (math.isfinite(low) and -LARGEST < low < min(forecast.limits)):
        raise TocsinError(
            f"--low {low:g} is not under the limit, {min(forecast.limits):g}; give what "
            f"{watched} reads in dry weather"
        )
    for name in repeated([TIME_FIELD, watched, *rain]):
        raise TocsinError(
            f"{name!r} has two roles; give the time, level and each gauge its own name"
        )
    if not all(name.strip() for name in rain):
        raise TocsinError("--rain needs the name of a channel, such as rain_mm")
    hold = max(forecast.within, _LEAST_HOLD)
    kinds = {watched: ChannelKind.LEVEL} | dict.fromkeys(rain, ChannelKind.INCREMENT)
    return [Channel(name, kind, hold, unit=unit_from_name(name)) for name, kind in kinds.items()]


def _made_up_rows(site: SiteModel) -> Array:
    """Return rows to verify the compiled model on, spread over all that it tells apart."""
    random, network = np.random.default_rng(0), site.network
    measured = np.zeros((_SAMPLE_ROWS, len(site.inputs.measured)))
    measured[:, 0] = site.forecast.condition.limit
    rows = complete(site.inputs, measured)
    for at, fill, low, high in zip(
        network.sources, network.fills, network.lows, network.highs, strict=True
    ):
        rows[:, at] = fill + (high - low) * random.uniform(-0.8, 0.8, _SAMPLE_ROWS) ** 3
    return rows


def _untuned_rule(spec: ModelSpec) -> Baseline:
    """Return what a site would use with no model: the last rise goes on for half the time."""
    inputs = spec.inputs
    assert spec.forecast
    change = inputs.features.index(Feature(inputs.channels[0].name, Op.CHANGE, inputs.step))
    rule, rise = Projection(change, STEPS_WITHIN / 2), Rise(inputs.scale, slope=10.0, linear=True)
    alarm = replace(spec.alarms[0], probability=0.5)
    by_rule = replace(spec, alarms=(alarm,), forecast=replace(spec.forecast, rise=rise))
    return Baseline(in_words(rule, by_rule), rule, rise, alarm)


def _page(run: Run, starter: Starter) -> str:
    paragraphs = [f"It {run.description}.", run.method, f"Fitted on {', '.join(starter.records)}."]
    paragraphs += starter.credit.splitlines()
    body = "".join(f"<p>{html.escape(text)}</p>\n" for text in paragraphs if text)
    return (
        '<!doctype html>\n<html lang="en">\n<meta charset="utf-8">\n<title>Starter model</title>\n'
        '<body style="font: 16px/1.5 sans-serif; max-width: 46em; margin: 2em auto">\n'
        f"<h1>Starter model</h1>\n{body}</body>\n</html>\n"
    )
