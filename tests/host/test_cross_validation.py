import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tocsin.evaluation.floods.alarm_replay import score_alarm, sounding, threshold_sweep
from tocsin.evaluation.floods.budget import alarms_within, sweep_of
from tocsin.evaluation.floods.events import Floods, coming_peaks
from tocsin.evaluation.hazards import score_hazards
from tocsin.evaluation.intervals import median_interval, rate_interval, share_interval
from tocsin.runs import AlarmChoices
from tocsin.training.cross_validation import (
    cross_validate,
    halved_folds,
    stratified_splits,
    time_folds,
)
from tocsin.training.forecast.thresholds import AlarmTargets, tune_alarms
from tocsin_edge.core.forecast.flood_scores import YEAR_S
from tocsin_edge.core.portable.alarms import Alarm
from tocsin_edge.core.portable.features import FeatureSet
from tocsin_edge.core.portable.spec import Condition, Forecast, ModelAlarm, ModelSpec, Operator


class Spy:
    """Its scores and settings are the sets of rows that went into them."""

    def fit(self, model, rows):
        return rows

    def predict(self, fitted, rows):
        return np.tile(fitted, (rows.sum(), 1))

    def tune(self, model, scores, rows):
        return scores.any(axis=0) | rows, len(model)


def test_no_row_is_judged_by_anything_that_saw_it_or_its_future():
    models, folds = ["logistic", "forest"], time_folds(np.arange(100.0), np.ones(100, bool), 5, 3)
    found = cross_validate(Spy(), models, folds)
    seen, _ = found.gather(models, lambda result: result.scores | result.settings)
    fitted_on, _ = found.gather(models)
    assert seen.any(axis=1).all()
    assert not seen.diagonal().any()
    for offset in range(-3, 6):
        assert not fitted_on.diagonal(offset).any()
    assert found.best(models) == "forest"


@pytest.mark.parametrize("codes", [np.repeat([0, 1, 2], [70, 20, 10]), np.arange(100) // 2])
def test_a_tables_row_is_judged_once_by_a_model_that_it_neither_trained_nor_chose(codes):
    splits = stratified_splits(codes, seed=0)
    found = cross_validate(Spy(), ["tree"], halved_folds(splits, codes))
    seen, tested = found.gather(["tree"], lambda result: result.scores | result.settings)
    assert seen.shape == (100, 100)
    assert tested.all()
    assert not seen.diagonal().any()
    if codes.max() == 2:
        assert {tuple(np.bincount(codes[split.test])) for split in splits} == {(14, 4, 2)}


@given(
    st.integers(0, 5),
    st.integers(0, 5),
    st.lists(
        st.tuples(st.integers(1, 3), st.sampled_from([0.1, 0.9, np.nan]), st.booleans()), min_size=1
    ),
)
def test_skipping_steady_stretches_equals_stepping_every_row(on_delay, off_delay, rows):
    gaps, probabilities, holds = map(np.array, zip(*rows, strict=True))
    settings, times = ModelAlarm("a", "1", 0.5, on_delay, off_delay, ()), np.cumsum(gaps)
    alarm, expected = Alarm(on_delay, off_delay), []
    for row in zip(times, probabilities, holds, strict=True):
        alarm.step(row[0], settings.demand(*row[1:], blind=False))
        expected.append(alarm.sounding)
    assert sounding(settings, times, probabilities, holds).tolist() == expected


def test_the_coming_peak_leaves_out_the_present_and_needs_enough_of_the_future():
    forecast = Forecast(Condition("c", Operator.AT_LEAST, 5), within=2)
    times, values = np.arange(6.0), np.array([9, 1, 2, np.nan, 3, 1])
    np.testing.assert_array_equal(
        coming_peaks(forecast, times, values, times), [2, np.nan, 3, 3, np.nan, np.nan]
    )


def graded_river():
    """Twelve floods and twelve scares, foreseen with ever higher probabilities."""
    times, flooded, y_proba = 3600.0 * np.arange(8760), np.zeros(8760, bool), np.zeros(8760)
    for n in range(12):
        flooded[700 * n + 100], y_proba[700 * n + 96] = True, 0.25 + 0.06 * n
        y_proba[700 * n + 400] = 0.03 + 0.05 * n
    forecast = Forecast(Condition("c", Operator.AT_LEAST, 5), 21600)
    return forecast, Floods(times, flooded, 21600), np.where(flooded, 1.0, y_proba)


@pytest.mark.parametrize("budget", [0, 3.1, 50])
def test_a_budget_is_spent_on_missing_the_fewest_floods(budget):
    forecast, *river = graded_river()
    (alarm,), _ = tune_alarms(forecast, *river, AlarmTargets(), trust=16)
    choices = AlarmChoices((alarm,), sweep_of([threshold_sweep(alarm, *river)]))
    (alarm,) = alarms_within(choices, budget)
    allowed = [s for s in threshold_sweep(alarm, *river) if s.false_alarms_a_year <= budget]
    assert score_alarm(alarm, *river) == min(allowed, key=lambda s: (s.missed, s.false_alarms))


def test_a_longer_off_delay_is_chosen_where_the_alarm_would_chatter():
    times, flooded, y_proba = 3600.0 * np.arange(3000), np.zeros(3000, bool), np.zeros(3000)
    flooded[100::300] = True
    for offset in (-24, -13, -2, 11, 22):
        y_proba[100 + offset :: 300] = 0.9
    forecast = Forecast(Condition("c", Operator.AT_LEAST, 5), 21600)
    (alarm,), _ = tune_alarms(
        forecast, Floods(times, flooded, 21600), y_proba, AlarmTargets(), trust=16
    )
    assert alarm.off_delay == 12 * 3600
    assert tune_alarms(*graded_river(), AlarmTargets(), trust=16)[0][0].off_delay == 9 * 3600


def test_hazards_are_counted_in_episodes():
    alarm = ModelAlarm("a", "1", 0.5, 0, 0, ())
    spec = ModelSpec(FeatureSet(YEAR_S / 10, (), ()), ("0", "1"), (alarm,))
    codes, on = (np.array(list(map(int, row))) for row in ("1110100100", "1010000011"))
    found = score_hazards(spec, np.arange(10) * YEAR_S / 10, codes, [on == 1])["a"]
    assert (found.caught, found.episodes) == (1, 3)
    assert found.false_alarms_a_year == pytest.approx(1)


def test_intervals_equal_the_textbook_values():
    assert share_interval(0, 10) == pytest.approx([0, 1 - 0.05**0.1])
    assert share_interval(8, 10) == pytest.approx([0.4931, 0.9632], abs=1e-4)
    assert rate_interval(0, 2.0) == pytest.approx([0, -np.log(0.05) / 2])
    assert rate_interval(10, 1.0) == pytest.approx([5.425, 16.962], abs=1e-3)
    assert median_interval(np.arange(1, 5)) is None
    assert median_interval(np.arange(1, 11)) == (2, 9)


def test_floods_are_scored_as_the_benchmark_scores_them():
    from benchmarks.floods import score

    random = np.random.default_rng(0)
    for _ in range(20):
        flooded, alarm = (
            np.convolve(random.random(3000) < p, np.ones(3), "same") > 0 for p in (0.004, 0.03)
        )
        ours = Floods(np.arange(3000) * 3600.0, flooded, 6 * 3600.0).score(alarm)
        assert (ours.warned, ours.missed, ours.false_alarms) == tuple(score(alarm, flooded))
