"""The figures that describe a model. Field names are the keys of run.json and of `--json`."""

from dataclasses import dataclass, field
from typing import Any

from tocsin_edge.core.forecast.flood_scores import FloodScore as FloodScore

Interval = tuple[float, float]
Figures = dict[str, float]  # a task's headline figures by name, as a stress test records them
Gaps = dict[str, dict[str, int]]  # "blank" and "unseen", then by column, the number of cells
Correlations = dict[str, tuple[float | None, ...]]
Accuracies = tuple[tuple[float, float], ...]  # by epoch: on training rows, and on held-out rows


@dataclass(frozen=True)
class ClassScore:
    label: str
    rows: int
    precision: float
    recall: float
    f1: float
    auc: float | None = None  # None if the class has no rows, or all of them


@dataclass(frozen=True)
class LabelScore:
    accuracy: float
    macro_precision: float
    macro_recall: float
    macro_f1: float
    classes: tuple[ClassScore, ...]
    confusion: tuple[tuple[int, ...], ...]  # true class by predicted class
    weighted_precision: float | None = None
    weighted_recall: float | None = None
    weighted_f1: float | None = None
    macro_auc: float | None = None
    weighted_auc: float | None = None


@dataclass(frozen=True, kw_only=True)
class ClassifierScore(LabelScore):
    title: str
    tuning_loss: float | None = None
    settings: dict[str, Any] = field(default_factory=dict)  # those that a search found
    bytes: int | None = None
    seconds_a_row: float | None = None


@dataclass(frozen=True)
class NewPlaceScore:
    """A table's figures on districts that were held out whole."""

    score: LabelScore
    intervals: dict[str, Interval]
    commonest: Figures  # of always giving the other districts' commonest grade
    districts: int


@dataclass(frozen=True)
class HazardScore:
    episodes: int
    caught: int
    false_alarms_a_year: float
    intervals: dict[str, Interval]
    false_alarms: int | None = None  # these two are unknown in a run of format 1
    years: float | None = None


@dataclass(frozen=True)
class WarningScore(FloodScore):
    median_warning_s: float | None
    intervals: dict[str, Interval | None]


@dataclass(frozen=True)
class ForecasterScore(FloodScore):
    title: str
    tuning_loss: float


@dataclass(frozen=True)
class FloodEvent:
    start: str
    peak: float
    warned: bool
    warning_s: float
    rule_warned: bool
    rule_warning_s: float
    peak_time: str | None = None
    in_gap: bool = False  # the record has no reading in the time to warn of it


@dataclass(frozen=True)
class FalseAlarm:
    start: str
    lasted_s: float
    peak: float | None  # the worst reading while it was on
    count: int  # a long one counts more than once
    repeated: bool  # raised once too often around a flood, and not far from any


@dataclass(frozen=True)
class BudgetOption:
    """What a false-alarm budget gives on held-out time."""

    budget: float | None  # false alarms a year; None for the default
    score: WarningScore


@dataclass(frozen=True)
class OperatingPoint:
    probability: float
    missed: int
    false_alarms_a_year: float


@dataclass(frozen=True)
class CalibrationBin:
    rows: int
    said: float  # the mean predicted probability
    happened: float  # the observed frequency


@dataclass(frozen=True)
class StressPoint:
    """One severity of one scenario. A subclass adds each figure's mean over the seeds."""

    severity: float
    seeds: tuple[Figures, ...]


@dataclass(frozen=True)
class LabelStressPoint(StressPoint):
    macro_f1: float
    accuracy: float


@dataclass(frozen=True)
class FloodStressPoint(StressPoint):
    warned: float
    false_alarms_a_year: float
    rule_warned: float
    rule_false_alarms_a_year: float


@dataclass(frozen=True)
class ColumnSummary:
    blank: int
    distinct: int
    commonest: str | None = None  # for categories and flags
    commonest_rows: int | None = None
    mean: float | None = None  # for other numbers
    sd: float | None = None
    spread: tuple[float, ...] = ()  # the least, the three quartiles and the most


@dataclass(frozen=True)
class ClassMix:
    title: str  # a category, or a range of a number
    rows: int
    shares: tuple[float, ...]  # of each class


@dataclass(frozen=True)
class LearningPoint:
    rows: int
    learned: float  # accuracy on the training rows
    held_out: float


@dataclass(frozen=True)
class Trial:
    model: str
    settings: dict[str, Any]
    loss: float
    accuracy: float
    macro_f1: float


@dataclass(frozen=True)
class SearchResult:
    method: str
    folds: int
    planned: int
    resumed: int
    trials: tuple[Trial, ...]  # the best first


@dataclass(frozen=True, kw_only=True)
class Metrics:
    """What every task reports."""

    intact: Figures = field(default_factory=dict)  # on the stress tests' rows, before any fault
    sampled: bool = False  # whether those may be only part of the record
    without: dict[str, Figures] = field(default_factory=dict)  # with each input lost in turn
    calibration: dict[str, tuple[CalibrationBin, ...]] = field(default_factory=dict)
    importance: dict[str, float] = field(default_factory=dict)
    correlations: Correlations = field(default_factory=dict)
    false_alarm_budget: float | None = None
    caution: str | None = None


@dataclass(frozen=True, kw_only=True)
class ForecastMetrics(Metrics):
    held_out: WarningScore
    rule: WarningScore
    levels: dict[str, WarningScore]
    floods: tuple[FloodEvent, ...]
    trade_off: dict[str, tuple[OperatingPoint, ...]]
    false_alarms: tuple[FalseAlarm, ...] = ()
    budgets: tuple[BudgetOption, ...] = ()
    stress_budget: float | None = None  # the budget that the stress tests were run with
    by_row: LabelScore | None = None
    stress: dict[str, tuple[FloodStressPoint, ...]] = field(default_factory=dict)
    models: dict[str, ForecasterScore] = field(default_factory=dict)


@dataclass(frozen=True, kw_only=True)
class ClassMetrics(Metrics):
    held_out: LabelScore
    roc: dict[str, tuple[tuple[float, ...], ...]]  # the false and the true positive rates
    hazards: dict[str, HazardScore] = field(default_factory=dict)
    hazards_without: dict[str, dict[str, HazardScore]] = field(default_factory=dict)  # by input
    stress: dict[str, tuple[LabelStressPoint, ...]] = field(default_factory=dict)
    models: dict[str, ClassifierScore] = field(default_factory=dict)


@dataclass(frozen=True, kw_only=True)
class TabularMetrics(ClassMetrics):
    columns: dict[str, ColumnSummary]
    balance: dict[str, int]
    unlabelled: int
    gaps: Gaps
    factors: dict[str, tuple[ClassMix, ...]]
    intervals: dict[str, Interval] = field(default_factory=dict)  # of `held_out`
    commonest: Figures = field(default_factory=dict)  # of always giving the commonest grade
    new_places: NewPlaceScore | None = None
    preprocessing: str | None = None
    search: SearchResult | None = None
    learning_curve: tuple[LearningPoint, ...] = ()
    epochs: Accuracies = ()
    too_large: tuple[str, ...] = ()  # the models that could not meet `max_size`
    max_size: int | None = None
    bytes: int | None = None


TaskMetrics = ForecastMetrics | ClassMetrics
