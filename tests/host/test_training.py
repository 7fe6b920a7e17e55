import hashlib
import json
import re
import shutil
from pathlib import Path

import numpy as np
import polars as pl
import pytest

from tests.support import stations
from tests.support.commands import contents, refusal_in_process, tocsin
from tocsin import runs
from tocsin.evaluation.evaluate import evaluate
from tocsin.evaluation.floods.events import Floods
from tocsin.evaluation.predict import predict
from tocsin.progress import silent
from tocsin.records.options import ReadOptions
from tocsin.report.text import summarise
from tocsin.training.forecast.rebudget import set_budget
from tocsin.training.request import Request
from tocsin.training.tabular.dataset import read_dataset
from tocsin.training.tabular.preprocessing import Steps
from tocsin.training.train import start_job, train
from tocsin_edge.base.errors import TocsinError

WARN = {"warn": "level_m >= 3", "within": "6h"}


def trained(frame, **request):
    frame.write_csv("train.csv")
    return train(Request([Path("train.csv")], **request), Path("run"))[0]


def predicted(frame, run=Path("run")):
    frame.write_csv("test.csv")
    return predict(run, [Path("test.csv")])


def assert_warns(alarm, flooded):
    starts = np.flatnonzero(np.diff(flooded.astype(int)) == 1) + 1
    assert len(starts) > 5
    assert alarm[flooded].all()
    assert alarm[starts - 2].mean() >= 0.8
    assert alarm.mean() < 0.15  # against 2% in flood, with many near misses and the off-delay


@pytest.mark.parametrize("model", ["logistic", "forest", "blend"])
def test_each_model_warns_of_floods_that_it_has_not_seen(model):
    assert trained(stations.river(2500), **WARN, models=[model]).model == model
    unseen = stations.river(seed=1)
    alarm = predicted(unseen)["alarm"].to_numpy() == 1
    assert_warns(alarm, unseen["level_m"].to_numpy() >= 3)
    # The quick way that figures are made gives what the gateway's pipeline gives.
    assert (evaluate(Path("run"), [Path("test.csv")]).hindcast.alarm == alarm).all()


def test_a_warning_of_low_values():
    def mirrored(seed):
        return (
            stations.river(2500, seed)
            .with_columns(gap_m=(5 - pl.col("level_m")).round(2))
            .drop("level_m")
        )

    trained(mirrored(0), warn="gap_m <= 2", within="6h", models=["xgboost"])
    assert_warns(
        predicted(mirrored(1))["alarm"].to_numpy() == 1, mirrored(1)["gap_m"].to_numpy() <= 2
    )


def test_a_model_of_hourly_rows_is_right_on_a_noisy_sensor_that_reports_every_minute(river):
    hourly = stations.river(hours=1500, seed=1)
    minutes = np.arange((len(hourly) - 1) * 60 + 1)
    fast = pl.DataFrame(
        {
            "time": 1_600_000_123 + 60 * minutes,
            "level_m": np.interp(minutes / 60, np.arange(len(hourly)), hourly["level_m"])
            + np.random.default_rng(0).normal(0, 0.01, len(minutes)),
            "rain_mm": hourly["rain_mm"].to_numpy()[-(-minutes // 60)] / 60,
        }
    )
    slow, quick = (predicted(frame, river / "run")["alarm"].to_numpy() for frame in (hourly, fast))
    assert slow.sum() > 50
    assert (slow != quick[::60]).sum() < 0.3 * slow.sum()
    flooded = hourly["level_m"].to_numpy() >= 3
    before = Floods(3600.0 * np.arange(len(hourly)), flooded, 21600).score(slow == 1)
    after = Floods(60.0 * minutes, flooded[minutes // 60], 21600).score(quick == 1)
    assert after.warned >= before.warned > 0
    assert after.false_alarms <= before.false_alarms + 2  # of 16 storms
    assert (np.flatnonzero(np.diff(quick) == 1) % 60 != 59).any()  # it does not wait for the hour


def test_no_answer_depends_on_later_rows_or_on_the_order_of_rows(river):
    frame = stations.river(hours=600, seed=1)
    whole = predicted(frame, river / "run")
    assert whole.columns == ["time", "prediction", "p_0", "p_1", "alarm"]
    assert predicted(frame.head(333), river / "run").equals(whole.head(333))
    assert predicted(frame.reverse()[:, ::-1], river / "run").equals(whole.reverse())


def test_the_rule_is_deployed_where_a_model_has_nothing_to_add():
    # Four slow, straight rises, each steeper than the last: no tree can extrapolate to the next.
    level = np.concatenate([np.r_[np.ones(150), np.arange(1, 3.3, 0.02 * 2**n)] for n in range(4)])
    run = trained(
        pl.DataFrame({"time": 1_600_000_000 + 3600 * np.arange(len(level)), "level_m": level}),
        **WARN,
        models=["xgboost", "rule"],
    )
    assert run.model == "rise-rule"
    assert "rain-rule" not in run.metrics.models
    assert "Too few floods to judge: 4" in summarise(run)


@pytest.fixture(scope="module")
def ruled(tmp_path_factory):
    """A run that deploys a rule, with three levels and a budget, and its folder."""
    folder = tmp_path_factory.mktemp("ruled")
    stations.river(2500).write_csv(folder / "train.csv")
    asked = {"models": ["rule"], "severities": ["emergency", "advisory"], "false_alarms": 0}
    return train(Request([folder / "train.csv"], **WARN, **asked), folder / "run")[
        0
    ], folder / "run"


def test_a_budget_gives_the_same_alarms_in_training_as_after_it(ruled):
    run, folder = ruled
    promised = next(each.score for each in run.metrics.budgets if each.budget is None)
    assert set_budget(folder, None, Path("run"))[0].metrics.held_out == promised
    assert set_budget(Path("run"), 0, Path("run"))[0] == run
    assert run.metrics.intact["warned"] == run.metrics.held_out.warned


def test_a_deployed_rule_sounds_as_its_text_says(ruled):
    run = set_budget(ruled[1], 50, Path("run"))[0]
    found = re.fullmatch(r"level_m \+ (\S+) \* (\w+)\(\w+, (\d+)h\) >= (\S+)", run.rule.text)
    gain, op, hours, limit = float(found[1]), found[2], int(found[3]), float(found[4])
    frame = stations.river(1000, seed=1)
    feature = (
        frame["level_m"].diff(hours) if op == "change" else frame["rain_mm"].rolling_sum(hours)
    )
    excess = (frame["level_m"] + gain * feature.fill_null(0) - limit).to_numpy()
    asks = predicted(frame)["p_1"].to_numpy() >= run.spec.alarms[0].probability
    clear = (np.abs(excess) > 0.001) & (frame["level_m"] < 3).to_numpy()
    assert asks[clear].any()
    assert (asks == (excess >= 0))[clear].all()


def test_warning_levels_nest_and_a_budget_is_kept(ruled):
    run, folder = ruled
    assert [a.severity for a in run.spec.alarms] == ["warning", "advisory", "emergency"]
    found = predicted(stations.river(2500), folder)
    advisory, warning, emergency = (
        found[f"alarm_{n}"] for n in ("advisory", "warning", "emergency")
    )
    assert ((advisory >= warning) & (warning >= emergency)).all()
    assert advisory.sum() > warning.sum() >= emergency.sum() > 0
    assert run.metrics.held_out.false_alarms < run.metrics.levels["advisory"].false_alarms


def survey(rows=600):
    random = np.random.default_rng(0)
    frame = pl.DataFrame(
        {"building": np.arange(rows), "age": random.integers(0, 90, rows), "town": "A"}
    )
    return frame.with_columns(
        grade=1 + (pl.col("age") > 30) + (pl.col("age") > 60), noise=random.random(rows)
    )


def test_a_table_with_no_times():
    run = trained(survey(), target="grade", reading=ReadOptions(id="building"), models=["xgboost"])
    assert (run.features, run.left_out) == (("age", "noise"), {"town": "it never changes"})
    found = predicted(survey().drop("grade"))
    assert found.columns == ["building", "prediction", "p_1", "p_2", "p_3"]
    assert (found["prediction"].cast(int) == survey()["grade"]).mean() > 0.99
    metrics = evaluate(Path("run"), [Path("train.csv")], stress=True).run.metrics
    assert set(metrics.stress) == {"failure", "noise"}
    assert metrics.without["age"]["accuracy"] < 0.5 < metrics.without["noise"]["accuracy"]
    assert next(iter(metrics.importance)) == "age"
    survey().with_columns(pl.col("grade") + 1).write_csv("other.csv")
    with pytest.raises(TocsinError, match=r"other\.csv: line \d+: grade is '4', a class that"):
        evaluate(Path("run"), [Path("other.csv")])


def test_values_and_labels_in_separate_files_are_joined_and_what_is_skipped_is_said():
    Path("values.csv").write_text("A survey\n" + survey().drop("grade").write_csv())
    survey().select("building", "grade").reverse().write_csv("labels.csv")
    said = []
    files, reading = (
        [Path("values.csv"), Path("labels.csv")],
        ReadOptions(id="building", tell=said.append),
    )
    request = Request(files, "grade", models=["xgboost"], reading=reading)
    data = read_dataset(start_job(request, Path("run"), silent), Steps())[2]
    assert data.codes.tolist() == (survey()["grade"] - 1).to_list()
    assert "values.csv: skipped 1 line above the table" in said


def test_a_class_that_one_block_of_time_holds_alone():
    frame = (
        stations.river(400).with_row_index().with_columns(state=(pl.col("index") > 380).cast(int))
    )
    run = trained(frame, target="state")
    assert run.metrics.held_out.classes[1].recall == 0
    assert run.left_out == {"index": "it numbers the rows"}


def test_a_run_records_its_origin_and_holds_no_pickle(river):
    run = json.loads((river / "run/run.json").read_text())
    digest = hashlib.sha256((river / "river.csv").read_bytes()).hexdigest()
    assert run["data"] == [{"name": "river.csv", "sha256": digest, "rows": 4000}]
    assert {"tocsin", "xgboost", "scikit-learn"} <= set(run["versions"])
    assert (run["format"], run["task"], run["seed"]) == (2, "forecast", 0)
    assert [channel["kind"] for channel in run["spec"]["inputs"]["channels"]] == [
        "level",
        "increment",
    ]
    with np.load(river / "run/model.npz", allow_pickle=False) as arrays:
        assert all(arrays[name].dtype != object for name in arrays)


def test_training_again_repeats_itself_and_keeps_the_run_before():
    first = trained(stations.river(1000), **WARN, models=["forest"])
    Path("run/notes.txt").write_text("mine")
    assert trained(stations.river(1000), **WARN, models=["forest"]) == first
    assert runs.load(Path("run"))[0] == first
    assert Path("run.old-1/notes.txt").read_text() == "mine"


def test_the_command_refuses_bad_input_and_leaves_the_run_alone(river):
    shutil.copytree(river / "run", "run")
    before = contents("run")
    stations.river(200).with_columns(state=pl.lit("dry")).write_csv("dry.csv")
    Path("photo.csv").write_bytes(bytes(range(256)) * 9)
    for arguments, message in [
        (
            ["dry.csv", "--target", "stat"],
            "dry.csv: there is no column 'stat'; did you mean 'state'",
        ),
        (["dry.csv", "--target", "state"], "only one class, 'dry'"),
        (["absent.csv", "--target", "state"], "absent.csv: No such file"),
        (["photo.csv", "--target", "state"], "photo.csv: it is not a table in UTF-8"),
        (["run", "--target", "state"], "run: Is a directory"),
        (["dry.csv"], "give either --target"),
    ]:
        assert message in refusal_in_process("train", *arguments, "-o", "run")
        assert contents("run") == before
    stations.river(50).drop("rain_mm").write_csv("short.csv")
    assert "no column 'rain_mm'" in refusal_in_process(
        "predict", "run", "short.csv", "-o", "out.csv"
    )
    assert "it is an input too" in refusal_in_process("predict", "run", "dry.csv", "-o", "dry.csv")
    assert "is not a run" in refusal_in_process("predict", ".", "dry.csv", "-o", "out.csv")
    assert not Path("out.csv").exists()


@pytest.mark.parametrize(
    ("request_", "message"),
    [
        (WARN | {"warn": "level_m >= 99", "models": ["xgboost"]}, "never true, so there is only"),
        (WARN | {"warn": "level_m is high"}, "not a condition"),
        (WARN | {"within": "6"}, "--within: '6' is not a duration"),
        (WARN | {"within": "10min"}, "at least the record's step, 1h"),
        (WARN | {"models": ["xgbost"]}, "did you mean 'xgboost'"),
        (WARN | {"reading": ReadOptions(increment=["rain"])}, "no column 'rain'"),
        (WARN | {"reading": ReadOptions(ignore=["level_m"])}, "cannot be an input"),
        (WARN | {"reading": ReadOptions(event=["level_m"])}, "cannot be forecast"),
        ({"target": "level_m"}, "use --warn"),
        (WARN | {"recipe": "papr"}, "did you mean 'paper'"),
        (WARN | {"recipe": "paper"}, "give it --target"),
        (WARN | {"severities": ["watch"]}, "choose from advisory, warning, emergency"),
        (WARN | {"false_alarms": float("nan")}, "a number a year"),
        ({"target": "level_m", "false_alarms": 2}, "need --warn"),
    ],
)
def test_requests_that_make_no_sense(request_, message):
    with pytest.raises(TocsinError, match=message):
        trained(stations.river(1000), **request_)
    assert not Path("run").exists()


def test_a_folder_that_is_not_a_run_is_never_replaced():
    Path("run").mkdir()
    Path("run/thesis.tex").write_text("mine")
    with pytest.raises(TocsinError, match="is not a run"):
        trained(stations.river(1000), **WARN)


@pytest.mark.parametrize("name", ["run.json", "model.npz"])
def test_a_damaged_run_is_named(river, name):
    shutil.copytree(river / "run", "run")
    Path("run", name).write_bytes((river / "run" / name).read_bytes()[:999])
    assert f"{name}: it is damaged" in refusal_in_process("compile", "run", "-o", "out")


def test_a_run_compiles_from_the_command(river):
    tocsin("compile", river / "run", "--target", "c", "-o", "out")
    assert "void model_predict(const float *x, float *p);" in Path("out/model.h").read_text()
    assert '"total(rain_mm, 6h)"' in Path("out/model.h").read_text()
